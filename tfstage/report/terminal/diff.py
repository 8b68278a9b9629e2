"""The engine's own rendering of a plan, cut to fit into a run of several stages."""

import re
from collections.abc import Mapping

from tfstage.changes import Invocation
from tfstage.graph.address import RETIRED, SPARE_KEY

_LEGEND = re.compile(r"(?ms)^\w+ used the selected providers to generate.*?(?:actions|problem):\n")
_INTRODUCTION = re.compile(r"(?m)^\w+ (?:will perform|planned) the following actions.*:\n")
_RESULT = re.compile(r"(?ms)^Plan: \d[^\n]*\n|^(?:No changes\.|You can apply this plan|Planning failed\.).*")
_DRIFT = re.compile(r"(?ms)^Note: Objects have changed outside of .*?^─+$")
_HEADER = re.compile(r"(?m)^(?= {1,2}# [^(])")  # Terraform indents what it forgets by one space
_ADDRESS = r'(?:[^\s"]|"(?:[^"\\]|\\.)*")+(?: \(deposed object \w+\))?'
_SUBJECT = re.compile(
    rf" +# (?:{_ADDRESS} has moved to )?({_ADDRESS})(?: (?:will|must|is tainted,) |$)", re.M
)
# The engine takes a parked object for one that has left the configuration.
_ORPHANED = re.compile(
    rf'(?m)^( +# (?:{re.escape(RETIRED)}\..*|.*\["{SPARE_KEY}.*) will be destroyed\n) +# \(because .*\n'
)
_TITLE = re.compile(r"\A.*\n")


def body(text: str, *, drift: bool = True) -> str:
    """Cut the legend out of a plan's text, and each line that a summary tool would take for the result."""
    text = _ORPHANED.sub(r"\1", text if drift else _DRIFT.sub("", text))
    text = _RESULT.sub("", _INTRODUCTION.sub("", _LEGEND.sub("", text)))
    return re.sub(r"\n*(?<![^\n])Changes to Outputs:", "\n\nOutputs that change:", text).strip("\n")


def by_object(text: str) -> dict[str, str]:
    """Split a plan's text into the part about each object, by the address that an item has."""
    parts = _HEADER.split(body(text, drift=False).partition("\nOutputs that change:")[0])
    return {found[1]: part.strip("\n") for part in parts if (found := _SUBJECT.match(part))}


def shows(text: str, invocation: Invocation) -> bool:
    """Whether a plan's text mentions an invocation.

    The engine lists actions below the change that triggers them.
    """
    if not invocation.trigger:
        return f"# {invocation.address} will be invoked" in text
    return "# Actions to be invoked" in by_object(text).get(invocation.trigger, "")


def retitled(part: str, title: str) -> str:
    """Replace the engine's first line about an object with `title`."""
    return f"  # {title}\n{_TITLE.sub('', part, count=1)}"


def with_remarks(text: str, remarks: Mapping[str, str]) -> str:
    """Insert each remark below the first line about its object."""

    def remarked(part: str) -> str:
        remark = remarks.get(found[1]) if (found := _SUBJECT.match(part)) else None
        return part.replace("\n", f"\n  # ({remark})\n", 1) if remark else part

    return "".join(map(remarked, _HEADER.split(text)))

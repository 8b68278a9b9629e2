"""The engine's own rendering of a plan, cut to fit into a run of several stages."""

import re
from collections.abc import Collection

_LEGEND = re.compile(r"(?ms)^\w+ used the selected providers to generate.*?(?:actions|problem):\n")
_INTRODUCTION = re.compile(r"(?m)^\w+ (?:will perform|planned) the following actions.*:\n")
_RESULT = re.compile(r"(?ms)^Plan: \d[^\n]*\n|^(?:No changes\.|You can apply this plan|Planning failed\.).*")
_DRIFT = re.compile(r"(?ms)^Note: Objects have changed outside of .*?^─+$")
_HEADER = re.compile(r"(?m)^(?=  # [^(])")
_SUBJECT = re.compile(r"  # (.*?)(?: \(deposed object \w+\))? (?:will|must|is tainted|has moved) ")


def body(text: str, *, drift: bool = True) -> str:
    """Without the legend, and without any line that a summary tool would take for the run's result."""
    text = text if drift else _DRIFT.sub("", text)
    text = _RESULT.sub("", _INTRODUCTION.sub("", _LEGEND.sub("", text)))
    return re.sub(r"\n*(?<![^\n])Changes to Outputs:", "\n\nOutputs that change:", text).strip("\n")


def only(text: str, addresses: Collection[str]) -> str:
    """The parts about these resources."""
    chunks = _HEADER.split(body(text, drift=False).partition("\nOutputs that change:")[0])
    kept = [chunk for chunk in chunks if (found := _SUBJECT.match(chunk)) and found[1] in addresses]
    return "".join(kept).strip("\n")

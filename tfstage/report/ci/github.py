"""GitHub Actions workflow commands: writing tfstage's own, and disarming those in foreign text."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from tfstage.changes import Problem

END_GROUP = "::endgroup::"

# The runner obeys `::` at the start of a trimmed line and `##[` anywhere. Its comparison may skip
# invisible characters, so everything outside visible ASCII counts as invisible.
_UNSEEN = r"[^ -~\r\n]*"
_LINE_START = re.compile(rf"((?:\A|[\r\n])(?:\x1b\[[0-9;]*m|[^!-~\r\n])*:)(?={_UNSEEN}:)")
_BRACKET = re.compile(rf"(#{_UNSEEN}#)(?={_UNSEEN}(?:vso)?\[)")
# Known commands are disarmed in mid-line too, in case the text is wrapped later. `[::1]` and ARNs stay whole.
_NAMED = re.compile(
    r"(:)(?=:(?:error|warning|notice|debug|echo|group|endgroup|stop-commands|save-state"
    r"|(?:add|remove|set)-(?:mask|matcher|path|env|output))\b)"
)


def defuse(text: str) -> str:
    """Put a space inside each workflow command's marker, so that the runner does not obey the text."""
    for marker in (_LINE_START, _NAMED, _BRACKET):
        text = marker.sub(r"\1 ", text)
    return text


def group(title: str) -> str:
    return f"::group::{_data(defuse(title))}"


def annotation(problem: Problem, environ: Mapping[str, str]) -> str:
    """Format a problem as a one-line annotation.

    A relative `problem.file` is taken from the current folder.
    """
    file = _in_workspace(problem.file, environ.get("GITHUB_WORKSPACE", "")) if problem.file else ""
    properties = {"file": file, "line": problem.line if file else 0, "title": problem.summary}
    listed = ",".join(f"{name}={_property(str(value))}" for name, value in properties.items() if value)
    place = [problem.root if problem.root != "." else "", problem.address, "" if file else problem.file]
    heading = ": ".join(filter(None, [*place, problem.summary]))
    message = f"{heading}\n\n{problem.detail}".strip()
    return f"::{problem.severity} {listed}::{_data(defuse(message))}"


def _in_workspace(file: str, workspace: str) -> str:
    """Return a file's path as the repository names it, or "" if the file lies outside."""
    path, top = Path(os.path.realpath(file)), Path(os.path.realpath(workspace))
    return path.relative_to(top).as_posix() if path.is_relative_to(top) else ""


def _data(text: str) -> str:
    text = text.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A")
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]", "\ufffd", text)


def _property(text: str) -> str:
    return _data(defuse(text)).replace(":", "%3A").replace(",", "%2C")

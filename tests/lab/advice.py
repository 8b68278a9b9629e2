"""Follows what tfstage advises, as a person would: by pasting it into a shell."""

import re

from tests.lab.project import Project


def printed(output: str, command: str) -> str:
    """The first line that is a tfstage command with these words."""
    found = re.search(
        rf"^(?: +|Next: |To restore it: )((?:\w+=\S+ )*tfstage (?:.* )?{command}.*)$", output, re.M
    )
    assert found, f"no `{command}` command was printed"
    return found[1]


def next_command(output: str) -> str:
    """The command that a failure ends with. It has a line of its own if a person must do something first."""
    first, *more = output.rpartition("\nNext: ")[2].splitlines()
    return more[0].strip() if first.endswith("then run:") else first


def paste(project: Project, command: str, expect: int | None = 0, fails: str | None = None) -> str:
    """Agrees to what the command asks."""
    return project.run(["sh", "-c", command], expect, stdin="yes\n", fails=fails)

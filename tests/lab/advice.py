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
    return output.rpartition("\nNext: ")[2].splitlines()[0]


def paste(project: Project, command: str, expect: int | None = 0, fails: str | None = None) -> str:
    """Agrees to what the command asks."""
    return project.run(["sh", "-c", command], expect, stdin="yes\n", fails=fails)

"""Engine command lines. python-terraform builds them, and is never allowed to start one."""

import re
import shlex
from collections.abc import Sequence

from python_terraform import IsFlagged, Terraform

Option = str | bool | Sequence[str] | None


class _Builder(Terraform):  # type: ignore[misc]
    def read_state_file(self, file_path: object = None) -> None:
        """Read nothing.

        The constructor calls this, and the original fails on the empty state of a first apply.
        """


def command_line(binary: str, command: str, *arguments: str, **options: Option) -> list[str]:
    """Build the argv of an engine command.

    Options come first: True is a bare flag, False is `=false`, None is left out, a sequence repeats.
    """
    converted: dict[str, object] = {}
    for name, value in options.items():
        if value is True:
            converted[name] = IsFlagged
        elif isinstance(value, tuple):
            converted[name] = list(value)
        else:
            converted[name] = value
    argv: list[str] = _Builder(terraform_bin_path=binary).generate_cmd_string(
        command, *arguments, **converted
    )
    return argv


def redacted(argv: Sequence[str]) -> str:
    """A command line for display, without the values of variables and backend settings."""
    secret = r"--?(?:var|backend-config)"
    shown = []
    for before, word in zip(["", *argv], argv, strict=False):
        name = "[^=]*=" if re.fullmatch(secret, before) else f"{secret}=[^=]*="
        shown.append(f"{found[0]}REDACTED" if (found := re.match(name, word)) else word)
    return shlex.join(shown)

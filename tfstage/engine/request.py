"""What to ask of the engine, as values."""

from pathlib import Path
from typing import Literal, NamedTuple

Mode = Literal["normal", "destroy", "refresh-only"]
# The flags that give variables, by each spelling that the engine accepts.
VARIABLE_FLAGS = {"-var": "-var", "--var": "-var", "-var-file": "-var-file", "--var-file": "-var-file"}


class Request(NamedTuple):
    """One plan."""

    mode: Mode = "normal"
    targets: tuple[str, ...] = ()
    excludes: tuple[str, ...] = ()
    replaces: tuple[str, ...] = ()
    refresh: bool = True

    @property
    def narrowed(self) -> bool:
        return bool(self.targets or self.excludes)


class Flags(NamedTuple):
    """The user's flags that every stage shares, as words in their own order."""

    variables: tuple[str, ...] = ()  # -var and -var-file
    locking: tuple[str, ...] = ()  # -lock and -lock-timeout
    walking: tuple[str, ...] = ()  # for both plan and apply, such as -parallelism
    planning: tuple[str, ...] = ()  # for plan alone, unknown flags included
    invokes: tuple[str, ...] = ()  # the actions that -invoke names
    unknown: tuple[str, ...] = ()  # the names of the flags that tfstage does not know
    applying: tuple[str, ...] = ()
    showing: tuple[str, ...] = ()
    state: str = ""
    state_out: str = ""
    backup: str = ""
    chdir: str = ""
    locks: bool = True  # what `locking` adds up to
    lock_timeout: str = "0s"


def is_var(word: str) -> bool:
    return word.startswith("-var=")


def is_var_file(word: str) -> bool:
    return word.startswith("-var-file=")


def gives_variables(word: str) -> bool:
    """Whether a word is a -var or a -var-file flag."""
    return is_var(word) or is_var_file(word)


def assignment(word: str) -> tuple[str, str]:
    """The name and the value in a -var flag. Both are empty for any other word."""
    if not is_var(word):
        return "", ""
    name, _, value = word.removeprefix("-var=").partition("=")
    return name, value


def var_file_in(word: str) -> str:
    """The path in a -var-file flag. It is empty for any other word."""
    return word.removeprefix("-var-file=") if is_var_file(word) else ""


def var_flag(name: str, value: str) -> str:
    return f"-var={name}={value}"


def var_file_flag(path: Path | str) -> str:
    return f"-var-file={path}"


def anchored(word: str, folder: Path) -> str:
    """Make the path in a -var-file flag absolute, starting from `folder`. Any other word stays as it is."""
    if is_var_file(word):
        return var_file_flag((folder / var_file_in(word)).absolute())
    return word

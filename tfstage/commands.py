"""Commands for a person to run, spelled so that a shell runs them as they are printed."""

import re
import shlex
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

REDACTED = "REDACTED"  # stands for a secret value, in these words and in a saved plan


class Commands(NamedTuple):
    """All that makes a command act on the same root and state as this run does."""

    chdir: str = ""
    shared: tuple[str, ...] = ()  # --stages, -state and the variables
    root: str = "."
    folder: str = "."  # the root's, from `chdir`
    engine_variables: tuple[str, ...] = ()  # those that the engine needs even to open the state
    tofu: bool = False
    environment: tuple[tuple[str, str], ...] = ()  # the variables that choose the workspace and the backend

    def exactly(self, *words: str) -> str:
        settings = (f"{name}={shlex.quote(value)}" for name, value in self.environment)
        chdir = [f"-chdir={self.chdir}"] if self.chdir else []
        return " ".join([*settings, *map(_quoted, ["tfstage", *chdir, *words])])

    def for_all_roots(self, command: str, *words: str) -> str:
        return self.exactly(command, *self.shared, *words)

    def for_the_root(self, command: str, *words: str) -> str:
        return self.for_all_roots(command, *(() if self.root == "." else ("--root", self.root)), *words)

    @property
    def after_a_rollback(self) -> str:
        """The apply that finishes a rollback. It leaves out the variables, which are the upgrade's."""
        return self.exactly("apply", "--adopt", *self._shared("--stages="), *self._shared("-state="))

    @property
    def init(self) -> str:
        return self.exactly("init", *self._place, *(self.engine_variables if self.root == "." else ()))

    def of_the_engine(self, command: str, *words: str) -> str:
        takes_variables = self.tofu or command not in ("untaint", "force-unlock")
        variables = self.engine_variables if takes_variables else ()
        state = self._shared("-state=") if command in ("state rm", "state mv", "taint", "untaint") else ()
        return self.exactly(*self._place, *command.split(), *variables, *state, *words)

    def state_push(self, file: str, *, encrypted: bool) -> str:
        """The command that pushes a state file, decrypted first if need be.

        `file` is relative to the root's folder.
        """
        if not encrypted:
            return self.of_the_engine("state push", file)
        decrypt = self.for_the_root("decrypt", str(Path(self.folder, file)))
        return f"{decrypt} | {self.of_the_engine('state push', '-')}"

    def restore(self, file: str) -> str:
        """The command that restores a backup. `file` is absolute, or relative to the root's folder."""
        shared = (
            self.shared if self.engine_variables else (*self._shared("--stages="), *self._shared("-state="))
        )
        return self._replace(shared=shared).for_the_root("restore", str(Path(self.folder, file)))

    def state_rm(self, addresses: Iterable[str]) -> str:
        return self.of_the_engine("state rm", *sorted(addresses))

    @property
    def _place(self) -> list[str]:
        return [*self._shared("--stages="), *([] if self.root == "." else [f"--root={self.root}"])]

    def _shared(self, flag: str) -> list[str]:
        return [word for word in self.shared if word.startswith(flag)]


def _quoted(word: str) -> str:
    """Quote a word for the shell.

    For a redacted -var, the shell takes the secret from the environment, and stops if it is not there.
    """
    if found := re.fullmatch(rf"-var=([\w-]+)={REDACTED}", word, re.ASCII):
        return f'-var={found[1]}="${{TF_VAR_{found[1].replace("-", "_")}:?set it first}}"'
    return shlex.quote(word)

"""Starts the engine in a root module. It imports little, so that a run's first plan can start early."""

import itertools
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Literal

from tfstage.engine.argv import Option, command_line, redacted
from tfstage.engine.binary import mark_call
from tfstage.engine.locations import data_dir_of
from tfstage.engine.process import Child
from tfstage.engine.request import Flags, Request
from tfstage.engine.scratch import private_file

ReadingCommand = Literal["plan", "show", "state pull", "fmt", "init", "validate", "workspace select"]

_numbers = itertools.count(1)


class Launcher:
    """Runs the engine in one folder, with one environment and the flags that every stage shares."""

    def __init__(
        self,
        binary: str,
        folder: Path,
        env: Mapping[str, str],
        flags: Flags,
        scratch: Path,
        trace: Callable[[str], None] = lambda _: None,
    ) -> None:
        self.binary, self.folder, self.flags, self.scratch = binary, folder, flags, scratch
        self.env, self._trace = without_cli_args(env), trace
        self.state_file = flags.state  # -state, and after the first write -state-out
        self._cwd = Path() if flags.chdir else folder

    @property
    def data_dir(self) -> Path:
        return data_dir_of(self.env)

    @property
    def working_folder(self) -> Path:
        """The root module's absolute path, as abspath() gives it."""
        return self._as_spelt(self.folder)

    @property
    def places(self) -> tuple[str, ...]:
        """The folders whose paths can get into a value: by abspath(), path.cwd, pathexpand(), path.module."""
        folder, home = self.working_folder, self.env.get("HOME") or "/"
        return str(folder), str(self._as_spelt(self._cwd)), home, os.path.normpath(folder / self.data_dir)

    def _as_spelt(self, folder: Path) -> Path:
        """The engine takes PWD for a folder if that leads there, and otherwise resolves each link."""
        real, named = os.path.realpath(folder), self.env.get("PWD", "")
        is_named = named.startswith("/") and os.path.realpath(named) == real
        return Path(os.path.normpath(named) if is_named else real)

    def start(
        self,
        command: ReadingCommand,
        *arguments: str,
        cleanup: bool = False,
        stdin: bytes | None = None,
        **options: Option,
    ) -> Child:
        """Start a command that changes no object. engine/writing.py has the others."""
        return self.start_any(command, *arguments, cleanup=cleanup, umask=-1, stdin=stdin, **options)

    def start_any(
        self,
        command: str,
        *arguments: str,
        cleanup: bool = False,
        umask: int = -1,
        stdin: bytes | None = None,
        **options: Option,
    ) -> Child:
        argv, cwd = command_line(self.binary, command, *arguments, **options), self._cwd
        if self.flags.chdir:  # passed on, so that path.cwd stays what the engine would make it
            argv.insert(1, f"-chdir={self.flags.chdir}")
        self._trace(redacted(argv))
        env, lingers = mark_call(argv, cwd, self.env), command == "plan"
        return Child(argv, cwd, env, cleanup=cleanup, lingers=lingers, umask=umask, stdin=stdin)

    def launch_plan(self, request: Request, *extra: str) -> tuple[Path, Child]:
        file, flags = private_file(self.scratch / f"{next(_numbers)}.tfplan"), self.flags
        return file, self.start(
            "plan",
            *flags.variables, *flags.locking, *flags.walking, *flags.planning, *extra,
            json=True, input=False, detailed_exitcode=True, out=str(file), state=self.state_file or None,
            destroy=request.mode == "destroy" or None, refresh_only=request.mode == "refresh-only" or None,
            refresh=None if request.refresh else False,
            target=request.targets, exclude=request.excludes, replace=request.replaces, invoke=flags.invokes,
        )  # fmt: skip


def without_cli_args(env: Mapping[str, str]) -> dict[str, str]:
    """A copy of an environment without TF_CLI_ARGS and its variants.

    Those are meant for the command that the user typed, and would break or widen any other.
    """
    return {name: value for name, value in env.items() if not name.startswith("TF_CLI_ARGS")}

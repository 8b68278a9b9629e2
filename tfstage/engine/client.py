"""The engine's commands, for one root module."""

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Protocol

from tfstage.engine.events import Diagnostic, Event, Log, failure, parse_event
from tfstage.engine.files import write_private
from tfstage.engine.launcher import Launcher
from tfstage.engine.plan import Plan, parse_plan
from tfstage.engine.process import Child, raise_if_interrupted
from tfstage.engine.request import Flags, Request
from tfstage.engine.state import Embedded, State, parse_state, read_embedded
from tfstage.engine.version import Version
from tfstage.errors import TfstageError

_PRIVATE = 0o077


class EngineFailed(TfstageError):
    """The engine reported errors. `applying` tells that it may have changed something first."""

    def __init__(self, errors: Sequence[Diagnostic], *, applying: bool = False) -> None:
        super().__init__(errors[0].summary, errors[0].detail)
        self.errors, self.applying = list(errors), applying
        self.advice: list[str] = []  # what the run knows about them
        self.refreshed: Collection[str] = ()  # objects that the failed plan could still read


class Listener(Protocol):
    def event(self, event: Event | None) -> None:
        """Called with None while the engine is quiet."""

    def idle(self) -> None: ...

    def command(self, text: str) -> None: ...

    def debug(self, line: bytes) -> None: ...


class Engine(Launcher):
    def __init__(
        self,
        binary: str,
        version: Callable[[], Version],
        folder: Path,
        env: Mapping[str, str],
        flags: Flags,
        scratch: Path,
        listener: Listener,
    ) -> None:
        super().__init__(binary, folder, env, flags, scratch, listener.command)
        self.version, self._listener = version, listener

    def start_plan(self, request: Request, *extra: str) -> "Planned":
        file, child = self.launch_plan(request, *extra)
        return Planned(self, file, request, child)

    def plan(self, request: Request, *extra: str) -> "Planned":
        return self.start_plan(request, *extra).finished()

    def start_apply(self, file: Path, variables: Sequence[str]) -> Child:
        flags = self.flags
        child = self.start(
            "apply",
            *variables, *flags.locking, *flags.walking, *flags.applying, str(file),
            json=True, input=False, state=self._state_file or None,
            state_out=flags.state_out or None, backup=flags.backup or None,
        )  # fmt: skip
        self._state_file = flags.state_out or self._state_file
        return child

    def follow(self, child: Child) -> Log:
        log = Log()
        debugging = self.env.get("TF_LOG") and not self.env.get("TF_LOG_PATH")
        try:
            for line in child.follow(self._listener.debug if debugging else None):
                event = parse_event(line) if line else None
                if event:
                    log.add(event)
                self._listener.event(event)
        finally:
            code = child.wait()
            self._listener.idle()
        log.finish(code, child.stderr())
        return log

    def show(self, file: Path, *, json: bool) -> Child:
        options = ["-json"] if json else ["-no-color", *self.flags.showing]
        child = self.start("show", *options, *self.key_variables(), str(file))
        if not json:  # it often runs beside an apply, which matters more
            child.give_way()
        return child

    def start_pull(self, *, cleanup: bool = False) -> Callable[[], bytes]:
        """Call the result for the state."""
        if self._state_file:
            path = self.folder / self._state_file
            data = path.read_bytes() if path.is_file() else b""
            return lambda: data
        return partial(output_of, self.start("state pull", *self.key_variables(), cleanup=cleanup))

    def pull(self) -> bytes:
        return self.start_pull()()

    def state(self, *, cleanup: bool = False) -> State:
        return parse_state(self.start_pull(cleanup=cleanup)())

    def edit_state(self, command: str, *arguments: str, cleanup: bool = False) -> None:
        """Run taint, untaint, state rm or import. Their own backups are made private."""
        if (out := self.flags.state_out) and self._state_file != out:
            write_private(self.folder / out, self.pull())
            self._state_file = out
        child = self.start(
            command, *self.flags.locking, *self.key_variables(), *arguments,
            cleanup=cleanup, umask=_PRIVATE, state=self._state_file or None,
        )  # fmt: skip
        output_of(child)

    def push(self, state: bytes) -> None:
        """The engine refuses a state of another lineage, or one whose serial has been used meanwhile."""
        if self._state_file:  # `state push` has no -state
            self._state_file = self.flags.state_out or self._state_file
            return write_private(self.folder / self._state_file, state)
        words = (*self.flags.locking, *self.key_variables(), "-")
        output_of(self.start("state push", *words, umask=_PRIVATE, stdin=state))
        return None

    def key_variables(self) -> Sequence[str]:
        """OpenTofu needs variables in every command, for encryption keys and module sources."""
        return self.flags.variables if self.flags.variables and self.version().tofu else ()


class Planned:
    """A plan file. Each view of it costs an engine call, so each is made when first used."""

    def __init__(self, engine: Engine, file: Path, request: Request, child: Child | None = None) -> None:
        self.engine, self.file, self.request, self.child = engine, file, request, child
        self._shows: dict[bool, Child] = {}

    @cached_property
    def log(self) -> Log:
        return self.engine.follow(self.child) if self.child else Log()

    def finished(self) -> "Planned":
        _ = self.log
        raise_if_interrupted()
        return self

    def checked(self) -> "Planned":
        if self.log.errors:
            raise EngineFailed(self.log.errors)
        return self

    @property
    def written(self) -> bool:
        """A failed plan is written too, unless the configuration or the command line is invalid."""
        return self.file.is_file() and self.file.stat().st_size > 0

    def prefetch(self, *, json: bool) -> Child:
        if json not in self._shows:
            self._shows[json] = self.engine.show(self.file, json=json)
        return self._shows[json]

    @cached_property
    def json(self) -> Plan:
        return succeeded(self.prefetch(json=True)).parse_stdout(parse_plan)

    @cached_property
    def text(self) -> str:
        return output_of(self.prefetch(json=False)).decode(errors="replace")

    @cached_property
    def embedded(self) -> Embedded | None:
        return read_embedded(self.file)


def succeeded(child: Child) -> Child:
    if code := child.wait():
        raise_if_interrupted()
        raise EngineFailed([failure(child.stderr(), code)])
    return child


def output_of(child: Child) -> bytes:
    return succeeded(child).stdout()

"""The engine's commands that only read, for one root module."""

import copy
import math
import re
import time
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Protocol

import msgspec
from msgspec import Raw
from msgspec.structs import replace

from tfstage.engine.checksums import without_checksums
from tfstage.engine.events import Diagnostic, Event, Log, Position, Range, failure, parse_event
from tfstage.engine.helm_secrets import without_helm_secrets
from tfstage.engine.journal import mentions_journal, without_journal
from tfstage.engine.launcher import Launcher
from tfstage.engine.outline import Outline, read_outline
from tfstage.engine.plan import Delta, Plan, decode, parse_plan
from tfstage.engine.plan_file import EngineFailed, PlanFile, require_success
from tfstage.engine.process import Child, raise_if_interrupted
from tfstage.engine.request import Flags, Request
from tfstage.engine.scratch import require_room
from tfstage.engine.state import Embedded, Objects, read_embedded, read_prior_state
from tfstage.engine.version import Version

_CUT_SHORT = "Check that TMPDIR has room, and that TFSTAGE_BINARY passes on all that the engine prints."


class Listener(Protocol):
    """Whoever shows what the engine does."""

    def event(self, event: Event | None) -> None:
        """Show one event. This is called with None while the engine is quiet."""

    def idle(self) -> None: ...

    def command(self, text: str) -> None: ...

    def debug(self, line: bytes) -> None: ...


class Engine(Launcher):
    """Makes plans and reads the state of one root module, and tells a listener what the engine says."""

    def __init__(
        self,
        binary: str,
        version: Callable[[], Version],
        folder: Path,
        env: Mapping[str, str],
        flags: Flags,
        scratch: Path,
        listener: Listener,
        *,
        has_constants: bool = False,
        needs_login: bool = True,
    ) -> None:
        super().__init__(binary, folder, env, flags, scratch, listener.command)
        self.version, self._listener, self._has_constants = version, listener, has_constants
        self._needs_login = needs_login  # to its backend, with a token that may be in the CLI configuration
        self._plans: list[Child] = []  # Its copies share this list.

    def with_env(self, env: Mapping[str, str]) -> "Engine":
        other = copy.copy(self)
        other.env = {**self.env, **env}
        return other

    def in_shadow(self, shadow: Path, env: Mapping[str, str]) -> "Engine":
        """The same engine with more variables, reading another folder. path.cwd stays what it is."""
        other = self.with_env(env)
        other.flags = self.flags._replace(chdir=str(shadow))
        return other

    def start_plan(self, request: Request, *extra: str) -> "Planned":
        file, child = self.launch_plan(request, *extra)
        return Planned(self, file, request, child)

    def plan(self, request: Request, *extra: str) -> "Planned":
        return self.start_plan(request, *extra).finished()

    def follow_plan(self, child: Child) -> Log:
        log = self.follow(child)
        self._plans.append(child)
        return log

    def release_plans(self) -> None:
        """Let the tunnels of all earlier plans close. None of those plans is applied after this."""
        while self._plans:
            self._plans.pop().release()

    def follow(self, child: Child) -> Log:
        log = Log()
        debugging = self.env.get("TF_LOG") and not self.env.get("TF_LOG_PATH")
        try:
            for line in child.follow(self._listener.debug if debugging else None):
                event = parse_event(line) if line else None
                if event:
                    log.add(event)
                self._listener.event(None if event and event.is_about_the_stop else event)
        finally:
            code = child.wait()
            self._listener.idle()
        log.finish(code, child.stderr())
        return log

    def show(self, file: Path, *, json: bool, made_in_this_run: bool) -> Child:
        """Start to render a plan. The providers of one that this run has made have just been checked."""
        options = ["-json"] if json else ["-no-color", *self.flags.showing]
        engine = self._without_checksums() if made_in_this_run else self
        return engine.start("show", *options, *self.key_variables(), str(file))

    def start_pull(self, *, cleanup: bool = False) -> Callable[[], bytes]:
        """Start to read the state, and return a function that gives it."""
        if self.state_file:
            path = self.folder / self.state_file
            data = path.read_bytes() if path.is_file() else b""
            return lambda: data
        engine = self if self._needs_login else self._without_checksums()  # A pull starts no provider.
        return partial(output_of, engine.start("state pull", *self.key_variables(), cleanup=cleanup))

    def _without_checksums(self) -> "Engine":
        return self.with_env(without_checksums(self.folder / self.data_dir, self.scratch, self.env))

    def key_variables(self) -> Sequence[str]:
        """The variable flags for the commands that do not plan.

        Module sources, backends and encryption keys may need them.
        """
        return (
            self.flags.variables
            if self.flags.variables and (self._has_constants or self.version().tofu)
            else ()
        )


class Planned:
    """A plan file. Most views of it cost an engine call, so each is made when first used."""

    def __init__(self, engine: Engine, file: Path, request: Request, child: Child | None = None) -> None:
        self.engine, self.file, self.request, self.child = engine, file, request, child
        self.started = time.monotonic() if child else -math.inf  # a saved plan may be of any age
        self._shows: dict[bool, Child] = {}

    @cached_property
    def log(self) -> Log:
        if not self.child:
            return Log()
        log = self.engine.follow_plan(self.child)
        require_room()
        if not (log.errors or log.summarised or log.met_the_stop):
            raise_if_interrupted()
            log.errors.append(
                Diagnostic("error", "The engine's account of its plan is cut short", _CUT_SHORT)
            )
        return log

    def finished(self) -> "Planned":
        _ = self.log
        raise_if_interrupted()
        return self

    def released(self) -> "Planned":
        """Return this plan, which will not be applied, and let its tunnels close."""
        if self.child:
            self.child.release()
        return self

    def checked(self) -> "Planned":
        require_success(self)
        return self

    def readable(self) -> "Planned":
        """Return this plan, or raise if it has errors other than false alarms.

        This is for a plan that will not be applied.
        """
        return self if all(error.is_false_alarm for error in self.log.errors) else self.checked()

    @property
    def outline(self) -> Plan | None:
        return self._outline.plan if self._outline else None

    @property
    def outline_or_json(self) -> Plan:
        """Whichever costs less, for a reader who needs no values. JSON that has been read costs nothing."""
        return self.json if "json" in vars(self) else self.outline or self.json

    def given_variables(self) -> dict[str, Any]:
        """The variables' values, near enough to mask them. A plan without an outline gives none this way."""
        return self._outline.variables if self._outline else {}

    @cached_property
    def _outline(self) -> Outline | None:
        return read_outline(self.file)

    @property
    def made_in_this_run(self) -> bool:
        return self.child is not None

    @property
    def may_have_journal(self) -> bool:
        return self.written and (not self.embedded or self.embedded.may_have_journal)

    @property
    def written(self) -> bool:
        return self.file.is_file() and self.file.stat().st_size > 0

    def prefetch(self, *, json: bool) -> Child:
        if json not in self._shows:
            self._shows[json] = self.engine.show(self.file, json=json, made_in_this_run=self.made_in_this_run)
        return self._shows[json]

    @cached_property
    def json(self) -> Plan:
        return succeeded(self.prefetch(json=True)).parse_stdout(parse_plan)

    def document(self) -> bytes:
        """The plan's JSON as a policy or a user gets it, which is without the journal."""
        data = output_of(self.prefetch(json=True))
        if not mentions_journal(data):
            return data
        return msgspec.json.encode(without_journal(msgspec.json.decode(data)))

    @cached_property
    def text(self) -> str:
        return without_helm_secrets(output_of(self.prefetch(json=False)).decode(errors="replace"))

    @cached_property
    def embedded(self) -> Embedded | None:
        return read_embedded(self.file)

    @property
    def does_nothing(self) -> bool:
        """Whether an apply would surely change nothing and write nothing."""
        is_unchanged = bool(self.made_in_this_run and self.embedded and self.embedded.unchanged)
        return is_unchanged and not (self.log.applyable or self.engine.flags.state_out)

    def prior_objects(self) -> Objects:
        """The objects as this plan's refresh found them."""
        return read_prior_state(self.file).objects() if self.embedded else self.json.prior_objects()

    def refreshed_values(self) -> dict[str, Raw]:
        """The attributes of each object and data source, as this plan's refresh found them."""
        if not self.embedded:
            return self.json.refreshed_values()
        return {str(one.address): one.attributes for one in read_prior_state(self.file).instances()}

    def refreshed_output(self, name: str) -> Any:
        """The value of an output in a refresh-only plan.

        What is unknown is None. A state has no output that is partly unknown.
        """
        if self.embedded and (stored := read_prior_state(self.file).outputs.get(name)):
            return decode(stored.value)
        return decode(self.json.output_changes.get(name, Delta()).after)


class ApplyFailed(EngineFailed):
    """An apply reported errors. It may have carried out some of its plan first."""

    is_of_an_apply = True

    def __init__(self, errors: Sequence[Diagnostic], plan: Planned) -> None:
        super().__init__(errors)
        self.plan = plan


def succeeded(child: Child) -> Child:
    code = child.wait()
    require_room()
    if code:
        raise_if_interrupted()
        raise EngineFailed([failure(child.stderr(), code)])
    return child


def output_of(child: Child) -> bytes:
    return succeeded(child).stdout()


def syntax_error(binary: str, folder: Path, file: str, environ: Mapping[str, str]) -> Diagnostic | None:
    """What the engine finds wrong with one file. This needs no `init`."""
    launcher = Launcher(binary, folder, environ, Flags(), Path())
    child = launcher.start("fmt", "-no-color", "-", stdin=(folder / file).read_bytes())
    if not child.wait():
        return None
    found = failure(child.stderr().replace("<stdin>", file), child.wait())
    line = re.search(r"on .*? line (\d+)", found.detail)
    return replace(found, range=Range(file, Position(int(line[1]))) if line else None)


def as_planned(plan: PlanFile) -> Planned:
    """The engine's side of a plan that a rule has handed back."""
    assert isinstance(plan, Planned)
    return plan

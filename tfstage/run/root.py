"""One root module in a run: its engine, and what the run has learnt and done there."""

import os
import shlex
import tempfile
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path

from tfstage.changes import Problem
from tfstage.engine.client import Engine, Planned
from tfstage.engine.events import Diagnostic, Output
from tfstage.engine.request import Flags, Request
from tfstage.engine.state import Stamp, State, parse_state
from tfstage.errors import NeedsPerson
from tfstage.graph.address import Address
from tfstage.graph.model import Kind, Node
from tfstage.planner.approval import Approval
from tfstage.planner.facts.topology import Topology
from tfstage.planner.hosts.guards import Consent
from tfstage.report.record import RootRecord
from tfstage.run.progress import Progress, Round
from tfstage.run.relay import Relay
from tfstage.run.session import Session
from tfstage.run.settings import root_environment, workspace_of
from tfstage.settings.model import RootSettings


class Root:
    def __init__(self, session: Session, name: str, settings: RootSettings, flags: Flags) -> None:
        self.session, self.name, self.settings, self.folder = session, name, settings, settings.path
        self.record, self.progress = RootRecord(name), Progress()
        self.request, self.approval = Request(), Approval("auto")
        self.consent = Consent(name)
        self.selected = True
        self.peers: Mapping[str, Root] = {name: self}
        self.needs: set[str] = set()
        self.reads_state_of: set[str] = set()
        self.home: tuple[str, Address] | None = None
        self.lock = threading.RLock()  # for what other roots ask of this one
        self.round: Round | None = None
        self.saved_probe: Planned | None = None  # the engine's own plan file, as the user gave it
        self.saved_first: Planned | None = None  # the first stage's plan, from a staged plan file
        self.previewed: Planned | None = None  # the plan whose diff the preview shows
        self.failed_plan: Planned | None = None
        self.waits_for = ""  # why it could not be planned for the preview
        self._known: State | None = None
        self._reading: tuple[Callable[[], bytes], Callable[[State], None]] | None = None
        self.outputs: Mapping[str, Output] = {}  # once it has been applied
        self.scratch = Path(tempfile.mkdtemp(dir=session.scratch))
        self.relay = Relay(session, name)
        self.engine = Engine(
            session.binary,
            session.version,
            self.folder,
            root_environment(name, settings, session.environ),
            flags,
            self.scratch,
            self.relay,
        )

    @cached_property
    def topology(self) -> Topology:
        from tfstage.graph.load import load_graph
        from tfstage.planner.facts.declared import build_topology

        data_dir = self.engine.env.get("TF_DATA_DIR")
        tofu = self.session.version().tofu
        graph = load_graph(self.folder, data_dir=Path(data_dir) if data_dir else None, tofu=tofu)
        return build_topology(graph, self.session.settings, self.name)

    @cached_property
    def variables(self) -> dict[str, Node]:
        nodes = self.topology.graph.nodes.values()
        return {
            n.name.removeprefix("var."): n
            for n in nodes
            if n.kind is Kind.VARIABLE and n.name.startswith("var.")
        }

    @property
    def encrypted(self) -> bool:
        return self.topology.graph.encrypted or bool(
            self.engine.env.get("TF_ENCRYPTION") and self.session.version().tofu
        )

    @property
    def workspace(self) -> str:
        return workspace_of(self.folder, self.engine.env)

    @property
    def program(self) -> str:
        """How a command that the engine takes untouched starts, for this root."""
        folder = os.path.relpath(self.folder)
        return "tfstage" if folder == "." else f"tfstage {shlex.quote(f'-chdir={folder}')}"

    @property
    def tenants(self) -> list["Root"]:
        return [peer for peer in self.peers.values() if peer.home and peer.home[0] == self.name]

    def next_request(self) -> Request:
        return self.request._replace(replaces=tuple(self.progress.replaces))

    @property
    def known(self) -> State | None:
        """The state as this run last saw it."""
        with self.lock:
            if self._reading:
                (read, check), self._reading = self._reading, None
                self._known = parse_state(read())
                check(self._known)
            return self._known

    def state(self) -> State:
        with self.lock:
            self._known = self.known or self.engine.state()
            return self._known

    def expect_to_need_state(self) -> None:
        if not (self._known or self._reading):
            self._reading = self.engine.start_pull(), lambda _: None

    def verify(self, stamp: Stamp) -> None:
        """The lock is released between stages, so someone else may have written the state."""
        if (known := self.known) and stamp != known.stamp:
            raise foreign_write(f"Its serial is {stamp.serial}, and this run knew it at {known.serial}.")

    def check_source(self, planned: Planned) -> None:
        """A plan must come from the state that this run knows, once anything rests on that."""
        embedded = planned.embedded
        if not (self.round or self.progress.wrote or self.approval.manner == "saved"):
            if (known := self.known) and not (embedded and embedded.stamp == known.stamp):
                self._known = None
        elif self.known:
            self.verify(embedded.stamp if embedded else self.engine.state().stamp)

    def state_behind(self, planned: Planned) -> State:
        self.check_source(planned)
        state = self.state()
        if planned.embedded:
            self.verify(planned.embedded.stamp)
        return state

    def written(self, check: Callable[[State], None] = lambda _: None, *, again: bool = True) -> None:
        """Call after each write of the state, which makes every plan stale. It is read back meanwhile."""
        self.progress.wrote, self._known = True, None
        if self.round:
            self.round.plans.clear()
        self._reading = (self.engine.start_pull(cleanup=True), check) if again else None

    def apply_variables(self, planned: Planned | None = None) -> Sequence[str]:
        """A plan file holds its variables, except ephemeral ones and those that its own key comes from."""
        if planned is not None and planned is self.saved_probe:
            return self.session.options.flags.variables
        needed = self.encrypted or any(variable.ephemeral for variable in self.variables.values())
        return self.engine.flags.variables if needed else ()

    def note(self, text: str) -> None:
        self.session.view.note(self.name, text)

    def warn(self, warnings: Iterable[Diagnostic]) -> None:
        narrowed = self.request.narrowed
        self.session.tell(self.name, self.folder, (w for w in warnings if narrowed or not w.about_targeting))

    def warn_of(self, problems: Iterable[Problem]) -> None:
        """The planner's warnings. Each round repeats those that still hold, and only the first is news."""
        fresh = [
            problem
            for problem in problems
            if (problem.address or problem.summary) not in self.progress.warned
        ]
        self.progress.warned |= {problem.address or problem.summary for problem in fresh}
        self.warn(Diagnostic("warning", problem.summary, problem.detail) for problem in fresh)

    def private_file(self, name: str, content: bytes) -> Path:
        path = self.scratch / name
        path.touch(0o600)
        path.write_bytes(content)
        return path


def foreign_write(evidence: str) -> NeedsPerson:
    return NeedsPerson(
        "Someone else changed the state during this run",
        f"{evidence}\nMake sure that no other run is active, then run the command again.",
    )

"""The root modules of a run, each with its engine and its state."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from tfstage.changes import Problem
from tfstage.commands import Commands
from tfstage.engine.client import Engine
from tfstage.engine.events import Diagnostic, Event
from tfstage.planner.facts.inventory import Inventory
from tfstage.planner.history import RunEvent
from tfstage.planner.roots import RootModule, Roots
from tfstage.report.record import RootRecord
from tfstage.report.view import write
from tfstage.run.roots.known_state import KnownState
from tfstage.run.roots.printed_commands import choosing_the_state
from tfstage.run.session import Session


class RootView:
    """Passes on what one root's engine says, and what the run has to say about that root."""

    def __init__(self, session: Session, root: str, folder: Path, *, targeted: bool) -> None:
        """Make the view of one root.

        `targeted` says that the user gave -target or -exclude, so the engine's warning about that is theirs.
        """
        self._session, self._root, self._folder, self._targeted = session, root, folder, targeted
        self._warned: set[str] = set()
        # Only a root's first plan prints refresh lines and writes generated configuration.
        self.has_been_probed = False

    def note(self, text: str) -> None:
        self._session.view.note(self._root, text)

    def warn(self, warnings: Iterable[Diagnostic]) -> None:
        shown = (warning for warning in warnings if self._targeted or not warning.about_targeting)
        self._session.tell(self._root, self._folder, shown)

    def warn_of(self, problems: Iterable[Problem]) -> None:
        """Show the planner's warnings that have not been shown yet.

        Each round repeats those that still hold.
        """
        fresh = [problem for problem in problems if (problem.address or problem.summary) not in self._warned]
        self._warned |= {problem.address or problem.summary for problem in fresh}
        self.warn(Diagnostic("warning", problem.summary, problem.detail) for problem in fresh)

    def event(self, event: Event | None) -> None:
        reads = event and (
            event.type.startswith(("refresh_", "ephemeral_")) or (event.hook and event.hook.action == "read")
        )
        self._session.view.event(self._root, None if self.has_been_probed and reads else event)

    def idle(self) -> None:
        self._session.view.idle(self._root)

    def command(self, text: str) -> None:
        if self._session.options.own.verbose:
            where = "" if self._root == "." else f"[{self._root}] "
            write(2, f"+ {where}{self._session.secrets.mask(text)}\n")

    def debug(self, line: bytes) -> None:
        write(2, line.decode(errors="replace") + "\n")


@dataclass(frozen=True, eq=False)
class Root(RootModule):
    """A root module with the means to read it, and with what is shown of it."""

    variable_flags: Sequence[str]  # its share of the user's, with paths from the run's folder
    engine: Engine
    view: RootView
    state: KnownState
    record: RootRecord  # for the preview and the reports

    @property
    def folder(self) -> Path:
        return self.settings.path

    @property
    def encrypted(self) -> bool:
        by_environment = bool(self.engine.env.get("TF_ENCRYPTION")) and self.engine.version().tofu
        return self.topology.graph.encrypted or by_environment

    def stored(self) -> Inventory:
        return Inventory(self.topology, self.state.current())


class OpenRoots(Roots[Root]):
    """The roots of one command, with the session that they share."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self.events: list[tuple[str, RunEvent]] = []  # of all their histories

    @property
    def commands(self) -> Commands:
        """The commands for the run as a whole, which any root can spell."""
        for root in self.roots.values():
            return root.commands
        environment = choosing_the_state(self.session, lone=False)
        return Commands(self.session.options.flags.chdir, environment=environment)

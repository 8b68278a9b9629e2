"""The root modules of a run, each with its engine and its state."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tfstage.commands import Commands
from tfstage.engine.client import Engine
from tfstage.planner.facts.inventory import Inventory
from tfstage.planner.history import RunEvent
from tfstage.planner.roots import RootModule, Roots
from tfstage.report.record import RootRecord
from tfstage.run.roots.known_state import KnownState
from tfstage.run.roots.view import RootView
from tfstage.run.session import Session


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
        return next(
            (root.commands for root in self.roots.values()), Commands(self.session.options.flags.chdir)
        )

"""One command's run."""

from collections.abc import Sequence

from tfstage.planner.facts.phase import Phase
from tfstage.planner.hosts.losses import Loss
from tfstage.planner.needs import Answer, Rule, follow
from tfstage.planner.rounds.first_rounds import FirstRounds
from tfstage.planner.rounds.from_probe import Aim
from tfstage.run.observer.observer import Observer
from tfstage.run.roots.root import OpenRoots
from tfstage.run.session import Session
from tfstage.run.writing.writer import StateWriter


class Run(OpenRoots):
    """The roots, with the one observer that reads them and the one writer that changes them."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.observer, self.writer = Observer(self), StateWriter(self)
        self.first = FirstRounds()  # what the preview is made of
        self.has_changes = False  # in the preview

    def decide(self, rule: Rule[Answer]) -> Answer:
        """Run a rule, and read whatever it needs."""
        return follow(rule, self.observer.fetch)

    def aim(self, until: Phase, *, reviewed: bool = False, around: Sequence[Loss] = ()) -> Aim:
        return Aim(until, reviewed, self.session.wants_reports, around)

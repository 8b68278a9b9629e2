"""What one round holds."""

from dataclasses import dataclass, field

from tfstage.changes import Item
from tfstage.engine.client import Planned
from tfstage.engine.request import Request
from tfstage.errors import TfstageError
from tfstage.planner.facts.inputs import PlanningInputs
from tfstage.planner.hosts.losses import Loss
from tfstage.planner.stages.round import RoundPlan
from tfstage.planner.writes import Hosts


@dataclass
class Round:
    """One probe of a root, what the planner made of it, and the plans that were made for its steps."""

    plan: RoundPlan
    inputs: PlanningInputs
    probe: Planned
    lookahead: Planned | None
    losses: list[Loss]  # its own, and in a destroy those of the roots that it lives in
    refusal: TfstageError | None = None  # the gate's, raised once the preview has been shown
    plans: dict[tuple[Request, int], Planned] = field(default_factory=dict)  # by the writes made before them
    shown: Planned | None = None  # the first step's plan, where the preview has its diff
    first_items: list[Item] | None = None  # of that plan

    def hosts(self, root: str) -> Hosts:
        """For a write in this root or in one of its tenants."""
        states = [self.inputs.stored, *(tenant.stored for tenant in self.inputs.tenants)]
        return Hosts(next(stored for stored in states if stored.root == root), self.losses)

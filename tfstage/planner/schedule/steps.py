"""The schedule of a round, and the two kinds of step in it."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from tfstage.changes import Item, Problem, Stage
from tfstage.engine.request import Request
from tfstage.engine.state_edit import StateEdit
from tfstage.graph.address import Address
from tfstage.planner.facts.phase import Phase
from tfstage.planner.hosts.losses import Loss
from tfstage.planner.schedule.preview_table import Sources

Purpose = Literal[
    "prepare", "forget", "outputs", "lift the stop", "repair", "convert", "adopt", "rollback", "restore",
    "outdate", "put back", "rest",
]  # fmt: skip


class Owed(NamedTuple):
    """An object that must be replaced once another has changed, although no later plan will show that."""

    address: Address
    cause: Address  # in the planned root
    by_taint: bool = False  # otherwise by -replace


@dataclass(frozen=True)
class PlanStep:
    """One plan and its apply."""

    root: str  # the planned one, or one that lives in a host of it
    name: str
    request: Request
    items: Sequence[Item]
    moves_first: bool = False  # the pending moves must be made in the state before its plan
    edit: StateEdit = field(default_factory=StateEdit)  # what to park before its plan
    lifts_the_stop: bool = False  # the journal's stop is in the way of its plan
    owed: Mapping[str, Sequence[Owed]] = field(default_factory=dict)  # for the journal first, by root
    deferred: frozenset[str] = frozenset()  # blocks that its plan must not hold
    limit: frozenset[Address] | None = None  # all that its plan may touch
    tokens: Sequence[str] = ()  # what its providers get their tokens from, to read again first
    lost: Sequence[Loss] = ()  # the hosts that it empties, takes away or brings back
    swept: Sequence[Loss] = ()  # those of them whose contents go with them

    @property
    def plans_after_an_edit(self) -> bool:
        """Whether its own plan cannot be made from the state as it is."""
        return self.moves_first or self.lifts_the_stop or bool(self.edit)

    @property
    def tears_down(self) -> bool:
        return self.request.mode == "destroy"

    @property
    def meets_the_stop(self) -> bool:
        """Whether its plan would delete the journal's stop, and so cannot be made while that is there."""
        return not self.request.targets and self.request.mode != "refresh-only"


@dataclass(frozen=True)
class EditStep:
    """One edit of a state, with no plan."""

    root: str
    name: str
    purpose: Purpose
    change: StateEdit
    items: Sequence[Item] = ()  # as a preview shows it


Step = PlanStep | EditStep


@dataclass(frozen=True)
class Schedule:
    """All that is left to do in one root. The first steps are run, and the later stages are previewed."""

    steps: Sequence[Step]
    final: bool  # nothing more can be done for now after these steps
    later: Sequence[Stage] = ()  # each is planned by a later round of this run
    left: Sequence[Stage] = ()  # the phases that only another run can do
    finishes_phase: Phase = Phase.RETIRE  # of a final schedule: the last phase that is then done
    rest: Phase = Phase.RETIRE  # the phase after which the root's upgrades are to rest
    rest_edit: StateEdit = field(default_factory=StateEdit)  # which writes that into the journal first
    losses: Sequence[Loss] = ()
    retiring: Sequence[Loss] = ()  # the hosts that are parked already, and that the run deletes
    warnings: Sequence[Problem] = ()
    awaited: frozenset[tuple[str, str]] = frozenset()  # the changes that the later stages wait for
    blockers: Mapping[str, str] = field(default_factory=dict)  # what waits for them, and why
    waiting: Set[str] = frozenset()  # those and all behind them, about which the probe proves nothing
    sources: Sources = field(default_factory=Sources)  # of the values that its preview shows

    @property
    def is_idle(self) -> bool:
        """Whether there is nothing to do but for the phases that this run does not reach."""
        edits = [step.change for step in self.steps if isinstance(step, EditStep)]
        return (
            self.final and len(edits) == len(self.steps) and not (any(edits) or self.later or self.rest_edit)
        )

    @property
    def single(self) -> bool:
        """Whether one plan is the whole run, as with Terraform."""
        first, *others = self.steps
        if isinstance(first, EditStep) or first.owed or first.plans_after_an_edit:
            return False
        swept = not first.tears_down and any(loss.population for loss in self.losses)
        return self.final and not (others or self.later or self.left or self.rest_edit or swept)

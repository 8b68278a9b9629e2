"""What a run has seen and done in one root."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from tfstage.changes import Item
from tfstage.engine.client import Planned
from tfstage.engine.request import Request
from tfstage.errors import Refused
from tfstage.graph.address import Address
from tfstage.planner.facts.inputs import PlanningInputs
from tfstage.planner.stages.round import RoundPlan


@dataclass
class Round:
    """One look at a root, and what the planner made of it."""

    course: RoundPlan
    probe: Planned
    inputs: PlanningInputs | None = None  # none where the probe's events were enough
    plans: dict[Request, Planned] = field(default_factory=dict)  # valid until the state is written
    lookahead: Planned | None = None
    refusal: Refused | None = None  # a guard's, raised once the preview has been shown
    first_items: list[Item] | None = None  # of the first step's own plan

    @property
    def single(self) -> bool:
        """Whether one plan is the whole run, as with Terraform."""
        (first, *others), course = self.course.steps, self.course
        return course.final and not (
            others
            or course.later
            or first.taints
            or first.carried
            or first.moves
            or any(loss.population for loss in course.losses)
        )


@dataclass
class Progress:
    """What this run has done in a root."""

    done: set[tuple[str, str]] = field(default_factory=set)  # addresses and actions
    replaces: list[str] = field(default_factory=list)  # still to do
    new_hosts: set[str] = field(default_factory=set)
    empty_hosts: dict[str, str] = field(
        default_factory=dict
    )  # rebuilt, with nothing put back yet; with the noun
    ready: set[Address] = field(default_factory=set)
    emptied: set[Address] = field(default_factory=set)  # before_destroy has run
    half_made: set[Address] = field(default_factory=set)  # a create began and did not finish
    abandoned: set[Address] = field(default_factory=set)  # the same, for a reason other than "already exists"
    still_deferred: Mapping[str, str] = field(default_factory=dict)  # what waits for the stage that failed
    warned: set[str] = field(default_factory=set)
    retries: list[str] = field(default_factory=list)  # of the current stage, by reason
    host_changed: bool = False
    retrying: bool = False  # an apply has failed, and none has succeeded since
    wrote: bool = False

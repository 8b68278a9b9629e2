"""What the planner hands to the run: the steps to take before it must look again."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from tfstage.changes import Item, Problem, Stage
from tfstage.engine.request import Request
from tfstage.graph.address import Address
from tfstage.planner.hosts.losses import Loss
from tfstage.planner.hosts.reachability import ReachabilityCheck


@dataclass(frozen=True)
class Step:
    """One plan and apply or, without a request, the removal of its items from the state."""

    name: str
    request: Request | None
    items: Sequence[Item]
    root: str = ""  # another root, which lives in a host of this one
    moves: Sequence[tuple[Address, Address]] = ()  # to make in the state first
    taints: Mapping[str, Sequence[str]] = field(default_factory=dict)  # by root; "" is this one
    carried: Mapping[str, Sequence[str]] = field(
        default_factory=dict
    )  # to -replace in a later stage, by root
    deferred: frozenset[str] = frozenset()  # blocks that its plan must not hold
    limit: frozenset[Address] | None = None  # all that its plan may touch
    emptied: Sequence[Address] = ()  # hosts whose before_destroy runs first
    tokens: Sequence[str] = ()  # what its providers get their tokens from, to read again first
    lost: Sequence[Loss] = ()  # the hosts that it takes away or brings back
    swept: Mapping[str, int] = field(default_factory=dict)  # how many objects go with each of those

    @property
    def tears_down(self) -> bool:
        return self.request is not None and self.request.mode == "destroy"


@dataclass(frozen=True)
class RoundPlan:
    steps: Sequence[Step]
    final: bool  # nothing is left after these steps
    later: Sequence[Stage] = ()  # what is expected after them
    losses: Sequence[Loss] = ()
    checks: Sequence[ReachabilityCheck] = ()
    warnings: Sequence[Problem] = ()
    awaited: frozenset[tuple[str, str]] = frozenset()  # the changes that the later stages wait for
    blockers: Mapping[str, str] = field(default_factory=dict)  # what waits for them, and why

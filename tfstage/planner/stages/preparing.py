"""The edit of a state that comes before a step, and what of it to take back after a failure."""

from collections.abc import Sequence
from dataclasses import replace

from tfstage.engine.state_edit import StateEdit
from tfstage.graph.address import Address
from tfstage.planner.facts.inventory import Inventory
from tfstage.planner.facts.moves import settled_moves
from tfstage.planner.hosts.losses import Loss
from tfstage.planner.hosts.parked import is_same_object
from tfstage.planner.stages.round import Step


def edit_before(step: Step, stored: Inventory, *, has_later_stages: bool) -> StateEdit:
    """A root that the run leaves out has no later stage to carry a -replace to, so it gets a taint."""
    due = [
        *step.taints.get(stored.root, ()),
        *(() if has_later_stages else step.carried.get(stored.root, ())),
    ]
    untainted = (a for a in due if a in stored.objects and not stored.objects[a].tainted)
    own = stored.root == step.root
    return replace(
        step.edit if own else StateEdit(),
        moves=settled_moves(stored.topology.graph, stored.addresses) if own and step.moves_first else {},
        taints=stored.as_stored(untainted),
    )


def survived(loss: Loss, now: Inventory) -> bool:
    """Whether a host that was to be lost is still the old one."""
    old, new = loss.own.stored.objects.get(loss.host), now.objects.get(loss.host)
    if not (loss.live and old and new):
        return False
    return old.tainted == new.tainted and is_same_object(old, new)


def needless_taints(done: StateEdit, now: Inventory, lost: Sequence[Loss]) -> list[Address]:
    """The taints of an edit that none of the hosts which were really lost calls for."""
    needed = set(now.as_stored(address for loss in lost for address in loss.takes(now.root)))
    own = {done.moves.get(address, now.moves.get(address, address)) for address in done.taints}
    own |= set(done.taints) - done.moves.keys()
    return [i.address for i in now.state.instances() if i.tainted and i.address in own - needed]


def moves_back(done: StateEdit, now: Inventory) -> dict[Address, Address]:
    return {new: old for old, new in done.moves.items() if new in now.addresses}

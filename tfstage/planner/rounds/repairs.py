"""The repairs that a root's state needs when its loop stops, with or without a failure."""

from tfstage.engine.state_edit import StateEdit
from tfstage.planner.history import Applied, Edited
from tfstage.planner.hosts.losses import Loss
from tfstage.planner.needs import Rule, StateOf
from tfstage.planner.roots import AllRoots, RootModule
from tfstage.planner.schedule.repair import Hindsight, repair, survived, with_stop_in_order


def repair_now(run: AllRoots, root: RootModule) -> Rule[StateEdit]:
    """The same repair that the next run would begin with, and what this run's history adds to that."""
    stored, history = (yield from StateOf(root.name)), root.history
    failed = [a for a in history.half_made & stored.objects.keys() if stored.objects[a].tainted]
    needless = []
    for edited in history.of(Edited):
        for token, loss in edited.distant_causes.items():
            if (yield from _is_still_there(run.roots[loss.root], loss)):
                needless.append(token)
    known = Hindsight(failed, history.set_aside if history.reached else (), needless=needless)
    edit = repair(stored, known, roots_follow=bool(run.roots_after(root.name)))
    return with_stop_in_order(edit, stored)


def moves_back(root: RootModule) -> Rule[StateEdit]:
    """Take back this run's moves. The engine may reject a `moved` block only after those have been made."""
    stored = yield from StateOf(root.name)
    return StateEdit({new: old for old, new in root.history.own_moves.items() if new in stored.addresses})


def _is_still_there(owner: RootModule, loss: Loss) -> Rule[bool]:
    """Whether a host has survived, or has turned out to exist although the state lacked it."""
    applied = owner.history.last(Applied)
    if applied and str(loss.host) in applied.found_existing and not loss.parked:
        return True
    return survived(loss, (yield from StateOf(owner.name)))

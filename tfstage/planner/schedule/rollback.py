"""The edit of `tfstage rollback`: parked objects and their successors change places."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from tfstage.changes import Item, Problem
from tfstage.engine.journal import Mark
from tfstage.engine.state_edit import StateEdit
from tfstage.graph.address import Address
from tfstage.graph.model import closure
from tfstage.planner.facts.facts import Facts
from tfstage.planner.facts.inventory import Inventory
from tfstage.planner.hosts.losses import find_losses
from tfstage.planner.hosts.parked import belongs, noun_of_hosts, parked_hosts
from tfstage.planner.schedule.owed import as_if_replacing, reruns_for, triggered_by
from tfstage.planner.schedule.repair import put_back, unfinished_successors, without_causes
from tfstage.planner.schedule.steps import EditStep, Owed, Schedule
from tfstage.words import listed


def schedule_rollback(facts: Facts, only: Address | None) -> Schedule:
    """Schedule the edits of a rollback.

    `only` takes along the parked objects that it is linked to, such as its node pools.
    The swap comes last, so that a run which dies loses no tenant's reruns. No steps if nothing is parked.
    """
    stored = facts.stored
    chosen = sorted(_linked(stored, only) if only else stored.parked, key=str)
    if not chosen:
        return Schedule([], final=True)
    spared = [old.unparked for old in stored.parked if old not in chosen]
    unfinished = put_back(stored, unfinished_successors(stored, roots_follow=facts.roots_follow), spared)
    swapped = [old for old in chosen if old not in unfinished.restores]
    sound = [stored.parked[old] for old in swapped]
    # The next apply would replace these again if they kept their taint.
    tainted = [old for old in chosen if stored.objects[old].tainted]
    swap = replace(unfinished, parks=stored.as_stored(sound), restores=chosen, untaints=tainted)
    swap = without_causes(swap, stored, set())

    owed = _done_for_the_successors(as_if_replacing(stored, swapped, facts.tenants), sound)
    steps = []
    for tenant in facts.tenants:
        if change := _owing(StateEdit(), tenant.stored, owed[tenant.stored.root]):
            steps.append(EditStep(tenant.stored.root, "rollback", "rollback", change))
    own = [one for one in owed[facts.root] if one.address not in (*sound, *stored.journal.replacements)]
    swap = _owing(swap, stored, own)
    items = [Item(str(old.unparked), "move", f"back from {old}") for old in chosen]
    return Schedule([*steps, EditStep(facts.root, "rollback", "rollback", swap, items)], final=True)


def _done_for_the_successors(facts: Facts, successors: Sequence[Address]) -> dict[str, list[Owed]]:
    """By root: what has run or been replaced for these successors, and must be for the old objects again."""
    owed = defaultdict[str, list[Owed]](list)
    for loss in find_losses(facts):
        for part in loss.parts:
            owed[part.root] += reruns_for(loss, part)
    users = {user.address for user in facts.stored.dependents(new.block for new in successors)}
    followers = triggered_by(facts, facts.probe.pending, {address.block for address in users})
    owed[facts.root] += [one for one in followers if one.address in users]
    return owed


def _owing(edit: StateEdit, stored: Inventory, owed: Sequence[Owed]) -> StateEdit:
    """Add to an edit that these replacements are due, whatever happens next."""
    marks = {one.address: {Mark("replace")} for one in owed if not one.by_taint}
    taints = stored.as_stored(dict.fromkeys(one.address for one in owed if one.by_taint))
    return replace(edit, taints=taints, marks=stored.keyed_as_stored(marks))


def _linked(stored: Inventory, only: Address) -> set[Address]:
    users = {
        old: {u.address for u in stored.dependents([old.block]) if belongs(stored, u, stored.objects[old])}
        for old in stored.parked
    }
    links = {old: [o for o in users if o in users[old] or old in users[o]] for old in users}
    return closure(
        (old for old, new in stored.parked.items() if only.matches(old) or only.matches(new)), links
    )


def warning_about(stored: Inventory, swap: StateEdit) -> Iterator[Problem]:
    if successors := [*swap.parks, *swap.discards]:
        hosts = set(parked_hosts(stored)).intersection(swap.restores)
        what = f"{noun_of_hosts(stored, hosts)} and all that was written to it" if hosts else "objects"
        yield Problem(
            "warning",
            f"This gives up the new {what}",
            f"{listed(map(str, successors))}\n\nThey are parked in place of the old ones, and the next apply "
            "deletes them last, with no --allow-replace.",
        )

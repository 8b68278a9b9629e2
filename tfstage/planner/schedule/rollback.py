"""The edit of `tfstage rollback`: parked objects and their successors change places."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from tfstage.changes import Item, Problem
from tfstage.commands import Commands
from tfstage.engine.journal import Mark
from tfstage.engine.state import Instance
from tfstage.engine.state_edit import UNREAD, StateEdit
from tfstage.errors import NeedsPerson
from tfstage.graph.address import Address
from tfstage.graph.model import closure
from tfstage.planner.facts.facts import Facts
from tfstage.planner.facts.inventory import Inventory
from tfstage.planner.facts.journal import Journal
from tfstage.planner.facts.phase import Phase
from tfstage.planner.hosts.losses import Loss, find_losses
from tfstage.planner.hosts.parked import pairs_that_belong, parked_hosts
from tfstage.planner.hosts.standing import upgrades_in
from tfstage.planner.schedule.owed import as_if_replacing, reruns_for, triggered_by
from tfstage.planner.schedule.repair import put_back, unfinished_successors, without_causes
from tfstage.planner.schedule.retiring import parked_again
from tfstage.planner.schedule.steps import EditStep, Owed, Schedule
from tfstage.words import listed


def schedule_rollback(facts: Facts, only: Address | None) -> Schedule:
    """Schedule the edits of a rollback.

    `only` takes along the parked objects that it is linked to, such as its node pools.
    The swap comes last, so that a run which dies loses no tenant's reruns. No steps if nothing is parked.
    """
    stored, journal = facts.stored, facts.stored.journal
    chosen = _linked(stored, only) if only else set(stored.parked)
    if not chosen:
        return Schedule([], final=True)
    if parked_again(stored):
        command = facts.commands.for_all_roots("apply", "--until=switch")
        raise NeedsPerson(
            "A run has died while it deleted the old objects",
            f"First park those that are left:\n\n  {command}",
        )
    spared = {old.unparked for old in stored.parked.keys() - chosen}
    unfinished = put_back(stored, unfinished_successors(stored, roots_follow=facts.roots_follow), spared)
    swapped = sorted(chosen.difference(unfinished.restores), key=str)
    sound, restores = [stored.parked[old] for old in swapped], sorted(chosen, key=str)
    # The next apply would replace these again if they kept their taint or their marks.
    tainted = [old for old in restores if stored.objects[old].tainted]
    swap = replace(
        unfinished, parks=stored.as_stored(sound), restores=restores, untaints=tainted, clears=restores
    )
    swap = without_causes(swap, stored, set())
    hosts = set(parked_hosts(stored)).intersection(swapped)
    swap = replace(
        swap,
        marks=stored.keyed_as_stored(
            {stored.parked[old]: _marks_of_a_successor(journal, old) for old in hosts}
        ),
    )
    replacing = as_if_replacing(stored, swapped, facts.tenants)
    losses = find_losses(replacing)
    owed, steps = _done_for_the_successors(replacing, losses, sound), []
    for tenant in facts.tenants:
        if change := _owing(StateEdit(), tenant.stored, owed[tenant.stored.root], losses):
            steps.append(EditStep(tenant.stored.root, "rollback", "rollback", change))
    settled = {*sound, *journal.replacements}
    swap = _owing(swap, stored, [one for one in owed[facts.root] if one.address not in settled], losses)
    items = [Item(str(old.unparked), "move", f"back from {old}") for old in restores]
    return Schedule([*steps, EditStep(facts.root, "rollback", "rollback", swap, items)], final=True)


def _marks_of_a_successor(journal: Journal, old: Address) -> set[Mark]:
    """The marks of the host that is parked in place of `old`. A second rollback brings the rest back."""
    if old in journal.abandoned:
        rest = journal.abandoned[old]
        return {rest._replace(reached=Phase.BUILD).mark} if rest else set()
    rest = journal.rests.get(old)
    return {Mark("abandoned", rest.mark.token if rest else "")}


def _done_for_the_successors(
    facts: Facts, losses: Sequence[Loss], successors: Sequence[Address]
) -> dict[str, list[Owed]]:
    """By root: what has run or been replaced for these successors, and must be for the old objects again."""
    owed = defaultdict[str, list[Owed]](list)
    for loss in losses:
        for part in loss.parts:
            owed[part.root] += reruns_for(loss, part)
    users = {user.address for user in facts.stored.dependents({new.block for new in successors})}
    followers = triggered_by(facts, facts.probe.pending, {address.block for address in users})
    owed[facts.root] += [one for one in followers if one.address in users]
    return owed


def _owing(edit: StateEdit, stored: Inventory, owed: Sequence[Owed], losses: Sequence[Loss]) -> StateEdit:
    """Add to an edit that these replacements are due, and that the state may be wrong about the contents."""
    marks = {one.address: {Mark("replace")} for one in owed if not one.by_taint}
    taints = stored.as_stored(dict.fromkeys(one.address for one in owed if one.by_taint))
    parts = (part for loss in losses if (part := loss.part_in(stored.root)))
    unread = dict.fromkeys(i.address for part in parts for i in part.contents if i.address.type in UNREAD)
    return replace(
        edit,
        taints=taints,
        marks={**edit.marks, **stored.keyed_as_stored(marks)},
        outdates=stored.as_stored(unread),
    )


def _linked(stored: Inventory, only: Address) -> set[Address]:
    """The parked objects that `only` names, and all that those use or are used by."""
    links, families = defaultdict[Address, list[Address]](list), defaultdict[str, list[Instance]](list)
    for old in stored.parked:
        families[old.block].append(stored.objects[old])
    for block, family in families.items():
        users = [user for user in stored.dependents([block]) if user.address in stored.parked]
        for user, base in pairs_that_belong(stored, users, family):
            links[user].append(base)
            links[base].append(user)
    return closure(
        (old for old, new in stored.parked.items() if only.matches(old) or only.matches(new)), links
    )


def warning_about(stored: Inventory, swap: StateEdit, commands: Commands) -> Iterator[Problem]:
    successors, restored = [*swap.parks, *swap.discards], {str(stored.parked[old]) for old in swap.restores}
    if not successors:
        return
    upgrades = [one for one in upgrades_in(stored, commands) if one.new and one.address in restored]
    hosts = " and ".join(f"the new {one.noun} {one.labels[1]}" for one in upgrades)
    back = " and ".join(one.labels[0] for one in upgrades)
    yield Problem(
        "warning",
        f"This goes back to {back}, and gives up {hosts} and all that was written to it"
        if hosts
        else "This gives up the new objects",
        f"{listed(map(str, successors))}\n\nThey are parked in place of the old ones, and the next apply "
        "that goes all the way deletes them last, with no --allow-replace.",
    )

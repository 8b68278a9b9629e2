"""Takes back what tfstage did to a state in vain. It is one rule, after a failure and after a dead runner."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Set
from dataclasses import replace
from typing import NamedTuple

from tfstage.catalog.hosts import host_type
from tfstage.changes import Item, Stage, address_of, deposed_item
from tfstage.engine.state_edit import StateEdit
from tfstage.errors import NeedsPerson
from tfstage.graph.address import RETIRED, Address
from tfstage.planner.facts.facts import Facts
from tfstage.planner.facts.inventory import Inventory
from tfstage.planner.facts.observation import item_of
from tfstage.planner.hosts.losses import Loss
from tfstage.planner.hosts.parked import is_same_object
from tfstage.planner.schedule.phases import deletion_of
from tfstage.planner.schedule.preview_table import Sources
from tfstage.planner.schedule.retiring import parked_again
from tfstage.planner.schedule.steps import EditStep, PlanStep, Schedule, Step


class Hindsight(NamedTuple):
    """What a probe or the run's own history adds to the journal. A new run starts with none of it."""

    unusable: Collection[Address] = ()  # successors whose create has failed, or that have vanished
    spared: Collection[Address] = ()  # parked on purpose with no successor, by their own addresses
    pending: Collection[str] = ()  # the tokens of causes to leave alone, since a coming step sees to them
    needless: Collection[str] = ()  # the tokens of causes that this state lacks, and that did not change


def repair(stored: Inventory, known: Hindsight, *, roots_follow: bool) -> StateEdit:
    """Put back what has no successor, and take back what is owed to a cause that did not change."""
    journal = stored.journal
    unusable = {*known.unusable, *unfinished_successors(stored, roots_follow=roots_follow)}
    edit = replace(put_back(stored, unusable, known.spared), moves=parked_again(stored))
    tokens = journal.causes.keys() - known.pending
    return without_causes(edit, stored, tokens.union(known.needless))


def put_back(stored: Inventory, unusable: Collection[Address], spared: Collection[Address]) -> StateEdit:
    """Restore each parked object that lacks a usable successor, as the engine restores a deposed one."""
    found = {
        old: new
        for old, new in stored.parked.items()
        if old.unparked not in spared and (new not in stored.objects or new in unusable)
    }
    return StateEdit(restores=list(found), discards=stored.as_stored(found.values()))


def without_causes(edit: StateEdit, stored: Inventory, tokens: Set[str]) -> StateEdit:
    """Add to an edit that these causes leave the journal, and with them those that the edit restores."""
    tokens = {*tokens}
    for old in edit.restores:
        tokens.update(mark.token for mark in stored.objects[old].marks if mark.kind == "cause")
    tokens &= {mark.token for instance in stored.objects.values() for mark in instance.marks}
    if not tokens:
        return edit
    marks = {mark for instance in stored.objects.values() for mark in instance.marks if mark.token in tokens}
    needless = [address for address, causes in stored.journal.taints.items() if causes <= tokens]
    return replace(edit, untaints=[*edit.untaints, *stored.as_stored(needless)], unmarks=marks)


def with_stop_in_order(edit: StateEdit, stored: Inventory) -> StateEdit:
    """Add to an edit that the stop is there just if something is parked or owed. A run leaves a state so."""
    if stored.journal.has_stop != stored.journal.needs_stop:
        return replace(edit, stop="update")
    return edit


def unfinished_successors(stored: Inventory, *, roots_follow: bool) -> set[Address]:
    """The tainted successors to which nothing has moved. Other roots may have moved to a host unseen."""
    topology, found = stored.topology, set()
    for old, new in stored.parked.items():
        if (
            new not in stored.objects
            or not stored.objects[new].tainted
            or (roots_follow and topology.is_host(new))
        ):
            continue
        providers = (name for name, link in topology.links.items() if any(h.matches(new) for h in link.hosts))
        inside = (
            i for name in providers for n in topology.served.get(name, ()) for i in stored.in_block(n.name)
        )
        moved = [i for i in inside if i.address.managed and old.block not in i.dependencies]
        if all(user.address in stored.parked for user in (*stored.dependents([new.block]), *moved)):
            found.add(new)
    return found


def vanished_successors(facts: Facts) -> set[Address]:
    """The successors that have been deleted since, on the word of a provider that needs no host."""
    stored, gone = facts.stored, facts.probe.vanished
    return {
        new
        for old, new in stored.parked.items()
        if new in gone and new in stored.objects and old not in gone
        if stored.provider(stored.objects[new]).name not in facts.topology.links
    }


def survived(loss: Loss, now: Inventory) -> bool:
    """Whether a host that was to be lost is still the old one."""
    old, new = loss.own.stored.objects.get(loss.host), now.objects.get(loss.host)
    if not (loss.live and old and new):
        return False
    return old.tainted == new.tainted and is_same_object(old, new)


def repair_first(facts: Facts) -> Schedule | None:
    """The schedule of a round that begins with a repair. Nothing behind its objects can be planned yet."""
    stored = facts.stored
    if facts.request.mode == "refresh-only":
        return None
    if deposed := deposed_to_park(facts):
        return _parking_the_deposed(facts, deposed)
    if not stored.journal:
        return None
    # Only a taint shows in the probe. The next step's edit drops the other marks, or writes them anew.
    going = {address for address, change in facts.probe.pending if change.destroys}
    tainting = stored.journal.taint_tokens
    pending = [
        token for token, cause in stored.journal.causes.items() if cause in going or token not in tainting
    ]
    known = Hindsight(vanished_successors(facts), facts.set_aside, pending)
    edit = repair(stored, known, roots_follow=facts.roots_follow)
    if facts.request.mode == "destroy":  # It makes no difference there what is tainted or owed.
        edit = replace(edit, untaints=(), unmarks=edit.unmarks if edit.restores else ())
    if not edit:
        return None
    _refuse_homeless_hosts(facts, edit)
    back = [
        Item(str(old.unparked), "move", f"back from {old}, since no successor is there")
        for old in edit.restores
    ]
    back += (Item(str(parked), "move", f"back from {spare}") for spare, parked in edit.moves.items())
    untainted = {stored.moves.get(address, address) for address in edit.untaints}
    restored = {stored.parked[old].block for old in edit.restores}
    behind = facts.graph.downstream(restored | {address.block for address in untainted})
    if facts.request.mode == "destroy":
        homes = dict.fromkeys(a.unparked if a in edit.restores else a for a in stored.objects)
        rest = [Item(str(address), "delete") for address in homes if facts.selects(address)]
    else:
        rest = remaining(facts, behind, {*map(str, edit.restores), *map(str, edit.moves)})
        rest += (Item(str(parked), "delete", f"the old {parked.unparked}") for parked in edit.moves.values())
    return before_all_else(EditStep(facts.root, "put back", "repair", edit, back), rest, behind)


def remaining(facts: Facts, behind: Set[str], done: Set[str]) -> list[Item]:
    """What the probe still tells once a step has seen to `done`, and a `?` for each block behind that."""
    items = (item_of(change) for address, change in facts.probe.pending if address.block not in behind)
    known = [
        deletion_of(facts.stored, address_of(item)) if address_of(item) in facts.stored.parked else item
        for item in items
        if item.address not in done
    ]
    return [*known, *(Item(block, "unknown") for block in facts.topology.resources if block in behind)]


def before_all_else(step: Step, rest: list[Item], behind: Set[str]) -> Schedule:
    why = "it is planned after the stage before it, so a saved plan may end there"
    later = [Stage("remaining changes", "waiting", rest, why)] if rest else []
    return Schedule([step], final=False, later=later, sources=Sources(frozenset(behind)))


def deposed_to_park(facts: Facts) -> dict[Address, str]:
    """The objects that a plain apply has deposed, each with its key, if a host is among them.

    A targeted stage would delete that host, although it may be the one that serves.
    """
    stored, topology, keys = facts.stored, facts.topology, defaultdict[Address, list[str]](list)
    objects = facts.state.objects() if any(facts.state.deposed()) else {}
    for (address, key), found in objects.items():
        node = facts.graph.nodes.get(stored.moves.get(address, address).block)
        if key and node and not found.tainted and node.provider not in topology.links:
            keys[address].append(key)
    able = {a: found[0] for a, found in keys.items() if len(found) == 1 and a.parked not in stored.addresses}
    hosts = [address for address in keys if topology.is_host(stored.moves.get(address, address))]
    for host in hosts:
        if host not in able or not stored.can_park:
            raise NeedsPerson(
                f"{host} has a deposed object that tfstage cannot keep until the last stage",
                "A plain apply began that replacement, and an old one may still serve. Finish it with the "
                "engine's own `apply`, which deletes the old ones last.",
            )
    return able if hosts else {}


def _parking_the_deposed(facts: Facts, keys: Mapping[Address, str]) -> Schedule:
    why = "a plain apply has deposed it, and it stays until the last stage"
    items = [Item(str(address.parked), "move", why) for address in keys]
    unsettled = [
        address.block for address in keys if facts.probe.errors or facts.probe.action(address) != "no-op"
    ]
    behind = facts.graph.downstream(unsettled)
    if facts.request.mode == "destroy":
        rest = [Item(str(address), "delete") for address in facts.stored.objects if facts.selects(address)]
    else:
        rest = remaining(facts, behind, {deposed_item(*slot).address for slot in keys.items()})
    deposed = facts.state.deposed_instances()
    rest += (
        deletion_of(facts.stored, address.parked, deposed[address, key]) for address, key in keys.items()
    )
    return before_all_else(
        EditStep(facts.root, "park", "repair", StateEdit(parks_deposed=keys), items), rest, behind
    )


def _refuse_homeless_hosts(facts: Facts, edit: StateEdit) -> None:
    """Refuse to put a host back at an address that is not declared. It would then be deleted as an orphan."""
    stored = facts.stored
    if facts.request.mode != "normal":
        return
    for old in edit.restores:
        is_host = host_type(old.type) or old.type in {host.type for host in facts.topology.hosts}
        if (
            is_host
            and stored.parked[old].block not in facts.graph.nodes
            and old.unparked not in facts.set_aside
        ):
            renamed = facts.commands.of_the_engine("state mv", str(old), f"{RETIRED}.NEW_ADDRESS")
            back = facts.commands.of_the_engine("state mv", str(old), str(old.unparked))
            raise NeedsPerson(
                f"The successor of {old} is neither in the state nor in the configuration",
                f"Nothing was changed. If it has a new address, give the parked one that too:\n\n  {renamed}"
                f"\n\nIf the old one is to be deleted, first take it out of {RETIRED}:\n\n  {back}",
            )


def leaves_a_stop(facts: Facts, schedule: Schedule) -> bool:
    """Whether the journal's stop is in the state after these steps."""
    steps = [step for step in schedule.steps if isinstance(step, PlanStep)]
    owes = any(not one.by_taint for step in steps for one in step.owed.get(facts.root, ()))
    return owes or any(step.edit.parks for step in steps) or facts.stored.journal.needs_stop


def may_leave_a_journal(facts: Facts, schedule: Schedule) -> bool:
    """Whether a final schedule may leave a journal behind.

    An untargeted plan that succeeds settles it all.
    """
    steps = (step for step in schedule.steps if isinstance(step, PlanStep))
    if facts.request.mode == "refresh-only" or (not facts.narrowed and any(s.meets_the_stop for s in steps)):
        return False
    return facts.state.has_stop or leaves_a_stop(facts, schedule)

"""Completes a targeted stage: what one pass would do before it, and what can go along at no cost."""

from collections.abc import Set
from typing import NamedTuple

from tfstage.graph.address import Address
from tfstage.planner.schedule.order import Entry, OnePass, by_resource
from tfstage.planner.schedule.parking import Parking

_HARMLESS = ("create", "update", "no-op")


class Core(NamedTuple):
    """The least that a stage can hold."""

    blocks: set[str]  # with all that they pull in
    destroyed: list[Entry]  # the changes in them whose old object cannot be parked
    donors: set[str]  # the blocks that are there only to pass on create_before_destroy


def core_of(order: OnePass, parking: Parking, needed: Set[str]) -> Core:
    """The least that a stage with the needed blocks can hold.

    An object that goes in this stage takes along whatever one pass would destroy or repoint first.
    """
    blocks, due, destroyed = order.pulled_in(needed), set[Address](), dict[int, Entry]()
    donors, waiting = set[str](), parking.routers - blocks
    while fresh := [
        (address, change)
        for address, change in order.entries(blocks)
        if change.destroys and id(change) not in destroyed
        if address in due or not parking.may_park(address, change)
    ]:
        destroyed |= {id(entry[1]): entry for entry in fresh}
        wanted = set()
        for resource, entries in by_resource(fresh).items():
            repoints = any(order.creates_first(*entry) for entry in entries)
            for user in order.users(resource):
                if user in parking.kept or user.block in waiting:
                    continue
                if (change := order.change(user)) and (change.destroys or repoints):
                    wanted.add(user.block)
                    if change.destroys:
                        due.add(user)
        blocks |= order.pulled_in(wanted)
        donors |= donors_for(order, fresh, blocks, order.donors - waiting)
        blocks |= order.pulled_in(donors)
    return Core(blocks, list(destroyed.values()), donors)


def donors_for(order: OnePass, entries: list[Entry], blocks: Set[str], usable: Set[str]) -> set[str]:
    """The blocks to add, so that these changes keep the create_before_destroy that they inherit."""
    heirs = {address.block for address, change in entries if change.creates_first} - order.inheriting(blocks)
    offers = (order.facts.graph.downstream([heir]) & usable for heir in heirs)
    return {min(offer) for offer in offers if offer}


def along_with(order: OnePass, parking: Parking, core: Core, barred: Set[str]) -> set[str]:
    """The core's blocks, with those that can go along at no cost.

    Those are the creates and updates that pull in nothing destructive, and deletions that may free a name.
    """
    outside = order.entries(order.blocks - core.blocks)
    entangled = _changed_after_a_destroy(order, [entry for entry in outside if entry[0] not in parking.kept])
    held = {
        address.block
        for address, change in outside
        if (action := parking.action(address, change)) not in _HARMLESS
        or parking.follows(address, action)
        or (change.action == "update" and address in entangled)
    }
    blocks = core.blocks | order.pulled_in(order.blocks - order.pulling_in((held | barred) - core.blocks))
    return blocks | _freeing_names(order, parking, blocks, barred)


def _changed_after_a_destroy(order: OnePass, entries: list[Entry]) -> set[Address]:
    """The objects that one pass would update only after it has destroyed one of these.

    Without create_before_destroy, an object goes before what it uses or is used by is updated.
    """
    stored, found = order.facts.stored, set[Address]()
    going = (a for a, c in entries if c.destroys and not order.creates_first(a, c) and a in stored.objects)
    used = set[str]()
    for resource, address in {address._replace(key=None): address for address in going}.items():
        found.update(order.users(resource))
        used.update(stored.objects[address].dependencies)
    return found | {address for address, _ in entries if address.block in used}


def _freeing_names(order: OnePass, parking: Parking, blocks: Set[str], barred: Set[str]) -> set[str]:
    """The further blocks whose deletions may free a name for what the stage creates.

    One pass starts a deletion at once, so a new object of that type can usually have its name.
    """
    created = {address.type for address, change in order.entries(blocks) if change.action == "create"}
    rest = order.blocks - blocks

    def is_free(resource: Address, entries: list[Entry]) -> bool:
        plain = all(c.action == "delete" and not (c.deposed or parking.should_park(a, c)) for a, c in entries)
        if (
            not plain
            or resource.type not in created
            or resource.block in barred
            or any(parking.is_behind_a_host(a) for a, _ in entries)
        ):
            return False
        return not any(
            order.is_unknown(u) or (order.change(u) and u.block in rest) for u in order.users(resource)
        )

    bound = {r.block for r, entries in by_resource(order.entries(rest)).items() if not is_free(r, entries)}
    return {block for block in rest - bound if order.pulled_in([block]) & rest == {block}}

"""The end of a preview in which objects are parked: what follows the new hosts, and then the old objects."""

from collections.abc import Iterable, Iterator, Sequence

from tfstage.changes import Item, Problem, Stage, address_of
from tfstage.graph.address import Address
from tfstage.planner.hosts.parked import noun_of_hosts
from tfstage.planner.review.causes import changed_arguments
from tfstage.planner.stages.needs import after_the_parked
from tfstage.planner.stages.order import OnePass
from tfstage.planner.stages.parking import Parking
from tfstage.words import listed


def split_at_the_switch(
    order: OnePass, parking: Parking, stages: Sequence[Stage], parks: Sequence[Address]
) -> tuple[list[Stage], list[Stage]]:
    """The stages before the switch-over, and those from it on.

    `parks` is what the next stage parks. Any other object that is kept is parked when its turn comes.
    """
    inputs, last_blocks = order.inputs, after_the_parked(order, parking)
    replaced = {address_of(item) for stage in stages for item in stage.items if item.action == "replace"}
    waiting = {a for a in parking.pools - inputs.stored.parked.keys() if a.block in order.deferred}
    later = {a for a in waiting if inputs.selects(a) and not inputs.is_leaving(a)} | (replaced & parking.kept)
    last = [parked_item(address.parked) for address in (*parks, *sorted(later, key=str))]
    if not (last or inputs.stored.parked):
        return list(stages), []
    earlier, following = [], []
    for stage in stages:
        items = []
        for item in _as_successors(stage.items, later):
            address = address_of(item)
            if address.block in last_blocks or (item.action == "delete" and address in parking.kept):
                last.append(parked_item(address) if address in inputs.stored.parked else item)
            elif parking.follows(address, item.action) and inputs.selects(address):
                following.append(item)
            else:
                items.append(item)
        if items:
            earlier.append(Stage(stage.name, stage.status, items, stage.waits_for, exact=stage.exact))
    noun = noun_of_hosts(inputs.stored, parking.hosts)
    filled = "its contents, which this run leaves out" if parking.stays_unfilled else "its contents"
    filled = "the roots that live in it" if parking.awaits_tenants else filled
    why = (
        f"the old {noun} serves until all else is done"
        if parking.hosts
        else "they stay until nothing uses them"
    )
    if parking.stays:
        rest = (
            "a run without -target or -exclude has done all else"
            if inputs.narrowed
            else "the roots that need this one are applied"
        )
        why = f"the old {noun} serves until {rest}"
    ending = [
        Stage("switch-over", "waiting", following, f"the new {noun} first needs {filled}"),
        Stage("old objects", "waiting", last, why),
    ]
    return earlier, [stage for stage in ending if stage.items]


def parked_item(address: Address) -> Item:
    return Item(str(address), "delete", f"the old {address.unparked}")


def _as_successors(items: Sequence[Item], kept: set[Address]) -> list[Item]:
    """Shows a kept object's replacement as a create. The old one's deletion is listed by itself."""
    return [
        Item(item.address, "create", item.reason)
        if item.action == "replace" and address_of(item) in kept
        else item
        for item in items
    ]


def changes_under_the_old(order: OnePass, parking: Parking, items: Iterable[Item]) -> Iterator[Problem]:
    """Warns of those of the changes before the switch-over that reach what the old hosts rely on."""
    lines = [
        f"{item.address} ({_what_changes(order, item)})"
        for item in items
        if item.action in ("update", "replace", "delete") and parking.serves(address_of(item))
    ]
    if lines:
        noun = noun_of_hosts(order.inputs.stored, parking.hosts)
        yield Problem(
            "warning",
            f"Some changes affect the old {noun} while it still serves",
            f"{listed(lines)}\n\nBoth {noun}s share these, and they change before the switch-over. If the "
            f"old one needs them as they are, give each {noun} its own, with the {noun}'s name in theirs.",
        )


def _what_changes(order: OnePass, item: Item) -> str:
    if item.action != "update":
        return "destroyed"
    change = order.foreseen(address_of(item))
    return ", ".join(changed_arguments(change, order.inputs.graph) if change else ()) or "updated"

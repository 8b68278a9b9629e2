"""Which phase of an upgrade each change belongs to, and how far a round may go."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property

from tfstage.catalog.hosts import host_type
from tfstage.changes import Item, Problem, Stage, address_of
from tfstage.engine.plan import Change
from tfstage.engine.state import Instance
from tfstage.graph.address import Address
from tfstage.planner.facts.facts import Facts
from tfstage.planner.facts.inventory import Inventory
from tfstage.planner.facts.phase import Phase, Rest
from tfstage.planner.facts.repeats import is_already_done
from tfstage.planner.hosts.parked import noun_of_hosts
from tfstage.planner.hosts.standing import called
from tfstage.planner.review.differences import changed_arguments
from tfstage.planner.schedule.order import Entry, OnePass, by_resource
from tfstage.planner.schedule.parking import Parking
from tfstage.planner.schedule.repetition import repeated_blocks
from tfstage.planner.schedule.resting import earliest
from tfstage.words import listed


class Phases:
    """Divides a probe's changes while something is parked. A rest, -target and other roots lower `until`."""

    def __init__(self, order: OnePass, parking: Parking, rests: Mapping[Address, Rest]) -> None:
        self._order, self._parking = order, parking
        self.rest = self.until = self.run_until = earliest(rests)
        if parking.hosts:
            limit, facts = min(self._limit_of_the_targets(), self.rest), order.facts
            done = min(rests[host].reached if host in rests else Phase.BUILD for host in parking.hosts)
            self.until, self.run_until = (
                max(done, min(stop, limit)) for stop in (facts.until, facts.run_until)
            )

    def of(self, address: Address, action: str) -> Phase:
        """The phase of one change."""
        parking = self._parking
        if address.block in self.retire_blocks or (action == "delete" and address in parking.kept):
            return Phase.RETIRE
        if parking.follows(address, action):
            return Phase.SWITCH
        return Phase.BUILD if address.block in parking.successors or address in parking.pools else Phase.FILL

    @cached_property
    def retire_blocks(self) -> set[str]:
        """The parked objects' own blocks, and those that one pass would change only after they are gone."""
        order, parking = self._order, self._parking
        found = order.blocks & order.facts.stored.parked_blocks
        if not (found or parking.kept):
            return set()
        resources = by_resource((a, c) for a, c in order.ready if c.destroys and not parking.may_park(a, c))

        def goes_last(resource: Address) -> bool:
            changes = (
                (user, order.change(user)) for user in order.users(resource) if user not in parking.kept
            )
            return bool(parking.kept_users(resource)) or any(
                change and (user.block in found or parking.may_park(user, change)) for user, change in changes
            )

        while late := [resource for resource in resources if goes_last(resource)]:
            found = order.pulling_in({*found, *(resource.block for resource in late)})
            resources = {resource: entries for resource, entries in resources.items() if resource not in late}
        return found

    @property
    def stops_early(self) -> bool:
        """Whether the probe has changes of a later phase than `until`."""
        has_a_switch = not self._parking.followers.isdisjoint(self._order.blocks)
        return (self.until < Phase.SWITCH and has_a_switch) or (self.until < Phase.RETIRE and self._retires)

    @cached_property
    def barred_blocks(self) -> set[str]:
        """What the next stage must not reach, even to end a wait: later phases, and all behind those."""
        order, parking = self._order, self._parking
        if not parking.hosts:
            return set()
        return order.pulling_in(self.routers_that_wait) | (
            self.retire_blocks if self.until < Phase.RETIRE else set()
        )

    @cached_property
    def routers_that_wait(self) -> set[str]:
        """The changing blocks that would send users to a new host before they may."""
        order, parking = self._order, self._parking
        if not parking.hosts:
            return set()
        is_filling = not parking.filling.isdisjoint({*order.deferred, *(a.block for a, _ in self._due)})
        return parking.routers & order.blocks if is_filling or self.until < Phase.SWITCH else set()

    def next_blocks(self) -> set[str]:
        """The blocks of the next targeted stage, once nothing is waited for.

        The set is empty if the last stage is next.
        """
        blocks = {address.block for address, _ in self._due}
        switch, fill = blocks & self._parking.followers, blocks & self._parking.filling
        if switch and fill:
            return fill
        if self.stops_early:
            return blocks if self.until >= Phase.SWITCH else blocks - switch
        if not self._retires or all(change.action == "delete" for _, change in self._due):
            return set()
        return blocks

    @cached_property
    def _due(self) -> list[Entry]:
        """The changes that need not wait for the last stage."""
        order, parking = self._order, self._parking
        barred = self.retire_blocks | repeated_blocks(order)

        def goes_last(address: Address, change: Change) -> bool:
            if change.action != "delete" or not parking.should_park(address, change):
                return False
            # A rest has no last stage, so a deletion waits only for what uses its object.
            users = (user for user in order.users(address) if user.block != address.block)
            is_used = any(
                u in parking.kept or u.block in parking.followers or order.is_unknown(u) for u in users
            )
            stays = address in parking.kept or (
                parking.is_behind_a_host(address) and address.block not in parking.followers
            )
            return self.rest is Phase.RETIRE or stays or is_used

        return [
            (address, change)
            for address, change in order.ready
            if address.block not in barred and not is_already_done(order.facts, str(address), change.action)
            if not goes_last(address, change)
        ]

    @property
    def _retires(self) -> bool:
        """Whether the probe destroys what is kept, or anything that has to outlast it."""
        order = self._order
        destroys = any(change.destroys and address in self._parking.kept for address, change in order.ready)
        return destroys or bool(self.retire_blocks & order.blocks)

    def _limit_of_the_targets(self) -> Phase:
        """The last phase that the user's -target or -exclude allows.

        Nothing may move to a host whose contents are left out, and only a whole run deletes a host.
        """
        if not self._order.facts.narrowed:
            return Phase.RETIRE
        return Phase.FILL if self._parking.leaves_out_contents else Phase.SWITCH


def stages_by_phase(
    order: OnePass, parking: Parking, phases: Phases, stages: Sequence[Stage], parks: Sequence[Address]
) -> list[tuple[Phase, Stage]]:
    """Take the switch-over and the old objects out of these stages, and add them as the last two.

    `parks` is what the next stage parks. Any other object that is kept is parked when its turn comes.
    """
    facts, parked = order.facts, order.facts.stored.parked
    replaced = {address_of(item) for stage in stages for item in stage.items if item.action == "replace"}
    waiting = {a for a in parking.pools - parked.keys() if a.block in order.deferred}
    kept = {a for a in waiting if facts.selects(a) and not facts.is_leaving(a)} | (replaced & parking.kept)
    last = [deletion_of(facts.stored, address.parked) for address in (*parks, *sorted(kept, key=str))]
    if not (last or parked):
        return [(Phase.FILL, stage) for stage in stages]
    found, following = [], []
    for stage in stages:
        items = []
        for item in _as_successors(stage.items, kept):
            address = address_of(item)
            phase = phases.of(address, item.action)
            if phase is Phase.RETIRE:
                last.append(deletion_of(facts.stored, address) if address in parked else item)
            elif phase is Phase.SWITCH and facts.selects(address):
                following.append(item)
            else:
                items.append(item)
        found.append((Phase.FILL, Stage(stage.name, stage.status, items, stage.waits_for, exact=stage.exact)))
    noun = noun_of_hosts(facts.stored, parking.hosts)
    filled = "the roots that live in it" if phases.until < Phase.SWITCH else "its contents"
    done = "the roots that need this one are applied" if phases.until < Phase.RETIRE else "all else is done"
    why = f"the old {noun} serves until {done}" if parking.hosts else "they stay until nothing uses them"
    found += [
        (Phase.SWITCH, Stage("switch-over", "waiting", following, f"the new {noun} first needs {filled}")),
        (Phase.RETIRE, Stage("old objects", "waiting", last, why)),
    ]
    return [(phase, stage) for phase, stage in found if stage.items]


def left_for_another_run(
    facts: Facts, parking: Parking, phases: Phases, left: Sequence[Stage]
) -> Iterator[Problem]:
    """Warn of the phases that this run does not reach."""
    if not left:
        return
    noun = noun_of_hosts(facts.stored, parking.hosts)
    lines = listed(f"{item.address}: {item.action}" for stage in left for item in stage.items)
    if phases.rest == phases.run_until < Phase.RETIRE:
        detail = f"These changes wait until the upgrade is told to go on:\n\n{lines}"
        yield Problem("warning", f"The upgrade of the {noun} rests after {phases.rest.word}", detail)
        return
    whole = "without -target or -exclude" if facts.narrowed else "with all the roots that need this one"
    yield Problem(
        "warning",
        f"This run does not finish replacing the {noun}",
        f"{lines}\n\nThe old {noun} goes on serving. These changes wait for a run {whole}.",
    )


def _as_successors(items: Sequence[Item], kept: set[Address]) -> list[Item]:
    """Show a kept object's replacement as a create. The old one's deletion is listed by itself."""
    return [
        Item(item.address, "create", item.reason)
        if item.action == "replace" and address_of(item) in kept
        else item
        for item in items
    ]


def changes_under_the_old(order: OnePass, parking: Parking, items: Iterable[Item]) -> Iterator[Problem]:
    """Warn of the changes before the switch-over that reach what the old hosts rely on."""
    lines = [
        f"{item.address} ({_what_changes(order, item)})"
        for item in items
        if item.action in ("update", "replace", "delete") and parking.serves(address_of(item))
    ]
    if lines:
        noun = noun_of_hosts(order.facts.stored, parking.hosts)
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
    return ", ".join(changed_arguments(change, order.facts.graph) if change else ()) or "updated"


def deletion_of(stored: Inventory, address: Address, old: Instance | None = None) -> Item:
    """The deletion of an object that is parked, or is about to be. `old` is that object, if it is deposed."""
    own = stored.parked.get(address, address.unparked)
    if not (host_type(own.type) or stored.topology.is_host(own)):
        return Item(str(address), "delete", f"the old {address.unparked}")
    old = old or stored.objects.get(address) or stored.objects[address.unparked]
    return Item(str(address), "delete", called(old, noun_of_hosts(stored, [own])))

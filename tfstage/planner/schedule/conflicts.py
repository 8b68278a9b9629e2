"""Orders that no staged run can keep: refused if that destroys what is in use, and otherwise announced."""

from collections.abc import Iterable, Iterator, Sequence, Set
from itertools import chain

from msgspec.structs import replace

from tfstage.catalog.hosts import is_fleeting, is_trigger
from tfstage.changes import Problem
from tfstage.engine.plan import Change
from tfstage.errors import Refused
from tfstage.graph.address import Address
from tfstage.graph.model import Graph
from tfstage.planner.facts.facts import Facts
from tfstage.planner.hosts.losses import Loss
from tfstage.planner.hosts.parked import keeps_unique_name, noun_of_hosts
from tfstage.planner.schedule.order import OnePass, by_resource
from tfstage.planner.schedule.parking import Parking
from tfstage.planner.schedule.repetition import token_readers, volatile_blocks
from tfstage.planner.schedule.selection import Selection
from tfstage.words import listed


def refuse_destroying_in_use(order: OnePass, parking: Parking, selection: Selection) -> None:
    if refusal := next(
        chain(_under_the_kept(order, parking, selection), _too_early(order, parking, selection)), None
    ):
        raise refusal


def refuse_going_before_a_user(order: OnePass, selection: Selection, accounted: Set[Address]) -> None:
    """Raise if the stage destroys an object before a user that is sure to go, but that no plan can reach.

    `accounted` goes with a host, or is torn down first.
    """
    facts = order.facts
    for address, change in selection.destroyed:
        if change.deposed or order.creates_first(address, change):
            continue
        users = (u for u in order.users(address) if order.is_unknown(u) and u not in accounted)
        # The order does not matter for a user whose deletion does nothing.
        real = (u for u in users if not is_fleeting(u.type) or facts.graph.has_destroy_provisioner(u))
        blocks = {user.block for user in real if not facts.expected(user)}
        if sure := sorted(block for block in blocks if _is_triggered_by(facts.graph, block, address, change)):
            targets = (
                f"-target={i.address._replace(key=None)}" for b in sure for i in facts.stored.in_block(b)
            )
            destroy = facts.commands.for_the_root("destroy", *dict.fromkeys(targets))
            raise Refused(
                f"{address} would be destroyed while {sure[0]} still uses it",
                f"That replaces these too, but they cannot be planned yet:\n\n{listed(sure)}\n\nDestroy them "
                f"first, and then run this command again:\n\n  {destroy}\n\n"
                f"Or add create_before_destroy to {address}.",
            )


def _is_triggered_by(graph: Graph, block: str, address: Address, change: Change) -> bool:
    """Whether the files show that a change replaces a block's objects, whatever their keys turn out to be."""
    if block not in graph.nodes or change.action != "replace":
        return False
    triggers = (t for t in graph.nodes[block].triggers if t.address.matches(address) and not t.same_key)
    return any(not trigger.path or change.alters(trigger.path) for trigger in triggers) or any(
        read.address.matches(address) and read.attribute in ("id", "arn") and is_trigger(read.argument)
        for read in graph.reads(block)
    )


def refuse_renaming_with_a_gap(facts: Facts, losses: Sequence[Loss]) -> None:
    """Raise if a host with create_before_destroy would go before the successor that has another address."""
    created = [(a, c) for a, c in facts.probe.pending if c.action == "create" and facts.topology.is_host(a)]
    for loss in losses:
        is_renamed = loss.how == "deleted" and loss.returns and loss.host == loss.host.unparked
        if not (is_renamed and facts.stored.objects[loss.host].created_first):
            continue
        old = facts.stored.objects[loss.host].attributes
        for new, change in (entry for entry in created if entry[0].type == loss.host.type):
            if not keeps_unique_name(new, replace(change, change=replace(change.change, before=old))):
                raise Refused(
                    f"{loss.host} would be deleted before {new} has taken over",
                    f"It has create_before_destroy, and serves until the last stage only under its own "
                    f"address. Add:\n\n  moved {{\n    from = {loss.host}\n    to   = {new}\n  }}",
                )


def refuse_importing_again(facts: Facts, deleted: Set[Address]) -> None:
    """Raise if an import block names an object that an early stage deletes and a later one creates.

    Such an object is not in the state in between.
    """
    for block in facts.graph.imports:
        if found := [str(a) for a in deleted if block.target.matches(a) and not facts.is_leaving(a)]:
            raise Refused(
                f"{min(found)} could not be created again",
                f"An early stage deletes it, and the import block at {block.place} would then try to import "
                "it.\n\nRemove that block, whose work is done.",
            )


def _under_the_kept(order: OnePass, parking: Parking, selection: Selection) -> Iterator[Refused]:
    """Refusals for what would be destroyed although it is kept, or something that stays still uses it.

    What a later stage needs counts too, so that the run stops before it has changed anything.
    """
    coming = [e for e in selection.held if e[0].block in parking.filling and not parking.may_park(*e)]
    for address, change in (*selection.destroyed, *coming):
        if not change.destroys or change.deposed:
            continue
        if address in parking.kept:
            yield _cannot_park(parking, address, "its successor has taken over")
        for user in parking.kept_users(address):
            yield _cannot_stay(order, parking, address, user)
        for user in _left_routers(order, parking, selection, address):
            if not (is_fleeting(address.type) or is_fleeting(user.type)):
                yield _must_go_early(address, user, "moves only once the new host has its contents", address)
    for pool in sorted(parking.pools - order.facts.stored.parked.keys(), key=str):
        if order.is_unknown(pool) and order.facts.selects(pool) and parking.obstacle(pool):
            yield _cannot_park(parking, pool, "its successor has taken over")


def _left_routers(order: OnePass, parking: Parking, selection: Selection, address: Address) -> list[Address]:
    """The users that one pass would destroy first, but which wait for the switch-over."""
    users = (
        u for u in order.users(address) if u.block in parking.routers and u.block not in selection.blocks
    )
    return [user for user in users if (change := order.change(user)) and change.destroys]


def _too_early(order: OnePass, parking: Parking, selection: Selection) -> Iterator[Refused]:
    """Refusals for replacements with create_before_destroy that cannot be parked.

    Only those count whose old object a later stage needs.
    """
    graph, inheriting = order.facts.graph, order.inheriting(selection.blocks)
    for address, change in selection.destroyed:
        if not change.creates_first:
            continue
        users = [str(user) for user in order.users(address) if order.is_unknown(user)]
        if address.block not in inheriting:
            users += sorted(
                n for n in graph.downstream([address.block]) if graph.nodes[n].create_before_destroy
            )
        if users and parking.obstacle(address):
            yield _cannot_park(parking, address, f"{users[0]} has moved on")
        elif users:
            first = (a for a, c in selection.destroyed if address in order.users(a) and not c.creates_first)
            yield _must_go_early(address, users[0], "cannot be planned yet", next(first, address))


def _cannot_park(parking: Parking, address: Address, until: str) -> Refused:
    return Refused(
        f"The old {address} cannot be kept until {until}",
        f"It would wait in the state at {address.parked}, but {parking.obstacle(address)}",
    )


def _cannot_stay(order: OnePass, parking: Parking, address: Address, user: Address) -> Refused:
    if not parking.hosts:
        return _must_go_early(address, user, "stays until the last stage", address)
    noun = noun_of_hosts(order.facts.stored, parking.hosts)
    return Refused(
        f"{address} would be destroyed while {user} still uses it",
        f"{user} stays until the last stage. {address} cannot stay with it, since nothing shows that it can "
        "exist beside its successor.\n\nGive the successor another name, or make that change in a run of its "
        f"own. Or accept a gap with --on-replace=drain, which empties the {noun} first.",
    )


def _must_go_early(address: Address, user: Address | str, why: str, cause: Address) -> Refused:
    reason = "" if cause == address else f" It must go before {cause}, which an early stage replaces."
    return Refused(
        f"{address} would be destroyed while {user} still uses it",
        f"{user} {why}.{reason}\n\nAdd create_before_destroy to {cause}, or change it in a run of its own.",
    )


def order_warnings(
    order: OnePass, parking: Parking, selection: Selection, accounted: Set[Address]
) -> Iterator[Problem]:
    """Warn of each way in which the stages depart from the order of one pass.

    `accounted` goes with a host, or is torn down first.
    """
    if lines := list(_out_of_order(order, parking, selection, accounted)):
        yield Problem(
            "warning",
            "Some objects go before what uses them can be planned",
            f"{listed(lines)}\n\nOne pass would first destroy those of the users that it replaces or "
            "deletes. If that matters, destroy them with -target first, or add create_before_destroy to "
            "what they use.",
        )
    if soon := list(map(str, parking.routing_early((*selection.now, *selection.held)))):
        yield Problem(
            "warning",
            "Some users may be sent to the new host before it has its contents",
            f"{listed(soon)}\n\nThe contents depend on these, so they cannot wait for the switch-over.",
        )
    if twice := _changed_twice(order, parking, selection):
        yield Problem(
            "warning",
            "Some objects change in more than one stage",
            f"{listed(twice)}\n\nThey have a value that differs in every plan, such as timestamp() or a "
            "token, and the engine plans an object in each stage that depends on it.",
        )


def _changed_twice(order: OnePass, parking: Parking, selection: Selection) -> list[str]:
    """The objects that change in every plan, and that two stages need."""
    graph = order.facts.graph
    needed_later = graph.upstream({*order.deferred, *(address.block for address, _ in selection.held)})
    found = [address for address, _ in selection.now if address.block in needed_later]
    if parking.hosts:
        both = parking.filling & graph.upstream(parking.followers)
        found += [address for address, _ in selection.held if address.block in both]
    restless = volatile_blocks(order) | token_readers(order)
    return [str(address) for address in found if address.block in restless]


def _out_of_order(
    order: OnePass, parking: Parking, selection: Selection, accounted: Set[Address]
) -> Iterable[str]:
    for resource, entries in by_resource(e for e in selection.destroyed if not e[1].deposed).items():
        repoints = any(order.creates_first(*entry) for entry in entries)
        blocks = {user.block for user in _left_routers(order, parking, selection, resource)}
        for user in order.users(resource):
            if not order.is_unknown(user) or user in accounted:
                continue
            intent = order.facts.intent(user)
            if not intent or intent.destroys or (repoints and intent.pending):
                blocks.add(user.block)
        yield from (f"{resource}, used by {block}" for block in blocks)

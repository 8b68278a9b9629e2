"""The next targeted stage. It holds what must be early, and leaves the rest to the engine's own order."""

from collections.abc import Mapping, Sequence, Set
from typing import NamedTuple

from tfstage.catalog.hosts import host_type
from tfstage.engine.plan import Change, Delta
from tfstage.graph.address import Address, parse_address
from tfstage.graph.model import Kind
from tfstage.planner.facts.facts import Facts
from tfstage.planner.facts.observation import BEFORE_ITS_HOST
from tfstage.planner.hosts.contents import blind_objects
from tfstage.planner.hosts.losses import Loss
from tfstage.planner.schedule.completion import along_with, core_of, donors_for
from tfstage.planner.schedule.deferral import Deferral
from tfstage.planner.schedule.nodes import nodes_and_plugins
from tfstage.planner.schedule.order import Entry, OnePass
from tfstage.planner.schedule.parking import Parking
from tfstage.planner.schedule.phases import Phases
from tfstage.planner.schedule.repetition import repeated_blocks, volatile_blocks
from tfstage.planner.schedule.served_versions import going_before_upgrades
from tfstage.planner.schedule.targets import batches, collapse


class Selection(NamedTuple):
    """The probe's changes, divided between the next stage and those after it."""

    now: list[Entry]
    held: Sequence[Entry] = ()  # could be planned, but belongs in a later stage
    blocks: Set[str] = frozenset()  # all that its plan holds
    later: Set[str] = frozenset()  # the blocks that the stage must not reach
    targets: tuple[str, ...] = ()
    awaited: Set[str] = frozenset()  # the blocks that deferred ones wait for
    parks: Sequence[Entry] = ()  # those of `now` whose old object stays until the last stage
    lifted: Sequence[Address] = ()  # parked to get them out of a block that waits, and deleted at once
    destroyed: Sequence[Entry] = ()  # those of `now` whose old object had to go in this stage


def select(
    order: OnePass, parking: Parking, phases: Phases, deferral: Deferral, losses: Sequence[Loss]
) -> Selection | None:
    """Choose what the next targeted stage holds, or return None if what is left is the last stage."""
    # A renamed host goes before its successor comes, as a replaced one does: they may share a name.
    renamed = {loss.host for loss in losses if loss.how == "deleted" and loss.returns and loss.unlinked}
    if renamed and deferral.blockers:
        return _deleting(order, parking, renamed)
    blind = (instance.address for loss in losses for instance in loss.own.blind)
    reruns = [a for a in blind if a.block not in order.deferred and order.facts.selects(a)]
    blockers = {name: why for name, why in deferral.blockers.items() if name not in phases.barred_blocks}
    if blockers or any(loss.parked for loss in losses):
        awaited = awaited_blocks(order, blockers, losses) | (deferral.curing & order.blocks)
        needed = (awaited | with_their_hosts(order, parking, losses)) - phases.barred_blocks
        found = _around(order, parking, phases, reruns, needed)
        if not found.targets:  # nothing shows what ends the wait, so it may be anything
            found = _around(
                order, parking, phases, reruns, order.blocks - phases.retire_blocks - phases.barred_blocks
            )
        return found._replace(awaited=awaited)
    needed = phases.next_blocks() if parking.kept else set()
    return _around(order, parking, phases, reruns, needed | {a.block for a in reruns}) if needed else None


def _around(
    order: OnePass, parking: Parking, phases: Phases, reruns: Sequence[Address], needed: Set[str]
) -> Selection:
    """Build a selection around the needed blocks.

    `reruns` are to be replaced, although the probe does not say so.
    """
    needed = {*needed, *going_before_upgrades(order, order.pulled_in(needed))}
    changing, core = order.blocks | {address.block for address in reruns}, core_of(order, parking, needed)
    barred = (
        volatile_blocks(order) | repeated_blocks(order) | phases.retire_blocks | {a.block for a in reruns}
    )
    blocks = along_with(order, parking, core, barred)
    later = order.deferred | order.pulling_in(changing - blocks)
    now, held = order.entries(blocks), order.entries(order.blocks - blocks)

    destroyed = {address for address, change in core.destroyed if not change.deposed}
    candidates = [entry for entry in now if parking.may_park(*entry) and entry[0] not in destroyed]
    donors = core.donors | donors_for(order, candidates, blocks, order.donors - later)
    blocks |= order.pulled_in(donors)
    parks = parking.choose(candidates, blocks)
    lifted = [address for address, _ in now if address in order.enclosed]

    now.sort(key=lambda entry: entry[0].block not in core.blocks)  # in case not all fit on one command line
    away = {*lifted, *(address for address, change in parks if change.action == "delete")}
    wanted = [
        *(address for address, _ in now if address not in away),
        *(address.parked for address in lifted),
        *(address for address in reruns if address.block in blocks),
        *(address for block in sorted(donors - order.blocks) for address in order.targets_for(block)),
    ]
    if wanted:
        wanted += _omitted(order.facts, later)
    targets = _targets(order.facts, wanted, later, [*(a for a, _ in held), *(a.parked for a, _ in parks)])
    return Selection(now, held, blocks, later, targets, parks=parks, lifted=lifted, destroyed=core.destroyed)


def with_deletions(order: OnePass, selection: Selection, addresses: Sequence[Address]) -> Selection:
    """Add to a selection the deletion of these objects, whose own blocks the stage cannot target."""
    deletions = [(a, Change(str(a), Delta(("delete",)), action_reason=BEFORE_ITS_HOST)) for a in addresses]
    parked = collapse((address.parked for address in addresses), order.facts.stored.parked)
    return selection._replace(
        now=[*selection.now, *deletions],
        lifted=[*selection.lifted, *addresses],
        targets=(*selection.targets, *parked),
    )


def _deleting(order: OnePass, parking: Parking, hosts: Set[Address]) -> Selection:
    """A selection that deletes these hosts alone, with the users that go before them."""
    first = {user for host in hosts for user in order.users(host) if user not in parking.kept}
    now = [(a, c) for a, c in order.ready if a in hosts or (a in first and c.change.actions[0] == "delete")]
    chosen = {id(change) for _, change in now}
    held = [entry for entry in order.ready if id(entry[1]) not in chosen]
    later = order.deferred | {address.block for address, _ in held}
    targets = _targets(order.facts, [a for a, _ in now], order.deferred, [a for a, _ in held])
    blocks = {address.block for address, _ in now}
    return Selection(now, held, blocks, later, targets, {host.block for host in hosts}, destroyed=now)


def _omitted(facts: Facts, later: Set[str]) -> list[Address]:
    """Blocks that a failed probe says nothing about, although nothing that they need is left for later."""
    if not (facts.probe.errors and facts.probed_all) or facts.narrowed:
        return []
    known = {*facts.probe.changes, *facts.probe.vanished, *facts.stored.parked}
    unplanned = [address for address in facts.stored.objects if address not in known]
    blocks = [parse_address(name) for name in facts.topology.resources if not facts.probe.in_block(name)]
    return [address for address in (*unplanned, *blocks) if address.block not in later]


def _targets(
    facts: Facts, wanted: Sequence[Address], later: Set[str], held: Sequence[Address]
) -> tuple[str, ...]:
    old = {new: old for old, new in facts.stored.moves.items()}
    wanted = [*wanted, *(old[address] for address in wanted if address in old)]
    if facts.narrowed:  # anything wider could reach past the user's own choice
        return next(batches(str(address) for address in dict.fromkeys(wanted)), ())
    closed = [*held, *(a for a in facts.stored.objects if a.block in later or a in facts.stored.parked)]
    for name in later & facts.graph.nodes.keys():
        node = facts.graph.nodes[name]
        if node.provider or node.kind is Kind.MODULE_END:
            closed.append(parse_address(name.removesuffix(" (end)")))
    return next(batches(collapse(wanted, closed)), ())


def awaited_blocks(order: OnePass, blockers: Mapping[str, str], losses: Sequence[Loss]) -> set[str]:
    """The blocks whose changes end the wait.

    A block with unknown keys waits for its keys, not for all that it reads.
    """
    graph, sources = order.facts.graph, [loss.host.block for loss in losses]
    for name in blockers.keys() & graph.nodes.keys():
        reads = graph.reads(name) if graph.nodes[name].repetition else ()
        keys = [read.address.block for read in reads if read.argument in ("count", "for_each")]
        sources += keys if keys and graph.upstream(keys) & order.blocks else [name]
    return graph.upstream(sources) & order.blocks


def with_their_hosts(order: OnePass, parking: Parking, losses: Sequence[Loss]) -> set[str]:
    """The blocks that go into the stage of their hosts: node pools, access entries, provisioners and plugins.

    A chart needs them although it does not refer to them.
    """
    hosts = [(host.block, known) for host in order.facts.topology.hosts if (known := host_type(host.type))]
    attached = {kind for _, known in hosts for kind in known.attached}
    changing = {kind for block, known in hosts if block in order.blocks for kind in known.attached}
    found = {
        address.block
        for address, change in order.ready
        if (change.action == "create" and address.type in attached)
        or (change.action in ("update", "replace") and (address.type in changing or address in parking.pools))
        or parking.is_new_nodes(address, change)
    }
    plugins = {
        block for host in order.facts.topology.hosts for block in nodes_and_plugins(order.facts, host).plugins
    }
    return found | (plugins & order.blocks) | _reruns(order, parking, losses)


def _reruns(order: OnePass, parking: Parking, losses: Sequence[Loss]) -> set[str]:
    """The blocks of the blind resources to rerun now.

    While the old host serves, one that nothing inside needs waits, since it may be what sends the users over.
    """
    facts, stored, topology = order.facts, order.facts.stored, order.facts.topology
    blind = [instance.address for loss in losses for instance in loss.own.blind]
    blind += [  # as an earlier stage marked them
        instance.address
        for instance in blind_objects(stored, facts.graph.downstream(host.block for host in topology.hosts))
        if instance.tainted or str(instance.address) in facts.request.replaces
    ]
    later = order.deferred | order.pulling_in(volatile_blocks(order)) | parking.followers
    return {address.block for address in blind if facts.selects(address)} - later

"""What must be in the next targeted stage, before the order of one pass adds to it."""

from collections.abc import Mapping, Sequence

from tfstage.catalog.hosts import host_type, needs_crd
from tfstage.planner.hosts.blind import blind_objects
from tfstage.planner.hosts.losses import Loss
from tfstage.planner.schedule.nodes import nodes_and_plugins
from tfstage.planner.schedule.order import OnePass
from tfstage.planner.schedule.parking import Parking
from tfstage.planner.schedule.repetition import volatile_blocks


def awaited_blocks(order: OnePass, blockers: Mapping[str, str], losses: Sequence[Loss]) -> set[str]:
    """The blocks whose changes end the wait.

    A block with unknown keys waits for its keys, not for all that it reads.
    """
    graph, sources = order.facts.graph, [loss.host.block for loss in losses]
    for name in blockers.keys() & graph.nodes.keys():
        reads = graph.reads(name) if graph.nodes[name].repetition else ()
        keys = [read.address.block for read in reads if read.argument in ("count", "for_each")]
        sources += keys if keys and graph.upstream(keys) & order.blocks else [name]
    found = graph.upstream(sources) & order.blocks
    if not found and any(needs_crd(graph.nodes[name].type) for name in blockers.keys() & graph.nodes.keys()):
        return {a.block for a, _ in order.ready if a.type == "helm_release" or needs_crd(a.type)}
    return found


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

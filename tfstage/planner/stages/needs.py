"""What must be in the next targeted stage, before the order of one pass adds to it."""

from collections.abc import Mapping, Sequence

from tfstage.catalog.hosts import host_type, needs_crd
from tfstage.graph.address import Address, parse_address
from tfstage.planner.hosts.blind import blind_objects
from tfstage.planner.hosts.losses import Loss
from tfstage.planner.stages.nodes import nodes_and_plugins
from tfstage.planner.stages.order import OnePass, by_resource
from tfstage.planner.stages.parking import Parking
from tfstage.planner.stages.repetition import is_already_done, repeated_blocks, volatile_blocks


def awaited_blocks(order: OnePass, blockers: Mapping[str, str], losses: Sequence[Loss]) -> set[str]:
    """Those that end the wait. A block with unknown keys waits for its keys, not for all that it reads."""
    graph, sources = order.inputs.graph, [loss.host.block for loss in losses]
    for name in blockers.keys() & graph.nodes.keys():
        reads = graph.reads(name) if graph.nodes[name].repetition else ()
        keys = [read.address.block for read in reads if read.argument in ("count", "for_each")]
        sources += keys if keys and graph.upstream(keys) & order.blocks else [name]
    found = graph.upstream(sources) & order.blocks
    if not found and any(needs_crd(graph.nodes[name].type) for name in blockers.keys() & graph.nodes.keys()):
        return {a.block for a, _ in order.ready if a.type == "helm_release" or needs_crd(a.type)}
    return found


def with_their_hosts(order: OnePass, parking: Parking, losses: Sequence[Loss]) -> set[str]:
    """Node pools, access entries and provisioners, which a chart needs although it does not refer to them."""
    hosts = [(host.block, known) for host in order.inputs.topology.hosts if (known := host_type(host.type))]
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
        block
        for host in order.inputs.topology.hosts
        for block in nodes_and_plugins(order.inputs, host).plugins
    }
    return found | (plugins & order.blocks) | _reruns(order, parking, losses)


def _reruns(order: OnePass, parking: Parking, losses: Sequence[Loss]) -> set[str]:
    """While the old host serves, one that nothing inside needs may be what sends the users over."""
    inputs, stored, topology = order.inputs, order.inputs.stored, order.inputs.topology
    blind = [instance.address for loss in losses for instance in loss.own.blind]
    blind += [  # as an earlier stage marked them
        instance.address
        for instance in blind_objects(stored, inputs.graph.downstream(host.block for host in topology.hosts))
        if instance.tainted or str(instance.address) in inputs.request.replaces
    ]
    later = order.deferred | order.pulling_in(volatile_blocks(order)) | parking.followers
    return {address.block for address in blind if inputs.selects(address)} - later


def before_the_last_stage(order: OnePass, parking: Parking) -> set[str]:
    """Once nothing waits: the new hosts' contents, then all else that can precede the parked objects."""
    inputs, left = order.inputs, after_the_parked(order, parking) | repeated_blocks(order)
    due = [
        (address, change)
        for address, change in order.ready
        if address.block not in left and not is_already_done(inputs, str(address), change.action)
        if not (change.action == "delete" and parking.suits(address, change))
    ]
    blocks = {address.block for address, _ in due}
    if blocks & parking.followers and (first := blocks & parking.filling):
        return first
    if leaves_out(order, parking):
        return blocks - parking.followers if parking.stays_unfilled else blocks
    if not _ends_the_parked(order, parking):
        return set()
    return set() if all(change.action == "delete" for _, change in due) else blocks


def leaves_out(order: OnePass, parking: Parking) -> bool:
    """Whether the probe has changes that are only for after other roots, or for a whole run."""
    moves_too_soon = parking.stays_unfilled and not parking.followers.isdisjoint(order.blocks)
    return parking.stays and (moves_too_soon or _ends_the_parked(order, parking))


def _ends_the_parked(order: OnePass, parking: Parking) -> bool:
    """Whether the probe destroys what is kept, or anything that has to outlast it."""
    destroys = any(change.destroys and address in parking.kept for address, change in order.ready)
    return destroys or bool(after_the_parked(order, parking) & order.blocks)


def after_the_parked(order: OnePass, parking: Parking) -> set[str]:
    """The parked objects' own blocks, and those that one pass would change only after they are gone."""
    found = {block for block in order.blocks if order.inputs.stored.is_parked(parse_address(block))}
    if not (found or parking.kept):
        return set()
    resources = by_resource((a, c) for a, c in order.ready if c.destroys and not parking.allows(a, c))

    def goes_last(resource: Address) -> bool:
        changes = ((user, order.change(user)) for user in order.users(resource) if user not in parking.kept)
        return bool(parking.kept_users(resource)) or any(
            change and (user.block in found or parking.allows(user, change)) for user, change in changes
        )

    while late := [resource for resource in resources if goes_last(resource)]:
        found = order.pulling_in({*found, *(resource.block for resource in late)})
        resources = {resource: entries for resource, entries in resources.items() if resource not in late}
    return found

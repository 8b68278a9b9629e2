"""Tells when a plan's outline is enough for a round, which then costs no `show -json`."""

from collections import defaultdict

from tfstage.catalog.hosts import can_be_asked, has_identity, host_type, is_file
from tfstage.engine.plan import Change
from tfstage.graph.address import Address, parse_address
from tfstage.planner.configuration.topology import Topology
from tfstage.planner.facts.observation import Observation

_ASKED_FOR = ("replace_because_tainted", "replace_by_request")


def is_routine(topology: Topology, seen: Observation) -> bool:
    """Whether a plan destroys nothing and leaves every connection alone, so that the state has no bearing."""
    work = work_in(seen)
    if seen.errors or seen.vanished or any(change.destroys or change.forgets for _, change in work):
        return False
    if _raises_doubt(topology, seen):
        return False
    if not work:
        return True
    feeding = topology.graph.upstream(topology.links) | {host.block for host in topology.hosts}
    return not any(address.block in feeding for address, _ in work)


def outline_suffices(topology: Topology, seen: Observation, *, reasons: bool) -> bool:
    """Whether no decision can depend on a value. `reasons` asks for what forces a replacement."""
    work = work_in(seen)
    replaced = [(address, change) for address, change in work if change.action == "replace"]
    if not all(_is_plain(change) for _, change in work):
        return False
    if seen.drifted - seen.vanished and _raises_doubt(topology, seen):
        return False
    if any(map(topology.is_host, seen.vanished - {address for address, _ in work})):
        return False
    if replaced and any(
        node.create_before_destroy or node.triggers or node.prevent_destroy is None
        for node in topology.graph.nodes.values()
    ):
        return False
    has_put_off_a_read = any(change.action == "read" for _, change in work)
    for address, change in replaced:
        is_forced = change.action_reason not in _ASKED_FOR
        if topology.is_host(address) and has_put_off_a_read and is_forced:
            return False
        if is_file(address.type) and address.block in topology.graph.upstream(topology.links):
            return False
        known = host_type(address.type)
        one_of_several = topology.is_host(address) and (len(topology.hosts) > 1 or bool(address.keys))
        if (known and known.protection) or one_of_several or (reasons and is_forced):
            return False
    return True


def work_in(seen: Observation) -> list[tuple[Address, Change]]:
    """The pending changes, and the data sources that are read at apply."""
    changes = seen.plan.resource_changes
    return [(parse_address(c.address), c) for c in changes if c.pending or c.action == "read"]


def _is_plain(change: Change) -> bool:
    stays = change.change.importing is None and not change.previous_address
    return stays and change.action in ("create", "read", "replace")


def reaches_own_host(topology: Topology, provider: str) -> bool:
    """Whether a provider takes its host's own address, and so cannot reach another cluster."""
    link, arguments = topology.links.get(provider), topology.graph.arguments(provider)
    if not link or link.basis != "read" or not any(name.rpartition(".")[2] == "host" for name in arguments):
        return False
    reads = [read for read in topology.connection(provider) if read.argument.rpartition(".")[2] == "host"]
    return bool(reads) and not any(is_file(read.address.type) for read in reads)


def _raises_doubt(topology: Topology, seen: Observation) -> bool:
    """Whether a plan without values leaves it in doubt which cluster a provider reaches.

    It does if the provider writes what no refresh is known to have found, or finds no object unchanged.
    """
    refreshed = set(seen.refreshed)
    unfound = {
        address
        for address, change in seen.pending
        if change.action == "create" or (change.action == "update" and change.address not in refreshed)
    }
    if not (unfound or seen.drifted):
        return False
    found = {*map(parse_address, refreshed), *seen.drifted}
    nodes, by_provider = topology.graph.nodes, defaultdict[str, set[Address]](set)
    for address in unfound | found:
        if (node := nodes.get(address.block)) and can_be_asked(nodes[node.provider].type):
            by_provider[node.provider].add(address)

    def is_in_doubt(provider: str, objects: set[Address]) -> bool:
        marked = {address for address in objects & found if has_identity(address.type)}
        return marked <= seen.drifted if marked else bool(objects & unfound) and provider in topology.links

    return any(is_in_doubt(*pair) and not reaches_own_host(topology, pair[0]) for pair in by_provider.items())

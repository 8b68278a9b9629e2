"""Providers that find their host through a look-up, with no reference to it. Only a state shows that link."""

from dataclasses import replace

from tfstage.catalog.hosts import host_type, is_endpoint_argument, is_machine
from tfstage.engine.state import Instance, State
from tfstage.graph.address import Address
from tfstage.planner.configuration.declared import with_edges
from tfstage.planner.configuration.host_search import Clue, Link
from tfstage.planner.configuration.topology import Topology
from tfstage.planner.facts.endpoints import host_endpoints, servers_at
from tfstage.planner.facts.inventory import Inventory, attribute


def loose_lookups(topology: Topology) -> dict[str, list[Address]]:
    """By provider: the look-ups behind its address that may find a resource of this root."""
    graph, found = topology.graph, dict[str, list[Address]]()
    types = {graph.nodes[name].type for name in topology.resources}
    types = {kind for kind in types if host_type(kind) or is_machine(kind)}
    for provider in topology.providers if types else ():
        link = topology.links.get(provider.name)
        if (link and link.certain) or not topology.served.get(provider.name):
            continue
        reads = (read for read in topology.connection(provider.name) if is_endpoint_argument(read.argument))
        if lookups := [
            read.address for read in reads if not read.address.managed and read.address.type in types
        ]:
            found[provider.name] = lookups
    return found


def with_found_hosts(topology: Topology, state: State) -> Topology:
    """Link each provider to the objects whose ID or address its look-ups have last returned."""
    stored, links = Inventory(topology, state), dict[str, Link]()
    for provider, lookups in loose_lookups(topology).items():
        behind = topology.graph.downstream([provider])
        hosts = {
            host.address: Clue(
                f"reads {result.address}, which finds it", topology.graph.nodes[lookup.block].place
            )
            for lookup in lookups
            for result in stored.matching(lookup)
            for host in stored.objects.values()
            if host.address.type == lookup.type and _is_result(result, host)
            if host.address.block in topology.graph.nodes.keys() - behind
        }
        if hosts:
            known = topology.links.get(provider, Link())
            links[provider] = known._replace(
                hosts={**known.hosts, **hosts}, basis="traced" if known.hosts else "stated"
            )
    if not links:
        return topology
    return replace(topology, graph=with_edges(topology.graph, links), links={**topology.links, **links})


def _is_result(result: Instance, host: Instance) -> bool:
    """Whether a look-up has returned this host. Where the ID is only a name, the address must agree too."""
    theirs, own = (servers_at(host_endpoints(instance)) for instance in (result, host))
    if theirs and own:
        return not theirs.isdisjoint(own)
    return bool(attribute(host, "id")) and attribute(host, "id") == attribute(result, "id")


def lookup_that_finds(stored: Inventory, host: Address) -> Address | None:
    """The look-up by which a provider that is in use has last found this host, if there is one."""
    topology = stored.topology
    used = {stored.provider(instance).name for instance in stored.objects.values()}
    for provider in sorted(used & topology.graph.nodes.keys()):
        for read in topology.connection(provider):
            is_lookup = not read.address.managed and read.address.type == host.type
            results = (
                stored.matching(read.address) if is_lookup and is_endpoint_argument(read.argument) else ()
            )
            if any(_is_result(result, stored.objects[host]) for result in results):
                return read.address
    return None

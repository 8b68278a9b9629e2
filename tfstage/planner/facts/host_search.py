"""Which resources a provider connects to, judged from the references alone."""

from collections.abc import Callable, Iterable

from tfstage.catalog.hosts import (
    host_type,
    is_attached,
    is_credential_argument,
    is_endpoint_argument,
    is_hosted,
    is_relay,
)
from tfstage.graph.address import Address, parse_address
from tfstage.graph.model import Graph, Kind, Node

Test = Callable[[Node], bool]


def find_hosts(graph: Graph, provider: Node) -> tuple[Address, ...]:
    """The first of these that finds any: a known type, what the endpoint comes from, a script's stand-in."""

    def known(node: Node) -> bool:
        found = host_type(node.type)
        return node.kind is Kind.RESOURCE and found is not None and provider.type in found.providers

    def substantial(node: Node) -> bool:
        return node.kind is Kind.RESOURCE and not (is_relay(node.type) or is_attached(node.type))

    reads = graph.reads(provider.name)
    endpoint = {read.address for read in reads if is_endpoint_argument(read.argument)}
    everything = {read.address for read in reads}
    found = _nearest(graph, endpoint, known)
    if looked_up := [
        address.block for address in endpoint if not address.managed and host_type(address.type)
    ]:
        # A cluster that is looked up is one made here that the look-up waits for, or else it is elsewhere.
        return tuple(sorted(found or _nearest_awaited(graph, looked_up, known), key=str))
    relayed = (
        everything if is_hosted(provider.type) and any(address.managed for address in endpoint) else set()
    )
    found = (
        found
        or _nearest(graph, everything, known)
        or _nearest_awaited(graph, [provider.name], known)
        or _nearest(graph, endpoint, substantial, past_credentials=False)
        or _nearest_awaited(graph, _lookups(graph, endpoint), substantial)
        or _nearest(graph, endpoint, stands_in)
        or _nearest_awaited(graph, _lookups(graph, endpoint), stands_in)
        or _nearest(graph, relayed, substantial, past_credentials=False)
        or _nearest_awaited(graph, [address.block for address in relayed & endpoint], substantial)
    )
    return tuple(sorted(found, key=str))


def stands_in(node: Node) -> bool:
    """Whether it may represent a host that a script makes."""
    return node.kind is Kind.RESOURCE and (
        node.type == "terraform_data" or (node.type == "null_resource" and node.provisioned)
    )


def noun_of(host: Address, provider_types: Iterable[str] = ()) -> str:
    if known := host_type(host.type):
        return known.noun
    return "cluster" if {"kubernetes", "helm", "kubectl"} & set(provider_types) else "server"


def _nearest(
    graph: Graph, start: set[Address], wanted: Test, *, past_credentials: bool = True
) -> set[Address]:
    """On each path of values from `start`, the first resource that is wanted."""
    found, seen, queue = set(), set(start), list(start)
    while queue:
        address = queue.pop()
        if (node := graph.nodes.get(address.block)) and wanted(node):
            found.add(address)
        elif node:
            fresh = {
                read.address
                for read in graph.reads(node.name)
                if past_credentials or not is_credential_argument(read.argument)
            } - seen
            seen |= fresh
            queue += fresh
    return found


def _nearest_awaited(graph: Graph, start: Iterable[str], wanted: Test) -> set[Address]:
    """The same along every edge, `depends_on` included. These edges do not tell instances apart."""
    found, seen = set[Address](), set(start)
    queue = list(seen)
    while queue:
        node = graph.nodes[queue.pop()]
        if wanted(node):
            found.add(parse_address(node.name))
            continue
        fresh = (node.values | node.waits) - seen - {node.provider}
        seen |= fresh
        queue += fresh
    before = {name for address in found for name in graph.upstream([address.block]) - {address.block}}
    return {address for address in found if address.block not in before}


def _lookups(graph: Graph, addresses: set[Address]) -> list[str]:
    return [address.block for address in addresses if not address.managed and address.block in graph.nodes]

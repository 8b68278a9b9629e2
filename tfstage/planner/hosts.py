"""Which resources a provider connects to, judged from the references alone."""

from collections.abc import Callable, Iterable

from tfstage.catalog.hosts import host_type, is_credential_argument, is_relay
from tfstage.graph.address import Address, parse_address
from tfstage.graph.model import Graph, Kind, Node

Test = Callable[[Node], bool]


def find_hosts(graph: Graph, provider: Node) -> tuple[Address, ...]:
    """The first of these that finds any: a known type, what the endpoint comes from, a script's stand-in."""

    def known(node: Node) -> bool:
        found = host_type(node.type)
        return node.kind is Kind.RESOURCE and found is not None and provider.type in found.providers

    def substantial(node: Node) -> bool:
        return node.kind is Kind.RESOURCE and not is_relay(node.type)

    reads = graph.reads(provider.name)
    endpoint = {read.address for read in reads if not is_credential_argument(read.argument)}
    everything = {read.address for read in reads}
    found = (
        _nearest(graph, endpoint, known)
        or _nearest(graph, everything, known)
        or _nearest_awaited(graph, [provider.name], known)
        or _nearest(graph, endpoint, substantial)
        or _nearest_awaited(graph, _lookups(graph, endpoint), substantial)
        or _nearest(graph, endpoint, stands_in)
        or _nearest_awaited(graph, _lookups(graph, endpoint), stands_in)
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


def _nearest(graph: Graph, start: set[Address], wanted: Test) -> set[Address]:
    """On each path of values from `start`, the first resource that is wanted."""
    found, seen, queue = set(), set(start), list(start)
    while queue:
        address = queue.pop()
        if (node := graph.nodes.get(address.block)) and wanted(node):
            found.add(address)
        elif node:
            fresh = {read.address for read in graph.reads(node.name)} - seen
            seen |= fresh
            queue += fresh
    return found


def _nearest_awaited(graph: Graph, start: Iterable[str], wanted: Test) -> set[Address]:
    """The same along every edge, `depends_on` included. These edges do not tell instances apart."""
    found, seen = set(), set(start)
    queue = list(seen)
    while queue:
        node = graph.nodes[queue.pop()]
        if wanted(node):
            found.add(parse_address(node.name))
            continue
        fresh = (node.values | node.waits) - seen - {node.provider}
        seen |= fresh
        queue += fresh
    return found


def _lookups(graph: Graph, addresses: set[Address]) -> list[str]:
    return [address.block for address in addresses if not address.managed and address.block in graph.nodes]

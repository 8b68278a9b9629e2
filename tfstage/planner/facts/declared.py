"""Checks the addresses in stages.yaml against the graph, and adds the links that its `hosts` declare."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from tfstage.graph.address import Address, parse_address
from tfstage.graph.cycles import find_cycle
from tfstage.graph.model import Graph, Kind, Node
from tfstage.planner.facts.topology import Topology
from tfstage.settings.model import HostSettings, Keys, Settings


def build_topology(graph: Graph, settings: Settings, root: str = ".") -> Topology:
    hosts: Mapping[str, HostSettings] = settings.roots[root].hosts if settings.roots else settings.hosts
    top: Keys = ("roots", root, "hosts") if settings.roots else ("hosts",)
    declared: dict[str, tuple[Address, ...]] = {}
    for text, given in hosts.items():
        keys = (*top, text)
        host = resolve(graph, settings, keys, text)
        for key, texts in (("rerun", given.rerun), ("keep", given.keep)):
            for index, other in enumerate(texts):
                resolve(graph, settings, (*keys, key, index), other)
        for index, name in enumerate(given.providers):
            for provider in _providers(graph, settings, (*keys, "providers", index), name):
                declared[provider.name] = (*declared.get(provider.name, ()), host)
    if declared:
        graph = _with_links(graph, declared, settings, top)
    entries = {parse_address(text): given for text, given in hosts.items()}
    return Topology(graph, entries, declared, root=root, exempt=list(_exempt(graph, settings, root)))


def _exempt(graph: Graph, settings: Settings, root: str) -> Iterator[tuple[Address, str]]:
    for at, entry in enumerate(settings.review.ignore):
        if entry.root == root or not settings.roots:
            yield resolve(graph, settings, ("review", "ignore", at), entry.address), entry.attribute
        elif not entry.root:
            yield parse_address(entry.address), entry.attribute


def resolve(graph: Graph, settings: Settings, keys: Keys, text: str) -> Address:
    """The address of a resource that stages.yaml names."""
    address = parse_address(text)
    node = graph.nodes.get(address.block)
    not_installed = any(address.block.startswith(f"{module}.") for module in graph.missing_modules)
    if (node and node.kind is Kind.RESOURCE) or not_installed:
        return address
    resources = [name for name, node in graph.nodes.items() if node.kind is Kind.RESOURCE]
    raise settings.unknown(keys, "resource", text, resources)


def _providers(graph: Graph, settings: Settings, keys: Keys, name: str) -> list[Node]:
    """`helm`, `helm.alias` or `module.NAME.helm`. Without a module it means the root's, else any module's."""
    nodes = {
        f".{node.name}".replace(".provider.", ".", 1)[1:]: node
        for node in graph.nodes.values()
        if node.kind is Kind.PROVIDER
    }
    found = (
        [nodes[name]] if name in nodes else [n for known, n in nodes.items() if known.endswith(f".{name}")]
    )
    if not found and not graph.missing_modules:
        raise settings.unknown(keys, "provider", name, nodes)
    return found


def _with_links(
    graph: Graph, declared: Mapping[str, tuple[Address, ...]], settings: Settings, keys: Keys
) -> Graph:
    nodes = dict(graph.nodes)
    for provider, hosts in declared.items():
        blocks = {host.block for host in hosts if host.block in nodes}
        nodes[provider] = replace(nodes[provider], waits=nodes[provider].waits | blocks)
    linked = replace(graph, nodes=nodes)
    if (cycle := find_cycle(linked)) and not find_cycle(graph):
        raise settings.error(
            keys,
            "A host cannot depend on a provider that connects to it",
            f"{' -> '.join(cycle)}\nRemove that provider from the host's `providers`.",
        )
    return linked

"""Checks the addresses in stages.yaml against the graph, and links each provider to its hosts."""

from collections.abc import Iterator, Mapping, Set
from dataclasses import replace

from tfstage.graph.address import Address, parse_address
from tfstage.graph.cycles import find_cycle
from tfstage.graph.model import Graph, Kind, Node, Place
from tfstage.planner.configuration.host_search import Clue, HostSearch, Link
from tfstage.planner.configuration.topology import Topology, provider_name
from tfstage.settings.model import HostSettings, Keys, Settings


def build_topology(graph: Graph, settings: Settings, root: str = ".") -> Topology:
    hosts: Mapping[str, HostSettings] = settings.roots[root].hosts if settings.roots else settings.hosts
    no_hosts = settings.roots[root].not_hosts if settings.roots else settings.not_hosts
    top: Keys = ("roots", root) if settings.roots else ()
    links: dict[str, Link] = {}
    for text, given in hosts.items():
        keys = (*top, "hosts", text)
        host = resolve(graph, settings, keys, text)
        for key, texts in (("rerun", given.rerun), ("keep", given.keep)):
            for index, other in enumerate(texts):
                resolve(graph, settings, (*keys, key, index), other)
        line = Place(settings.path.name if settings.path else "", settings.line((*keys, "providers")))
        for index, name in enumerate(given.providers):
            for provider in _providers(graph, settings, (*keys, "providers", index), name):
                link = links.get(provider.name, Link({}, "stated"))
                links[provider.name] = link._replace(
                    hosts={**link.hosts, host: Clue("is listed for it", line)}
                )
    stated = with_edges(graph, links)
    if links and (cycle := find_cycle(stated)) and not find_cycle(graph):
        raise settings.error(
            (*top, "hosts"),
            "A host cannot depend on a provider that connects to it",
            f"{' -> '.join(cycle)}\nRemove that provider from the host's `providers`.",
        )
    denied = {resolve(graph, settings, (*top, "not_hosts", at), a).block for at, a in enumerate(no_hosts)}
    graph, links = _with_found_links(stated, links, denied)
    entries = {parse_address(text): given for text, given in hosts.items()}
    return Topology(
        _with_actions(graph), entries, links, root=root, exempt=list(_exempt(graph, settings, root))
    )


def _with_found_links(
    graph: Graph, stated: Mapping[str, Link], denied: Set[str]
) -> tuple[Graph, dict[str, Link]]:
    """Search for each provider's hosts, and return the graph and the links with those added.

    Providers are taken in the order of their dependencies, since one may have another's host.
    """
    files, links = Topology(graph), dict(stated)
    dependent = graph.downstream(files.resources)
    for provider in sorted(files.providers, key=lambda node: len(graph.upstream([node.name]))):
        served = files.served.get(provider.name, ())
        if not (served or provider.name in dependent):
            continue
        found = HostSearch(graph, provider, served, links, denied).link()
        if found.hosts or found.awaits or provider.name in dependent:
            links[provider.name] = stated.get(provider.name, found)._replace(awaits=found.awaits)
            graph = with_edges(graph, {provider.name: links[provider.name]})
    return graph, links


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
    """The provider nodes that a name in stages.yaml stands for.

    The name is `helm`, `helm.alias` or `module.NAME.helm`. Without a module it means the root's, else any
    module's.
    """
    nodes = {provider_name(node): node for node in graph.nodes.values() if node.kind is Kind.PROVIDER}
    found = (
        [nodes[name]] if name in nodes else [n for known, n in nodes.items() if known.endswith(f".{name}")]
    )
    if not found and not graph.missing_modules:
        raise settings.unknown(keys, "provider", name, nodes)
    return found


def with_edges(graph: Graph, links: Mapping[str, Link]) -> Graph:
    """A graph in which each provider waits for its hosts, also where the engine does not know that."""
    changed = {}
    for provider, link in links.items():
        blocks = {*(host.block for host in link.hosts), *link.awaits} & graph.nodes.keys()
        if missing := blocks - graph.upstream([provider]):
            changed[provider] = replace(graph.nodes[provider], waits=graph.nodes[provider].waits | missing)
    return replace(graph, nodes=graph.nodes | changed) if changed else graph


def _with_actions(graph: Graph) -> Graph:
    """A graph in which each resource waits for all that its actions need but itself.

    A resource is planned together with its actions.
    """
    for name in [name for name, node in graph.nodes.items() if node.invokes]:
        node = graph.nodes[name]
        actions = {trigger.action for trigger in node.invokes} & graph.nodes.keys()
        needs = graph.upstream(actions) - graph.downstream([name])
        graph = replace(graph, nodes=graph.nodes | {name: replace(node, waits=node.waits | needs)})
    return graph

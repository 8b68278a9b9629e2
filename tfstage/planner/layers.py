"""The static split of a root module, as `tfstage layers` explains it."""

from collections import defaultdict

from tfstage.catalog.hosts import charts_of, is_hosted
from tfstage.graph.address import parse_address
from tfstage.graph.model import Kind, closure
from tfstage.layering import Dependence, Evidence, Host, Layer, RootLayers
from tfstage.planner.configuration.roles import noun_of
from tfstage.planner.configuration.topology import Topology, layer_name, provider_label, provider_name
from tfstage.planner.hosts.candidates import how_to_settle


def describe(
    name: str, topology: Topology, needs: list[str], tenants: dict[str, list[str]] | None = None
) -> RootLayers:
    """Describe a root's layers, hosts and waiting providers.

    `tenants` has the roots that live in each host.
    """
    graph, depths = topology.graph, topology.depths
    layers = defaultdict(list)
    for resource in sorted(topology.resources):
        layers[depths.get(resource, 0)].append(resource)
    used = [provider for provider in sorted(topology.links) if topology.served.get(provider)]
    served = (node for node in topology.providers if _resources(topology, node.name))
    hosted = (node for node in served if is_hosted(node.type) or charts_of(node.type))
    return RootLayers(
        name,
        [Layer(layer_name(depth), layers[depth]) for depth in sorted({0, *layers})],
        _hosts(topology, used, tenants or {}),
        [
            Dependence(
                _short(topology, provider),
                graph.nodes[provider].place.file,
                graph.nodes[provider].place.line,
                layer_name(depths[provider]),
                sorted({host.block for host in topology.links[provider].hosts}),
                sorted({read.address.block for read in topology.connection(provider)}),
            )
            for provider in used
        ],
        needs,
        [
            *(
                f"{module} is not installed, so its resources are missing here. Run `init` first."
                for module in graph.missing_modules
            ),
            *(
                f"{place} could not be parsed, so more dependencies are assumed there."
                for place in graph.unparsed
            ),
        ],
        sorted(
            provider_name(n)
            for n in hosted
            if not (n.name in topology.links and topology.links[n.name].hosts)
        ),
        how_to_settle(topology, used),
    )


def _hosts(topology: Topology, used: list[str], tenants: dict[str, list[str]]) -> list[Host]:
    nodes, providers = (
        topology.graph.nodes,
        {host.block: list[str]() for host in (*topology.settings, *topology.exported)},
    )
    for provider in used:
        for block in dict.fromkeys(host.block for host in topology.links[provider].hosts):
            providers.setdefault(block, []).append(provider)
    inside = {
        block: sorted(r for p in names for r in _resources(topology, p)) for block, names in providers.items()
    }
    return [
        Host(
            block,
            sorted({_short(topology, provider) for provider in names}),
            inside[block],
            noun_of(parse_address(block), (nodes[provider].type for provider in names)),
            all(topology.links[provider].certain for provider in names),
            [_evidence(topology, provider, block) for provider in names],
            sorted(closure(inside[block], inside)),
            tenants.get(block, []),
        )
        for block, names in sorted(providers.items())
    ]


def _evidence(topology: Topology, provider: str, block: str) -> Evidence:
    link = topology.links[provider]
    why, place = next(clue for host, clue in link.hosts.items() if host.block == block)
    return Evidence(provider_name(topology.graph.nodes[provider]), link.certain, why, place.file, place.line)


def _resources(topology: Topology, provider: str) -> list[str]:
    return [node.name for node in topology.served.get(provider, ()) if node.kind is Kind.RESOURCE]


def _short(topology: Topology, provider: str) -> str:
    return provider_label(topology.graph.nodes[provider]).split('"')[1]

"""The static split of a root module, as `tfstage layers` explains it."""

from collections import defaultdict

from tfstage.graph.model import Kind
from tfstage.layering import Dependence, Host, Layer, RootLayers
from tfstage.planner.facts.topology import Topology, layer_name, provider_label


def describe(name: str, topology: Topology, needs: list[str]) -> RootLayers:
    graph, depths = topology.graph, topology.depths
    layers = defaultdict(list)
    for resource in sorted(topology.resources):
        layers[depths.get(resource, 0)].append(resource)
    used = [provider for provider in sorted(topology.links) if topology.served.get(provider)]
    hosts = {host.block: Host(host.block, [], []) for host in (*topology.settings, *topology.exported)}
    for provider in used:
        resources = [node.name for node in topology.served[provider] if node.kind is Kind.RESOURCE]
        for block in dict.fromkeys(host.block for host in topology.links[provider].hosts):
            host = hosts.setdefault(block, Host(block, [], []))
            host.providers = sorted({*host.providers, _short(topology, provider)})
            host.resources = sorted([*host.resources, *resources])
    return RootLayers(
        name,
        [Layer(layer_name(depth), layers[depth]) for depth in sorted({0, *layers})],
        [hosts[block] for block in sorted(hosts)],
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
                f"{module} is not installed, so its resources are missing here. Run `tfstage init`."
                for module in graph.missing_modules
            ),
            *(
                f"{place} could not be parsed, so more dependencies are assumed there."
                for place in graph.unparsed
            ),
        ],
    )


def _short(topology: Topology, provider: str) -> str:
    return provider_label(topology.graph.nodes[provider]).split('"')[1]

"""The static picture of a root module: which providers depend on resources, their hosts, and the layers."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from tfstage.graph.address import Address, parse_address
from tfstage.graph.model import Graph, Kind, Node, Place, Read, closure
from tfstage.planner.configuration.host_search import Link
from tfstage.settings.model import HostSettings

_STORED_PROVIDER = re.compile(r'(.*?)provider\["[^"]*?([^"/]+)"\](?:\.([\w-]+))?')


@dataclass
class Topology:
    """What the files and stages.yaml say about one root's hosts, before any plan or state is read."""

    graph: Graph
    settings: Mapping[Address, HostSettings] = field(default_factory=dict)
    links: Mapping[str, Link] = field(default_factory=dict)  # by provider node
    exported: tuple[Address, ...] = ()  # hosts that other roots live in
    root: str = "."  # its name
    exempt: Sequence[tuple[Address, str]] = ()  # `review.ignore`: objects, each with an attribute or ""

    def ignored(self, address: Address) -> list[str]:
        """The attributes of an object that `review.ignore` names."""
        return [attribute for pattern, attribute in self.exempt if pattern.matches(address)]

    @cached_property
    def resources(self) -> list[str]:
        return [name for name, node in self.graph.nodes.items() if node.kind is Kind.RESOURCE]

    @cached_property
    def variables(self) -> dict[str, Node]:
        """The root module's own variables, by name."""
        return {
            name[len("var.") :]: node for name, node in self.graph.nodes.items() if name.startswith("var.")
        }

    @cached_property
    def providers(self) -> list[Node]:
        return [node for node in self.graph.nodes.values() if node.kind is Kind.PROVIDER]

    @cached_property
    def hosts(self) -> list[Address]:
        """The root's hosts, as patterns in which a missing instance key means any."""
        linked = (host for link in self.links.values() for host in link.hosts)
        return list(dict.fromkeys([*linked, *self.settings, *self.exported]))

    @cached_property
    def served(self) -> Mapping[str, list[Node]]:
        """Resources, data sources and ephemeral resources, by provider node."""
        served = defaultdict(list)
        for node in self.graph.nodes.values():
            if node.provider:
                served[node.provider].append(node)
        return served

    @cached_property
    def depths(self) -> dict[str, int]:
        """The layer of each node, where that is not the first."""
        depths: dict[str, int] = {}
        waiting = set(self.links)
        for depth in range(1, len(self.links) + 1):
            behind = self.graph.downstream(waiting)
            depths |= dict.fromkeys(behind, depth)
            waiting &= self.graph.downstream(behind.intersection(self.resources))
            if not waiting:
                break
        return depths

    def connection(self, provider: str) -> list[Read]:
        """What a provider reads, and what the data sources and ephemeral resources among that read.

        What it needs without a reference counts as read by its ID.
        """
        reads = list(self.graph.reads(provider))
        seen = set(reads)
        for read in reads:
            if not read.address.managed:
                inner = {r._replace(argument=read.argument) for r in self.graph.reads(read.address.block)}
                reads += inner - seen
                seen |= inner
        link, nodes = self.links.get(provider, Link()), self.graph.nodes
        # A script that runs in every plan would be waited for for ever.
        reads += (Read(parse_address(name), "id", "") for name in link.awaits if not nodes[name].volatile)
        return sorted(reads, key=lambda read: (str(read.address), read.attribute or "", read.argument))

    def reads_its_host(self, provider: str) -> bool:
        """Whether a provider's configuration leads to its host.

        Otherwise nothing but a refresh shows where it connects.
        """
        link, read = self.links[provider], {read.address.block for read in self.connection(provider)}
        return link.basis in ("read", "traced") or any(host.block in read for host in link.hosts)

    def values_in(self, provider: str) -> set[str]:
        """The nodes that a provider's configuration uses other than through a resource."""
        return closure(
            [provider], {name: node.values for name, node in self.graph.nodes.items() if not node.provider}
        )

    def variables_in(self, provider: str) -> set[str]:
        """The root's variables that a provider's configuration uses other than through a resource."""
        return {name.removeprefix("var.") for name in self.values_in(provider) if name.startswith("var.")}

    def is_host(self, address: Address) -> bool:
        return any(host.matches(address) for host in self.hosts)

    def settings_of(self, host: Address) -> HostSettings:
        """What stages.yaml says of a host.

        An instance's entry adds to its block's, and wins where both set a key.
        """
        entries = sorted((entry for entry in self.settings if entry.matches(host)), key=lambda e: len(e.keys))
        given = (pair for entry in entries for pair in vars(self.settings[entry]).items())
        return HostSettings(**{key: value for key, value in given if value})

    def provider_of(self, stored: str) -> Node:
        """The provider node for a provider address in the state; a made-up one if there is none."""
        found = _STORED_PROVIDER.match(stored)
        prefix, kind, alias = found.groups("") if found else ("", stored, "")
        for node in self.providers:
            name = node.name.removeprefix(f"{prefix}provider.")
            if node.type == kind and name != node.name and name.partition(".")[2] == alias:
                return node
        return Node(f"{prefix}provider.{kind}", Kind.PROVIDER, place=Place(), type=kind)


def layer_name(depth: int) -> str:
    return ("infrastructure", "in-cluster")[depth] if depth < 2 else f"in-cluster-{depth}"


def provider_name(node: Node) -> str:
    """A provider's name as stages.yaml has it, such as `module.apps.kubernetes.blue`."""
    return f".{node.name}".replace(".provider.", ".", 1)[1:]


def provider_label(node: Node) -> str:
    """A provider's name as messages have it, such as `provider "kubernetes.blue"`."""
    return f'provider "{f".{node.name}".partition(".provider.")[2]}"'

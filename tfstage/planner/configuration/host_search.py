"""Which resources a provider's objects live in, as far as the files show it, and how sure that is."""

from collections.abc import Iterator, Mapping, Sequence, Set
from functools import cached_property
from typing import Literal, NamedTuple

from tfstage.catalog import hosts as catalog
from tfstage.catalog.scripts import is_default_kubeconfig
from tfstage.graph.address import Address, parse_address
from tfstage.graph.model import Graph, Kind, Node, Place
from tfstage.planner.configuration import roles
from tfstage.planner.configuration.walks import (
    ReferenceWalk,
    awaited,
    cluster_makers,
    kubeconfig_writers,
    own_installers,
    set_up_by,
)

Basis = Literal[
    "stated",  # in stages.yaml
    "read",  # its address comes from a host of a known type
    "traced",  # what it reads leads there
    "implied",  # only its resources lead there
]


class Clue(NamedTuple):
    """What shows that a provider connects to a host."""

    why: str  # continues a sentence that starts with the provider, and in which "it" is the host
    place: Place


class Link(NamedTuple):
    """A provider that depends on a resource. It has no host if only its credentials are made here."""

    hosts: Mapping[Address, Clue] = {}
    basis: Basis = "traced"
    awaits: tuple[str, ...] = ()  # other blocks that it needs, although no reference says so

    @property
    def certain(self) -> bool:
        """Whether the link's hosts are certain.

        Otherwise its hosts are candidates: losing one meets the guard, but makes nothing forgettable.
        """
        return self.basis in ("stated", "read")


Finding = tuple[set[Address], Basis, Clue]


class HostSearch:
    """The search for one provider's hosts.

    `links` has those of the providers before it, and `denied` the user's not_hosts.
    """

    def __init__(
        self,
        graph: Graph,
        provider: Node,
        served: Sequence[Node],
        links: Mapping[str, Link],
        denied: Set[str],
    ) -> None:
        self._graph, self._provider, self._served, self._links = graph, provider, served, links
        self._reads = [read for read in graph.reads(provider.name) if not catalog.is_detour(read.argument)]
        self._endpoint = {read.address for read in self._reads if catalog.is_endpoint_argument(read.argument)}
        self._denied = denied

    def link(self) -> Link:
        """Find the provider's hosts.

        The first rule that finds a host decides. A chart of the provider's own server adds to that.
        """
        graph, hosts = self._graph, dict[Address, Clue]()
        basis: Basis = "implied"
        for found, its_basis, clue in self._rules():
            if hosts := {host: clue for host in sorted(found, key=str) if self._is_possible(host.block)}:
                basis = its_basis
                break
        needed = {*self._writers, *(self._trail.attachments if basis == "traced" else ()), *self._installers}
        if self._installers and basis != "read":
            # Any other chart on the way there, such as an ingress controller, holds nothing of it.
            kept = {h: clue for h, clue in hosts.items() if not roles.is_installer(graph.nodes[h.block])}
            why = "has resources that depend on it, and it installs their server"
            own = {parse_address(name): Clue(why, graph.nodes[name].place) for name in self._installers}
            hosts = kept | {host: hosts.get(host, clue) for host, clue in own.items()}
        awaits = sorted(filter(self._is_possible, needed - {host.block for host in hosts}))
        return Link(hosts, basis if hosts else "traced", tuple(awaits))

    def _rules(self) -> Iterator[Finding]:
        graph, endpoint, provider = self._graph, self._endpoint, self._provider
        everything, line = {read.address for read in self._reads}, self._line()
        known = ReferenceWalk(graph, endpoint, self._is_known).found
        # A machine that it dials may be the host itself, or only stand in front of a known one.
        dialled = {a for a in self._trail.found if a in endpoint or roles.runs_a_server(graph.nodes[a.block])}

        def traced(hosts: set[Address], why: str) -> Finding:
            return hosts and hosts | dialled, "traced", Clue(why, line)

        servers = {r.address for r in self._reads if catalog.names_the_server(r.argument)}
        if any(map(is_default_kubeconfig, graph.paths(provider.name))):  # which holds any number of clusters
            servers = {r.address for r in self._reads if r.argument.rpartition(".")[2] == "host"}
        if dialled <= known == ReferenceWalk(graph, servers, self._is_known, self._is_faithful).found:
            yield known, "read", Clue("takes its address from it", line)
        yield traced(known, "takes its address from it, or from something that leads to it")
        if looked_up := [a.block for a in endpoint if not a.managed and catalog.host_type(a.type)]:
            # It is one made here that the look-up or the resources wait for, or else it is elsewhere.
            yield traced(awaited(graph, looked_up, self._is_known), "reads a look-up that waits for it")
            kinds = {parse_address(name).type for name in looked_up}
            yield self._implied({host for host in self._set_up_first() if host.type in kinds})
            return
        yield traced(
            ReferenceWalk(graph, everything, self._is_known).found, "takes credentials or an ID from it"
        )
        if writers := self._writers:
            clue = Clue(f"reads a kubeconfig that {writers[0]} writes for it", graph.nodes[writers[0]].place)
            yield set_up_by(graph, provider, writers, fetching=True), "traced", clue
        yield traced(awaited(graph, [provider.name], self._is_known), "reads something that waits for it")
        for hosts in self._of_other_types(everything):
            source = "it" if hosts <= endpoint else "something that leads to it"
            yield hosts, "traced", Clue(f"takes its address from {source}", line)
        yield from map(self._implied, self._awaited_by_its_resources())
        if not endpoint and (makers := cluster_makers(graph, provider)):
            clue = Clue("reads a kubeconfig, and it makes a cluster", graph.nodes[makers[0]].place)
            yield set(map(parse_address, makers)), "implied", clue

    def _implied(self, hosts: set[Address]) -> Finding:
        after = self._graph.downstream(host.block for host in hosts)
        users = (self._graph.place_of(node.name, "depends_on") for node in self._served if node.name in after)
        return (
            hosts,
            "implied",
            Clue("has resources that depend on it", min(users, default=self._provider.place)),
        )

    def _set_up_first(self) -> set[Address]:
        """The hosts that the provider's resources lead to by what they name in depends_on."""
        waits = {name for node in self._served for name in node.waits} - {node.name for node in self._served}
        detours = {read.address.block for read in self._graph.reads(self._provider.name) - set(self._reads)}
        return set_up_by(self._graph, self._provider, waits - detours - {self._provider.name})

    def _of_other_types(self, everything: Set[Address]) -> Iterator[set[Address]]:
        """Hosts that the catalog does not have for this provider."""
        graph, endpoint, trail = self._graph, self._endpoint, self._trail
        yield {
            a for a in trail.found if a in endpoint or roles.runs_a_server(graph.nodes[a.block])
        } or trail.found
        lookups = [name for name in trail.passed if graph.nodes[name].kind is not Kind.RESOURCE]
        yield awaited(graph, trail.passed, roles.runs_a_server, roles.leads_on)
        yield awaited(graph, lookups, roles.is_substantial, roles.leads_on)
        yield ReferenceWalk(graph, endpoint, roles.stands_in).found
        yield awaited(graph, lookups, roles.stands_in)
        # What is made through another provider, such as a Rancher's bootstrap, has that one's host.
        others = (self._links.get(graph.nodes[name].provider) for name in trail.passed)
        yield {host for link in others if link for host in link.hosts}
        ids = {
            r.address
            for r in self._reads
            if r.argument.endswith("_id") and catalog.is_server_type(r.address.type)
        }
        yield {address for address in ids if roles.is_substantial(graph.nodes[address.block])}
        if self._has_a_server and any(address.managed for address in endpoint):
            yield ReferenceWalk(
                graph, everything, roles.is_substantial, roles.leads_on, credentials=False
            ).found
            yield awaited(
                graph, [address.block for address in endpoint], roles.is_substantial, roles.leads_on
            )
            yield _machines_near(
                graph, [name for name in trail.passed if catalog.is_address(graph.nodes[name].type)]
            )

    def _awaited_by_its_resources(self) -> Iterator[set[Address]]:
        """The hosts that the provider's resources wait for, where it has a literal address or none at all."""
        graph, names = self._graph, [node.name for node in self._served]
        if self._installers:
            return
        if catalog.charts_of(self._provider.type):
            yield awaited(
                graph, names, lambda node: node.kind is Kind.RESOURCE and node.type == "helm_release"
            )
        if self._has_a_server and all(a.managed or catalog.is_file(a.type) for a in self._endpoint):
            yield self._set_up_first()

    def _line(self) -> Place:
        """The place of the argument that is likeliest to hold the provider's address."""
        arguments = {read.argument for read in self._reads}
        ranked = sorted(arguments, key=lambda name: (not catalog.is_endpoint_argument(name), len(name), name))
        return self._graph.place_of(self._provider.name, ranked[0] if ranked else "")

    @cached_property
    def _trail(self) -> ReferenceWalk:
        return ReferenceWalk(
            self._graph, self._endpoint, roles.is_substantial, roles.leads_on, credentials=False
        )

    @cached_property
    def _writers(self) -> list[str]:
        return [name for name in kubeconfig_writers(self._graph, self._provider) if name not in self._behind]

    @cached_property
    def _installers(self) -> list[str]:
        return sorted(filter(self._is_possible, own_installers(self._graph, self._provider, self._served)))

    @cached_property
    def _behind(self) -> set[str]:
        return self._graph.downstream([self._provider.name])

    @property
    def _has_a_server(self) -> bool:
        return catalog.is_hosted(self._provider.type) or bool(catalog.charts_of(self._provider.type))

    def _is_possible(self, block: str) -> bool:
        """Whether a block can be the provider's host.

        What needs the provider, or is in `not_hosts`, cannot.
        """
        return block not in self._denied and block not in self._behind

    def _is_known(self, node: Node) -> bool:
        return roles.can_hold(node, self._provider.type)

    def _is_faithful(self, node: Node) -> bool:
        """Whether a node can only pass on what it is given. A file that a script writes may hold anything."""
        if node.kind is not Kind.RESOURCE and catalog.host_type(node.type):  # it may find any other
            reads = (read for read in self._graph.reads(node.name) if read.address.managed)
            return any(
                catalog.is_identifier(r.argument) and catalog.is_identifier(r.attribute or "id")
                for r in reads
            )
        by_file = any("config" in read.argument or catalog.is_file(read.address.type) for read in self._reads)
        return (
            roles.leads_on(node) and not catalog.is_address(node.type) and not (node.provisioned and by_file)
        )


def _machines_near(graph: Graph, fronts: Sequence[str]) -> set[Address]:
    """The machines that depend on these address blocks, or else those in the same modules.

    This is for addresses whose servers join them by script, or are chosen by label.
    """
    if not fronts:
        return set()
    machines = [parse_address(name) for name, node in graph.nodes.items() if roles.is_machine(node)]
    users, modules = graph.downstream(fronts), {parse_address(name).module for name in fronts}
    return {a for a in machines if a.block in users} or {a for a in machines if a.module in modules}

"""Whether an error is about something that this run has started, and the cheapest way to ask about that.

Such a wait is counted in time, and not in attempts.
"""

import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from tfstage.catalog.hosts import (
    can_be_asked,
    gives_access,
    host_type,
    is_attached,
    is_credential_argument,
    is_hosted,
    is_installer,
    is_node_pool,
    is_tunnel,
    needs_nodes,
)
from tfstage.catalog.signatures import Lack, Signature
from tfstage.engine.events import Diagnostic
from tfstage.engine.plan import Plan
from tfstage.engine.request import Request
from tfstage.errors import HostUnreachable
from tfstage.graph.model import Kind, Node
from tfstage.planner.configuration.host_search import Link
from tfstage.planner.configuration.topology import provider_label
from tfstage.planner.facts.custom_resources import is_misspelt, kind_in
from tfstage.planner.facts.endpoints import LOCAL_PORT, host_endpoints, servers_at
from tfstage.planner.facts.facts import Facts
from tfstage.planner.facts.inventory import Inventory
from tfstage.planner.facts.observation import Observation
from tfstage.planner.facts.providing import empty_values, giving_access, is_script, stays_empty
from tfstage.planner.facts.unsettled import locate
from tfstage.planner.needs import AnswersNow, KindsServed, PlanOf, Rule
from tfstage.planner.roots import AllRoots, RootModule
from tfstage.planner.schedule.targets import targets_of

_URL = re.compile(r'"(https?://[^/"]+)')


class Wait(NamedTuple):
    """Something that is on its way. Without `is_over`, only another try can tell."""

    what: str  # follows "waiting for"
    is_over: Callable[[], Rule[bool]] | None = None


class Waits:
    """Tells what a root's errors wait for, from what the run has changed there and in the roots it needs."""

    def __init__(self, run: AllRoots, root: RootModule, stored: Inventory) -> None:
        self._run, self._root, self._stored, self._graph = run, root, stored, root.topology.graph
        self._facts = Facts(root.topology, root.request, Observation(Plan()), stored.state)
        self._changed = root.history.changed("create", "update")
        self._earlier = [
            (other, address)
            for other in map(run.roots.__getitem__, sorted(root.relations.after))
            for address in sorted(other.history.changed("create", "update"), key=str)
        ]

    def of_an_error(self, error: Diagnostic, found: Signature, *, in_an_apply: bool) -> Rule[Wait | None]:
        nodes = [node for node in locate(self._facts, error) if node.name in self._graph.nodes]
        # After a failed apply a plan proves nothing, since it passed before.
        replan = None if in_an_apply else partial(self._plans_without, found.lacks, nodes)
        match found.lacks:
            case Lack.ANSWER | Lack.ACCESS:
                url = (
                    f"tcp://{found.name}"
                    if found.name
                    else "".join(_URL.findall(f"{error.summary} {error.detail}")[:1])
                )
                is_silent = url and found.lacks is Lack.ANSWER
                return self._for_a_host(
                    nodes, found.lacks, partial(self._answers, [url]) if is_silent else replan
                )
            case Lack.KIND if self._has_installed(nodes):
                return (yield from self._for_a_kind(nodes, error, replan))
            case Lack.WEBHOOK if self._has_installed(nodes):
                return Wait("an admission webhook to be ready")
            case Lack.VALUE:
                return self._for_a_value(nodes, error)
            case Lack.EMPTY_NETWORK if any(
                root.history.changed("delete") for root in self._run.roots.values()
            ):
                return Wait("the network to empty")
        return None

    def of_a_silence(self, failure: HostUnreachable) -> Wait | None:
        if not failure.at_risk:
            return None
        nodes = locate(self._facts, Diagnostic("error", "", address=failure.at_risk[0]))
        if failure.urls:
            return self._for_a_host(nodes, Lack.ANSWER, partial(self._answers, failure.urls))
        return self._for_a_host(nodes, Lack.ACCESS, None)

    def closed_tunnel(self, error: Diagnostic) -> str:
        """The data source whose tunnel an apply has found closed, or ""."""
        found, graph = error.signature, self._graph
        if found.lacks is not Lack.ANSWER or not LOCAL_PORT.fullmatch(found.name):
            return ""
        own = servers_at(
            url for instance in self._stored.objects.values() for url in host_endpoints(instance)
        )
        for node in locate(self._facts, error) if found.name not in own else ():
            reads = self._root.topology.connection(node.provider or node.name)
            tokens = {read.address.block for read in reads if is_credential_argument(read.argument)}
            tokens -= {read.address.block for read in reads if not is_credential_argument(read.argument)}
            for name in sorted(graph.upstream([node.provider or node.name, *node.waits]) - tokens):
                if (
                    name in graph.nodes
                    and graph.nodes[name].kind is Kind.DATA
                    and is_tunnel(graph.nodes[name].type)
                ):
                    return name
        return ""

    def _for_a_host(
        self, nodes: Sequence[Node], lacks: Lack, is_over: Callable[[], Rule[bool]] | None
    ) -> Wait | None:
        topology = self._root.topology
        outside = [f"{o.name}:{a}" for o, a in self._earlier if o.topology.is_host(a) or host_type(a.type)]
        opened = outside or any(gives_access(a.type) or is_attached(a.type) for _, a in self._earlier)
        for name in sorted({node.provider or node.name for node in nodes} or topology.links):
            if not (provider := self._graph.nodes.get(name)):
                continue
            if giving_access(self._stored, name, self._changed) or (opened and is_hosted(provider.type)):
                hosts = [*map(str, topology.links.get(name, Link()).hosts), *outside, "its server"]
                if lacks is Lack.ANSWER:
                    return Wait(f"{hosts[0]} to answer", is_over)
                return Wait(f"{hosts[0]} to let {provider_label(provider)} in", is_over)
        return None

    def _has_installed(self, nodes: Sequence[Node]) -> bool:
        """Whether the run has changed a chart or an add-on, or a workload or a script that these need."""
        everywhere = (*self._changed, *(address for _, address in self._earlier))
        if any(
            a.type == "helm_release" or (needs_nodes(a.type) and not is_node_pool(a.type)) for a in everywhere
        ):
            return True
        needed = self._graph.upstream(node.name for node in nodes) - {node.name for node in nodes}
        before = [
            self._graph.nodes[a.block]
            for a in self._changed
            if a.block in needed and not self._root.topology.is_host(a)
        ]
        before += (o.topology.graph.nodes[a.block] for o, a in self._earlier if not o.topology.is_host(a))
        return any(is_installer(node.type) or is_script(node) for node in before)

    def _for_a_kind(
        self, nodes: Sequence[Node], error: Diagnostic, replan: Callable[[], Rule[bool]] | None
    ) -> Rule[Wait | None]:
        """A kind is misspelt if its group is served, unless that has come while the run waited."""
        if is_misspelt(self._facts, error):
            return None
        given = self._graph.literals(nodes[0].name) if nodes else {}
        written = given.get("manifest.kind", ""), given.get("manifest.apiVersion", "").rpartition("/")[0]
        kind, group = kind_in(error) or written
        if not (kind and group and nodes and nodes[0].provider):
            return Wait("a CRD", replan)
        what, question = f"the CRD of {kind}.{group}", KindsServed(self._root.name, nodes[0].provider, group)
        if (served := (yield from question)) is None:
            return Wait(what, replan)

        def is_served() -> Rule[bool]:
            return kind in ((yield from question) or ())

        # A kind that has come since the error gets one more try. After that, its version is what is wrong.
        has_waited = bool(self._root.history.waits_for(what))
        return Wait(what, is_served) if not served or (kind in served) != has_waited else None

    def _for_a_value(self, nodes: Sequence[Node], error: Diagnostic) -> Wait | None:
        """Only an object in a cluster has a controller, which may fill in a value later."""
        graph, touched = self._graph, self._root.history.touched
        for node in nodes:
            for read in sorted(empty_values(graph, node, error), key=str):
                source = graph.nodes[read.address.block]
                fresh = [i for i in self._stored.matching(read.address) if str(i.address) in touched]
                if not can_be_asked(graph.nodes[source.provider].type) or any(
                    stays_empty(read, i.attributes) for i in fresh
                ):
                    continue
                if any(map(read.address.matches, self._changed)) or self._has_installed([source]):
                    what = f"a value in {'.'.join(filter(None, [source.name, read.attribute]))}"
                    return Wait(what, partial(self._plans_without, Lack.VALUE, [node, source]))
        return None

    def _answers(self, urls: Sequence[str]) -> Rule[bool]:
        for url in urls:
            if (yield from AnswersNow(self._root.name, url)):
                return True
        return False

    def _plans_without(self, lacks: Lack | None, nodes: Sequence[Node]) -> Rule[bool]:
        """Whether a plan of just these nodes, or of what reads them, lacks that no more."""
        graph = self._graph
        blocks = {
            name for node in nodes for name in ([node.name] if node.provider else graph.readers([node.name]))
        }
        targets = targets_of(self._stored, (name for name in blocks if graph.nodes[name].provider))
        if not targets:
            return True
        plan = yield from PlanOf(self._root.name, Request(targets=targets), to_apply=False)
        return all(error.signature.lacks is not lacks for error in plan.log.errors)

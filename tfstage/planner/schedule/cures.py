"""The one question about an error of the probe: would applying a pending change first settle it?

Only a change that may provide the very thing that is missing counts, so that a mistake still fails the plan.
"""

from collections.abc import Iterator, Sequence, Set
from functools import cached_property
from typing import NamedTuple

from tfstage.catalog.hosts import host_type, needs_crd
from tfstage.catalog.signatures import Cause, Lack
from tfstage.engine.events import Diagnostic
from tfstage.engine.plan import Change, decode, dig
from tfstage.graph.model import Kind, Node, Read
from tfstage.planner.facts.custom_resources import is_misspelt, unrefreshed_manifests
from tfstage.planner.facts.facts import Facts
from tfstage.planner.facts.providing import (
    empty_values,
    giving_access,
    is_script,
    provides_a_name,
    stays_empty,
)
from tfstage.planner.facts.repeats import is_already_done
from tfstage.planner.schedule.order import Entry

NEEDS_ACCESS = "needs access that is set up first"
NO_ACCESS = (Cause.UNCONFIGURED, Cause.CONNECTION, Cause.UNAUTHORIZED)


class Cure(NamedTuple):
    """A node that waits for the changes of some blocks."""

    node: Node
    why: str
    blocks: Set[str]


class Cures:
    """The pending changes that an early stage can make. `waiting` is what cannot be planned anyway."""

    def __init__(self, facts: Facts, waiting: Set[str]) -> None:
        self._facts, self._graph, self._waiting = facts, facts.graph, waiting

    def of(self, error: Diagnostic, nodes: Sequence[Node]) -> list[Cure]:
        """What has to wait so that an error is settled. `nodes` are those that it may be about."""
        if error.cause is Cause.UNKNOWN_KEYS:
            found = list(self._for_keys(nodes))
        elif error.cause is Cause.MISSING_CRD:
            found = [] if is_misspelt(self._facts, error) else list(self._for_a_crd(nodes))
        else:
            found = [
                *self._for_access(error, nodes),
                *(c for node in nodes for c in self._for_a_block(error, node)),
            ]
        return [cure for cure in found if cure.blocks]

    def access(self, provider: str) -> set[str]:
        """The blocks whose changes may let a provider in."""
        return giving_access(self._facts.stored, provider, (address for address, _ in self._building))

    @cached_property
    def _building(self) -> list[Entry]:
        """The changes that make something. One that this run has made once would settle nothing more."""
        return [
            (address, change)
            for address, change in self._facts.probe.pending
            if address.block not in self._waiting and change.action in ("create", "update", "replace")
            if not is_already_done(self._facts, change.address, change.action)
        ]

    @cached_property
    def _pending(self) -> set[str]:
        return {address.block for address, _ in self._facts.probe.pending} - self._waiting

    def _before(self, node: Node) -> set[str]:
        """The changing blocks that a node depends on."""
        return self._graph.upstream(node.values | node.waits) & self._pending

    def _for_keys(self, nodes: Sequence[Node]) -> Iterator[Cure]:
        # The engine gives only the line, which every call of a module shares.
        waiting = [node for node in nodes if self._before(node)]
        for node in [node for node in waiting if not self._facts.probe.in_block(node.name)] or waiting:
            reads = (read for read in self._graph.reads(node.name) if read.argument in ("count", "for_each"))
            keys = self._graph.upstream(read.address.block for read in reads) & self._pending
            yield Cure(node, "needs values that are known only after apply", keys or self._before(node))

    def _for_a_crd(self, nodes: Sequence[Node]) -> Iterator[Cure]:
        facts, graph = self._facts, self._graph
        installers = {
            a.block for a, _ in facts.probe.pending if a.type == "helm_release" or needs_crd(a.type)
        }
        suspects = (graph.nodes[a.block] for a in unrefreshed_manifests(facts) if a.block in graph.nodes)
        for node in nodes or suspects:
            if node.name in graph.nodes:
                yield Cure(node, "needs its CRD", self._before(node) or installers)

    def _for_access(self, error: Diagnostic, nodes: Sequence[Node]) -> Iterator[Cure]:
        links = self._facts.topology.links.keys()
        for name in {node.provider or node.name for node in nodes} or links:
            provider = self._graph.nodes.get(name)
            if not (provider and provider.kind is Kind.PROVIDER):
                continue
            if error.cause is Cause.UNCONFIGURED:
                yield Cure(
                    provider, "needs its connection", self._before(provider) if name in links else set()
                )
            elif error.cause in NO_ACCESS or self._is_turned_away(error, name):
                yield Cure(provider, NEEDS_ACCESS, self.access(name))

    def _is_turned_away(self, error: Diagnostic, provider: str) -> bool:
        """Whether a provider has failed to read its objects, all of them, for a reason that is not known."""
        facts, stored = self._facts, self._facts.stored
        if error.cause not in (Cause.UNKNOWN, Cause.TRANSIENT) or not facts.request.refresh:
            return False
        own = {str(a) for a, instance in stored.objects.items() if stored.provider(instance).name == provider}
        is_of_a_read = error.address in own or (
            bool(own) and error.address.endswith('"]') and "provider[" in error.address
        )
        return is_of_a_read and own.isdisjoint(facts.probe.refreshed)

    def _for_a_block(self, error: Diagnostic, node: Node) -> Iterator[Cure]:
        lacking = error.signature
        if error.address and node.kind in (Kind.DATA, Kind.EPHEMERAL):
            yield Cure(
                node, "looks up something that is changed first", self._before(node) | self._looked_up(node)
            )
        if lacking.lacks is Lack.VALUE:
            reads = empty_values(self._graph, node, error)
            yield Cure(
                node, "needs a value that is set first", {b for read in reads for b in self._filling(read)}
            )
        elif lacking.lacks in (Lack.FILE, Lack.NAMESPACE):
            before = self._before(node)
            makers = {
                address.block
                for address, change in self._building
                if provides_a_name(change, lacking, is_awaited=address.block in before)
                or (address.block in before and is_script(self._graph.nodes[address.block]))
            }
            yield Cure(node, f"needs a {lacking.lacks} that is made first", makers)

    def _looked_up(self, lookup: Node) -> set[str]:
        """The new hosts that a look-up may find by their name alone."""
        facts = self._facts
        if not (known := host_type(lookup.type)):
            return set()
        key = (known.unique or ("name",))[0]
        name = self._graph.value_of(lookup.name, key, facts.probe.plan.variable_values())

        def may_be_named_so(change: Change) -> bool:
            given = dig(decode(change.change.after), [key])
            return not isinstance(name, str) or (facts.has_values and given in (None, name))

        return {a.block for a, change in self._building if a.type == lookup.type and may_be_named_so(change)}

    def _filling(self, read: Read) -> set[str]:
        """The blocks whose changes may fill an attribute that the plan has as it is today."""
        if not read.address.managed:
            return self._before(self._graph.nodes[read.address.block])
        return {
            address.block
            for address, change in self._building
            if change.action == "update"
            and read.address.matches(address)
            and not stays_empty(read, change.change.after)
        }

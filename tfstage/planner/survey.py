"""What is known at the start of a round: the configuration, the state and a probe."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from msgspec import Raw

from tfstage.catalog.hosts import host_type
from tfstage.engine.events import Diagnostic, Log
from tfstage.engine.plan import Change, Plan, decode, dig
from tfstage.engine.request import Request
from tfstage.engine.state import Instance, State
from tfstage.graph.address import Address, parse_address
from tfstage.graph.model import Graph, Node
from tfstage.planner.moves import pending_moves
from tfstage.planner.topology import Topology
from tfstage.settings.model import Check

_IDENTITIES = (("metadata", 0, "uid"), ("metadata", "first_deployed"), ("metadata", 0, "first_deployed"))


@dataclass
class Observation:
    """One plan. What a failed one omits is unknown, not unchanged."""

    plan: Plan
    errors: Sequence[Diagnostic] = ()
    refreshed: Iterable[str] = ()

    @cached_property
    def changes(self) -> dict[Address, Change]:
        """For current objects and for data sources that are read at apply; no-ops included."""
        return {parse_address(c.address): c for c in self.plan.resource_changes if not c.deposed}

    @cached_property
    def pending(self) -> list[tuple[Address, Change]]:
        return [(parse_address(c.address), c) for c in self.plan.resource_changes if c.pending]

    @cached_property
    def vanished(self) -> set[Address]:
        return {
            parse_address(c.address)
            for c in self.plan.resource_drift
            if c.action == "delete" and not c.deposed
        }

    @cached_property
    def impostors(self) -> set[Address]:
        """Where a refresh found another object of the same name, as it would in another cluster."""
        drifted = (c for c in self.plan.resource_drift if c.action == "update")
        return {parse_address(c.address) for c in drifted if any(map(c.alters, _IDENTITIES))}

    @cached_property
    def answered(self) -> set[Address]:
        """Objects that a refresh found, and that are the ones that the state knows."""
        return set(map(parse_address, self.refreshed)) - self.vanished - self.impostors

    def action(self, address: Address) -> str:
        """The planned action, or "" if the plan omits it."""
        change = self.changes.get(address)
        return change.action if change else ""

    def in_block(self, block: str) -> Sequence[tuple[Address, Change]]:
        return self._by_block.get(block, ())

    def matching(self, pattern: Address) -> list[tuple[Address, Change]]:
        return [entry for entry in self.in_block(pattern.block) if pattern.matches(entry[0])]

    @cached_property
    def _by_block(self) -> Mapping[str, list[tuple[Address, Change]]]:
        blocks = defaultdict(list)
        for entry in self.changes.items():
            blocks[entry[0].block].append(entry)
        return blocks


@dataclass
class Inventory:
    """The state, seen through the configuration: every object stands at the address that it is moving to."""

    topology: Topology
    state: State
    planned_moves: Mapping[Address, Address] = field(default_factory=dict)
    drift: Mapping[Address, Raw] = field(default_factory=dict)  # hosts as a refresh found them
    _providers: dict[str, Node] = field(default_factory=dict)

    @cached_property
    def moves(self) -> dict[Address, Address]:
        return {
            **pending_moves(self.topology.graph, (i.address for i in self._instances)),
            **self.planned_moves,
        }

    @cached_property
    def everything(self) -> dict[Address, Instance]:
        renamed = {old.block: new.block for old, new in self.moves.items() if old.block != new.block}
        found = {}
        for instance in self._instances:
            if instance.address in self.moves or renamed:
                instance = instance._replace(
                    address=self.moves.get(instance.address, instance.address),
                    dependencies=tuple(renamed.get(block, block) for block in instance.dependencies),
                )
            if fresh := self.drift.get(instance.address):
                instance = instance._replace(attributes=fresh)
            found[instance.address] = instance
        return found

    @cached_property
    def objects(self) -> dict[Address, Instance]:
        """Without the data sources."""
        return {address: instance for address, instance in self.everything.items() if address.managed}

    def in_block(self, block: str) -> Sequence[Instance]:
        return self._by_block.get(block, ())

    def matching(self, pattern: Address) -> list[Instance]:
        return [instance for instance in self.in_block(pattern.block) if pattern.matches(instance.address)]

    def provider(self, instance: Instance) -> Node:
        """The configuration's choice; for an object that has left the configuration, the state's."""
        nodes = self.topology.graph.nodes
        if (node := nodes.get(instance.address.block)) and node.provider in nodes:
            return nodes[node.provider]
        if instance.provider not in self._providers:
            self._providers[instance.provider] = self.topology.provider_of(instance.provider)
        return self._providers[instance.provider]

    def dependents(self, blocks: Iterable[str]) -> list[Instance]:
        """What the engine destroys before any of these blocks."""
        found = (instance for block in blocks for instance in self._dependents.get(block, ()))
        return list({instance.address: instance for instance in found}.values())

    @cached_property
    def _dependents(self) -> Mapping[str, list[Instance]]:
        dependents = defaultdict(list)
        for instance in self.objects.values():
            for block in instance.dependencies:
                dependents[block].append(instance)
        return dependents

    @cached_property
    def _instances(self) -> list[Instance]:
        return list(self.state.instances())

    @cached_property
    def _by_block(self) -> Mapping[str, list[Instance]]:
        blocks = defaultdict(list)
        for instance in self.everything.values():
            blocks[instance.address.block].append(instance)
        return blocks


class Landlord(NamedTuple):
    """The host, in another root, that a whole root lives in."""

    root: str
    host: Address
    endpoints: tuple[str, ...] = ()
    ready: Check | None = None
    gone: bool = False


@dataclass
class Survey:
    topology: Topology
    request: Request  # the user's, with the replacements that are still to do
    probe: Observation
    state: State
    landlord: Landlord | None = None
    lingering: Mapping[str, str] = field(default_factory=dict)  # what waited for a stage that then failed
    lookahead: Observation | None = None  # `-refresh=false`: what the configuration changes behind a deferral
    inspection: Observation | None = None  # `-refresh-only`: the contents as their old host has them

    @property
    def graph(self) -> Graph:
        return self.topology.graph

    @cached_property
    def stored(self) -> Inventory:
        moved = {parse_address(c.previous_address): a for a, c in self.probe.pending if c.previous_address}
        hosts = [
            c
            for c in self.probe.plan.resource_drift
            if c.action == "update" and host_type(parse_address(c.address).type)
        ]
        return Inventory(
            self.topology, self.state, moved, {parse_address(c.address): c.change.after for c in hosts}
        )

    @property
    def narrowed(self) -> bool:
        return self.request.narrowed

    def selects(self, address: Address) -> bool:
        """Whether the user's -target or -exclude leaves an instance, or some of a block, in the run."""
        if not self.narrowed:
            return True
        named, implied = self._narrowing
        if self.request.excludes:
            return address.block not in implied and not any(other.contains(address) for other in named)
        whole = str(address) == address.block
        return address.block in implied or any(
            other.contains(address) or (whole and parse_address(other.block).matches(address))
            for other in named
        )

    def intent(self, address: Address) -> Change | None:
        """What the configuration wants for an object whose provider cannot be asked yet."""
        return self.lookahead.changes.get(address) if self.lookahead else None

    @cached_property
    def _narrowing(self) -> tuple[list[Address], set[str]]:
        """The user's addresses, and the blocks that the engine adds to them."""
        named = [parse_address(text) for text in (*self.request.targets, *self.request.excludes)]
        plain = [parse_address(address.block) for address in named]
        blocks = {
            node.name
            for nodes in self.topology.served.values()
            for node in nodes
            if any(pattern.matches(parse_address(node.name)) for pattern in plain)
        }
        follows = self.graph.downstream if self.request.excludes or self.request.mode == "destroy" else None
        return named, (follows or self.graph.upstream)(blocks) - blocks


def observe(plan: Plan, log: Log) -> Observation:
    return Observation(plan, log.errors, log.refreshed)


def attribute(instance: Instance, dotted: str) -> Any:
    return dig(decode(instance.attributes), dotted.split("."))

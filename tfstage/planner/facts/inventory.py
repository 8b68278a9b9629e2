"""What a state holds, by address."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

from msgspec import Raw

from tfstage.changes import Item
from tfstage.engine.plan import Variable, decode, deletion_policy, dig
from tfstage.engine.state import Instance, State
from tfstage.graph.address import Address
from tfstage.graph.model import Node
from tfstage.planner.configuration.topology import Topology
from tfstage.planner.facts.journal import Journal, naming_the_parking_module, read_journal
from tfstage.planner.facts.moves import left_behind, pending_moves
from tfstage.settings.model import HostSettings

Value = TypeVar("Value")


@dataclass
class Inventory:
    """The state, seen through the configuration: every object stands at the address that it is moving to."""

    topology: Topology
    state: State
    planned_moves: Mapping[Address, Address] = field(default_factory=dict)
    drift: Mapping[Address, Raw] = field(default_factory=dict)  # hosts as a refresh found them
    arriving: Collection[Address] = ()  # what the run creates, or has created
    leaving: Collection[Address] = ()  # what it deletes
    variables: Mapping[str, Variable] = field(default_factory=dict)  # the root's, if a plan has told them
    _providers: dict[str, Node] = field(default_factory=dict)

    @property
    def root(self) -> str:
        return self.topology.root

    @cached_property
    def addresses(self) -> set[Address]:
        """The addresses as the state has them now, before any move."""
        return {*(instance.address for instance in self._instances), *(a for a, _ in self.state.deposed())}

    @cached_property
    def foreseen_moves(self) -> dict[Address, Address]:
        return pending_moves(self.topology.graph, self.addresses)

    @cached_property
    def moves(self) -> dict[Address, Address]:
        return {**self.foreseen_moves, **self.planned_moves}

    @cached_property
    def left_behind(self) -> set[Address]:
        return left_behind(self.topology.graph, self.objects)

    @cached_property
    def can_park(self) -> bool:
        return not naming_the_parking_module(self.topology.graph)

    @cached_property
    def journal(self) -> Journal:
        return read_journal(self.topology.graph, self.state, self.objects)

    @property
    def parked(self) -> Mapping[Address, Address]:
        """Each parked object, with the address of its successor, which may not exist."""
        return self.journal.parked

    @cached_property
    def parked_blocks(self) -> set[str]:
        """The blocks under module.retired that hold parked objects, deposed ones included."""
        return {address.block for address in (*self.journal.parked, *self.journal.leftovers)}

    def as_stored(self, addresses: Iterable[Address]) -> list[Address]:
        """Where the state has these objects now. Those that it lacks are left out."""
        old = {new: old for old, new in self.moves.items()}
        return [old.get(address, address) for address in addresses if address in self.objects]

    def keyed_as_stored(self, by_address: Mapping[Address, Value]) -> dict[Address, Value]:
        """A copy of a mapping whose keys are the addresses that the state has now, before any move."""
        old = {new: old for old, new in self.moves.items()}
        return {old.get(address, address): value for address, value in by_address.items()}

    def entries_for(self, address: Address) -> dict[Address, HostSettings]:
        """What stages.yaml says of an object: under its own name, and under each that may be its new one.

        Without a `moved` block, all that shows a rename is that one host goes while one of its type comes.
        """
        address = self.parked.get(address, address)
        topology, found = self.topology, {address: self.topology.settings_of(address)}
        orphaned = address.block not in topology.graph.nodes
        if not (orphaned or address in self.leaving):
            return found
        for entry in topology.settings:
            alike = entry.type == address.type if orphaned else entry.block == address.block
            if alike and not entry.matches(address) and self._is_new(entry):
                found[entry] = topology.settings_of(entry)
        return found

    def _is_new(self, entry: Address) -> bool:
        comes = self.topology.graph.is_single(entry.block) or any(map(entry.matches, self.arriving))
        return comes and all(instance.address in self.arriving for instance in self.matching(entry))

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
        """The current objects by address, without the data sources."""
        return {address: instance for address, instance in self.everything.items() if address.managed}

    def is_only_forgotten(self, address: Address) -> bool:
        """Whether an object outlives its deletion, which only takes it out of the state."""
        node, instance = self.topology.graph.nodes.get(address.block), self.objects.get(address)
        abandoned = instance is not None and deletion_policy(address.type, instance.attributes) == "ABANDON"
        return abandoned or bool(node and node.forgets)

    def ending(self, address: Address) -> Item:
        """What a destroy plan does to an object."""
        return Item(str(address), "forget" if self.is_only_forgotten(address) else "delete")

    def prevents_destroy(self, address: Address) -> bool | None:
        """Whether an object has prevent_destroy, or None for an expression that tfstage cannot work out."""
        return self.topology.graph.prevents_destroy(address.block, self._values)

    @cached_property
    def _values(self) -> dict[str, Any]:
        return {name: decode(given.value) for name, given in self.variables.items()}

    def in_block(self, block: str) -> Sequence[Instance]:
        return self._by_block.get(block, ())

    def matching(self, pattern: Address) -> list[Instance]:
        return [instance for instance in self.in_block(pattern.block) if pattern.matches(instance.address)]

    def provider(self, instance: Instance) -> Node:
        """The provider node of an instance.

        The configuration decides, or the state for an object that has left the configuration.
        """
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


def attribute(instance: Instance, dotted: str) -> Any:
    return dig(decode(instance.attributes), dotted.split("."))

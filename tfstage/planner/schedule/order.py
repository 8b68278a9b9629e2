"""The order of one pass, as far as a probe and the state tell it.

The engine creates and updates in the order of the configuration, and -target follows that. It destroys in the
order of the stored dependencies, users first, and -target does not follow that. With create_before_destroy it
also repoints the users first, and all that the block depends on inherits that, but only within one plan.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence, Set
from functools import cached_property

from msgspec.structs import replace

from tfstage.engine.plan import Change, Delta
from tfstage.graph.address import Address, parse_address
from tfstage.planner.facts.facts import Facts
from tfstage.planner.hosts.losses import Loss
from tfstage.planner.schedule.rebuilding import rebuilt_in_place

Entry = tuple[Address, Change]


class OnePass:
    """The changes that can be planned now, and what the engine would put before each."""

    def __init__(self, facts: Facts, deferred: Set[str], losses: Sequence[Loss]) -> None:
        self.facts, self.deferred = facts, deferred
        # What goes with a host in this round uses nothing any more.
        self._swept = {i.address for loss in losses if not loss.parked for i in loss.own.contents}
        # A host that keeps its name is deleted first, since the blocks with create_before_destroy wait.
        rebuilt = rebuilt_in_place(facts, losses)
        self.rebuilt_in_place = frozenset(rebuilt - deferred)
        self.ready = [
            (address, _deleting_first(change) if address.block in rebuilt else change)
            for address, change in facts.probe.pending
            if address.block not in deferred
        ]
        self.blocks = {address.block for address, _ in self.ready}
        self._changes = {a: c for a, c in self.ready if not c.deposed} | self.enclosed
        self._by_block = defaultdict[str, list[Entry]](list)
        for entry in (*self.ready, *self.enclosed.items()):
            self._by_block[entry[0].block].append(entry)
        self._users: dict[Address, list[Address]] = {}

    @cached_property
    def enclosed(self) -> dict[Address, Change]:
        """Removed objects that wait for nothing but their module. Once parked, they can be deleted."""
        facts, stored, graph = self.facts, self.facts.stored, self.facts.graph
        return {
            address: Change(
                str(address), Delta(("delete",)), action_reason="delete_because_no_resource_config"
            )
            for address, instance in stored.objects.items()
            if address.block in self.deferred and address.block not in graph.nodes and stored.can_park
            if stored.provider(instance).name not in self.deferred and facts.selects(address)
            if address.parked not in stored.objects and not graph.is_forgotten(address)
        }

    def entries(self, blocks: Iterable[str]) -> list[Entry]:
        return [entry for block in sorted(blocks) for entry in self._by_block.get(block, ())]

    def change(self, address: Address) -> Change | None:
        """An object's change, or None if it needs none or if that is not known."""
        return self._changes.get(address)

    def foreseen(self, address: Address) -> Change | None:
        """An object's change or, if it has to wait, what the plans at hand expect that to be."""
        if address.block in self.deferred and address not in self.enclosed:
            return self.facts.expected(address)
        return self.change(address)

    def is_unknown(self, address: Address) -> bool:
        """Whether no plan can tell yet what happens to an object."""
        probe = self.facts.probe
        planned = address in probe.changes or address in probe.vanished
        return address not in self.enclosed and (address.block in self.deferred or not planned)

    def creates_first(self, address: Address, change: Change) -> bool:
        """Whether create_before_destroy holds for a change.

        For a replacement the probe has worked that out over the whole graph. Else the state has it.
        """
        if change.action != "delete":
            return change.creates_first
        instance = self.facts.stored.objects.get(address)
        return bool(change.deposed or (instance and instance.created_first))

    def users(self, address: Address) -> list[Address]:
        """The objects of this run that the state has as depending on an object's block."""
        facts, resource = self.facts, address._replace(key=None)
        if resource not in self._users:
            self._users[resource] = [
                user
                for user in (instance.address for instance in facts.stored.dependents([address.block]))
                if user.module == address.module or user.modules != address.modules  # not in a sibling module
                if user not in self._swept and (facts.selects(user) or user in facts.stored.parked)
            ]
        return self._users[resource]

    def pulled_in(self, blocks: Iterable[str]) -> set[str]:
        """The blocks that a plan holds when it targets these."""
        graph = self.facts.graph
        found = graph.upstream(name for block in blocks for name in self._anchors(block))
        while more := {block for named, block in self._conditioned if named in found} - found:
            found |= graph.upstream(more)
        return found

    def pulling_in(self, blocks: Iterable[str]) -> set[str]:
        """The blocks that cannot be targeted without one of these."""
        found = self.facts.graph.downstream(blocks)
        while more := {named for named, block in self._conditioned if block in found} - found:
            found |= self.facts.graph.downstream(more)
        return found | {block for block in self.blocks if not found.isdisjoint(self._anchors(block))}

    def inheriting(self, blocks: Set[str]) -> set[str]:
        """The blocks that have create_before_destroy in a plan of exactly these."""
        return self.facts.graph.upstream(self.donors & blocks)

    @cached_property
    def donors(self) -> set[str]:
        """The blocks that set create_before_destroy and can be targeted now."""
        facts, graph = self.facts, self.facts.graph
        return {
            name
            for name, node in graph.nodes.items()
            if node.create_before_destroy and name not in self.deferred
            if name in self.blocks or self.targets_for(name)
            if facts.selects(parse_address(name))
        }

    def targets_for(self, block: str) -> list[Address]:
        """The target that brings a block without changes into a plan, if there is one.

        In a module with keys, only an instance's address matches.
        """
        facts, address = self.facts, parse_address(block)
        stored = [i.address for i in facts.stored.in_block(block) if facts.selects(i.address)]
        keyed = any(facts.graph.nodes[module].repetition for module in address.modules)
        return stored[:1] or ([] if keyed or facts.narrowed else [address])

    @cached_property
    def _conditioned(self) -> list[tuple[str, str]]:
        """Pairs of a block and a resource whose action's condition names that block.

        A target on the block also plans the resource, but without that action.
        """
        nodes = (node for node in self.facts.graph.nodes.values() if node.name not in self.deferred)
        return [(named, node.name) for node in nodes for named in node.pulled_in_by]

    def _anchors(self, block: str) -> list[str]:
        """The nodes that a target on a block starts from.

        A block that has left the files still needs its provider and its modules.
        """
        stored = self.facts.stored
        if block in self.facts.graph.nodes:
            return [block]
        modules = [] if block in self.deferred else parse_address(block).modules
        return [block, *modules, *(stored.provider(instance).name for instance in stored.in_block(block)[:1])]


def _deleting_first(change: Change) -> Change:
    if not change.creates_first:
        return change
    return replace(change, change=replace(change.change, actions=("delete", "create")))


def by_resource(entries: Iterable[Entry]) -> dict[Address, list[Entry]]:
    """Group changes by their resource.

    The instances of one resource have the same users, so a rule need ask only once.
    """
    found = defaultdict(list)
    for entry in entries:
        found[entry[0]._replace(key=None)].append(entry)
    return found

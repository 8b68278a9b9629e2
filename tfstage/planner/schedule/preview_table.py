"""What the plans at hand say about the objects that wait, and which plan to believe about each."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Set
from typing import Literal

from msgspec import Struct

from tfstage.engine.plan import Change
from tfstage.graph.address import Address, parse_address
from tfstage.graph.model import Kind
from tfstage.planner.facts.facts import Facts
from tfstage.planner.facts.observation import Observation
from tfstage.planner.facts.unsettled import locate
from tfstage.planner.schedule.deferral import Deferral

# "lookahead" is the plan without a refresh, and "pinned" is the live-host plan.
# Saved plans store these strings, so they must stay as they are.
Role = Literal["probe", "lookahead", "pinned", "first"]
ROLES: tuple[Role, ...] = ("probe", "lookahead", "pinned", "first")  # a later one knows better


class Sources(Struct):
    """Which of a preview's plans each object's values come from."""

    deferred: frozenset[str] = frozenset()  # blocks; all others come from the first stage's plan or the probe
    roles: dict[str, Role] = {}  # by address
    unsure: dict[str, list[str]] = {}  # by block: the blocks that it reads with values from a lost host
    # The blocks that lose the create_before_destroy which the probe shows for them.
    rebuilt_in_place: frozenset[str] = frozenset()
    places: tuple[str, ...] = ()  # where the plans were made; a saved plan of an earlier release has none

    def trusts(self, role: str, address: str) -> bool:
        if parse_address(address).block in self.deferred:
            return self.roles.get(address) == role
        return role in ("probe", "first")


class PreviewTable:
    """The deferred objects as the best plan for each has them."""

    def __init__(self, facts: Facts, deferral: Deferral, lost: Set[Address]) -> None:
        """Choose the plan to believe about each deferred object.

        `lost` is all that this round destroys or has replaced, whatever a plan says of it.
        """
        self._facts, self._deferred, self._lost = facts, deferral.nodes, lost
        self._variables = facts.probe.plan.variable_values()
        self.certain: set[Address] = set()  # planned against the live host: no change means none
        self.enumerated: set[str] = set()  # blocks of which a plan has every instance
        self.failed: set[Address] = set()  # instances that are known only from their error
        plans: dict[Role, tuple[Observation, Set[str]]] = {"probe": (facts.probe, deferral.nodes)}
        if facts.config_only:
            plans["lookahead"] = facts.config_only, deferral.nodes
        if facts.live_host:
            plans["pinned"] = facts.live_host
        misled = {role: self._misled(role, seen) for role, (seen, _) in plans.items()}
        roles: dict[Address, Role] = {}
        for role, (seen, blocks) in plans.items():
            reached = set(self._reached(seen, blocks))
            self.enumerated |= {b for b in reached if b not in misled[role] or _is_single(facts, b)}
            self.failed |= {address for address in _failed_objects(facts, seen) if address.block in blocks}
            if role == "pinned":
                roles = {address: other for address, other in roles.items() if address.block not in reached}
                sound = blocks - misled[role]
                self.certain = {a for a in (*seen.changes, *seen.vanished) if a.block in sound}
            believed = (
                a for a, c in seen.changes.items() if a.block in blocks and self._believes(role, a, c)
            )
            roles |= dict.fromkeys(believed, role)
        self.changes = {address: plans[role][0].changes[address] for address, role in roles.items()}
        unsure = defaultdict[str, set[str]](set)
        for block, role in {(address.block, role) for address, role in roles.items()}:
            actions = facts.graph.nodes[block].invokes if block in facts.graph.nodes else ()
            for name in misled[role].intersection([block, *(trigger.action for trigger in actions)]):
                unsure[block] |= {read.address.block for read in facts.graph.reads(name)} & misled[role]
        self.sources = Sources(
            frozenset(deferral.nodes),
            {str(address): role for address, role in roles.items()},
            {block: sorted(read) for block, read in unsure.items()},
        )

    def instances(self, block: str) -> list[Address] | None:
        """The instances of a block that no plan reached, or None if the files do not tell."""
        return self._facts.graph.instances(block, self._variables)

    def _believes(self, role: Role, address: Address, change: Change) -> bool:
        """Whether the plan with this role can be believed about a change.

        Only the live-host plan has asked a deferred provider about the objects that exist.
        """
        if role != "probe":
            return change.pending or (role == "pinned" and address.managed)
        facts, node = self._facts, self._facts.graph.nodes.get(address.block)
        connected = bool(node and node.provider not in self._deferred)
        new = change.action == "create" and address not in facts.stored.objects
        return change.pending and (new or (connected and not facts.intent(address)))

    def _reached(self, seen: Observation, blocks: Collection[str]) -> Iterator[str]:
        """The blocks among these that a plan has got through.

        The engine goes on with all that does not depend on an error, but some errors name nothing.
        """
        facts = self._facts
        located = [locate(facts, error) for error in seen.errors]
        left_out = () if facts.probed_all else facts.still_deferred
        missed = facts.graph.downstream([*left_out, *(node.name for nodes in located for node in nodes)])
        vague = not all(located)
        for block in blocks:
            if block in missed:
                continue
            stored = (instance.address for instance in facts.stored.in_block(block))
            if not vague or (
                seen.in_block(block) and all(a in seen.changes or a in seen.vanished for a in stored)
            ):
                yield block

    def _misled(self, role: Role, seen: Observation) -> set[str]:
        """The nodes that have, in this plan, values from a lost host or from a provider without one."""
        facts, nodes = self._facts, self._facts.graph.nodes
        links, stored = facts.topology.links, facts.stored
        astray = {name for name in links if role != "pinned" and name in self._deferred}
        astray |= {stored.provider(stored.objects[a]).name for a in self._lost & stored.objects.keys()}
        astray |= {
            name for name, link in links.items() if any(h.matches(a) for h in link.hosts for a in self._lost)
        }
        stale = {address.block for address in self._lost if seen.action(address) in ("no-op", "update")}
        stale |= {
            node.name
            for provider in astray & links.keys()
            for node in facts.topology.served.get(provider, ())
            if node.kind is Kind.DATA and not seen.in_block(node.name)  # else it is read at apply
        }
        found = facts.graph.readers(stale & nodes.keys())
        return found | facts.graph.downstream(name for name in found if nodes[name].kind is Kind.MODULE)


def _is_single(facts: Facts, name: str) -> bool:
    node = facts.graph.nodes.get(name)
    return bool(node and node.kind is Kind.RESOURCE and facts.graph.is_single(name))


def _failed_objects(facts: Facts, seen: Observation) -> Iterator[Address]:
    for error in seen.errors:
        if error.address and any(node.kind is Kind.RESOURCE for node in locate(facts, error)):
            yield parse_address(error.address)

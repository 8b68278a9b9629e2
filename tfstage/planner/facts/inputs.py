"""What is known at the start of a round: the configuration, the state and a probe."""

from collections.abc import Collection, Mapping, Sequence, Set
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from tfstage.catalog.hosts import host_type
from tfstage.commands import Commands
from tfstage.engine.plan import Change
from tfstage.engine.request import Request
from tfstage.engine.state import Instance, State
from tfstage.graph.address import Address, parse_address
from tfstage.graph.model import Graph
from tfstage.planner.facts.inventory import Inventory
from tfstage.planner.facts.observation import Observation
from tfstage.planner.facts.topology import Topology
from tfstage.settings.model import ReadyCheck


class ExternalHost(NamedTuple):
    """The host, in another root, that a whole root lives in."""

    root: str
    host: Address
    endpoints: tuple[str, ...] = ()
    ready: ReadyCheck | None = None
    gone: bool = False
    instances: Sequence[Instance] = ()  # as the other root's state has it


class Tenant(NamedTuple):
    """Another root, which lives in a host of the planned one or of another tenant."""

    stored: Inventory
    home_root: str
    home: Address  # a missing key means any
    goes_first: bool = False  # the run destroys all of it before the planned root


class PinnedPlan(NamedTuple):
    """A plan in which deferred providers kept today's connection."""

    seen: Observation
    blocks: Set[str]  # those that it can be believed about


@dataclass
class PlanningInputs:
    """All that the planner knows at the start of a round."""

    topology: Topology
    request: Request  # the user's, with the replacements that are still to do
    probe: Observation
    state: State
    external_host: ExternalHost | None = None
    tenants: Sequence[Tenant] = ()  # outermost first; read only if a host may be lost
    # What waits for a stage that is not done: one that failed, or the one whose own plan is the probe.
    still_deferred: Mapping[str, str] = field(default_factory=dict)
    has_values: bool = True  # false if the probe is known from its events alone
    one_pass: bool = False  # in a destroy: the probe is the engine's own destroy plan
    new_hosts: Collection[Address] = ()  # that this run has made
    done: Collection[tuple[str, str]] = ()  # the addresses and actions that this run has applied
    set_aside: Collection[Address] = ()  # that this run has parked only to delete them later
    roots_follow: bool = False  # roots that need this one have yet to be applied
    tenants_read: Set[str] | None = None  # if some of those live in its hosts: the outputs that they read
    commands: Commands = field(default_factory=Commands)  # for the way out of a refusal
    probed_all: bool = True  # false for a middle round, whose probe leaves out what is unrelated
    lookahead: Observation | None = None  # `-refresh=false`: what the configuration changes behind a deferral
    inspection: Observation | None = None  # `-refresh-only`: the contents as their old host has them
    pinned: PinnedPlan | None = None

    @property
    def root(self) -> str:
        return self.topology.root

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
        created = {a for a, c in self.probe.pending if c.action == "create"} - self.probe.vanished
        return Inventory(
            self.topology,
            self.state,
            moved,
            {parse_address(c.address): c.change.after for c in hosts},
            arriving={*created, *self.new_hosts},
            leaving={a for a, c in self.probe.pending if c.action == "delete" and not c.deposed},
            variables=self.probe.plan.variables,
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
        found = self.lookahead.changes.get(address) if self.lookahead else None
        if self.pinned and address.block in self.pinned.blocks:
            return found or self.pinned.seen.changes.get(address)
        return found

    def expected(self, address: Address) -> Change | None:
        """The same, or else what the probe says of it."""
        return self.intent(address) or self.probe.changes.get(address)

    def is_leaving(self, address: Address) -> bool:
        """Whether the configuration no longer has an object."""
        intent = self.intent(address)
        return address.block not in self.graph.nodes or bool(intent and intent.action in ("delete", "forget"))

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

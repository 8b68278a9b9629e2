"""What is known at the start of a round: the configuration, the state and a probe."""

from collections.abc import Collection, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

from tfstage.catalog.hosts import host_type
from tfstage.commands import Commands
from tfstage.engine.plan import Change
from tfstage.engine.request import Request
from tfstage.engine.state import State
from tfstage.graph.address import Address, parse_address
from tfstage.graph.model import Graph
from tfstage.planner.configuration.topology import Topology
from tfstage.planner.facts.inventory import Inventory
from tfstage.planner.facts.observation import Observation
from tfstage.planner.facts.phase import Phase
from tfstage.planner.facts.placement import ExternalHost, Placement


class Tenant(NamedTuple):
    """Another root, which lives in a host of the planned one or of another tenant."""

    stored: Inventory
    home_root: str
    home: Address  # a missing key means any
    goes_first: bool = False  # the run destroys all of it before the planned root


class LiveHostView(NamedTuple):
    """A plan in which deferred providers kept today's connection."""

    seen: Observation
    blocks: Set[str]  # those that it can be believed about


@dataclass(frozen=True)
class Facts:
    """All that the schedule of one round is made from."""

    topology: Topology
    request: Request  # the user's, with the replacements that are still to do
    probe: Observation
    state: State
    has_values: bool = True  # false if the probe is known from its outline alone
    probed_all: bool = True  # false for a middle round, whose probe leaves out what is unrelated
    one_pass: bool = False  # in a destroy: the probe is the engine's own destroy plan
    commands: Commands = field(default_factory=Commands)  # for the way out of a refusal

    # These come from further plans, which are made only when they matter.
    config_only: Observation | None = None  # `-refresh=false`: what the files change behind a deferral
    old_host: Observation | None = None  # `-refresh-only`: the contents as their old host has them
    live_host: LiveHostView | None = None
    rendered: Mapping[Address, Sequence[Any]] = field(default_factory=dict)  # the objects of upgraded charts
    doubtful: Mapping[str, str] = field(default_factory=dict)  # what may only seem to be replaced, and why
    unblocked: Set[str] = frozenset()  # the blocks whose depends_on leaves the values of those unknown
    shut_out: Mapping[str, str] = field(default_factory=dict)  # providers that wait for access, likewise

    # These come from the history.
    still_deferred: Mapping[str, str] = field(default_factory=dict)  # what waits for a stage that is not done
    new_hosts: Collection[Address] = ()  # that this run has made
    done: Collection[tuple[str, str]] = ()  # the addresses and actions that this run has applied
    set_aside: Collection[Address] = ()  # that this run has parked only to delete them later

    # These come from the other roots.
    external_host: ExternalHost | None = None
    tenants: Sequence[Tenant] = ()  # outermost first; read only if a host may be lost
    tenants_read: Set[str] = frozenset()  # the outputs that the roots in its hosts need
    roots_follow: bool = False  # other roots need this one
    until: Phase = Phase.RETIRE  # the last phase that may be done now
    run_until: Phase = Phase.RETIRE  # the last that the run may do, once the other roots have had their turn

    def with_more(self, **more: Any) -> "Facts":
        """A copy with further plans or tenants. It shares the indexes, on which those have no bearing."""
        other = replace(self, **more)
        vars(other).update(stored=self.stored, placement=self.placement)
        return other

    @cached_property
    def placement(self) -> Placement:
        return Placement(self.stored, self.probe, self.external_host)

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
        found = self.config_only.changes.get(address) if self.config_only else None
        if self.live_host and address.block in self.live_host.blocks:
            return found or self.live_host.seen.changes.get(address)
        return found

    def expected(self, address: Address) -> Change | None:
        """The `intent` for an object, or else the probe's change for it."""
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
        if self.request.excludes or self.request.mode == "destroy":
            return named, self.graph.downstream(blocks) - blocks
        return named, self.graph.upstream(blocks) - blocks

"""One turn of the loop in one root."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field, replace

from tfstage.changes import Item
from tfstage.engine.plan_file import EngineFailed, PlanFile
from tfstage.engine.state import Instance
from tfstage.errors import TfstageError
from tfstage.graph.address import Address
from tfstage.planner.facts.endpoints import host_endpoints
from tfstage.planner.facts.facts import Facts
from tfstage.planner.facts.inventory import Inventory
from tfstage.planner.facts.phase import Rest
from tfstage.planner.facts.placement import ExternalHost
from tfstage.planner.hosts.contents import ContentsInRoot
from tfstage.planner.hosts.inside import Scan
from tfstage.planner.hosts.losses import Loss
from tfstage.planner.hosts.parked import parked_hosts
from tfstage.planner.needs import Rule, StateOf
from tfstage.planner.roots import AllRoots, RootModule
from tfstage.planner.schedule.preview_table import Role
from tfstage.planner.schedule.resting import rests_of
from tfstage.planner.schedule.steps import PlanStep, Schedule


@dataclass(frozen=True)
class Round:
    """What was observed, and the schedule that was made of it."""

    facts: Facts
    schedule: Schedule
    plans: Mapping[Role, PlanFile] = field(default_factory=dict)  # those that its preview is made of
    around: Sequence[Loss] = ()  # in a destroy: the lost hosts of the roots that it lives in
    refusal: TfstageError | None = None  # the gate's, raised once the preview has been shown
    first_items: Sequence[Item] | None = None  # of the first step's own plan, where that has been made
    scans: Sequence[Scan] = ()  # of the clusters that it is the first to lose

    @property
    def root(self) -> str:
        return self.facts.root

    @property
    def probe(self) -> PlanFile:
        return self.plans["probe"]

    @property
    def first_plan(self) -> PlanFile | None:
        """The first step's own plan, where the preview has its diff."""
        return self.plans.get("first")

    def with_first_plan(self, plan: PlanFile) -> "Round":
        return replace(self, plans={**self.plans, "first": plan})

    @property
    def losses(self) -> list[Loss]:
        return [*self.schedule.losses, *(loss for loss in self.around if loss.live)]

    @property
    def going(self) -> list[Loss]:
        """The hosts that a stage of this round may empty or delete."""
        return [*(loss for loss in self.losses if loss.live and not loss.parked), *self.schedule.retiring]

    @property
    def moves(self) -> dict[str, str]:
        """The new address of each object that moves."""
        steps, changes = self.schedule.steps, self.facts.probe.plan.resource_changes
        prepared = any(isinstance(step, PlanStep) and step.moves_first for step in steps)
        moves = self.facts.stored.moves.items()
        found = {str(old): str(new) for old, new in moves if prepared or self.facts.selects(new)}
        return found | {c.previous_address: c.address for c in changes if c.previous_address}

    @property
    def states(self) -> list[Inventory]:
        """The states of this root and of its tenants, as the round has seen them."""
        return [self.facts.stored, *(tenant.stored for tenant in self.facts.tenants)]

    def still_to_delete(self, part: ContentsInRoot, done: Set[str]) -> list[Instance]:
        """The contents that a drain has yet to delete. A root without a step here deletes all of its own."""
        steps = [step for step in self.schedule.steps if step.root == part.root]
        deleted = {item.address for step in steps for item in step.items if item.action == "delete"}
        left = (instance for instance in part.contents if str(instance.address) not in done)
        return [instance for instance in left if not steps or str(instance.address) in deleted]

    def stored_in(self, root: str) -> Inventory:
        return next(stored for stored in self.states if stored.root == root)


def external_host(run: AllRoots, root: RootModule, around: Sequence[Loss] = ()) -> Rule[ExternalHost | None]:
    """The host in another root that this whole root lives in, if there is one."""
    if not root.relations.home:
        return None
    owner, pattern = run.roots[root.relations.home.root], root.relations.home.host
    hosts = (yield from StateOf(owner.name)).matching(pattern)
    endpoints = tuple(url for host in hosts for url in host_endpoints(host))
    gone = bool(around) and not any(loss.live for loss in around)
    return ExternalHost(
        owner.name, pattern, endpoints, owner.topology.settings_of(pattern).ready, gone, hosts
    )


def stored_rests(run: AllRoots, owner: RootModule) -> Rule[dict[Address, Rest]]:
    """The rests of another root's parked hosts. One that the run leaves out cannot be told to go on."""
    try:
        stored = yield from StateOf(owner.name)
    except EngineFailed:  # A job for one root need not have initialised one that can have no upgrade.
        if any(node.create_before_destroy for node in owner.topology.graph.nodes.values()):
            raise
        return {}
    if owner.name in run.left_out:
        return {host: rest for host, rest in stored.journal.rests.items() if host in stored.parked}
    return rests_of(stored, owner.consent.until, parked_hosts(stored))

"""The one proof that a host is reached. Unreachable is not gone, so nothing leaves a state without it."""

from collections.abc import Collection, Iterable, Sequence, Set
from dataclasses import replace
from typing import NamedTuple

from tfstage.changes import DESTRUCTIVE, Item, address_of
from tfstage.commands import Commands
from tfstage.engine.plan import Plan
from tfstage.engine.request import Request
from tfstage.engine.state_edit import StateEdit
from tfstage.errors import HostUnreachable, NeedsPerson
from tfstage.graph.address import Address
from tfstage.planner.facts.facts import Facts
from tfstage.planner.facts.inventory import Inventory
from tfstage.planner.facts.observation import Observation
from tfstage.planner.gate.plans import PlanContents
from tfstage.planner.gate.writes import Apply
from tfstage.planner.hosts.consent import Consent
from tfstage.planner.hosts.disposal import refuse_impostors
from tfstage.planner.hosts.inside import clusters_to_scan
from tfstage.planner.hosts.parked import parked_hosts
from tfstage.planner.hosts.questions import (
    REACH_IT,
    IdentityCheck,
    ReachabilityCheck,
    host_check,
    identity_checks,
    objection,
    reachability_checks,
    tenant_checks,
)
from tfstage.planner.needs import AskCluster, HostAnswers, LookInside, PlanOf, Rule, StateOf, ValuesOf
from tfstage.planner.roots import AllRoots
from tfstage.planner.round import Round, external_host
from tfstage.planner.schedule.retiring import retiring_losses
from tfstage.planner.schedule.schedule import refresh_of
from tfstage.planner.schedule.steps import EditStep, PlanStep
from tfstage.words import listed


class Exposure(NamedTuple):
    """What some changes do through the providers of one root."""

    going: Set[Address] = frozenset()  # is destroyed, or leaves the state
    mistaken: Set[Address] = frozenset()  # A refresh has found another object under its name.
    written: Collection[Address] = ()  # is created or updated


def exposure_of(items: Sequence[Item], vanished: Iterable[Address], mistaken: Iterable[Address]) -> Exposure:
    going = {address_of(item) for item in items if item.action in DESTRUCTIVE}
    written = [address_of(item) for item in items if item.action in ("create", "update")]
    return Exposure(going.union(vanished), set(mistaken), written)


def questions_for(
    facts: Facts, exposure: Exposure, waiting: Set[str]
) -> tuple[list[IdentityCheck], list[ReachabilityCheck]]:
    """The checks of clusters and hosts that an exposure needs, since no refresh has shown their answers.

    `waiting` are the providers that the probe lacked.
    """
    asked = identity_checks(facts, exposure.going | exposure.mistaken, exposure.written, waiting)
    clusters = [check for check in asked if check.at_risk or check.provider not in waiting]
    return clusters, reachability_checks(facts, exposure.going)


def questions_of_round(round_: Round) -> tuple[list[IdentityCheck], list[ReachabilityCheck]]:
    """The checks of clusters and hosts for all steps that a round takes in its own root."""
    facts, schedule = round_.facts, round_.schedule
    steps = [step for step in schedule.steps if isinstance(step, PlanStep) and step.root == facts.root]
    if not steps:
        return [], []
    vanished, mistaken = set[Address](), set[Address]()
    if facts.request.mode != "destroy" or facts.one_pass:  # A staged destroy has those among its items.
        vanished = {address for address in facts.probe.vanished if address.block not in schedule.waiting}
        mistaken = {address for address in facts.probe.impostors if address.block not in schedule.waiting}
    exposure = exposure_of([item for step in steps for item in step.items], vanished, mistaken)
    return questions_for(facts, exposure, schedule.waiting)


def prove_round(run: AllRoots, round_: Round) -> Rule[None]:
    """Ask now what the gate will ask at each step, so that the run stops before any change."""
    for step in round_.schedule.steps:
        if isinstance(step, EditStep):
            yield from prove_edit(run, round_, step.root, step.change)
        elif step.root != round_.root:
            yield from _prove_in_a_tenant(run, round_, step.root, step.items)
    clusters, hosts = questions_of_round(round_)
    yield from _require_answers(run, clusters, _answerable(round_, hosts))


def prove_plan(run: AllRoots, round_: Round | None, write: Apply, contents: PlanContents) -> Rule[None]:
    """Raise unless each provider that a plan destroys, drops or fills through reaches its own host."""
    if round_ and round_.root != write.root:
        yield from _prove_in_a_tenant(run, round_, write.root, contents.items)
        return
    facts = round_.facts if round_ else (yield from _without_a_refresh(run, write.root))
    if contents.vanished - facts.probe.vanished:  # The probe's word on that host is out of date.
        facts = replace(facts, probe=(yield from ValuesOf(write.root, write.plan)), old_host=None)
    exposure = exposure_of(contents.items, contents.vanished, facts.probe.impostors & contents.drifted)
    clusters, hosts = questions_for(facts, exposure, round_.schedule.waiting if round_ else set())
    filled = {facts.graph.nodes[a.block].provider for a in exposure.written if a.block in facts.graph.nodes}
    clusters = [check for check in clusters if check.at_risk or check.provider in filled]
    yield from _require_answers(run, clusters, _answerable(round_, hosts) if round_ else hosts)


def prove_afresh(run: AllRoots, stored: Inventory, items: Sequence[Item]) -> Rule[None]:
    """Raise unless each provider that these changes destroy through reaches its own cluster now.

    There is no refresh to go by: while a plan waits, credentials expire and kubeconfigs change.
    """
    if going := exposure_of(items, (), ()).going:
        facts = yield from _without_a_refresh(run, stored.root, stored)
        yield from _require_answers(
            run, [check for check in identity_checks(facts, going) if check.at_risk], []
        )


def prove_edit(run: AllRoots, round_: Round, root: str, change: StateEdit) -> Rule[None]:
    """Raise if an edit would forget a tenant's objects that still answer, or go back to a silent host."""
    if change.restores and change.parks:
        yield from _require_old_hosts(round_.facts, change)
    gone = {address for loss in round_.losses if not loss.live for address in loss.takes(root)}
    if root == round_.root or gone.isdisjoint(change.forgets):
        return
    seen = yield from _refresh_in_a_tenant(root, list(change.forgets))
    if alive := seen.answered.intersection(change.forgets):
        raise NeedsPerson(
            f'The root "{root}" has objects that still answer, although their host is gone',
            f"{listed(map(str, alive))}\n\nSo they are somewhere else, and stay in the state. Correct its "
            f"`lives_in`, or first run:\n\n  {run.roots[root].commands.for_the_root('destroy')}",
        )


def is_let_in(facts: Facts, vanished: Set[Address], waiting: Set[str]) -> Rule[bool]:
    """Whether the provider of objects that seem deleted reaches its host, as far as can be asked."""
    clusters, hosts = questions_for(facts, Exposure(vanished), waiting)
    for cluster in (check for check in clusters if check.must_be_let_in):
        return (yield from AskCluster(cluster.root, cluster)).answer == "let in"
    for host in (check for check in hosts if check.askable):
        return (yield from HostAnswers(host.owner, host))
    return True


def is_new(run: AllRoots, check: ReachabilityCheck) -> bool:
    """Whether this run has made the host, which is then known to be empty."""
    return isinstance(check.host, Address) and any(map(check.host.matches, run.roots[check.owner].new_hosts))


def way_out(commands: Commands, addresses: Iterable[str]) -> str:
    command = commands.state_rm(addresses)
    return f"If you know that they are gone for good, remove them from the state yourself:\n\n  {command}"


def _require_answers(
    run: AllRoots, clusters: Sequence[IdentityCheck], hosts: Sequence[ReachabilityCheck]
) -> Rule[None]:
    """Ask these clusters and hosts, and raise at a wrong answer.

    Where a cluster has let a provider in, its address need not answer.
    """
    proved = set[tuple[str, str]]()
    for cluster in clusters:
        seen = yield from AskCluster(cluster.root, cluster)
        if stop := objection(cluster, seen):
            if isinstance(stop, HostUnreachable):
                stop.detail += f"\n{way_out(run.roots[cluster.root].commands, cluster.at_risk)}"
                servers = seen.fingerprint.servers if seen.fingerprint and seen.answer == "silent" else ()
                stop.at_risk = () if seen.answer == "let in" else cluster.at_risk
                stop.urls = [f"https://{one}" for one in servers]
            raise stop
        if seen.answer == "let in" and (seen.fingerprint or cluster.must_be_let_in):
            proved.update((cluster.root, address) for address in cluster.at_risk)
    for host in hosts:
        if proved.issuperset((host.root, address) for address in host.at_risk):
            continue
        if not (is_new(run, host) or (host.askable and (yield from HostAnswers(host.owner, host)))):
            raise _silent(host, run.roots[host.root].commands)


def _silent(check: ReachabilityCheck, commands: Commands) -> HostUnreachable:
    if check.askable:
        summary = f"The {check.noun} {check.name} does not answer"
        advice = REACH_IT
    else:
        summary = f"Cannot tell whether the {check.noun} {check.name} answers"
        advice = "tfstage does not know its address. Give it a `ready` check under `hosts` in stages.yaml."
    failure = HostUnreachable(
        summary,
        f"These may still exist, so they stay in the state:\n\n{listed(check.at_risk)}\n\n"
        f"{advice}\n{way_out(commands, check.at_risk)}",
    )
    if check.askable:
        failure.at_risk, failure.urls = check.at_risk, check.endpoints or check.guesses
    return failure


def _answerable(round_: Round, hosts: Sequence[ReachabilityCheck]) -> Sequence[ReachabilityCheck]:
    """The host checks to make, without those that cannot be asked if a saved plan shows no drift.

    The engine's own saved plan does not tell what it refreshed. If nothing drifted, all of that answered.
    """
    if round_.probe.made_in_this_run or round_.facts.probe.plan.resource_drift:
        return hosts
    return [host for host in hosts if host.askable]


def _prove_in_a_tenant(run: AllRoots, round_: Round, tenant: str, items: Sequence[Item]) -> Rule[None]:
    """Raise unless a tenant's providers reach their host, before its objects are drained.

    Nothing but a refresh shows where its providers connect.
    """
    if not items:
        return
    yield from _refresh_in_a_tenant(tenant, [address_of(item) for item in items])
    yield from prove_afresh(run, (yield from StateOf(tenant)), items)
    for loss in round_.losses:
        if loss.live and (part := loss.part_in(tenant)):
            yield from _require_answers(run, [], tenant_checks(loss, part))


def _refresh_in_a_tenant(tenant: str, addresses: Sequence[Address]) -> Rule[Observation]:
    stored = yield from StateOf(tenant)
    plan = yield from PlanOf(tenant, refresh_of(stored, addresses), to_apply=False)
    seen = yield from ValuesOf(tenant, plan)
    refuse_impostors(seen, addresses)
    return seen


def _without_a_refresh(run: AllRoots, name: str, stored: Inventory | None = None) -> Rule[Facts]:
    root = run.roots[name]
    state = (stored or (yield from StateOf(name))).state
    home = yield from external_host(run, root)
    return Facts(root.topology, Request(), Observation(Plan()), state, external_host=home)


def _require_old_hosts(facts: Facts, swap: StateEdit) -> Rule[None]:
    """Refuse to roll back to a host that does not answer. The next apply would delete the one that works."""
    stored, swapped = facts.stored, {*swap.restores, *swap.parks}
    for old in parked_hosts(stored):
        if not swapped.issuperset((old, stored.parked[old])):
            continue
        check = host_check(stored, old, stored, ())._replace(ready=None)  # That would ask the new host.
        if not check.endpoints or (yield from HostAnswers(stored.root, check)):
            continue
        # Only its providers may know the way to it, as through a proxy_url.
        clusters = clusters_to_scan(retiring_losses(facts, [old]), Consent(), [stored])
        if (
            not (cluster := next(clusters, None))
            or (yield from LookInside(stored.root, cluster)).fronts is None
        ):
            raise NeedsPerson(
                f"The old {check.noun} {old} does not answer",
                "The state was not changed. Check that it is running, and that this machine can reach it. "
                "If it is gone, apply again to finish the change.",
            )

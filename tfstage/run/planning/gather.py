"""Gathers what the planner needs to know in a round."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from tfstage.engine.client import Planned
from tfstage.engine.request import Request
from tfstage.engine.state import State
from tfstage.planner.facts.from_events import events_suffice, is_routine, plan_from_events
from tfstage.planner.facts.inputs import ExternalHost, PlanningInputs, Tenant
from tfstage.planner.facts.observation import observe, with_the_undestroyed
from tfstage.planner.hosts.endpoints import host_endpoints
from tfstage.planner.hosts.losses import Loss, may_lose_a_host
from tfstage.run.planning.probe import observation
from tfstage.run.roots.inputs import note_stored_secrets
from tfstage.run.roots.root import Root, Run


def gather(
    run: Run,
    root: Root,
    probe: Planned,
    *,
    values: bool,
    still_deferred: Mapping[str, str],
    around: Sequence[Loss],
) -> PlanningInputs:
    """From the cheapest source that has them: the probe's events, those and the state, or its JSON too.

    `values` asks for the JSON unless the plan is a routine one.
    """
    topology, request, log = root.topology, root.request, probe.log
    if not probe.written:
        root.view.warn(log.warnings)
        probe.checked()
    has_events = probe.child is not None and request.mode == "normal" and not root.consent.unknown_flags
    written = {address for address, action in root.progress.done if action != "delete"}
    changes_again = any(change.resource.addr in written for change in log.changes)
    if has_events and not (still_deferred or changes_again) and is_routine(topology, log):
        root.state.confirm(probe)
        return PlanningInputs(
            topology, request, observe(plan_from_events(log, unchanged=False), log), State()
        )
    reasons = run.session.wants_reports
    values |= changes_again or not (
        has_events and request.refresh and events_suffice(topology, log, reasons=reasons)
    )
    if values:
        probe.prefetch(json=True)
    root.state.confirm(probe)
    state = root.state.current()
    seen = observation(run, root, probe) if values else observe(plan_from_events(log, unchanged=True), log)
    if probe.request.mode == "destroy" and not seen.errors:
        seen = with_the_undestroyed(seen, () if request.narrowed else (i.address for i in state.instances()))
    inputs = PlanningInputs(
        topology,
        request,
        seen,
        state,
        external_host(run, root, around),
        still_deferred=still_deferred,
        has_values=values,
        probed_all=probe.request.targets == request.targets,
        new_hosts=frozenset(root.progress.new_hosts),
        done=frozenset(root.progress.done),
        set_aside=frozenset(root.progress.set_aside),
        roots_follow=bool(run.roots_after(root)) and not root.progress.roots_done,
        tenants_read=_tenants_read(run, root),
        commands=root.commands,
    )
    tenants = run.tenants_of(root.name)
    if tenants and may_lose_a_host(inputs):
        inputs = replace(inputs, tenants=[as_tenant(run, tenant, request) for tenant in tenants])
    return inputs


def _tenants_read(run: Run, root: Root) -> set[str] | None:
    tenants = run.tenants_of(root.name)
    if not tenants or root.progress.tenants_done:
        return None
    tenants += [run.roots[name] for tenant in tenants for name in tenant.relations.after]
    readers = (tenant for tenant in tenants if root.name in tenant.relations.reads_state_of)
    names = {name for tenant in readers for name in tenant.topology.graph.attribute_names()}
    sources = (source for tenant in tenants for source in tenant.settings.inputs.values())
    names |= {source.output for source in sources if source.root == root.name}
    return {f"output.{name}" for name in names} & root.topology.graph.nodes.keys()


def as_tenant(run: Run, root: Root, request: Request) -> Tenant:
    assert root.relations.home
    note_stored_secrets(run, root)
    goes_first = request.mode == "destroy" and root.name not in run.left_out and not root.request.narrowed
    return Tenant(root.stored(), *root.relations.home, goes_first)


def external_host(run: Run, root: Root, around: Sequence[Loss]) -> ExternalHost | None:
    if not root.relations.home:
        return None
    owner, pattern = run.roots[root.relations.home.root], root.relations.home.host
    hosts = owner.stored().matching(pattern)
    endpoints = tuple(url for host in hosts for url in host_endpoints(host))
    gone = bool(around) and not any(loss.live for loss in around)
    return ExternalHost(
        owner.name, pattern, endpoints, owner.topology.settings_of(pattern).ready, gone, hosts
    )

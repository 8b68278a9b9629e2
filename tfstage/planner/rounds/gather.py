"""Gathers the facts of a round, from the cheapest source that has them."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from tfstage.engine.plan_file import EngineFailed, PlanFile
from tfstage.engine.state import State
from tfstage.planner.facts.facts import Facts, Phase, Tenant
from tfstage.planner.facts.from_events import events_suffice, is_routine, plan_from_events
from tfstage.planner.facts.inventory import Inventory
from tfstage.planner.facts.observation import observe, with_the_undestroyed
from tfstage.planner.hosts.losses import Loss, may_lose_a_host
from tfstage.planner.needs import Rule, StateOf, ValuesOf
from tfstage.planner.roots import AllRoots, RootModule
from tfstage.planner.round import external_host
from tfstage.planner.schedule.destroying import has_contents, stages_would_cure


class Aim(NamedTuple):
    """What a round is made for."""

    until: Phase = Phase.RETIRE
    reviewed: bool = False  # Its preview is read or judged, and so is worth the plans that only improve it.
    with_reasons: bool = False  # A report is to say what forces each replacement.
    around: Sequence[Loss] = ()  # in a destroy: the lost hosts of the roots that it lives in


def gather(
    run: AllRoots, root: RootModule, probe: PlanFile, aim: Aim, *, values: bool, deferred: Mapping[str, str]
) -> Rule[Facts]:
    """Take the facts from the probe's events, from those and the state, or from the probe's JSON too.

    `values` asks for the JSON, unless the plan is a routine one.
    `deferred` waits for a stage that is not done.
    """
    topology, log, history, done = root.topology, probe.log, root.history, root.history.done
    if not probe.written and log.errors:
        raise EngineFailed(log.errors, log.warnings)
    request = root.request._replace(replaces=probe.request.replaces)
    has_events = probe.has_events and request.mode == "normal" and not root.consent.unknown_flags
    written = {address for address, action in done if action != "delete"}
    changes_again = any(change.resource.addr in written for change in log.changes)
    if has_events and not (deferred or changes_again) and is_routine(topology, log):
        has_journal = probe.may_have_journal and (yield from StateOf(root.name)).journal
        if not has_journal:
            return Facts(topology, request, observe(plan_from_events(log, unchanged=False), log), State())
    suffice = has_events and request.refresh and events_suffice(topology, log, reasons=aim.with_reasons)
    values = values or changes_again or not suffice
    state = (yield from StateOf(root.name, beside=probe if values else None)).state
    if values:
        seen = yield from ValuesOf(root.name, probe)
    else:
        seen = observe(plan_from_events(log, unchanged=True), log)
    if probe.request.mode == "destroy" and not seen.errors:
        seen = with_the_undestroyed(seen, () if request.narrowed else (i.address for i in state.instances()))
    facts = Facts(
        topology,
        request,
        seen,
        state,
        has_values=values,
        probed_all=probe.request.targets == request.targets,
        one_pass=probe.request.mode == "destroy"
        and is_one_pass(run, root, Inventory(topology, state), probe),
        commands=root.commands,
        still_deferred=deferred,
        new_hosts=root.new_hosts,
        done=done,
        set_aside=history.set_aside,
        external_host=(yield from external_host(run, root, aim.around)),
        tenants_read=_outputs_for_tenants(run, root),
        roots_follow=bool(run.roots_after(root.name)),
        until=aim.until,
        run_until=run.last_stop(root.name),
    )
    if run.tenants_of(root.name) and may_lose_a_host(facts):
        return facts.with_more(tenants=(yield from tenants_in(run, root)))
    return facts


def is_alone(run: AllRoots, root: RootModule) -> bool:
    """Whether a root neither lives in another nor has tenants."""
    return not (root.relations.home or run.tenants_of(root.name))


def is_one_pass(run: AllRoots, root: RootModule, stored: Inventory, probe: PlanFile) -> bool:
    """Whether a destroy plan can be applied as it is. A saved one is taken as the engine made it."""
    if not probe.has_events:
        return True
    needs_stages = has_contents(stored) or any(map(stages_would_cure, probe.log.errors))
    return is_alone(run, root) and not (needs_stages or probe.log.met_the_stop)


def tenants_in(run: AllRoots, root: RootModule) -> Rule[list[Tenant]]:
    """The roots that live in this one, each with its state."""
    tenants = []
    for tenant in run.tenants_of(root.name):
        assert tenant.relations.home
        is_whole = tenant.name not in run.left_out and not tenant.consent.request.narrowed
        goes_first = root.consent.request.mode == "destroy" and is_whole
        tenants.append(Tenant((yield from StateOf(tenant.name)), *tenant.relations.home, goes_first))
    return tenants


def _outputs_for_tenants(run: AllRoots, root: RootModule) -> set[str]:
    """The outputs of a root that its tenants read, or the roots that those need."""
    readers = list(run.tenants_of(root.name))
    readers += [run.roots[name] for tenant in readers for name in tenant.relations.after]
    names = set[str]()
    for reader in readers:
        if root.name in reader.relations.reads_state_of:
            names |= reader.topology.graph.attribute_names()
        names.update(source.output for source in reader.settings.inputs.values() if source.root == root.name)
    return {f"output.{name}" for name in names} & root.topology.graph.nodes.keys()

"""The one route from a probe to a round: gather the facts, ask for further plans, schedule, and judge."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import replace
from typing import NamedTuple

from tfstage.catalog.signatures import Cause
from tfstage.engine.events import Diagnostic
from tfstage.engine.journal import STOP_MODULE
from tfstage.engine.plan import Plan
from tfstage.engine.plan_file import EngineFailed, PlanFile
from tfstage.engine.request import Request
from tfstage.engine.state import State
from tfstage.errors import TfstageError
from tfstage.planner.facts.custom_resources import unrefreshed_manifests
from tfstage.planner.facts.doubtful import without_doubts
from tfstage.planner.facts.facts import Facts, LiveHostView, Tenant
from tfstage.planner.facts.inventory import Inventory
from tfstage.planner.facts.observation import Observation, observe, with_the_undestroyed
from tfstage.planner.facts.phase import Phase
from tfstage.planner.facts.without_values import is_routine, outline_suffices, work_in
from tfstage.planner.gate.authorize import objection_to_round
from tfstage.planner.gate.proofs import way_out
from tfstage.planner.hosts.losses import Loss, may_lose_a_host
from tfstage.planner.hosts.questions import REACH_IT
from tfstage.planner.needs import HostAnswers, LiveHostPlan, NoShadow, PlanOf, Rule, StateOf, ValuesOf
from tfstage.planner.roots import AllRoots, RootModule
from tfstage.planner.round import Round, external_host
from tfstage.planner.rounds.putting_off import with_put_off
from tfstage.planner.rounds.rendering import render
from tfstage.planner.schedule.destroying import has_contents, stages_would_cure
from tfstage.planner.schedule.extra_plans import (
    blocks_behind,
    doubts,
    hosts_to_ask,
    live_host_providers,
    live_host_request,
    live_host_warnings,
    missing_reads,
)
from tfstage.planner.schedule.preview_table import Role
from tfstage.planner.schedule.repetition import standstill
from tfstage.planner.schedule.schedule import (
    Assessment,
    assess,
    config_only_plan_for,
    make_schedule,
    needs_values,
    old_host_refresh_for,
)
from tfstage.planner.schedule.served_versions import charts_to_render
from tfstage.planner.schedule.steps import Schedule


class Aim(NamedTuple):
    """What a round is made for."""

    until: Phase = Phase.RETIRE
    reviewed: bool = False  # Its preview is read or judged, and so is worth the plans that only improve it.
    with_reasons: bool = False  # A report is to say what forces each replacement.
    around: Sequence[Loss] = ()  # in a destroy: the lost hosts of the roots that it lives in


def round_from(
    run: AllRoots, root: RootModule, probe: PlanFile, aim: Aim, deferred: Mapping[str, str] | None = None
) -> Rule[Round]:
    """Make a round from a probe.

    `deferred` is what waits, where the probe is the next stage's own plan and so cannot show that.
    """
    consent, deferred = root.consent, deferred or root.history.still_deferred
    facts = yield from gather(run, root, probe, aim, values=aim.reviewed, deferred=deferred)
    if facts.request.mode == "destroy" and facts.narrowed and not facts.one_pass:
        facts = facts.with_more(config_only=(yield from _reach_of_a_destroy(facts)))
    found = assess(facts)
    if not facts.has_values and needs_values(facts, found, consent):
        facts = yield from gather(run, root, probe, aim, values=True, deferred=deferred)
        found = assess(facts)
    if found.deferral.fatal:
        raise _probe_failure(facts, probe, found.deferral.fatal)

    plans: dict[Role, PlanFile] = {"probe": probe}
    unasked: Mapping[str, str] = {}
    if aim.reviewed:
        live, unasked = yield from _plan_against_live_hosts(facts, found)
        if live:
            plans["pinned"], facts = live[0], facts.with_more(live_host=live[1])
    if request := config_only_plan_for(facts, found, reviewed=aim.reviewed):
        plans["lookahead"] = yield from PlanOf(root.name, _past_the_stop(facts, request), to_apply=False)
        seen = yield from ValuesOf(root.name, plans["lookahead"])
        facts = facts.with_more(config_only=without_doubts(facts, seen))
    if request := old_host_refresh_for(facts, found, consent):
        refresh = yield from PlanOf(root.name, request, to_apply=False)
        facts = facts.with_more(old_host=(yield from ValuesOf(root.name, refresh)))

    if charts := charts_to_render(facts, found.deferral.nodes):
        releases = (yield from render(facts.stored, charts, [])).releases.items()
        facts = facts.with_more(rendered={a: [*(after.objects or {}).values()] for a, (_, after) in releases})
    schedule = make_schedule(facts, found, consent)
    schedule = replace(schedule, warnings=[*schedule.warnings, *live_host_warnings(facts, unasked)])
    if stuck := standstill(facts, schedule):
        yield from ValuesOf(root.name, probe)  # The observer learns the secrets that an error may quote.
        raise _with_errors_behind(stuck, facts, probe, schedule)
    round_ = Round(facts, schedule, plans, aim.around)
    return replace(round_, refusal=objection_to_round(run, round_))


def _reach_of_a_destroy(facts: Facts) -> Rule[Observation]:
    """How far the user's -target or -exclude reaches, which only a destroy plan tells."""
    plan = yield from PlanOf(facts.root, _past_the_stop(facts, facts.request._replace(refresh=False)))
    return (yield from ValuesOf(facts.root, plan))


def _past_the_stop(facts: Facts, request: Request) -> Request:
    """Add the journal's stop to a request's -exclude, if it has any.

    A plan that is only read can leave the stop out in that way.
    """
    if request.excludes and facts.state.has_stop:
        return request._replace(excludes=(*request.excludes, STOP_MODULE))
    return request


def _plan_against_live_hosts(
    facts: Facts, found: Assessment
) -> Rule[tuple[tuple[PlanFile, LiveHostView] | None, dict[str, str]]]:
    """Make the live-host plan of what waits, and give the reason for each provider that it does without.

    In that plan the providers keep today's connection.
    """
    providers = live_host_providers(facts, found.deferral, found.losses)
    unasked = yield from _unaskable(facts, found, providers)
    providers -= unasked.keys()
    if not ((providers or facts.unblocked) and (blocks := blocks_behind(facts, found.deferral, providers))):
        return None, unasked
    try:
        request = live_host_request(facts, found.losses, blocks)
        plan, incomplete = yield from LiveHostPlan(facts.root, providers, request, facts.unblocked)
        seen = without_doubts(facts, (yield from ValuesOf(facts.root, plan)))
    except (EngineFailed, NoShadow) as error:
        return None, unasked | dict.fromkeys(providers, f"its connection could not be kept ({error.summary})")
    proved = [name for name in providers - incomplete if hosts_to_ask(facts, name)]
    unasked |= doubts(facts, seen, providers, proved=proved)
    blocks = blocks_behind(facts, found.deferral, providers - unasked.keys())
    return ((plan, LiveHostView(seen, blocks)) if blocks else None), unasked


def _unaskable(facts: Facts, found: Assessment, providers: Set[str]) -> Rule[dict[str, str]]:
    """The providers that cannot reach their host today, with the reason.

    One would wait for a silent host once for each object, and might then report that object as deleted.
    """
    reasons = {}
    for name in providers:
        for check in hosts_to_ask(facts, name):
            if not (yield from HostAnswers(facts.root, check)):
                reasons[name] = f"{check.name} does not answer"
        for address in missing_reads(facts, found.deferral, name):
            reasons[name] = f"it needs {address}, which this run creates"
    return reasons


def _probe_failure(facts: Facts, probe: PlanFile, errors: Sequence[Diagnostic]) -> EngineFailed:
    """The errors of a probe that end the run, with the advice that the state adds to them."""
    failure = EngineFailed(errors, probe.log.warnings)
    failure.refreshed = set(facts.probe.refreshed)
    silent = {error.address for error in errors if error.cause in (Cause.CONNECTION, Cause.UNCONFIGURED)}
    homes = {str(host): contents for host, contents in facts.placement.by_host.items()} if silent else {}
    if silent and (external := facts.external_host):
        placed = facts.placement.in_external_host
        homes[f"{external.root}:{external.host}"] = [
            instance for instance in placed.contents if instance.address not in facts.probe.answered
        ]
    for host, contents in homes.items():
        addresses = [str(instance.address) for instance in contents]
        unanswered = contents and facts.probe.answered.isdisjoint(instance.address for instance in contents)
        if unanswered and silent & {"", *addresses}:
            failure.advice.append(
                f"{host} does not answer, so its contents stay in the state.\n{REACH_IT}\n"
                + way_out(facts.commands, addresses)
            )
    no_crd = any(not error.address and error.cause is Cause.MISSING_CRD for error in errors)
    if no_crd and (manifests := unrefreshed_manifests(facts)):
        failure.advice.append(
            "The state has custom resources that cannot be read without their CRD. They may still exist. "
            "An apply that installs the CRD with the version that they were made in mends "
            f"that.\n{way_out(facts.commands, map(str, manifests))}"
        )
    return failure


def _with_errors_behind(
    stuck: TfstageError, facts: Facts, probe: PlanFile, schedule: Schedule
) -> TfstageError:
    """The failure for the errors that a later stage was to cure, or `stuck` if there are none.

    Those errors say more than that no stage cures them.
    """
    errors = [
        error for error in facts.probe.errors if not schedule.steps or error.cause is not Cause.UNCONFIGURED
    ]
    if not errors:
        return stuck
    failure = _probe_failure(facts, probe, errors)
    if schedule.steps:
        failure.advice.append(f"{stuck.summary}:\n{stuck.detail}")
    return failure


def gather(
    run: AllRoots, root: RootModule, probe: PlanFile, aim: Aim, *, values: bool, deferred: Mapping[str, str]
) -> Rule[Facts]:
    """Take the facts from the probe's outline, from that and the state, or from the probe's JSON too.

    `values` asks for the JSON, unless the plan is a routine one.
    `deferred` has the blocks that wait for an unfinished stage, each with the reason.
    """
    topology, log, history, done = root.topology, probe.log, root.history, root.history.done
    if not probe.written and log.errors:
        raise EngineFailed(log.errors, log.warnings)
    request = root.request._replace(replaces=probe.request.replaces)
    is_usual = request.mode == "normal" and not root.consent.unknown_flags
    outline = observe(probe.outline, log) if probe.outline and is_usual else None
    written = {address for address, action in done if action != "delete"}
    if outline and any(change.address in written for _, change in work_in(outline)):
        outline = None  # Only values tell why an object changes again.
    if outline and not deferred and is_routine(topology, outline):
        has_journal = probe.may_have_journal and (yield from StateOf(root.name)).journal
        if not has_journal:
            # Without the state, an unchanged or a drifted object would mean nothing.
            work = Plan(resource_changes=[change for _, change in work_in(outline)])
            return Facts(topology, request, observe(work, log), State())
    if (
        outline
        and not values
        and probe.made_in_this_run
        and request.refresh
        and outline_suffices(topology, outline, reasons=aim.with_reasons)
    ):
        seen = outline
    else:
        seen = yield from ValuesOf(root.name, probe)
    state = (yield from StateOf(root.name)).state
    if probe.request.mode == "destroy" and not seen.errors:
        seen = with_the_undestroyed(seen, () if request.narrowed else (i.address for i in state.instances()))
    facts = Facts(
        topology,
        request,
        seen,
        state,
        has_values=seen is not outline,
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
        run_until=run.run_until(root.name),
    )
    facts = yield from with_put_off(facts)
    if run.tenants_of(root.name) and may_lose_a_host(facts):
        return facts.with_more(tenants=(yield from tenants_in(run, root)))
    return facts


def is_alone(run: AllRoots, root: RootModule) -> bool:
    """Whether a root neither lives in another nor has tenants."""
    return not (root.relations.home or run.tenants_of(root.name))


def is_one_pass(run: AllRoots, root: RootModule, stored: Inventory, probe: PlanFile) -> bool:
    """Whether a destroy plan can be applied as it is. A saved one is taken as the engine made it."""
    if not probe.made_in_this_run:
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

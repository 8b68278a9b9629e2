"""The one route from a probe to a round: gather the facts, ask for further plans, schedule, and judge."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import replace

from tfstage.catalog.signatures import Cause
from tfstage.engine.events import Diagnostic
from tfstage.engine.journal import STOP_MODULE
from tfstage.engine.plan_file import EngineFailed, PlanFile
from tfstage.engine.request import Request
from tfstage.errors import TfstageError
from tfstage.planner.facts.facts import Facts, LiveHostView
from tfstage.planner.facts.observation import Observation
from tfstage.planner.gate.authorize import objection_to_round
from tfstage.planner.gate.proofs import way_out
from tfstage.planner.needs import HostAnswers, LiveHostPlan, NoShadow, PlanOf, Rule, ValuesOf
from tfstage.planner.roots import AllRoots, RootModule
from tfstage.planner.round import Round
from tfstage.planner.rounds.gather import Aim, gather
from tfstage.planner.schedule.deferral import unrefreshed_manifests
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
from tfstage.planner.schedule.steps import Schedule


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
        facts = facts.with_more(config_only=(yield from ValuesOf(root.name, plans["lookahead"])))
    if request := old_host_refresh_for(facts, found, consent):
        refresh = yield from PlanOf(root.name, request, to_apply=False)
        facts = facts.with_more(old_host=(yield from ValuesOf(root.name, refresh)))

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
    if not (providers and (blocks := blocks_behind(facts, found.deferral, providers))):
        return None, unasked
    try:
        request = live_host_request(facts, found.losses, blocks)
        plan, incomplete = yield from LiveHostPlan(facts.root, providers, request)
        seen = yield from ValuesOf(facts.root, plan)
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
                f"{host} does not answer, so its contents stay in the state.\n"
                + way_out(facts.commands, addresses)
            )
    no_crd = any(not error.address and error.cause is Cause.MISSING_CRD for error in errors)
    if no_crd and (manifests := unrefreshed_manifests(facts)):
        failure.advice.append(
            "The state has custom resources that cannot be read without their CRD. An apply that installs it "
            f"mends that.\n{way_out(facts.commands, map(str, manifests))}"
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

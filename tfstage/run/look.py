"""Looks at a root with read-only plans, and has the planner decide the round."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from tfstage.catalog.signatures import Cause, classify
from tfstage.engine.client import EngineFailed, Planned
from tfstage.engine.request import Request
from tfstage.errors import NeedsPerson, Refused, TfstageError
from tfstage.graph.address import Address, parse_address
from tfstage.planner.checks import check_progress
from tfstage.planner.facts.inputs import PlanningInputs
from tfstage.planner.facts.items import items_of_events
from tfstage.planner.facts.observation import Observation
from tfstage.planner.hosts.disposal import wants_drain
from tfstage.planner.hosts.guards import check_losses
from tfstage.planner.hosts.losses import Loss, find_losses
from tfstage.planner.hosts.reachability import reachability_checks
from tfstage.planner.stages.applying import last_stage_name, lookahead_request, plan_apply, wants_lookahead
from tfstage.planner.stages.deferral import Deferral, defer
from tfstage.planner.stages.round import RoundPlan, Step
from tfstage.planner.stages.selection import is_volatile
from tfstage.planner.stages.shortcuts import Forecast, is_routine, plan_from_events
from tfstage.planner.stages.targets import batches, collapse
from tfstage.run.checks import is_new, require_reachable
from tfstage.run.look_destroy import look_to_destroy
from tfstage.run.probe import observation, run_probe
from tfstage.run.progress import Round
from tfstage.run.root import Root
from tfstage.run.surveying import raise_for, survey_of
from tfstage.run.tenants import check_home, pass_inputs, tenancies


def look(root: Root, *, reviewed: bool = False, expected: Forecast | None = None) -> Round:
    """`reviewed`: a person will read the preview, so it is worth a plan that only improves that."""
    pass_inputs(root)
    request = root.next_request()
    for last in (False, True):
        if request.mode == "destroy":
            found = look_to_destroy(root, request)
        else:
            foreseen = _as_forecast(root, request, expected) if expected and not last else None
            found = foreseen or judge_probe(root, run_probe(root, request), reviewed=reviewed)
        if found.refusal:
            break
        check_home(root, found.course)
        require_reachable(root, found.course.checks)
        # The host answers now, but may have been silent a moment ago, when its contents seemed to be gone.
        vanished = found.probe.log.vanished
        if all(vanished.isdisjoint(check.at_risk) or is_new(root, check) for check in found.course.checks):
            break
    return found


def judge_probe(root: Root, probe: Planned, *, reviewed: bool = False) -> Round:
    request = probe.request
    if probe.child and not root.progress.still_deferred and is_routine(root.topology, probe.log):
        root.check_source(probe)
        items = items_of_events(probe.log.changes)
        step = Step(last_stage_name(root.topology.depths, items), request, items)
        return Round(RoundPlan([step], final=True), probe, plans={request: probe})
    if request.mode == "refresh-only":
        inputs = survey_of(root, probe, request)
        raise_for(root, inputs, inputs.probe.errors)
        checks = reachability_checks(inputs, inputs.probe.vanished)
        return Round(
            RoundPlan([Step("refresh", request, [])], final=True, checks=checks),
            probe,
            inputs,
            {request: probe},
        )
    if not reviewed and (found := _from_events(root, probe, request)):
        return found
    inputs = survey_of(root, probe, request)
    losses, deferral = _assess(root, inputs)
    lookahead = None
    if wants_lookahead(inputs, deferral, losses, reviewed=reviewed):
        lookahead = root.engine.plan(lookahead_request(inputs, losses), "-lock=false")
        inputs.lookahead = observation(root, lookahead)
    if drained := [
        i.address for loss in losses if wants_drain(inputs, loss, root.consent) for i in loss.contents
    ]:
        inputs.inspection = _inspect(root, inputs, drained)
    return replace(_decide(root, probe, inputs, deferral, losses), lookahead=lookahead)


def _assess(root: Root, inputs: PlanningInputs) -> tuple[list[Loss], Deferral]:
    losses = find_losses(inputs, lambda host: tenancies(root, host))
    deferral = defer(inputs, losses)
    raise_for(root, inputs, deferral.fatal)
    return losses, deferral


def _decide(
    root: Root, probe: Planned, inputs: PlanningInputs, deferral: Deferral, losses: Sequence[Loss]
) -> Round:
    refusal = None
    try:
        check_losses(inputs, losses, root.consent)
    except Refused as error:
        refusal = error
    course = plan_apply(inputs, deferral, losses, root.consent)
    volatile = {address for address, _ in course.awaited if is_volatile(inputs, parse_address(address).block)}
    try:
        check_progress(course, root.progress.done, volatile)
    except NeedsPerson as stuck:
        errors = [
            e for e in inputs.probe.errors if classify(e.summary, e.detail).cause is not Cause.UNCONFIGURED
        ]
        raise_for(root, inputs, () if course.steps else inputs.probe.errors)
        if not errors:
            raise
        failure = EngineFailed(errors)
        failure.advice.append(f"{stuck.summary}:\n{stuck.detail}")
        raise failure from None
    return Round(course, probe, inputs, {inputs.request: probe} if course.final else {}, refusal=refusal)


def _from_events(
    root: Root, probe: Planned, request: Request, expected: Forecast | None = None
) -> Round | None:
    """The round without `show -json`, if it is a plain one. Anything else is left to the full inputs."""
    usable = probe.child and probe.written and request.refresh
    plan = plan_from_events(root.topology, probe.log, reasons=root.session.wants_reports) if usable else None
    if not plan:
        return None
    inputs = survey_of(root, probe, request, plan)
    inputs.still_deferred = expected.waiting if expected else inputs.still_deferred
    with suppress(TfstageError):
        losses, deferral = _assess(root, inputs)
        draining = any(wants_drain(inputs, loss, root.consent) for loss in losses)
        unexplained = not root.progress.new_hosts and any(
            a.block not in deferral.nodes for a in inputs.probe.vanished
        )
        if not (draining or unexplained or wants_lookahead(inputs, deferral, losses, reviewed=False)):
            found = _decide(root, probe, inputs, deferral, losses)
            return None if found.refusal else found
    return None


def _as_forecast(root: Root, request: Request, expected: Forecast) -> Round | None:
    """Plan the expected stage at once, and take that plan if the planner makes exactly that stage of it."""
    planned = root.engine.plan(request._replace(targets=expected.targets))
    found = None if planned.log.errors else _from_events(root, planned, request, expected)
    if not found or found.course.losses or found.course.blockers.keys() != expected.waiting.keys():
        return None
    step, *others = found.course.steps
    same = {item.address for item in step.items} == {
        item.address for item in items_of_events(planned.log.changes)
    }
    if others or not (same and step.request) or step.moves:
        return None
    found.plans[step.request] = planned
    return found


def _inspect(root: Root, inputs: PlanningInputs, contents: Sequence[Address]) -> Observation:
    """A refresh-only plan takes a host from the state, so it asks the old one about its contents."""
    targets = next(batches(collapse(contents, inputs.stored.objects.keys() - set(contents))))
    moved = [str(end) for move in inputs.stored.moves.items() for end in move]
    return observation(root, root.engine.plan(Request("refresh-only", (*targets, *moved)), "-lock=false"))

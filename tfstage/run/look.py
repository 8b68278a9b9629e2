"""Looks at a root with read-only plans, and has the planner decide the round."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from tfstage.catalog.signatures import Cause, classify
from tfstage.engine.client import EngineFailed, Planned
from tfstage.engine.request import Request
from tfstage.errors import NeedsPerson, Refused, TfstageError
from tfstage.graph.address import Address, parse_address
from tfstage.planner.applying import last_stage_name, lookahead_request, plan_round, wants_lookahead
from tfstage.planner.checks import check_progress
from tfstage.planner.course import Course, Step
from tfstage.planner.deferral import Deferral, defer
from tfstage.planner.emptying import wants_drain
from tfstage.planner.guards import check_losses
from tfstage.planner.items import items_of_events
from tfstage.planner.losses import Loss, find_losses
from tfstage.planner.reachability import find_doubts
from tfstage.planner.shortcuts import Forecast, is_routine, sketch
from tfstage.planner.stage import is_volatile
from tfstage.planner.survey import Observation, Survey
from tfstage.planner.targets import batches, collapse
from tfstage.run.checks import is_new, prove
from tfstage.run.ledger import Round
from tfstage.run.look_destroy import look_to_destroy
from tfstage.run.probe import observation, run_probe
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
        prove(root, found.course.doubts)
        # The host answers now, but may have been silent a moment ago, when its contents seemed to be gone.
        vanished = found.probe.log.vanished
        if all(vanished.isdisjoint(doubt.at_risk) or is_new(root, doubt) for doubt in found.course.doubts):
            break
    return found


def judge_probe(root: Root, probe: Planned, *, reviewed: bool = False) -> Round:
    request = probe.request
    if probe.child and not root.ledger.lingering and is_routine(root.topology, probe.log):
        root.check_source(probe)
        items = items_of_events(probe.log.changes)
        step = Step(last_stage_name(root.topology.depths, items), request, items)
        return Round(Course([step], final=True), probe, plans={request: probe})
    if request.mode == "refresh-only":
        survey = survey_of(root, probe, request)
        raise_for(root, survey, survey.probe.errors)
        doubts = find_doubts(survey, survey.probe.vanished)
        return Round(
            Course([Step("refresh", request, [])], final=True, doubts=doubts), probe, survey, {request: probe}
        )
    if not reviewed and (found := _from_events(root, probe, request)):
        return found
    survey = survey_of(root, probe, request)
    losses, deferral = _assess(root, survey)
    lookahead = None
    if wants_lookahead(survey, deferral, losses, reviewed=reviewed):
        lookahead = root.engine.plan(lookahead_request(survey, losses), "-lock=false")
        survey.lookahead = observation(root, lookahead)
    if drained := [
        i.address for loss in losses if wants_drain(survey, loss, root.policy) for i in loss.contents
    ]:
        survey.inspection = _inspect(root, survey, drained)
    return replace(_decide(root, probe, survey, deferral, losses), lookahead=lookahead)


def _assess(root: Root, survey: Survey) -> tuple[list[Loss], Deferral]:
    losses = find_losses(survey, lambda host: tenancies(root, host))
    deferral = defer(survey, losses)
    raise_for(root, survey, deferral.fatal)
    return losses, deferral


def _decide(root: Root, probe: Planned, survey: Survey, deferral: Deferral, losses: Sequence[Loss]) -> Round:
    refusal = None
    try:
        check_losses(survey, losses, root.policy)
    except Refused as error:
        refusal = error
    course = plan_round(survey, deferral, losses, root.policy)
    volatile = {address for address, _ in course.awaited if is_volatile(survey, parse_address(address).block)}
    try:
        check_progress(course, root.ledger.done, volatile)
    except NeedsPerson as stuck:
        errors = [
            e for e in survey.probe.errors if classify(e.summary, e.detail).cause is not Cause.UNCONFIGURED
        ]
        raise_for(root, survey, () if course.steps else survey.probe.errors)
        if not errors:
            raise
        failure = EngineFailed(errors)
        failure.advice.append(f"{stuck.summary}:\n{stuck.detail}")
        raise failure from None
    return Round(course, probe, survey, {survey.request: probe} if course.final else {}, refusal=refusal)


def _from_events(
    root: Root, probe: Planned, request: Request, expected: Forecast | None = None
) -> Round | None:
    """The round without `show -json`, if it is a plain one. Anything else is left to the full survey."""
    usable = probe.child and probe.written and request.refresh
    plan = sketch(root.topology, probe.log, reasons=root.session.wants_reports) if usable else None
    if not plan:
        return None
    survey = survey_of(root, probe, request, plan)
    survey.lingering = expected.waiting if expected else survey.lingering
    with suppress(TfstageError):
        losses, deferral = _assess(root, survey)
        draining = any(wants_drain(survey, loss, root.policy) for loss in losses)
        unexplained = not root.ledger.new_hosts and any(
            a.block not in deferral.nodes for a in survey.probe.vanished
        )
        if not (draining or unexplained or wants_lookahead(survey, deferral, losses, reviewed=False)):
            found = _decide(root, probe, survey, deferral, losses)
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


def _inspect(root: Root, survey: Survey, contents: Sequence[Address]) -> Observation:
    """A refresh-only plan takes a host from the state, so it asks the old one about its contents."""
    targets = next(batches(collapse(contents, survey.stored.objects.keys() - set(contents))))
    moved = [str(end) for move in survey.stored.moves.items() for end in move]
    return observation(root, root.engine.plan(Request("refresh-only", (*targets, *moved)), "-lock=false"))

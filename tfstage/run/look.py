"""Looks at a root with read-only plans, and has the planner decide the round."""

from collections.abc import Sequence
from dataclasses import replace

from tfstage.catalog.signatures import Cause, classify
from tfstage.engine.client import EngineFailed, Planned
from tfstage.engine.events import Diagnostic
from tfstage.engine.request import Request
from tfstage.errors import NeedsPerson, Refused
from tfstage.graph.address import Address, parse_address
from tfstage.planner import destroying
from tfstage.planner.applying import last_stage_name, plan_round, wants_lookahead
from tfstage.planner.checks import check_progress
from tfstage.planner.course import Course, Step
from tfstage.planner.deferral import defer, is_routine
from tfstage.planner.emptying import wants_drain
from tfstage.planner.guards import check_losses, check_protection
from tfstage.planner.items import items_of_events, items_of_plan
from tfstage.planner.losses import Tenancy, find_homes, find_losses
from tfstage.planner.reachability import find_doubts
from tfstage.planner.stage import is_volatile
from tfstage.planner.survey import Inventory, Observation, Survey
from tfstage.planner.targets import batches, collapse
from tfstage.run.checks import is_new, prove, way_out
from tfstage.run.probe import observation, run_probe
from tfstage.run.root import Root, Round
from tfstage.run.tenants import find_landlord, pass_inputs, tenancies


def look(root: Root, *, reviewed: bool = False) -> Round:
    """`reviewed`: a person will read the preview, so it is worth a plan that only improves that."""
    pass_inputs(root)
    request = root.next_request()
    for last in (False, True):
        if request.mode == "destroy":
            found = _look_to_destroy(root, request)
        else:
            found = judge_probe(root, run_probe(root, request), reviewed=reviewed)
        if found.refusal:
            break
        prove(root, found.course.doubts)
        # The host answers now, but may have been silent a moment ago, when its contents seemed to be gone.
        vanished = found.probe.log.vanished
        if last or all(vanished.isdisjoint(d.at_risk) or is_new(root, d) for d in found.course.doubts):
            break
    return found


def judge_probe(root: Root, probe: Planned, *, reviewed: bool = False) -> Round:
    request = probe.request
    if probe.child and not root.ledger.lingering and is_routine(root.topology, probe.log):
        if root.known is not None:
            root.verify(probe.embedded.stamp if probe.embedded else root.engine.state().stamp)
        items = items_of_events(probe.log.changes)
        step = Step(last_stage_name(root.topology.depths, items), request, items)
        return Round(Course([step], final=True), probe, plans={request: probe})
    survey = _survey(root, probe, request)
    if request.mode == "refresh-only":
        _raise_for(root, survey, survey.probe.errors)
        course = Course(
            [Step("refresh", request, [])], final=True, doubts=find_doubts(survey, survey.probe.vanished)
        )
        return Round(course, probe, survey, {request: probe})
    losses = [replace(loss, tenants=tenancies(root, loss.host)) for loss in find_losses(survey)]
    deferral = defer(survey, losses)
    _raise_for(root, survey, deferral.fatal)
    lookahead = None
    if wants_lookahead(survey, deferral, losses, reviewed=reviewed):
        lookahead = root.engine.plan(request._replace(refresh=False), "-lock=false")
        survey.lookahead = observation(root, lookahead)
    if drained := [
        i.address for loss in losses if wants_drain(survey, loss, root.policy) for i in loss.contents
    ]:
        survey.inspection = _inspect(root, survey, drained)
    refusal = None
    try:
        check_losses(survey, losses, root.policy)
    except Refused as error:
        refusal = error
    course = plan_round(survey, deferral, losses, root.policy)
    if not course.steps:
        _raise_for(root, survey, survey.probe.errors)
        waiting = "\n".join(f"  {why}" for why in deferral.blockers.values())
        raise NeedsPerson(
            "No stage can make progress",
            f"{waiting}\n\nNo change would end that. Look for timestamp() or uuid() in what it reads.",
        )
    volatile = {address for address, _ in course.awaited if is_volatile(survey, parse_address(address).block)}
    try:
        check_progress(course, root.ledger.done, volatile)
    except NeedsPerson as stuck:
        cured = [
            e for e in survey.probe.errors if classify(e.summary, e.detail).cause is not Cause.UNCONFIGURED
        ]
        if not cured:
            raise
        failure = EngineFailed(cured)
        failure.advice.append(f"{stuck.summary}:\n{stuck.detail}")
        raise failure from None
    return Round(course, probe, survey, {request: probe} if course.final else {}, lookahead, refusal)


def _survey(root: Root, probe: Planned, request: Request) -> Survey:
    (probe if probe.written else probe.checked()).prefetch(json=True)
    if root.known is None or not probe.embedded:
        state = root.engine.state()
        root.verify(state.stamp)
        root.known = state
    if probe.embedded and probe.child:
        root.verify(probe.embedded.stamp)
    return Survey(
        root.topology,
        request,
        observation(root, probe),
        root.known,
        find_landlord(root),
        root.ledger.lingering,
    )


def _inspect(root: Root, survey: Survey, contents: Sequence[Address]) -> Observation:
    """A refresh-only plan takes a host from the state, so it asks the old one about its contents."""
    targets = next(batches(collapse(contents, survey.stored.objects.keys() - set(contents))))
    moved = [str(end) for move in survey.stored.moves.items() for end in move]
    return observation(root, root.engine.plan(Request("refresh-only", (*targets, *moved)), "-lock=false"))


def _look_to_destroy(root: Root, request: Request) -> Round:
    def outsiders(host: Address) -> list[Tenancy]:
        return [tenancy for tenancy in tenancies(root, host) if not root.peers[tenancy.root].selected]

    staged = bool(root.home) or any(not tenant.selected for tenant in root.tenants)
    if not staged and (root.topology.hosts or root.topology.links):
        staged = destroying.needs_stages(Inventory(root.topology, root.state()))
    if not staged:
        probe = run_probe(root, request)
        if not any(_is_curable(error) for error in probe.log.errors):
            return plain_destroy(root, probe)
    blind = request._replace(refresh=False)
    probe = run_probe(root, Request("refresh-only") if request.refresh else blind)
    survey = _survey(root, probe, request)
    _raise_for(root, survey, destroying.fatal_errors(survey) if request.refresh else survey.probe.errors)
    if survey.narrowed:
        survey.lookahead = observation(root, root.engine.plan(blind)) if request.refresh else survey.probe
    course = destroying.restoring_course(survey) or destroying.plan_destroy(survey, outsiders)
    found = Round(course, probe, survey)
    try:
        check_protection(survey.stored, destroying.doomed_objects(survey).values())
        for step in (step for step in course.steps if step.root):
            other = Inventory(root.peers[step.root].topology, root.peers[step.root].state())
            check_protection(other, (other.objects[parse_address(item.address)] for item in step.items))
    except Refused as error:
        found.refusal = error
    return found


def plain_destroy(root: Root, probe: Planned) -> Round:
    survey = _survey(root, probe.checked(), probe.request)
    doomed = {address for address, _ in survey.probe.pending} | survey.probe.vanished
    check_protection(
        survey.stored,
        (i for address, i in survey.stored.objects.items() if address in doomed - survey.probe.vanished),
    )
    step = Step("infrastructure", probe.request, items_of_plan(survey.probe.plan))
    return Round(
        Course([step], final=True, doubts=find_doubts(survey, doomed)), probe, survey, {probe.request: probe}
    )


def _is_curable(error: Diagnostic) -> bool:
    """`plan -destroy` first runs a normal plan, whose errors a destroy can do without."""
    cause = classify(error.summary, error.detail).cause
    return cause in (Cause.UNCONFIGURED, Cause.UNKNOWN_KEYS, Cause.MISSING_CRD) or error.summary.startswith(
        "Provider configuration"
    )


def _raise_for(root: Root, survey: Survey, errors: Sequence[Diagnostic]) -> None:
    if not errors:
        return
    failure = EngineFailed(errors)
    silent = {
        e.address
        for e in errors
        if classify(e.summary, e.detail).cause in (Cause.CONNECTION, Cause.UNCONFIGURED)
    }
    for host, contents in find_homes(survey).items() if silent else ():
        addresses = [str(instance.address) for instance in contents]
        if silent & {"", *addresses} and not survey.probe.answered.intersection(i.address for i in contents):
            failure.advice.append(
                f"{host} does not answer, so its contents stay in the state.\n{way_out(root, addresses)}"
            )
    raise failure

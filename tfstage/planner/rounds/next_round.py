"""Chooses the probe of the next round, and checks that round against what no plan shows."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from tfstage.catalog.signatures import Cause
from tfstage.changes import address_of
from tfstage.engine.plan import Plan
from tfstage.engine.plan_file import EngineFailed, PlanFile, require_success
from tfstage.engine.request import Request
from tfstage.engine.state_edit import StateEdit
from tfstage.errors import NotApplied, TfstageError
from tfstage.graph.address import Address
from tfstage.planner.facts.facts import Facts
from tfstage.planner.facts.observation import Observation, items_of_plan
from tfstage.planner.facts.placement import may_be_inside
from tfstage.planner.gate.proofs import is_new, prove_round, questions_of_round
from tfstage.planner.gate.writes import Apply
from tfstage.planner.needs import PlanOf, Probe, Rule, StateOf, outline_of
from tfstage.planner.roots import AllRoots, RootModule
from tfstage.planner.round import Round
from tfstage.planner.rounds.forecast import Forecast, forecast, is_as_forecast
from tfstage.planner.rounds.from_probe import Aim, is_alone, round_from, tenants_in
from tfstage.planner.rounds.scans import with_scans
from tfstage.planner.schedule.destroying import has_contents, stages_would_cure
from tfstage.planner.schedule.owed import owed_now
from tfstage.planner.schedule.repair import leaves_a_stop
from tfstage.planner.schedule.rollback import schedule_rollback
from tfstage.planner.schedule.steps import EditStep, PlanStep, Schedule
from tfstage.planner.schedule.targets import targets_of
from tfstage.words import listed


def next_round(run: AllRoots, root: RootModule, aim: Aim, previous: Round | None = None) -> Rule[Round]:
    """Observe a root, and schedule what is left to do there.

    `previous` is the round that has just succeeded.
    """
    owed = list[Address]()
    if previous and leaves_a_stop(previous.facts, previous.schedule):
        owed = yield from _owed(root)
    round_ = yield from _middle_round(run, root, aim, previous, owed)
    round_ = round_ or (yield from _whole_round(run, root, aim, owed))
    if round_.refusal:
        return round_
    yield from _require_hosts(run, root, round_)
    if (yield from _may_have_met_silence(run, round_)):
        round_ = yield from _whole_round(run, root, aim, owed)
        if round_.refusal:
            return round_
        yield from _require_hosts(run, root, round_)
    return (yield from with_scans(run, root, round_))


def _whole_round(run: AllRoots, root: RootModule, aim: Aim, owed: Sequence[Address]) -> Rule[Round]:
    if root.request.mode == "destroy":
        probe = yield from _probe_of_a_destroy(run, root)
    else:
        probe = yield from _probe_with_owed(root, root.request, owed)
    return (yield from round_from(run, root, probe, aim))


def _probe_with_owed(root: RootModule, request: Request, owed: Sequence[Address]) -> Rule[PlanFile]:
    """Probe with a -replace for all that is owed.

    The everyday run owes nothing, and reads no state for this.
    """
    probe = yield from Probe(root.name, _replacing(request, owed))
    if probe.may_have_journal:
        whole = _replacing(request, (yield from _owed(root)))
        if not set(whole.replaces) <= set(probe.request.replaces):
            return (yield from Probe(root.name, whole))
    return probe


def _owed(root: RootModule) -> Rule[list[Address]]:
    if root.request.mode != "normal" or root.consent.invokes:
        return []
    return owed_now((yield from StateOf(root.name)))


def _replacing(request: Request, owed: Sequence[Address]) -> Request:
    return request._replace(replaces=tuple(dict.fromkeys([*request.replaces, *map(str, owed)])))


def _probe_of_a_destroy(run: AllRoots, root: RootModule) -> Rule[PlanFile]:
    """Probe with the engine's own destroy plan if that will do, and otherwise with the old host's refresh.

    The destroy plan does where no host has contents.
    """
    request = root.request
    is_inhabited = root.topology.links and has_contents((yield from StateOf(root.name)))
    if (is_alone(run, root) and not is_inhabited) or not request.refresh:
        probe = yield from Probe(root.name, request)
        will_do = not request.refresh or not any(map(stages_would_cure, probe.log.errors))
        if will_do and not probe.log.met_the_stop:
            return probe
    return (yield from Probe(root.name, Request("refresh-only")))


def _middle_round(
    run: AllRoots, root: RootModule, aim: Aim, previous: Round | None, owed: Sequence[Address]
) -> Rule[Round | None]:
    """A round from a targeted probe, which leaves unrelated objects unread.

    None if a whole probe must tell.
    """
    expected = forecast(previous.facts, previous.schedule) if previous else None
    if not expected:
        return None
    if expected.targets and (found := (yield from _as_forecast(run, root, aim, expected, owed))):
        return found
    stored = yield from StateOf(root.name)
    targets = targets_of(stored, {*expected.in_play, *(address.block for address in stored.parked)})
    found = (yield from _targeted_round(run, root, aim, targets, owed)) if targets else None
    if not (found and found.schedule.final):
        return found
    if any(isinstance(step, PlanStep) and step.lifts_the_stop for step in found.schedule.steps):
        # Only the last stage is left. With the stop out of its way, one whole plan is its probe and its plan.
        lifting = EditStep(root.name, "journal", "lift the stop", StateEdit(stop="lift"))
        return replace(found, schedule=Schedule([lifting], final=False))
    return None


def _as_forecast(
    run: AllRoots, root: RootModule, aim: Aim, expected: Forecast, owed: Sequence[Address]
) -> Rule[Round | None]:
    """Take the expected stage's own plan as the probe. None if anything in it is unusual."""
    found = yield from _targeted_round(run, root, aim, expected.targets, owed, expected.waiting)
    if not found or found.probe.log.errors:
        return None
    step = found.schedule.steps[0]
    probed = items_of_plan((yield from outline_of(root.name, found.probe)).plan)
    if not (isinstance(step, PlanStep) and is_as_forecast(expected, found.schedule, probed)):
        return None
    steps = [replace(step, request=found.probe.request)]
    return replace(found, schedule=replace(found.schedule, steps=steps, later=expected.later))


def _targeted_round(
    run: AllRoots,
    root: RootModule,
    aim: Aim,
    targets: tuple[str, ...],
    owed: Sequence[Address],
    deferred: Mapping[str, str] | None = None,
) -> Rule[Round | None]:
    """Make a round from a targeted probe, or return None if that fails or is refused.

    A wider probe may cure or explain any error but a held lock, for which it would only wait again.
    """
    probe = yield from _probe_with_owed(root, root.request._replace(targets=targets), owed)
    if any(error.cause is Cause.LOCKED for error in probe.log.errors):
        raise EngineFailed(probe.log.errors)
    if deferred and probe.log.errors:
        return None
    with suppress(TfstageError):
        found = yield from round_from(run, root, probe, aim, deferred)
        return None if found.refusal else found
    return None


def _require_hosts(run: AllRoots, root: RootModule, round_: Round) -> Rule[None]:
    """Stop unless the hosts that a round works in exist, and are reached."""
    if home := root.relations.home:
        nodes, steps = root.topology.graph.nodes, round_.schedule.steps
        built = (address_of(item) for step in steps for item in step.items if item.action == "create")
        inside = [
            str(address)
            for address in built
            if address.block in nodes
            and may_be_inside(home.host, address, nodes[nodes[address.block].provider].type)
        ]
        if inside and not (yield from StateOf(home.root)).matching(home.host):
            raise NotApplied(
                f"{home.root}:{home.host} does not exist",
                f'The root "{root.name}" lives in it, and would create:\n\n{listed(inside)}\n\n'
                f'Apply "{home.root}" first, or switch these off too.',
            )
    yield from prove_round(run, round_)


def _may_have_met_silence(run: AllRoots, round_: Round) -> Rule[bool]:
    """Whether contents seemed gone from a host that answers now, but may have been silent a moment ago."""
    vanished = set(map(str, (yield from outline_of(round_.root, round_.probe)).vanished))
    hosts = questions_of_round(round_)[1] if vanished else []
    return any(not vanished.isdisjoint(check.at_risk) and not is_new(run, check) for check in hosts)


def plan_for(step: PlanStep) -> Rule[Apply]:
    """A step's own plan, as the write that the gate judges."""
    plan = yield from PlanOf(step.root, step.request)
    require_success(plan)
    return Apply(step, plan)


def rollback_round(run: AllRoots, root: RootModule, only: Address | None) -> Rule[Round]:
    """The round of `tfstage rollback`. It makes no plan, and so observes only states."""
    stored = yield from StateOf(root.name)
    tenants = (yield from tenants_in(run, root)) if stored.parked else []
    follow = bool(run.roots_after(root.name))
    facts = Facts(
        root.topology, Request(), Observation(Plan()), stored.state, tenants=tenants, roots_follow=follow
    )
    return Round(facts, schedule_rollback(facts, only))

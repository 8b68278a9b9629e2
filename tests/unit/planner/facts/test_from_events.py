"""A plan's events are a cheaper source of the same facts as its JSON."""

from dataclasses import replace

import pytest

from tests.unit.planner.rounds import RECORDINGS, actions, recorded, recorded_log, schedule_of
from tfstage.planner.facts.from_events import events_suffice, is_routine, plan_from_events
from tfstage.planner.facts.observation import observe
from tfstage.planner.rounds.forecast import forecast

ENOUGH = ["fresh", "missing_crd", "replace", "unknown_keys"]


def outline(plan):
    steps = [(set(step.request.targets), actions(step), step.owed) for step in plan.steps]
    return steps, [actions(stage) for stage in plan.later], plan.blockers


def test_they_do_not_do_for_an_update_or_a_deletion():
    cases = [path.name for path in RECORDINGS.iterdir()]
    enough = {c for c in cases if events_suffice(recorded(c).topology, recorded_log(c), reasons=False)}

    assert enough >= set(ENOUGH)
    assert enough.isdisjoint(["running", "resize", "count_zero"])


@pytest.mark.parametrize("case", ENOUGH)
def test_where_they_do_the_round_is_the_same(case):
    whole, log = recorded(case), recorded_log(case)
    cheap = replace(whole, probe=observe(plan_from_events(log, unchanged=True), log))

    assert outline(schedule_of(cheap)) == outline(schedule_of(whole))


def test_a_report_needs_the_attribute_that_forces_a_replacement():
    assert not events_suffice(recorded("replace").topology, recorded_log("replace"), reasons=True)


@pytest.mark.parametrize(
    ("case", "plan", "routine"),
    [("running", "refresh", True), ("running", "probe", False), ("vanished", "refresh", False)],
)
def test_the_state_has_no_bearing_only_where_the_host_is_untouched(case, plan, routine):
    assert is_routine(recorded(case).topology, recorded_log(case, plan)) is routine


def test_a_middle_stage_is_forecast_and_the_last_is_not():
    fresh, last = recorded("fresh"), recorded("missing_crd")

    expected = forecast(fresh, schedule_of(fresh))

    assert set(expected.targets) == set(schedule_of(last).steps[0].request.targets)
    assert list(expected.waiting) == ["kubernetes_manifest.widget"]
    assert forecast(last, schedule_of(last)) is None

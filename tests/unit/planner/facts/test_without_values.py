"""A plan's outline is a cheaper source of the same facts as its JSON."""

from dataclasses import replace

import pytest

from tests.unit.planner.rounds import RECORDINGS, actions, recorded, schedule_of, without_values
from tfstage.planner.facts.without_values import is_routine, outline_suffices
from tfstage.planner.rounds.forecast import forecast

ENOUGH = ["fresh", "missing_crd", "replace", "unknown_keys"]


def bare(case, plan="probe"):
    seen = recorded(case, plan).probe
    return replace(seen, plan=without_values(seen.plan))


def gist(plan):
    steps = [(set(step.request.targets), actions(step), step.owed) for step in plan.steps]
    return steps, [actions(stage) for stage in plan.later], plan.blockers


def test_it_does_not_do_for_an_update_or_a_deletion():
    cases = [path.name for path in RECORDINGS.iterdir()]
    enough = {c for c in cases if outline_suffices(recorded(c).topology, bare(c), reasons=False)}

    assert enough >= set(ENOUGH)
    assert enough.isdisjoint(["running", "resize", "count_zero"])


@pytest.mark.parametrize("case", ENOUGH)
def test_where_it_does_the_round_is_the_same(case):
    whole = recorded(case)
    cheap = replace(whole, probe=bare(case))

    assert gist(schedule_of(cheap)) == gist(schedule_of(whole))


def test_a_report_needs_the_attribute_that_forces_a_replacement():
    assert not outline_suffices(recorded("replace").topology, bare("replace"), reasons=True)


@pytest.mark.parametrize(
    ("case", "plan", "routine"),
    [("running", "refresh", True), ("running", "probe", False), ("vanished", "refresh", False)],
)
def test_the_state_has_no_bearing_only_where_the_host_is_untouched(case, plan, routine):
    assert is_routine(recorded(case).topology, bare(case, plan)) is routine


def test_a_middle_stage_is_forecast_and_the_last_is_not():
    fresh, last = recorded("fresh"), recorded("missing_crd")

    expected = forecast(fresh, schedule_of(fresh))

    assert set(expected.targets) == set(schedule_of(last).steps[0].request.targets)
    assert list(expected.waiting) == ["kubernetes_manifest.widget"]
    assert forecast(last, schedule_of(last)) is None

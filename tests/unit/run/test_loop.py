"""The loop, from recorded engine output."""

from dataclasses import replace

import pytest

from tests.lab.names import CLUSTER
from tests.unit.planner.rounds import recorded, recorded_state, schedule_of
from tests.unit.run.replay import Replay
from tfstage.engine.client import ApplyFailed
from tfstage.engine.state import parse_state
from tfstage.engine.state_edit import edited
from tfstage.planner.facts.phase import Phase
from tfstage.planner.gate.writes import Apply, Edit, NotAllowed
from tfstage.planner.needs import Probe

BOOTSTRAP = "terraform_data.bootstrap"
FIRST_APPLY = ("fresh", "missing_crd", "running")


def kinds(run):
    return [write.purpose if isinstance(write, Edit) else "apply" for write in run.writes]


def targets(run):
    return [set(write.step.request.targets) for write in run.writes if isinstance(write, Apply)]


def test_a_first_apply_makes_the_cluster_then_its_contents_and_ends_on_a_whole_plan(tmp_path):
    run = Replay(tmp_path, *FIRST_APPLY)

    run.converge()

    first, second, last = targets(run)
    assert (first, last, kinds(run)) == ({CLUSTER}, set(), ["apply"] * 3)
    assert "helm_release.operator" in second
    assert "kubernetes_manifest.widget" not in second
    assert run.root.history.finished_phase is Phase.RETIRE


def test_only_the_first_and_the_last_probe_read_the_whole_root(tmp_path):
    run = Replay(tmp_path, *FIRST_APPLY)

    run.converge()

    assert [bool(need.request.targets) for need in run.asked if isinstance(need, Probe)] == [
        False,
        True,
        False,
    ]


def test_a_change_that_leaves_the_connection_alone_is_one_round(tmp_path):
    run = Replay(tmp_path, "running")

    run.converge()

    assert (targets(run), sum(isinstance(need, Probe) for need in run.asked)) == ([set()], 1)


def test_a_refused_round_writes_nothing(tmp_path):
    run = Replay(tmp_path, "replace")

    with pytest.raises(NotAllowed, match="does not destroy a live cluster unasked"):
        run.converge()

    assert run.writes == []


def test_a_passing_error_is_tried_again_from_a_new_probe(tmp_path):
    run = Replay(tmp_path, *FIRST_APPLY, failures=["429 Too Many Requests"])

    run.converge()

    assert targets(run)[:2] == [{CLUSTER}, {CLUSTER}]
    assert [retry.attempt for retry in run.session.record.retries] == [1]
    assert [stage.status for stage in run.root.history.stages] == ["failed", "applied", "applied", "applied"]


def test_a_failure_that_leaves_the_cluster_as_it_was_takes_the_taint_back(tmp_path):
    run = Replay(tmp_path, "replace", failures=["The quota is used up"], allow_replace=(CLUSTER,))

    with pytest.raises(ApplyFailed, match="The quota is used up"):
        run.converge()

    assert kinds(run) == ["prepare", "apply", "repair"]
    assert list(map(str, run.writes[0].change.taints)) == [BOOTSTRAP]
    assert not any(instance.tainted or instance.marks for instance in run.current().instances())


def test_a_new_run_makes_the_same_repair_after_a_dead_one(tmp_path):
    failed = Replay(tmp_path, "replace", failures=["The quota is used up"], allow_replace=(CLUSTER,))
    with pytest.raises(ApplyFailed, match="The quota is used up"):
        failed.converge()
    prepared, _, repaired = failed.writes
    left = parse_state(edited(recorded_state("replace"), prepared.change))

    schedule = schedule_of(replace(recorded("running", "refresh"), state=left))  # The change is reverted.

    assert schedule.steps[0].change == repaired.change

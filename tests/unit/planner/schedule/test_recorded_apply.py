"""One round of `apply`, planned from what a real engine said."""

import pytest

from tests.lab.names import CLUSTER
from tests.unit.planner.rounds import actions, questions, recorded, recorded_log, schedule_of, taints
from tfstage.engine.events import Diagnostic
from tfstage.engine.request import Request
from tfstage.planner.hosts.losses import find_losses
from tfstage.planner.schedule.deferral import defer
from tfstage.planner.schedule.extra_plans import wants_config_only_plan
from tfstage.settings.model import HostSettings

NAMESPACE, SETTINGS = "kubernetes_namespace_v1.app", "kubernetes_config_map_v1.settings"
CHART, WIDGET = "helm_release.operator", "kubernetes_manifest.widget"
BOOTSTRAP, POOL = "terraform_data.bootstrap", "digitalocean_kubernetes_node_pool.late"
ORDINARY = (NAMESPACE, SETTINGS, CHART)


def test_a_fresh_root_has_the_cluster_then_its_contents_then_custom_resources():
    plan = schedule_of(recorded("fresh"))

    (step,) = plan.steps
    assert (step.name, step.request) == ("infrastructure", Request(targets=(CLUSTER,)))
    assert actions(step) == {CLUSTER: "create"}
    assert [(stage.name, actions(stage)) for stage in plan.later] == [
        ("in-cluster", dict.fromkeys((*ORDINARY, BOOTSTRAP), "create")),
        ("custom resources", {WIDGET: "create"}),
    ]
    assert 'provider "kubernetes", main.tf:30, needs the new cluster' in plan.later[0].waits_for
    assert not (plan.final or plan.warnings or step.owed)


def test_a_custom_resource_alone_waits_for_its_crd():
    plan = schedule_of(recorded("missing_crd"))

    (step,) = plan.steps
    assert set(step.request.targets) == {*ORDINARY, BOOTSTRAP}
    (later,) = plan.later
    assert actions(later) == {WIDGET: "create"}
    assert later.waits_for.endswith("needs its CRD")


def test_a_change_that_leaves_the_connection_alone_is_one_untargeted_plan():
    plan = schedule_of(recorded("running"))

    (step,) = plan.steps
    assert (step.request, actions(step)) == (Request(), {CLUSTER: "update"})
    assert plan.final
    assert not (plan.later or plan.losses or any(questions(recorded("running"))))


def test_a_resize_behind_a_data_source_goes_first_and_loses_nothing():
    plan = schedule_of(recorded("resize"))

    (step,) = plan.steps
    assert (step.request.targets, actions(step)) == ((CLUSTER,), {CLUSTER: "update"})
    (later,) = plan.later
    assert actions(later) == dict.fromkeys((*ORDINARY, WIDGET, BOOTSTRAP), "unknown")
    assert f"needs data.{CLUSTER}, which is read first" in later.waits_for
    assert not (plan.losses or plan.warnings or step.owed)


def test_a_replacement_taints_blind_resources_and_lists_all_that_comes_back():
    plan = schedule_of(recorded("replace"))

    (step,) = plan.steps
    assert step.request.targets == (CLUSTER,)
    assert [(item.action, item.reason) for item in step.items] == [("replace", "region forces replacement")]
    assert taints(step) == [BOOTSTRAP]
    assert {str(loss.host): loss.population for loss in step.swept} == {CLUSTER: 4}
    assert list(map(actions, plan.later)) == [
        dict.fromkeys(ORDINARY, "recreate") | {BOOTSTRAP: "rerun"},
        {WIDGET: "recreate"},
    ]
    (warning,) = plan.warnings
    assert warning.summary == "Changing region destroys a live cluster and everything in it"
    assert f"--allow-replace={CLUSTER}" in warning.detail


def test_a_blind_resource_that_stages_yaml_keeps_is_not_tainted():
    (step,) = schedule_of(recorded("replace", hosts={CLUSTER: HostSettings(keep=(BOOTSTRAP,))})).steps

    assert not step.owed


def test_a_drain_empties_the_old_cluster_first_and_wants_proof_that_it_answers():
    plan = schedule_of(recorded("replace"), on_replace="drain")

    drain, rebuild = plan.steps
    assert (drain.request.mode, drain.request.refresh) == ("destroy", False)
    assert set(drain.request.targets) == {*ORDINARY, WIDGET}
    assert actions(drain) == dict.fromkeys((*ORDINARY, WIDGET, BOOTSTRAP), "delete")
    assert (rebuild.request.targets, rebuild.owed) == ((CLUSTER,), {})
    (check,) = questions(recorded("replace"), on_replace="drain")[1]
    assert (check.name, check.endpoints, check.at_risk) == (CLUSTER, ("https://127.0.0.1:6443",), (CHART,))


def test_a_node_pool_that_waits_for_a_chart_goes_before_its_cluster_does():
    plan = schedule_of(recorded("late_pool"))

    (step,) = plan.steps
    assert step.request.targets == (CLUSTER, f"module.retired.{POOL}")
    assert (actions(step)[POOL], list(map(str, step.edit.parks))) == ("delete", [POOL])
    assert actions(plan.later[0])[POOL] == "create"


def test_a_vanished_cluster_is_rebuilt_without_forgetting_anything():
    plan = schedule_of(recorded("vanished"))

    (step,) = plan.steps
    assert (actions(step), taints(step)) == ({CLUSTER: "create"}, [BOOTSTRAP])
    assert actions(plan.later[0]) == dict.fromkeys(ORDINARY, "create") | {BOOTSTRAP: "rerun"}
    assert "no longer exists" in plan.warnings[0].summary


def test_a_cluster_that_count_turns_off_is_emptied_and_then_deleted():
    plan = schedule_of(recorded("count_zero"))

    assert [(step.request.mode, actions(step)) for step in plan.steps] == [
        ("destroy", {f"{NAMESPACE}[0]": "delete"}),
        ("normal", {f"{CLUSTER}[0]": "delete"}),
    ]
    assert not (plan.later or any(questions(recorded("count_zero"))))


def test_unknown_keys_hold_back_only_their_block_and_what_reads_it():
    plan = schedule_of(recorded("unknown_keys"))

    (step,) = plan.steps
    assert set(step.request.targets) == {"terraform_data.zones", "terraform_data.unrelated"}
    (later,) = plan.later
    assert actions(later) == {"terraform_data.record": "unknown", "terraform_data.summary": "create"}


@pytest.mark.parametrize(
    "error",
    [
        Diagnostic("error", "Resource precondition failed", address=NAMESPACE),
        Diagnostic("error", "Error acquiring the state lock", "Lock Info:"),
        Diagnostic("error", "invalid version slug", address=CLUSTER),
    ],
    ids=lambda error: error.summary,
)
def test_an_error_that_waiting_does_not_explain_ends_the_run(error):
    facts = recorded("fresh")
    facts.probe.errors = [*facts.probe.errors, error]

    assert defer(facts, find_losses(facts)).fatal == [error]


def test_a_connection_error_is_fatal_where_nothing_is_about_to_cure_it():
    facts = recorded("running")
    facts.probe.plan.resource_changes = [c for c in facts.probe.plan.resource_changes if not c.pending]
    facts.probe.errors = recorded_log("replace").errors

    assert defer(facts, []).fatal == facts.probe.errors != []


@pytest.mark.parametrize(
    ("case", "unattended", "reviewed"),
    [("fresh", False, False), ("resize", False, True), ("late_pool", True, True), ("count_zero", True, True)],
)
def test_a_second_plan_is_made_only_where_it_matters(case, unattended, reviewed):
    facts = recorded(case)
    losses = find_losses(facts)
    deferral = defer(facts, losses)

    wanted = [wants_config_only_plan(facts, deferral, losses, reviewed=flag) for flag in (False, True)]
    assert wanted == [unattended, reviewed]

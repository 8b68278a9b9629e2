"""What the gate lets be destroyed."""

from dataclasses import replace

import pytest

from tests.lab.names import CLUSTER
from tests.unit.planner.rounds import REPLACE, made_up, recorded, schedule_of, taints
from tests.unit.planner.world import World
from tfstage.changes import Item
from tfstage.engine.request import Request
from tfstage.graph.address import parse_address
from tfstage.planner.gate.authorize import objection_to_round
from tfstage.planner.gate.writes import NotAllowed, Permit
from tfstage.planner.hosts.consent import allows
from tfstage.planner.schedule.steps import PlanStep
from tfstage.settings.model import Hook, HostSettings

GKE = """
resource "google_container_cluster" "main" {}
provider "kubernetes" { host = google_container_cluster.main.endpoint }
resource "kubernetes_namespace" "app" {
  lifecycle { prevent_destroy = %s }
}
"""
EKS = """
resource "aws_eks_cluster" "main" {}
provider "helm" { kubernetes = { host = aws_eks_cluster.main.endpoint } }
resource "helm_release" "app" {}
provider "keycloak" { url = helm_release.app.name }
resource "keycloak_realm" "shop" {}
resource "null_resource" "script" {}
"""
MAIN, APP, REALM, SCRIPT = (
    "aws_eks_cluster.main",
    "helm_release.app",
    "keycloak_realm.shop",
    "null_resource.script",
)
STORED = [MAIN, APP, REALM, SCRIPT]
REFUSE, HOOKED = HostSettings(on_replace="refuse"), HostSettings(before_destroy=Hook(("true",)))


def refusal(facts, **consent):
    """What the guards say of a round as a whole."""
    world = World(facts, **consent)
    return objection_to_round(world, world.round)


def own_plan(facts):
    """The gate's verdict on a plan that holds just what the round's last step expects."""
    world = World(facts)
    return world.verdict_on_plan(*world.round.schedule.steps[-1].items)


@pytest.mark.parametrize(("case", "host"), [("replace", CLUSTER), ("count_zero", f"{CLUSTER}[0]")])
def test_an_unattended_run_is_told_the_flag_that_it_lacks(case, host):
    error = refusal(recorded(case), unattended=True)

    assert isinstance(error, NotAllowed)
    assert error.flags == [f"--allow-replace={host}"]


@pytest.mark.parametrize(
    "consent",
    [
        {"allow_replace": (CLUSTER,)},
        {"allow_replace": ("*",)},
        {"replaces": (CLUSTER,)},
        {"unattended": False},
    ],
    ids=str,
)
def test_consent_lets_a_replacement_through(consent):
    assert refusal(recorded("replace"), **{"unattended": True, **consent}) is None


def test_a_taint_is_consent():
    facts = recorded("replace")
    facts.probe.changes[parse_address(CLUSTER)].action_reason = "replace_because_tainted"

    assert refusal(facts, unattended=True) is None


@pytest.mark.parametrize("case", ["fresh", "resize", "vanished"])
def test_no_consent_is_needed_where_no_live_cluster_is_lost(case):
    assert refusal(recorded(case), unattended=True) is None


def test_no_flag_overrides_refuse():
    facts = recorded("replace", hosts={CLUSTER: HostSettings(on_replace="refuse")})

    error = refusal(facts, allow_replace=("*",), on_replace="recreate", replaces=(CLUSTER,))

    assert error.summary == f"{CLUSTER} must not be replaced"


def test_a_rebuild_needs_a_refresh():
    assert "-refresh=false cannot be used" in refusal(recorded("replace", refresh=False)).summary


@pytest.mark.parametrize(
    ("prevent_destroy", "protection", "message"),
    [("true", False, "prevent_destroy"), ("false", True, "has deletion protection")],
)
def test_protection_stops_even_an_allowed_replacement(topology, prevent_destroy, protection, message):
    cluster = "google_container_cluster.main"
    stored = {cluster: {"deletion_protection": protection}, "kubernetes_namespace.app": {}}
    facts = made_up(topology(GKE % prevent_destroy), stored, {cluster: REPLACE})

    assert message in refusal(facts, allow_replace=("*",)).summary


@pytest.mark.parametrize(
    ("pattern", "allowed"),
    [
        ('module.eks["a"].aws_eks_cluster.this[0]', True),
        ("module.eks.aws_eks_cluster.this", True),
        ("module.eks", True),
        ("*.aws_eks_cluster.this", True),
        ("module.eks[*].aws_eks_cluster.*", True),
        ("platform:*", True),
        ("apps:*", False),
        ('module.eks["b"].aws_eks_cluster.this', False),
        ("module.ek", False),
        ("aws_eks_cluster.this", False),
        ("aws_eks_cluster.*", False),
    ],
)
def test_allow_replace_patterns(pattern, allowed):
    assert allows(pattern, "platform", parse_address('module.eks["a"].aws_eks_cluster.this[0]')) is allowed


@pytest.mark.parametrize("planned", [{MAIN: REPLACE}, {MAIN: "create delete"}])
def test_refuse_holds_for_a_host_inside_the_one_that_goes(topology, planned):
    facts = made_up(topology(EKS, {APP: REFUSE}), STORED, planned)

    error = refusal(facts, allow_replace=("*",))

    assert error.summary == f"{APP} must not be destroyed"
    assert f"with the cluster {MAIN}" in error.detail


def test_refuse_holds_for_a_renamed_host_even_with_nothing_in_it(topology):
    found = topology('resource "aws_eks_cluster" "main" {}', {MAIN: REFUSE})
    facts = made_up(found, [], {MAIN: "create"})
    old = made_up(topology('resource "aws_eks_cluster" "old" {}'), ["aws_eks_cluster.old"], {})
    world = World(replace(facts, state=old.state), allow_replace=("*",))

    error = world.verdict_on_plan(Item("aws_eks_cluster.old", "delete"))

    assert error.summary == "aws_eks_cluster.old must not be destroyed"


def test_refuse_holds_for_destroy_unless_the_host_is_gone_already(topology):
    found = topology(EKS, {MAIN: REFUSE})

    assert refusal(made_up(found, STORED, {}, mode="destroy")).summary == f"{MAIN} must not be destroyed"
    assert refusal(made_up(found, [MAIN], {}, vanished=[MAIN], mode="destroy")) is None


@pytest.mark.parametrize(
    ("stored", "planned", "item", "message"),
    [
        ([], {MAIN: "create", APP: "create"}, Item(APP, "create"), "must wait for a later stage"),
        (STORED, {SCRIPT: "update"}, Item(MAIN, "replace"), "destroys a host that the first plan kept"),
    ],
)
def test_a_real_plan_is_judged_and_not_what_was_expected_of_it(topology, stored, planned, item, message):
    facts = made_up(topology(EKS), stored, planned)

    assert isinstance(own_plan(facts), Permit)
    assert message in World(facts, allow_replace=("*",)).verdict_on_plan(item).summary


def test_a_tear_down_may_take_nothing_beyond_its_limit(topology):
    facts = made_up(topology(EKS), STORED, {})
    step = PlanStep(".", "tear-down", Request("destroy"), [], limit=frozenset([parse_address(REALM)]))

    error = World(facts).with_steps(step).verdict_on_plan(Item(REALM, "delete"), Item(SCRIPT, "delete"))

    assert (error.summary, SCRIPT in error.detail) == (
        "Tearing down would destroy resources that this run keeps",
        True,
    )


@pytest.mark.parametrize(
    ("planned", "vanished", "due"),
    [({MAIN: REPLACE}, [], [APP, MAIN]), ({MAIN: "update"}, [], []), ({MAIN: "create"}, [MAIN], [])],
)
def test_before_destroy_is_due_for_each_live_host_that_goes_innermost_first(topology, planned, vanished, due):
    facts = made_up(topology(EKS, {MAIN: HOOKED, APP: HOOKED}), STORED, planned, vanished=vanished)

    permit = own_plan(facts)

    assert [str(hook.host) for hook in permit.hooks] == due


def test_a_host_that_rerun_names_is_replaced_without_a_taint_and_its_contents_count(topology):
    text = """
        resource "hcloud_server" "machine" {}
        resource "terraform_data" "k3s" { input = "https://k3s" }
        provider "helm" { kubernetes = { host = terraform_data.k3s.output } }
        resource "helm_release" "app" {}
    """
    found = topology(text, {"hcloud_server.machine": HostSettings(rerun=("terraform_data.k3s",))})
    facts = made_up(
        found, ["hcloud_server.machine", "terraform_data.k3s", APP], {"hcloud_server.machine": REPLACE}
    )

    (step,) = schedule_of(facts).steps

    assert (taints(step), step.request.replaces, APP in step.deferred) == ([], ("terraform_data.k3s",), True)
    assert refusal(facts, unattended=True).flags == ["--allow-replace=hcloud_server.machine"]


def test_a_prevent_destroy_that_cannot_be_worked_out_counts_as_true(topology):
    cluster = "google_container_cluster.main"
    facts = made_up(
        topology(GKE % 'can(regex("a", "b"))'), [cluster, "kubernetes_namespace.app"], {cluster: REPLACE}
    )

    assert "so it counts as true" in refusal(facts, allow_replace=("*",)).detail


def test_a_deletion_policy_of_prevent_protects(topology):
    cluster = "google_container_cluster.main"
    stored = {cluster: {"deletion_policy": "PREVENT"}, "kubernetes_namespace.app": {}}
    facts = made_up(topology(GKE % "false"), stored, {cluster: REPLACE})

    assert 'deletion_policy = "DELETE"' in refusal(facts, allow_replace=("*",)).detail


def test_a_host_that_is_only_forgotten_is_not_lost(topology):
    cluster = "google_container_cluster.main"
    kept = (GKE % "false").replace('"main" {}', '"main" {\n  lifecycle { destroy = false }\n}')
    facts = made_up(topology(kept), [cluster, "kubernetes_namespace.app"], {cluster: "forget"})

    assert not schedule_of(facts).losses


@pytest.mark.parametrize(("case", "refused"), [("replace", True), ("resize", False)])
def test_an_unknown_flag_is_refused_only_where_a_host_is_lost(case, refused):
    error = refusal(recorded(case), allow_replace=("*",), unknown_flags=("-minimal-refresh",))

    assert (error and error.summary) == (
        f"-minimal-refresh cannot be used in a run that loses {CLUSTER}" if refused else None
    )

"""The life cycle of a root module in the shapes of the public EKS modules, with the real aws provider."""

import json

import pytest

from tests.lab.actors import create, load_balancer
from tests.lab.eks import IN_MODULE, eks_modules
from tests.lab.engines import all_engines_if_exhaustive
from tests.lab.names import WIDGET
from tests.lab.observe import instances, local_state
from tests.lab.reasons import UNASKED

pytestmark = all_engines_if_exhaustive

ALLOW, GREEN, NEW_RANGE = f"--allow-replace={IN_MODULE}", "-var=name=green", "-var=service_cidr=172.21.0.0/16"
INSTALLED_ONCE = {"operator.v1", "scaler.v1"}


@pytest.fixture
def aws(project):
    with eks_modules(project) as found:
        yield found


def deploy(project, aws):
    project.apply()
    assert aws.releases["create nodegroup blue"] == {"blue": set()}, "a chart came before the nodes"
    assert aws.revisions("blue") == INSTALLED_ONCE
    aws.writes.clear()


def ids(project):
    """Of the objects in AWS."""
    stored = instances(local_state(project)).items()
    return {address: one["attributes"]["id"] for address, one in stored if "aws_" in address}


def left_to_do(project, *args):
    """The addresses that the engine alone would still change."""
    events = map(json.loads, project.terraform("plan", "-json", *args).splitlines())
    return {event["change"]["resource"]["addr"] for event in events if event["type"] == "planned_change"}


def test_under_a_new_name_the_old_cluster_keeps_all_that_it_needs_until_the_new_one_is_filled(project, aws):
    deploy(project, aws)

    preview = project.tfstage("plan", "-no-color", GREEN, ALLOW, "-out=green.plan")
    project.tfstage("apply", "green.plan")

    assert "aws_iam_role.scaler (assume_role_policy)" in preview
    deletions = [write for write in aws.writes if write.lower().startswith("delete")]
    assert {"DeleteOpenIDConnectProvider", "DeleteRole scaled-blue", "DeleteRolePolicy scaled-blue"} < {
        *deletions
    }
    assert [write for write in deletions if aws.releases[write].get("green") != INSTALLED_ONCE] == []
    assert aws.releases["PutRolePolicy scaled-green"].get("green", set()) == set()
    assert (aws.revisions("green"), project.cloud.named("blue")) == (INSTALLED_ONCE, None)
    assert left_to_do(project, GREEN) == {"helm_release.scaler"}, "only the token differs"


@pytest.mark.exhaustive
@pytest.mark.parametrize("mode", ["recreate", "drain"])
def test_under_the_same_name_the_cluster_is_rebuilt_in_place(project, aws, mode):
    deploy(project, aws)
    old, flags = project.uid(WIDGET, "blue"), ("-no-color", NEW_RANGE, f"--on-replace={mode}")
    refusal = " ".join(project.apply(*flags, fails=UNASKED).split())
    assert ALLOW in refusal
    assert "There is a gap, which a new name avoids" in refusal
    assert aws.writes == []

    project.apply(*flags, ALLOW)

    steps = [write for write in aws.writes if " cluster " in write or " nodegroup " in write]
    assert steps == [
        "delete nodegroup blue",
        "delete cluster blue",
        "create cluster blue",
        "create nodegroup blue",
    ]
    assert aws.releases["create nodegroup blue"] == {"blue": set()}
    assert project.uid(WIDGET, "blue") != old
    assert aws.revisions("blue") == INSTALLED_ONCE
    assert left_to_do(project, NEW_RANGE) == {"helm_release.scaler"}


@pytest.mark.exhaustive
def test_a_saved_plan_rebuilds_a_tainted_cluster_and_shows_that_it_goes_first(project, aws):
    deploy(project, aws)
    project.terraform("taint", IN_MODULE)

    preview = project.tfstage("plan", "-no-color", "-out=rebuild.plan")
    project.run(["sh", "-c", "tfstage show -json rebuild.plan > plan.json"])  # which has the token in it
    changes = json.loads(project.read("plan.json"))["resource_changes"]
    project.tfstage("apply", "rebuild.plan")

    assert '-/+ resource "aws_eks_cluster"' in preview
    assert {c["address"]: c["change"]["actions"] for c in changes}[IN_MODULE] == ["delete", "create"]
    assert left_to_do(project) == {"helm_release.scaler"}
    project.destroy()
    assert (project.cloud.clusters, project.addresses()) == ({}, set())


@pytest.mark.exhaustive
def test_nodes_start_together_with_the_chart_that_brings_their_network(project, aws):
    project.env["TF_VAR_network_chart"] = "cilium"

    for flags in ((), (GREEN, ALLOW), (GREEN, NEW_RANGE, ALLOW)):
        aws.writes.clear()
        project.apply(*flags)
        assert sum(write.startswith("create nodegroup") for write in aws.writes) == 1

    assert aws.revisions("green") == {*INSTALLED_ONCE, "cilium.v1"}


@pytest.mark.exhaustive
def test_after_a_failed_fill_a_rollback_brings_back_the_old_cluster_with_its_roles(project, aws):
    deploy(project, aws)
    before, old = ids(project), project.uid(WIDGET, "blue")
    project.write(
        "broken.tf", 'resource "helm_release" "broken" {\n name = "Not A Name"\n chart = "./empty"\n}\n'
    )
    assert "tfstage rollback" in project.apply(GREEN, ALLOW, fails="invalid release name")
    project.remove("broken.tf")

    project.tfstage("rollback", "-auto-approve")
    project.apply("--adopt")

    assert ids(project) == before
    assert (project.uid(WIDGET, "blue"), project.cloud.named("green")) == (old, None)


@pytest.mark.exhaustive
def test_after_a_failed_create_the_earlier_configuration_needs_a_rollback_and_keeps_the_cluster(project, aws):
    deploy(project, aws)
    before, aws.has_quota = ids(project), False
    assert "Put back in the state" in project.apply(GREEN, ALLOW, fails="Too many clusters")

    refusal = " ".join(project.apply("-no-color", ALLOW, fails="replacement has not finished").split())
    assert "tfstage rollback" in refusal
    project.tfstage("rollback", "-auto-approve")
    project.apply()

    assert ids(project) == before
    assert [write for write in aws.writes if write.endswith("blue")] == []


@pytest.mark.exhaustive
def test_a_later_run_enters_the_old_cluster_through_its_look_up_and_frees_it(project, aws):
    project.write("auth.tf", 'data "aws_eks_cluster_auth" "main" { name = module.eks.name }')
    token = "var.credentials.nyc1.token"
    project.edit("main.tf", token, f'data.aws_eks_cluster_auth.main.token == "" ? "" : {token}')
    deploy(project, aws)
    project.apply(GREEN, ALLOW, "--until=switch")
    create(project.cluster("blue"), load_balancer("side-door"), "default")

    output = project.apply("-no-color", GREEN, "--until=retire")

    assert 'Deleting in the old cluster "blue":\n  Service default/side-door' in output
    assert project.cloud.named("blue") is None

"""What stops a run from destroying a cluster that nobody meant to lose."""

from tests.lab.engines import all_engines_if_exhaustive
from tests.lab.names import ALLOW_STAND_IN, CLUSTER, ELSEWHERE, SETTINGS, STAND_IN
from tests.lab.reasons import DECLINED, PREVENTED, UNASKED

pytestmark = all_engines_if_exhaustive

PROTECTED = "lifecycle { prevent_destroy = true }"


def test_an_unattended_run_replaces_a_cluster_only_when_asked_to(project):
    project.deploy("cluster", "direct", "app", "bootstrap")
    uid, state = project.uid(SETTINGS), project.read("terraform.tfstate")

    output = project.apply(ELSEWHERE, fails=UNASKED)
    assert "region" in output
    assert f"--allow-replace={CLUSTER}" in output
    project.tfstage("apply", ELSEWHERE, stdin="no\n", fails=DECLINED)
    project.apply(ELSEWHERE, "--allow-replace=digitalocean_kubernetes_cluster.other", fails=UNASKED)
    assert project.uid(SETTINGS) == uid
    assert project.read("terraform.tfstate") == state

    project.apply(f"-replace={CLUSTER}")
    assert project.uid(SETTINGS) != uid
    assert project.cloud.events.count("create main") == 2
    assert project.runs("bootstrap") == 2


def test_one_yes_at_the_prompt_approves_the_whole_replacement(project):
    project.deploy("stand_in", "app", "bootstrap")
    uid = project.uid(SETTINGS)

    project.tfstage("apply", ELSEWHERE, stdin="yes\n")

    assert project.uid(SETTINGS) != uid
    assert project.runs("bootstrap") == 2


def test_a_replacement_refuses_to_skip_the_refresh(project):
    project.deploy("stand_in", "app")

    output = project.apply(
        ELSEWHERE, ALLOW_STAND_IN, "-refresh=false", fails="-refresh=false cannot be used when"
    )

    assert "-refresh=false" in output
    assert "delete main" not in project.cloud.events


def test_a_cluster_renamed_without_moved_meets_the_guard(project):
    project.deploy("stand_in", "app", "bootstrap")
    uid = project.uid(SETTINGS)
    project.edit("stand_in.tf", '"cluster"', '"renamed"')
    project.edit("stand_in.tf", STAND_IN, "terraform_data.renamed")

    assert ALLOW_STAND_IN in project.apply(fails=UNASKED)
    assert project.uid(SETTINGS) == uid

    project.write("moved.tf", f"moved {{\n  from = {STAND_IN}\n  to   = terraform_data.renamed\n}}\n")
    project.apply()
    assert project.uid(SETTINGS) == uid
    assert project.runs("bootstrap") == 1
    project.converged()


def test_prevent_destroy_on_contents_stops_the_run_before_anything_goes(project):
    project.use("stand_in", "app", "ingress", "bootstrap")
    project.edit("app.tf", '{ name = "app" }', f'{{ name = "app" }}\n  {PROTECTED}')
    project.deploy()
    uid, state = project.uid(SETTINGS), project.read("terraform.tfstate")

    for output in (
        project.apply(ELSEWHERE, ALLOW_STAND_IN, fails=PREVENTED),
        project.destroy(fails=PREVENTED),
    ):
        assert "prevent_destroy" in output
        assert "kubernetes_namespace_v1.app" in output

    assert project.uid(SETTINGS) == uid
    assert project.read("terraform.tfstate") == state


def test_prevent_destroy_on_the_cluster_stops_a_drain_before_the_contents_go(project):
    project.use("stand_in", "app")
    project.edit("stand_in.tf", "triggers_replace =", f"{PROTECTED}\n  triggers_replace =")
    project.deploy()
    uid, state = project.uid(SETTINGS), project.read("terraform.tfstate")

    project.destroy(fails=PREVENTED)
    project.apply(ELSEWHERE, ALLOW_STAND_IN, "--on-replace=drain", fails="has lifecycle.prevent_destroy set")

    assert project.uid(SETTINGS) == uid
    assert project.read("terraform.tfstate") == state

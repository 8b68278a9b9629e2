"""The main job, through the real digitalocean provider, on every engine."""

from tests.lab.engines import all_engines_if_exhaustive
from tests.lab.names import CLUSTER, ELSEWHERE, INGRESS, WIDGET

CONTENTS = ("kubernetes_namespace_v1.app", "helm_release.operator", "kubernetes_manifest.widget")


@all_engines_if_exhaustive
def test_create_replace_and_destroy_take_one_command_each(project):
    project.use("cluster", "direct", "app", "operator", "bootstrap")
    project.init()
    create(project)
    replace_tainted(project)
    destroy_under_a_pending_replacement(project)


def create(project):
    plan = project.tfstage("plan", "-detailed-exitcode", expect=2)
    assert not [address for address in (CLUSTER, *CONTENTS) if address not in plan]
    assert not project.cloud.events
    assert not (project.dir / "terraform.tfstate").exists()

    output = project.apply("-no-color")
    assert project.uid(WIDGET)
    assert 'cluster_name = "main"' in output
    assert "\nError: " not in output
    assert "targeting is in effect" not in output
    project.converged()

    project.tfstage("plan", "-detailed-exitcode")
    project.apply()
    assert project.runs("bootstrap") == 1


def replace_tainted(project):
    old = project.cluster().id
    project.terraform("taint", CLUSTER)
    state = project.read("terraform.tfstate")

    plan = project.tfstage("plan", "-detailed-exitcode", expect=2)
    assert not [address for address in (*CONTENTS, "terraform_data.bootstrap") if address not in plan]
    assert project.read("terraform.tfstate") == state

    project.use("ingress")
    project.apply()
    assert project.cluster().id != old
    assert project.uid(WIDGET)
    assert project.runs("bootstrap") == 2
    project.converged()


def destroy_under_a_pending_replacement(project):
    assert project.uid(INGRESS)
    project.destroy(ELSEWHERE)
    assert not project.cloud.clusters
    assert "leak ingress" not in project.cloud.events
    assert not project.addresses()

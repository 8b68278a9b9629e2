"""Objects that exist although the state does not know them."""

import pytest

from tests.lab.engines import all_engines_if_exhaustive
from tests.lab.names import CLUSTER, NAMESPACE, SETTINGS, WIDGET

pytestmark = all_engines_if_exhaustive


@pytest.mark.exhaustive
def test_a_half_created_cluster_is_adopted_as_tainted_and_then_replaced(project):
    project.use("cluster", "direct", "app")
    project.write("stages.yaml", "retry:\n  delay: 1s\n  max_delay: 1s\n")
    project.init()
    project.cloud.faults = ["half"]

    output = project.apply(fails="Error creating Kubernetes cluster")
    assert "tfstage adopt" in output
    assert "--taint" in output
    broken = project.cluster().id
    project.tfstage("adopt", "-auto-approve", "--taint", CLUSTER, broken)
    project.apply()

    assert project.cluster().id != broken
    assert len(project.cloud.clusters) == 1
    assert project.uid(SETTINGS)


def test_lost_objects_are_taken_back_only_when_asked(project):
    project.deploy("stand_in", "app", "operator")
    uids = [project.uid(path) for path in (NAMESPACE, SETTINGS, WIDGET)]
    project.terraform(
        "state", "rm", "kubernetes_namespace_v1.app", "kubernetes_config_map_v1.settings",
        "helm_release.operator", "kubernetes_manifest.widget",
    )  # fmt: skip

    assert "--adopt" in project.apply(fails="already exists")
    assert "kubernetes_namespace_v1.app" not in project.addresses()
    project.apply("--adopt")

    assert [project.uid(path) for path in (NAMESPACE, SETTINGS, WIDGET)] == uids
    project.converged()


@pytest.mark.exhaustive
def test_adopt_derives_the_id_asks_first_and_refuses_a_known_address(project):
    address = "kubernetes_config_map_v1.settings"
    project.deploy("stand_in", "app")
    uid = project.uid(SETTINGS)
    project.terraform("state", "rm", address)

    project.tfstage("adopt", address, stdin="no\n", fails="Adopt cancelled")
    assert address not in project.addresses()

    assert "app/settings" in project.tfstage("adopt", "-auto-approve", address)
    project.converged()

    state = project.read("terraform.tfstate")
    project.tfstage("adopt", "-auto-approve", "--taint", address, fails="is already in the state")
    assert project.read("terraform.tfstate") == state
    assert project.uid(SETTINGS) == uid

"""Changes to a cluster that must leave its contents where they are."""

import json

import pytest

from tests.lab.engines import all_engines_if_exhaustive
from tests.lab.names import CLUSTER, ELSEWHERE, NAMESPACE, SETTINGS, WIDGET

pytestmark = all_engines_if_exhaustive


@pytest.mark.exhaustive
def test_a_resize_loses_nothing_with_another_cluster_in_the_kubeconfig(project):
    project.deploy("cluster", "lookup", "app", "operator", "bootstrap")
    uid = project.uid(WIDGET)
    project.cloud.create_stand_in("other", "lon1")
    kubeconfig = project.scratch / "kubeconfig"
    kubeconfig.write_text(project.cluster("other").kubeconfig())
    project.env["KUBE_CONFIG_PATH"] = str(kubeconfig)

    project.apply("-var=max_nodes=5")

    assert project.cluster().record["node_pools"][0]["max_nodes"] == 5
    assert project.uid(WIDGET) == uid
    assert project.runs("bootstrap") == 1
    assert project.cluster("other").request(NAMESPACE)[0] == 404
    project.converged("-var=max_nodes=5")


@pytest.mark.exhaustive
def test_deleting_a_deposed_cluster_touches_nothing_in_the_live_one(project):
    project.use("cluster", "direct", "app", "bootstrap")
    project.edit("cluster.tf", '= "main"\n', "= var.region\n  lifecycle { create_before_destroy = true }\n")
    project.deploy()
    # The cloud refuses to delete a cluster with a second node pool, which leaves it deposed.
    old_pools = project.cluster("nyc1").record["node_pools"]
    old_pools.append({"id": "unmanaged", "name": "unmanaged", "nodes": []})
    project.terraform(
        "apply", "-auto-approve", ELSEWHERE, f"-target={CLUSTER}", fails="cluster has node pools attached"
    )
    project.terraform("apply", "-auto-approve", ELSEWHERE, fails="cluster has node pools attached")
    old_pools.pop()
    resources = json.loads(project.read("terraform.tfstate"))["resources"]
    assert any("deposed" in instance for resource in resources for instance in resource["instances"])
    uid = project.uid(SETTINGS, "ams3")

    project.apply(ELSEWHERE)

    assert [cluster.name for cluster in project.cloud.clusters.values()] == ["ams3"]
    assert project.uid(SETTINGS, "ams3") == uid
    assert project.runs("bootstrap") == 1
    project.converged(ELSEWHERE)

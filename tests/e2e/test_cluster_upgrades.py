"""Upgrades with no gap, on real API servers."""

from pathlib import Path

import pytest

from tests.lab.actors import create, load_balancer, manifest, write_release
from tests.lab.engines import all_engines_if_exhaustive
from tests.lab.names import ALLOW_CLUSTER, ALLOW_STAND_IN, CLUSTER, ELSEWHERE, SETTINGS, WIDGET
from tests.lab.reasons import SCRIPT_FAILED
from tests.lab.staged import logged

pytestmark = all_engines_if_exhaustive
FIRST = "lifecycle { create_before_destroy = true }"
BROKEN = ("operator.tf", "/chart", "/no-such-chart")


def pool(name, *lines):
    body = "\n".join(
        [f"cluster_id = {CLUSTER}.id", f'name = "{name}"', 'size = "s-2vcpu-2gb"', "node_count = 1", *lines]
    )
    return f'resource "digitalocean_kubernetes_node_pool" "{name}" {{\n{body}\n}}\n'


def fail_before_the_chart(project, *flags):
    """The chart cannot be installed, so the state still has the old cluster's custom resource."""
    project.edit(*BROKEN)
    output = project.apply("-no-color", ELSEWHERE, *flags, fails="Unable to locate chart")
    project.edit(BROKEN[0], BROKEN[2], BROKEN[1])
    return output


def deploy_stand_in(project):
    project.use("stand_in")
    project.edit("stand_in.tf", "triggers_replace = var.region", f"triggers_replace = var.region\n  {FIRST}")
    project.deploy("app", "operator")
    return project.cluster()


@pytest.mark.exhaustive
def test_destroy_works_while_a_custom_resource_is_only_in_the_parked_cluster(project):
    deploy_stand_in(project)
    assert "serves all that has not moved" in fail_before_the_chart(project, ALLOW_STAND_IN)

    output = project.destroy("-no-color", ELSEWHERE)

    assert output.index("Destruction complete") < output.index("Removed 1 resource from the state")
    assert project.addresses() == set()


def test_after_a_rollback_the_old_cluster_has_all_that_it_had(project):
    old = deploy_stand_in(project)
    uids = project.uid(WIDGET), project.uid(SETTINGS)
    fail_before_the_chart(project, ALLOW_STAND_IN)

    project.tfstage("rollback", "-auto-approve")
    project.apply("--adopt")

    assert tuple(old.request(path)[1]["metadata"]["uid"] for path in (WIDGET, SETTINGS)) == uids
    project.converged()


@pytest.mark.exhaustive
def test_the_old_cluster_keeps_all_its_node_pools_until_the_end(project):
    project.use("cluster")
    project.edit("cluster.tf", '"main"\n  region', "var.region\n  region")
    late = "depends_on = [kubernetes_config_map_v1.settings]"
    waits = "depends_on = [digitalocean_kubernetes_node_pool.first, kubernetes_namespace_v1.app]"
    script = logged("script", waits)
    project.write("pools.tf", pool("first", FIRST) + pool("plain") + pool("late", late) + script)
    project.deploy("direct", "app", "operator")

    def pools():
        return {c.name: len(c.record["node_pools"]) for c in project.cloud.clusters.values()}

    project.cloud.faults, before = ["invalid"], project.addresses()
    project.apply(ALLOW_CLUSTER, ELSEWHERE, fails="invalid version slug")
    assert project.addresses() == before

    assert "lost its contents" not in fail_before_the_chart(project, ALLOW_CLUSTER)
    assert pools()["nyc1"] == 4
    assert pools()["ams3"] >= 3

    project.tfstage("plan", ELSEWHERE, "-out=plan.out")
    project.tfstage("apply", "plan.out")

    assert pools() == {"ams3": 4}
    assert project.uid(WIDGET, "ams3")
    project.converged(ELSEWHERE)


@pytest.mark.exhaustive
def test_a_new_cluster_with_the_old_name_does_not_adopt_the_old_one(project):
    project.use("cluster")
    project.edit("cluster.tf", "  version", f"  {FIRST}\n  version")
    project.deploy("direct", "app")
    uid = project.uid(SETTINGS)

    project.apply(ALLOW_CLUSTER, ELSEWHERE, "--adopt", fails="needs another name")

    assert project.uid(SETTINGS) == uid
    project.converged()


def test_the_example_moves_its_users_before_the_old_cluster_goes(project):
    project.write("main.tf", (Path(__file__).parents[2] / "examples/upgrade/main.tf").read_text())
    project.env |= project.cloud.env
    project.init()
    project.apply()

    output = project.apply("-no-color", ALLOW_CLUSTER, ELSEWHERE)

    steps = ("kubernetes_namespace_v1.shop: Creation complete", "dns: Modifying", "workers: Destroying")
    assert [output.index(step) for step in steps] == sorted(output.index(step) for step in steps)
    assert [cluster.name for cluster in project.cloud.clusters.values()] == ["shop-ams3"]
    project.converged(ELSEWHERE)


def draining_pool(command):
    return f"""
        resource "digitalocean_kubernetes_node_pool" "workers" {{
          for_each   = toset(["a"])
          cluster_id = {CLUSTER}.id
          name       = "workers"
          size       = "s-2vcpu-2gb"
          node_count = 1
          provisioner "local-exec" {{
            when    = destroy
            command = "test ! -e $LAB_LOGS/busy && echo {command} >> $LAB_LOGS/drained"
          }}
        }}"""


def test_a_new_checkout_stops_external_dns_frees_the_old_cluster_and_runs_its_pools_provisioner(project):
    project.use("cluster")
    project.edit("cluster.tf", '"main"\n  region', f"var.region\n  {FIRST}\n  region")
    project.write("pool.tf", draining_pool("${each.key}"))
    project.remote_state()
    project.deploy("direct", "app")
    blue = project.cluster("nyc1")
    project.apply(ALLOW_CLUSTER, ELSEWHERE, fails="reads each.key or count.index")
    project.write("pool.tf", draining_pool("${self.cluster_id}"))
    project.apply(ALLOW_CLUSTER, ELSEWHERE, "--until=switch")
    create(blue, load_balancer("side-door"), "default")
    labels = {"app": "dns"}
    containers = [{"name": "dns", "image": "external-dns/external-dns:v0.15.0"}]
    template = {"metadata": {"labels": labels}, "spec": {"containers": containers}}
    spec = {"replicas": 1, "selector": {"matchLabels": labels}, "template": template}
    deployments = "/apis/apps/v1/namespaces/default/deployments"
    assert blue.request(deployments, "POST", {"metadata": {"name": "dns"}, "spec": spec})[0] == 201
    project.new_checkout()

    (project.scratch / "busy").touch()
    output = project.apply("-no-color", ELSEWHERE, "--until=retire", fails=SCRIPT_FAILED)
    assert output.index('Stopping in the old cluster "nyc1"') < output.index(
        'Deleting in the old cluster "nyc1"'
    )
    assert not blue.request(f"{deployments}/dns")[1]["spec"]["replicas"] and not blue.load_balancers()
    assert 'module.retired.digitalocean_kubernetes_node_pool.workers["a"]' in project.addresses()

    (project.scratch / "busy").unlink()
    project.apply(ELSEWHERE)
    assert project.log("drained") == [blue.record["id"]]
    assert [cluster.name for cluster in project.cloud.clusters.values()] == ["ams3"]
    project.converged(ELSEWHERE)


def test_a_chart_change_that_reached_only_the_new_cluster_reaches_the_old_one_after_a_rollback(project):
    project.write("image.tf", 'variable "image" { default = "1.0" }')
    shop = manifest("ConfigMap", "shop", data={"image": "v{{ .Values.image }}"})
    write_release(project, "shop", shop, more="values = [yamlencode({ image = var.image })]")
    project.use("stand_in", "operator")
    project.write("operator.tf", project.read("operator.tf").split("resource ")[0])
    project.edit("stand_in.tf", "triggers_replace = var.region", f"triggers_replace = var.region\n  {FIRST}")
    project.deploy()
    old = project.cluster()
    project.apply(ALLOW_STAND_IN, ELSEWHERE, "-var=image=1.1", "--until=fill")

    project.tfstage("rollback", "-auto-approve")
    project.apply("-var=image=1.1")

    assert old.request("/api/v1/namespaces/default/configmaps/shop")[1]["data"] == {"image": "v1.1"}

"""Which cluster holds the contents, where a root has several or a chart is a host too."""

import json

import pytest

from tests.lab.folder import (
    host_settings,
)
from tests.lab.names import CLUSTER, ELSEWHERE, NAMESPACE, STAND_IN
from tests.lab.reasons import UNASKED
from tests.lab.staged import (
    forget_events,
)

REALM = """
resource "random_id" "realm" {
  byte_length = 2
  depends_on  = [helm_release.operator]
}
"""


SEED = """
resource "terraform_data" "seed" {
  depends_on = [helm_release.operator]
  provisioner "local-exec" { command = "echo ran >> $LAB_LOGS/seed" }
}
"""


def chain(project, extra):
    """A cluster, a chart in it, and a provider that connects to the chart."""
    project.use("stand_in", "operator")
    project.write("operator.tf", project.read("operator.tf").partition('resource "kubernetes_manifest"')[0])
    project.edit("operator.tf", "kubernetes_namespace_v1.app.metadata[0].name", '"default"')
    project.write("extra.tf", extra)
    hosts = {"helm_release.operator": {"providers": ["random"], "ready": {"command": ["true"]}}}
    project.write("stages.yaml", json.dumps({"hosts": hosts}))
    project.init()
    project.terraform("apply", "-auto-approve")
    project.edit("stand_in.tf", "{ region = var.region,", "{ size = 2, region = var.region,")


CLUSTERS = """
variable "clusters" { default = { blue = "nyc1", green = "ams3" } }
variable "active" { default = "blue" }

resource "terraform_data" "cluster" {
  for_each         = var.clusters
  input            = { region = each.value, endpoint = var.endpoints[each.value] }
  triggers_replace = each.value

  provisioner "local-exec" { command = "lab-cloud PUT /regions/${self.output.region}/${each.key}" }
  provisioner "local-exec" {
    when    = destroy
    command = "lab-cloud DELETE /regions/${self.output.region}"
  }
}

locals {
  access = {
    host                   = terraform_data.cluster[ACTIVE].output.endpoint
    token                  = var.credentials["nyc1"].token
    cluster_ca_certificate = var.credentials["nyc1"].authority
  }
}
"""


def blue_and_green(project, active):
    project.write("clusters.tf", CLUSTERS.replace("ACTIVE", active))
    project.use("regions", "app", "bootstrap")
    project.init()
    project.apply()


def test_a_cluster_renamed_without_moved_meets_the_guard_when_only_settings_link_it(project):
    project.use("folder", "files")
    project.write("stages.yaml", json.dumps({"hosts": host_settings(project, providers=["local"])}))
    project.init()
    project.apply()
    forget_events(project)
    project.edit("folder.tf", '"terraform_data" "cluster"', '"terraform_data" "renamed"')
    project.edit("stages.yaml", STAND_IN, "terraform_data.renamed")
    output = project.apply(fails=UNASKED)
    assert project.log("events") == []
    assert "--allow-replace" in output


def test_a_resize_does_not_take_an_inner_host_for_gone(project):
    chain(project, REALM + SEED)
    output = project.apply()
    assert project.runs("seed") == 1
    assert "no longer exists" not in output


def test_a_resize_does_not_forget_the_contents_of_an_inner_host(project):
    chain(project, REALM)
    project.edit("operator.tf", '  name      = "operator"', '  count = 0\n  name      = "operator"')
    project.edit("extra.tf", "  byte_length", "  count = 0\n  byte_length")
    output = project.apply("--allow-replace=helm_release.operator")
    assert "from the state" not in output


def test_the_guard_holds_when_the_provider_moves_to_a_sibling_as_its_cluster_goes(project):
    blue_and_green(project, '"blue"')
    project.edit("clusters.tf", 'cluster["blue"]', 'cluster["green"]')
    project.edit("clusters.tf", 'blue = "nyc1", ', "")
    output = project.apply(fails=UNASKED)
    assert "delete blue" not in project.cloud.events
    assert "--allow-replace" in output


def test_replacing_the_active_cluster_meets_the_guard(project):
    blue_and_green(project, "var.active")
    project.edit("clusters.tf", 'blue = "nyc1"', 'blue = "fra1"')
    output = project.apply(fails=UNASKED)
    assert "delete blue" not in project.cloud.events
    assert "--allow-replace" in output


@pytest.mark.exhaustive
def test_replacing_the_idle_cluster_leaves_the_active_one_alone(project):
    project.use("cluster", "app", "bootstrap")
    project.edit(
        "cluster.tf",
        'name    = "main"',
        'for_each = { blue = "nyc1", green = var.region }\n  name = each.key',
    )
    project.edit("cluster.tf", "region  = var.region", "region = each.value")
    project.edit("cluster.tf", ".main.name", '.main["blue"].name')
    project.write(
        "access.tf",
        'variable "active" { default = "blue" }\n'
        f"locals {{ access = {CLUSTER}[var.active].kube_config[0] }}",
    )
    project.deploy()
    before = project.uid(NAMESPACE, "blue")
    project.apply(ELSEWHERE, f'--allow-replace={CLUSTER}["green"]', "--on-replace=drain")
    assert project.uid(NAMESPACE, "blue") == before
    assert project.runs("bootstrap") == 1

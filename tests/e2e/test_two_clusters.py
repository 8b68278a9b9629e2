"""Two clusters in one root module: losing one never touches the other's contents."""

import pytest

from tests.lab.engines import all_engines_if_exhaustive
from tests.lab.names import NAMESPACE
from tests.lab.reasons import UNASKED

pytestmark = all_engines_if_exhaustive

MOVE_BLUE = '-var=regions={blue="fra1",green="ams3"}'

HOST = """
resource "terraform_data" "LABEL" {
  REPEAT
  input            = { region = var.regions[KEY], endpoint = var.endpoints[var.regions[KEY]] }
  triggers_replace = var.regions[KEY]

  provisioner "local-exec" {
    command = "lab-cloud PUT /regions/${self.output.region}/${KEY}"
  }
  provisioner "local-exec" {
    when    = destroy
    command = "lab-cloud DELETE /regions/${self.output.region}"
  }
}
"""

CONTENTS = """
provider "kubernetes" {
  alias                  = "NAME"
  host                   = ADDRESS.output.endpoint
  token                  = var.credentials[ADDRESS.output.region].token
  cluster_ca_certificate = base64decode(var.credentials[ADDRESS.output.region].authority)
}

module "in_NAME" {
  source    = "./contents"
  providers = { kubernetes = kubernetes.NAME }
  name      = "NAME"
}
"""

MODULE = """
terraform {
  required_providers {
    kubernetes = { source = "hashicorp/kubernetes" }
  }
}

variable "name" {}

resource "kubernetes_namespace_v1" "app" {
  metadata { name = "app" }
}

resource "terraform_data" "bootstrap" {
  depends_on = [kubernetes_namespace_v1.app]
  provisioner "local-exec" { command = "echo ran >> $LAB_LOGS/${var.name}" }
}
"""


def host(label, key, repeat=""):
    return HOST.replace("LABEL", label).replace("KEY", key).replace("REPEAT", repeat)


def create(project, hosts, address):
    project.use("regions")
    project.write(
        "variables.tf",
        'variable "regions" {\n  type    = map(string)\n  default = { blue = "nyc1", green = "ams3" }\n}\n',
    )
    project.write("hosts.tf", hosts)
    project.write("contents/main.tf", MODULE)
    for name in ("blue", "green"):
        project.write(f"{name}.tf", CONTENTS.replace("ADDRESS", address).replace("NAME", name))
    project.init()
    project.apply()
    return observe(project)


def observe(project):
    return {name: (project.uid(NAMESPACE, name), project.runs(name)) for name in ("blue", "green")}


@pytest.mark.exhaustive
def test_two_blocks(project):
    before = create(project, host("blue", '"blue"') + host("green", '"green"'), "terraform_data.NAME")

    output = project.apply(MOVE_BLUE, "--allow-replace=terraform_data.green", fails=UNASKED)
    assert "--allow-replace=terraform_data.blue" in output
    assert "module.in_blue.kubernetes_namespace_v1.app" in output
    project.apply(MOVE_BLUE, "--allow-replace=terraform_data.blue")

    after = observe(project)
    assert after["green"] == before["green"]
    assert after["blue"][0] != before["blue"][0]
    assert after["blue"][1] == 2
    project.converged(MOVE_BLUE)


@pytest.mark.exhaustive
def test_one_for_each_block(project):
    hosts = host("cluster", "each.key", "for_each = var.regions")
    before = create(project, hosts, 'terraform_data.cluster["NAME"]')

    project.apply(MOVE_BLUE, '--allow-replace=terraform_data.cluster["green"]', fails=UNASKED)
    assert observe(project) == before
    project.apply(MOVE_BLUE, '--allow-replace=terraform_data.cluster["blue"]')

    after = observe(project)
    assert after["green"] == before["green"]
    assert after["blue"][0] != before["blue"][0]
    assert after["blue"][1] == 2
    project.converged(MOVE_BLUE)

    project.apply("--allow-replace=terraform_data.cluster", "--on-replace=drain")
    assert observe(project)["green"] == before["green"]
    assert project.runs("blue") == 3

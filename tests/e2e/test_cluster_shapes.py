"""The whole life of a cluster that is laid out, or taken away, in a less common way."""

import pytest

from tests.lab.engines import all_engines_if_exhaustive
from tests.lab.names import ALLOW_CLUSTER, ALLOW_STAND_IN, ELSEWHERE, SETTINGS, STAND_IN, WIDGET
from tests.lab.reasons import UNASKED

pytestmark = all_engines_if_exhaustive


@pytest.mark.exhaustive
def test_the_cluster_and_its_contents_in_one_counted_module(project):
    project.use("stand_in", "app", "operator", "bootstrap", into="all")
    project.use("regions")
    providers = ""
    for name in ("all/app.tf", "all/operator.tf"):
        provider, resources = project.read(name).split("\n\n", 1)
        providers += provider.replace("local.access", "module.all[0].access") + "\n"
        project.write(name, resources)
    project.write("all/outputs.tf", 'output "access" {\n  value     = local.access\n  sensitive = true\n}\n')
    project.write("providers.tf", providers)
    project.write(
        "main.tf",
        """
        variable "region" { default = "nyc1" }
        module "all" {
          count       = 1
          source      = "./all"
          region      = var.region
          endpoints   = var.endpoints
          credentials = var.credentials
        }
        """,
    )
    project.init()
    project.destroy()
    project.apply()
    uid = project.uid(WIDGET)

    assert f"module.all[0].{STAND_IN}" in project.apply(ELSEWHERE, fails=UNASKED)
    project.tfstage("plan", ELSEWHERE, "-out=saved", f"--allow-replace=module.all.{STAND_IN}")
    project.tfstage("apply", "saved")
    assert project.uid(WIDGET) != uid
    assert project.runs("bootstrap") == 2
    project.converged(ELSEWHERE)

    project.destroy(ELSEWHERE)
    assert not project.addresses()


@pytest.mark.exhaustive
def test_a_cluster_that_is_removed_with_its_contents_and_its_provider(project):
    project.use("cluster", "direct", "app")
    versions = 'digitalocean = { source = "digitalocean/digitalocean" }'
    project.deploy()
    project.remove("direct.tf", "app.tf")
    project.write("cluster.tf", f"terraform {{\n  required_providers {{\n    {versions}\n  }}\n}}\n")

    assert ALLOW_CLUSTER in project.apply(fails=UNASKED)
    assert project.uid(SETTINGS)
    output = project.apply(ALLOW_CLUSTER)

    assert "state push" in output
    assert not project.cloud.clusters
    assert not project.addresses()


@pytest.mark.exhaustive
def test_a_cluster_that_is_replaced_before_it_is_destroyed(project):
    project.use("stand_in", "app", "bootstrap")
    project.edit(
        "stand_in.tf",
        "triggers_replace =",
        "lifecycle { create_before_destroy = true }\n  triggers_replace =",
    )
    project.deploy()
    uid = project.uid(SETTINGS)

    assert ALLOW_STAND_IN in project.apply(ELSEWHERE, fails=UNASKED)
    project.tfstage("apply", ELSEWHERE, stdin="yes\n")

    assert project.uid(SETTINGS) != uid
    assert project.runs("bootstrap") == 2
    project.converged(ELSEWHERE)


@pytest.mark.exhaustive
def test_a_looked_up_cluster_is_drained_and_destroyed_when_gone(project):
    project.deploy("cluster", "lookup", "app", "operator", "ingress")
    project.apply(ELSEWHERE, ALLOW_CLUSTER, "--on-replace=drain")
    assert "leak ingress" not in project.cloud.events
    assert project.uid(WIDGET)

    project.cloud.delete(project.cluster())
    project.tfstage("plan", "-destroy", "-out=saved")
    project.tfstage("apply", "saved")
    assert not project.addresses()

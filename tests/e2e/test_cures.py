"""A plan that fails for want of what a change in it provides, and mistakes that look like that."""

import json
import shlex

import pytest

from tests.lab.access import door_to
from tests.lab.actors import manifest, releases, write_release
from tests.lab.advice import next_command, paste
from tests.lab.engines import all_engines_if_exhaustive
from tests.lab.names import INGRESS, SETTINGS
from tests.lab.observe import wait_for_output
from tests.lab.reasons import unwrapped

pytestmark = all_engines_if_exhaustive

SITE = """
resource "local_file" "chart" {
  for_each = { "Chart.yaml" = "apiVersion: v2\\nname: site\\nversion: 0.1.0", "values.yaml" = "{}" }
  filename = "site/${each.key}"
  content  = each.value
}
resource "helm_release" "site" {
  name       = "site"
  chart      = "./sight"
  depends_on = [local_file.chart]
}
"""
RULE = """
variable "allowed" { default = "office" }
resource "terraform_data" "rule" {
  triggers_replace = var.allowed
  provisioner "local-exec" { command = "echo ${var.allowed} > $LAB_LOGS/allowed; sleep 0.2" }
}
"""
RECORD = """
variable "public" { default = false }
resource "terraform_data" "record" {
  input = var.public ? kubernetes_service_v1.ingress.status[0].load_balancer[0].ingress[0].hostname : "none"
}
"""


def test_a_chart_that_the_run_writes_is_installed_and_a_misspelt_one_fails_the_plan(project):
    project.deploy("stand_in", "helm")
    project.write("site.tf", SITE)
    project.init()
    output = project.tfstage("plan", fails="Unable to locate chart ./sight")
    assert "Next: deal with the cause above, then run:\n  tfstage plan" in output

    project.edit("site.tf", "./sight", "./site")
    project.apply()
    assert releases(project.cluster()) == {"site": "deployed"}


@pytest.mark.parametrize("contents", ["helm", pytest.param("app", marks=pytest.mark.exhaustive)])
def test_a_rule_that_lets_this_machine_in_again_comes_first(project, contents):
    project.deploy("stand_in")
    place, waits = ["office"], "depends_on = [terraform_data.rule]"
    with door_to(project.cluster(), lambda: project.log("allowed") == place) as url:
        project.use(contents)
        project.write("rule.tf", RULE)
        project.edit(f"{contents}.tf", "local.access.host", f'local.access.host == "" ? "" : "{url}"')
        if contents == "helm":
            write_release(project, "shop", more=waits)
        else:
            project.edit("app.tf", 'metadata { name = "app" }', f'metadata {{ name = "app" }}\n{waits}')
        project.deploy()
        before, place[0] = project.addresses(), "home"

        output = unwrapped(project.apply(fails="state rm"))
        assert output.index("lets this machine in") < output.index("state rm")
        assert "1 added, 0 changed, 1 destroyed" in project.apply("-var=allowed=home")
        assert project.addresses() == before
        project.converged("-var=allowed=home")


def test_a_databases_new_admin_password_comes_first(project, postgres):
    server = postgres()
    server.ask_for_the_password_of("admin", "one")
    project.write(
        "main.tf",
        f"""
        terraform {{
          required_providers {{ postgresql = {{ source = "cyrilgdn/postgresql" }} }}
        }}
        variable "password" {{ default = "one" }}
        resource "terraform_data" "server" {{ input = {server.port} }}
        resource "terraform_data" "password" {{
          triggers_replace = var.password
          provisioner "local-exec" {{
            command = "{shlex.join(server.psql)} \\"alter role admin password '${{var.password}}'\\""
          }}
        }}
        provider "postgresql" {{
          host     = "127.0.0.1"
          port     = terraform_data.server.output
          username = "admin"
          password = var.password
          sslmode  = "disable"
        }}
        resource "postgresql_role" "shop" {{
          name       = "shop"
          depends_on = [terraform_data.password]
        }}
        """,
    )
    project.init()
    project.apply()
    project.terraform("plan", "-var=password=two", fails="password authentication failed")
    project.apply("-var=password=two")
    project.converged("-var=password=two")


def test_a_service_becomes_a_load_balancer_and_its_address_is_waited_for(project):
    project.use("stand_in", "app", "ingress")
    project.edit("ingress.tf", '"LoadBalancer"', '"ClusterIP"')
    project.write("record.tf", RECORD)
    project.write("stages.yaml", "retry: {delay: 1s}")
    project.deploy()
    project.edit("ingress.tf", "port = 443", "port = 8443")
    project.tfstage("plan", "-var=public=true", fails="Invalid index")

    project.edit("ingress.tf", '"ClusterIP"', '"LoadBalancer"')
    run = project.start("apply", "-auto-approve", "-var=public=true")
    wait_for_output(project, run, "Waiting up to 10m0s for a value in kubernetes_service_v1.ingress.status")
    status = {"loadBalancer": {"ingress": [{"hostname": "lb.example.com"}]}}
    project.cluster().request(
        f"{INGRESS}/status", "PUT", project.cluster().request(INGRESS)[1] | {"status": status}
    )
    assert run.wait() == 0
    assert "lb.example.com" in project.read("terraform.tfstate")


@pytest.mark.exhaustive
def test_a_manifest_waits_for_the_namespace_of_its_dry_run(project):
    project.use("stand_in", "app", "operator")
    schema = project.read("chart/templates/crd.yaml").partition("          properties:")[0]
    project.write(
        "chart/templates/crd.yaml", f"{schema}          x-kubernetes-preserve-unknown-fields: true\n"
    )
    project.init()
    project.apply()
    widget = manifest("Widget", "second", "example.com/v1", {"namespace": "nwe"})
    project.write(
        "more.tf",
        f"""
        resource "kubernetes_namespace_v1" "new" {{
          metadata {{ name = "new" }}
        }}
        resource "kubernetes_manifest" "second" {{
          manifest   = {json.dumps(widget)}
          depends_on = [kubernetes_namespace_v1.new]
        }}
        """,
    )
    project.tfstage("plan", fails='namespaces "nwe" not found')
    project.edit("more.tf", "nwe", "new")
    project.apply()
    assert project.uid("/apis/example.com/v1/namespaces/new/widgets/second")


@pytest.mark.exhaustive
def test_a_look_up_waits_for_the_cluster_of_its_name_and_for_no_other(project):
    project.use("cluster", "lookup", "app")
    project.edit("lookup.tf", "digitalocean_kubernetes_cluster.main.name", '"mian"')
    project.init()
    project.tfstage("plan", fails="Unable to find cluster with name: mian")
    project.edit("lookup.tf", "mian", "main")
    project.apply()
    assert project.uid(SETTINGS)


def test_a_module_that_left_with_its_provider_block_gets_a_next_command_that_works(project):
    project.write(
        "inner/main.tf",
        'provider "random" { alias = "own" }\nresource "random_pet" "one" { provider = random.own }',
    )
    call = 'module "platform" { source = "./inner" }'
    project.write("main.tf", call)
    project.deploy()
    project.write("main.tf", 'resource "random_pet" "other" {}')
    project.init()
    output = project.apply(fails="Next: put module.platform back in the configuration, then run:")
    project.write("main.tf", call)
    paste(project, next_command(output))
    assert not project.addresses()

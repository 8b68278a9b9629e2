"""What keeps a run of several roots from losing or inventing anything."""

import shutil
from pathlib import Path

import pytest
import yaml

from tests.lab.folder import (
    FILE,
    FILLED,
    contents,
    host_settings,
)
from tests.lab.names import ALLOW_STAND_IN, ELSEWHERE, NAMESPACE, STAND_IN
from tests.lab.observe import ids
from tests.lab.plain import BOOTSTRAP, deploy, stored, stored_ids
from tests.lab.reasons import DECLINED, SCRIPT_FAILED, UNASKED
from tests.lab.roots import roots
from tests.lab.staged import forget_events, logged


def test_a_cluster_renamed_without_moved_meets_the_guard_for_other_roots(project, platform):
    project.edit("platform/folder.tf", '"terraform_data" "cluster"', '"terraform_data" "renamed"')
    project.edit("platform/folder.tf", "mkdir $", "sleep 1; mkdir $")
    project.write("stages.yaml", project.read("stages.yaml").replace(STAND_IN, "terraform_data.renamed"))
    output = project.apply(fails=UNASKED)
    assert project.log("events") == []
    assert f"add --allow-replace=platform:{STAND_IN}" in output


def test_an_output_that_was_never_applied_is_not_passed_as_null(project):
    apps = 'variable "name" {}\n' + logged("apps", "triggers_replace = var.name")
    roots(project, {"network": logged("network"), "apps": apps.replace("{}", '{ default = "blue" }', 1)})
    project.tfstage("init")
    project.apply()
    forget_events(project)
    named = logged("network") + 'output "name" { value = "blue" }'
    roots(project, {"network": named, "apps": apps}, apps={"inputs": {"name": "network.name"}})
    project.apply("--root=apps", fails="network.name does not exist yet")
    assert project.log("events") == []


def test_a_cluster_is_not_switched_off_while_another_root_keeps_its_contents(project, platform):
    project.edit("platform/folder.tf", "  triggers_replace", "  count = 0\n  triggers_replace")
    settings = yaml.safe_load(project.read("stages.yaml"))
    del settings["roots"]["platform"]["hosts"]  # the ready check
    project.write("stages.yaml", yaml.safe_dump(settings))
    project.apply("--allow-replace=*", fails="the configuration keeps what is in it")
    assert (contents(project), project.log("events")) == (FILLED, [])


def test_another_root_is_not_drained_through_a_provider_that_points_elsewhere(project):
    project.use("stand_in", into="platform")
    project.use("regions", "app", into="apps")
    access = """
        variable "context" { default = "nyc1" }
        locals {
          access = {
            host                   = var.endpoints[var.context]
            token                  = var.credentials[var.context].token
            cluster_ca_certificate = var.credentials[var.context].authority
          }
        }
    """
    roots(project, {"platform": "", "apps": access}, apps={"lives_in": f"platform:{STAND_IN}"})
    for name in ("platform", "apps"):
        project.terraform(f"-chdir={name}", "init")
        project.terraform(f"-chdir={name}", "apply", "-auto-approve")
    project.cloud.create_stand_in("other", "fra1")
    project.terraform("-chdir=apps", "apply", "-auto-approve", "-var=context=fra1", "-state=other.tfstate")
    before = project.uid(NAMESPACE, "other")
    project.apply(
        ELSEWHERE,
        "-var=context=fra1",
        ALLOW_STAND_IN,
        "--on-replace=drain",
        fails="Cannot drain through a provider that connects somewhere else",
    )
    assert project.uid(NAMESPACE, "other") == before


def test_before_destroy_runs_before_the_roots_that_live_in_the_cluster_go(project, platform):
    settings = yaml.safe_load(project.read("stages.yaml"))
    look = ["sh", "-c", "ls $TF_VAR_folder > $LAB_LOGS/seen"]
    settings["roots"]["platform"]["hosts"][STAND_IN]["before_destroy"] = {"command": look}
    project.write("stages.yaml", yaml.safe_dump(settings))
    project.destroy()
    assert "settings" in project.log("seen")


def test_a_destroy_of_several_roots_that_failed_halfway_can_be_run_again(project):
    stuck = 'resource "terraform_data" "stuck" {\n provisioner "local-exec" {\n'
    stuck += ' when = destroy\n command = "test -e $LAB_LOGS/mended"\n}\n}\n'
    apps = 'variable "name" {\n type = string\n nullable = false\n}\n' + logged(
        "apps", 'input = "in-${var.name}"'
    )
    roots(
        project,
        {"network": stuck + 'output "name" { value = terraform_data.stuck.id }', "apps": apps},
        apps={"inputs": {"name": "network.name"}},
    )
    project.tfstage("init")
    project.apply()
    project.destroy(fails=SCRIPT_FAILED)
    (project.scratch / "mended").touch()
    project.destroy()
    assert ids(project, "network") == {}


def test_prevent_destroy_in_one_root_stops_the_destroy_of_all(project):
    base, kept = logged("network"), logged("database", "lifecycle { prevent_destroy = true }")
    roots(
        project,
        {"network": base, "data": kept, "apps": logged("apps")},
        data={"needs": ["network"]},
        apps={"needs": ["network"]},
    )
    project.tfstage("init")
    project.apply()
    forget_events(project)
    project.destroy(fails="lifecycle.prevent_destroy")
    assert project.log("events") == []


def test_a_host_that_a_tenant_root_has_is_guarded_before_anything_changes(project):
    network = (
        'variable "region" { default = "nyc1" }\n'
        + logged("network", "triggers_replace = var.region", "input = var.region")
        + 'output "region" { value = terraform_data.network.output }'
    )
    project.use("folder", "files", into="platform")
    project.edit("platform/files.tf", "  content ", f"  depends_on = [{STAND_IN}]\n  content ")
    project.edit("platform/folder.tf", '"region" {', '"place" {')
    project.edit("platform/folder.tf", "var.region", "var.place")
    roots(
        project,
        {"network": network, "platform": ""},
        platform={
            "inputs": {"place": "network.region"},
            "hosts": host_settings(project, providers=["local"]),
        },
    )
    project.tfstage("init")
    project.apply()
    forget_events(project)
    assert "An unattended run does not destroy a live server unasked" in project.apply(
        ELSEWHERE, fails=UNASKED
    )
    assert "destroy cluster" not in project.log("events")


def test_a_root_that_lives_in_a_waiting_root_is_shown_before_it_is_emptied(project):
    network = (
        'variable "region" { default = "nyc1" }\n'
        + logged("network", "input = var.region")
        + 'output "region" { value = terraform_data.network.output }'
    )
    project.use("folder", into="platform")
    project.use("files", into="apps")
    project.edit("platform/folder.tf", '"region" {', '"place" {')
    project.edit("platform/folder.tf", "var.region", "var.place")
    roots(
        project,
        {"network": network, "platform": "", "apps": ""},
        platform={"inputs": {"place": "network.region"}, "hosts": host_settings(project)},
        apps={"lives_in": f"platform:{STAND_IN}"},
    )
    project.tfstage("init")
    project.apply()
    forget_events(project)
    output = project.tfstage("apply", ELSEWHERE, "-no-color", stdin="yes\nno\n", fails=DECLINED)
    assert "destroy cluster" not in project.log("events")
    assert FILE in output.rpartition("Do you want")[0].partition("Do you want")[2]


def test_a_second_key_on_the_cluster_runs_nothing_again_in_the_first_ones_root(project):
    clusters = 'resource "terraform_data" "cluster" { for_each = toset(["blue"]) }'
    script = BOOTSTRAP.replace(STAND_IN, "")
    deploy(project, clusters, root="platform")
    before = deploy(project, script, root="apps")
    modules = {"platform": clusters.replace('"blue"', '"blue", "green"'), "apps": script}
    roots(project, modules, apps={"lives_in": "platform"})

    project.apply()

    assert (stored_ids(project, "apps"), project.runs("bootstrap")) == (before, 1)
    assert len(stored(project, "platform")) == 2


def test_a_host_in_a_tenant_root_is_neither_tainted_nor_replaced_with_the_cluster(project):
    database = (
        logged("database")
        + """
        provider "terraform" { alias = "database" }
        resource "terraform_data" "table" { provider = terraform.database }
    """
    )
    platform = 'variable "region" { default = "nyc1" }' + logged("cluster", "triggers_replace = var.region")
    deploy(project, platform, root="platform")
    before = deploy(project, database, root="apps") and stored(project, "apps")
    hosts = {"terraform_data.database": {"providers": ["terraform.database"]}}
    roots(project, {"platform": platform, "apps": database}, apps={"lives_in": "platform", "hosts": hosts})

    output = project.apply("--root=platform", "--allow-replace=platform:*", ELSEWHERE)

    assert "apps:terraform_data.database" in output.partition("do not run again")[2]
    assert stored(project, "apps") == before


@pytest.mark.exhaustive
def test_destroy_forgets_what_was_in_a_gone_cluster_and_destroys_what_is_in_another(project):
    project.use("cluster", "direct", into="platform")
    project.init("platform")
    project.terraform("-chdir=platform", "apply", "-auto-approve")
    project.cloud.create_stand_in("other", "fra1")
    apps = "".join(
        f"""
        provider "kubernetes" {{
          alias                  = "{name}"
          host                   = "{project.cluster(name).url}"
          token                  = "{project.cluster(name).credentials.token}"
          cluster_ca_certificate = base64decode("{project.cluster(name).credentials.authority}")
        }}
        resource "kubernetes_namespace_v1" "{name}" {{
          provider = kubernetes.{name}
          metadata {{ name = "app" }}
        }}
        """
        for name in ("main", "other")
    )
    deploy(project, apps, root="apps")
    roots(project, {"platform": "", "apps": apps}, apps={"lives_in": "platform"})
    project.cloud.delete(project.cluster())

    for words in (["--root=apps"], []):
        assert "1 to destroy, 1 to forget" in project.tfstage("plan", "-destroy", *words)
    project.destroy()

    assert project.cluster("other").request(NAMESPACE)[0] == 404
    assert ids(project, "apps") == ids(project, "platform") == {}


def test_the_guard_names_a_root_that_lives_in_a_cluster_without_providers(project):
    shutil.copytree(Path(__file__).parents[2] / "examples/roots", project.dir, dirs_exist_ok=True)
    project.tfstage("init")
    project.apply()

    assert "terraform_data.cluster, which another root lives in." in project.apply(
        "-var=region=us", fails=UNASKED
    )

"""Hosts and users that no reference or plan shows are still guarded, and still go in order."""

import json
import re
import shlex

import pytest

from tests.lab.folder import FILE, contents, deploy_folder
from tests.lab.names import ALLOW_CLUSTER, CLUSTER, ELSEWHERE, SETTINGS
from tests.lab.reasons import UNASKED
from tests.lab.staged import NEW_ZONE, ZONE, deploy_two_stages, logged


def deploy_with_a_look_up_by_name(project):
    project.use("cluster", "lookup", "app")
    project.edit("lookup.tf", f"{CLUSTER}.name", '"main"')
    project.init()
    project.terraform("apply", "-auto-approve", f"-target={CLUSTER}")
    project.terraform("apply", "-auto-approve")


def test_a_looked_up_cluster_outlives_a_rename_and_a_failed_rebuild_is_finished(project):
    deploy_with_a_look_up_by_name(project)
    declared = project.read("cluster.tf")
    project.write("cluster.tf", declared.replace('r" "main"', 'r" "prod"').replace("r.main", "r.prod"))
    project.apply(fails="is not in the configuration, but still has contents")
    assert "delete main" not in project.cloud.events

    project.write("cluster.tf", declared)
    project.cloud.faults.append("invalid")
    project.apply(ELSEWHERE, ALLOW_CLUSTER, fails="Stopped partway")
    project.apply(ELSEWHERE)
    assert project.cluster().request(SETTINGS)[0] == 200


def test_a_cluster_that_a_look_up_finds_by_its_name_alone_is_guarded_and_filled_again(project):
    deploy_with_a_look_up_by_name(project)

    project.apply(ELSEWHERE, fails=UNASKED)

    assert "kubernetes_config_map_v1.settings" in project.tfstage("plan", ELSEWHERE).split("Stage 2")[1]


def test_a_cluster_is_guarded_although_the_state_has_lost_its_contents(project):
    deploy_folder(project)
    project.terraform("state", "rm", FILE)

    project.apply(ELSEWHERE, fails="whose contents the configuration has, although the state does not")

    assert "settings" in contents(project)


def test_a_script_file_that_makes_a_cluster_is_read(project):
    project.write("up.sh", "kind create cluster --name dev")
    project.write(
        "main.tf",
        """
        resource "terraform_data" "kind" {
          provisioner "local-exec" { command = "sh ${path.module}/up.sh" }
        }
        provider "kubernetes" { config_path = "~/.kube/config" }
        resource "kubernetes_namespace_v1" "app" {}
        """,
    )

    assert "Host terraform_data.kind (cluster, candidate)" in project.tfstage("layers")


def test_a_tenants_host_that_must_not_go_protects_the_cluster_that_it_lives_in(project):
    project.write(
        "platform/main.tf",
        'variable "region" { default = "a" }\n' + logged("cluster", "triggers_replace = var.region"),
    )
    project.write("apps/main.tf", logged("database"))
    hosts = {"terraform_data.database": {"on_replace": "refuse"}}
    project.write(
        "stages.yaml",
        json.dumps({"roots": {"platform": {}, "apps": {"lives_in": "platform", "hosts": hosts}}}),
    )
    project.tfstage("init")
    project.apply()

    for command in (["apply", ELSEWHERE, "--allow-replace=*"], ["destroy", "--root=platform"]):
        project.tfstage(*command, "-auto-approve", fails="terraform_data.database must not be destroyed")

    assert project.log("events") == ["create cluster", "create database"]


@pytest.mark.parametrize(
    "trigger", [f"triggers_replace = {ZONE}.id", f"lifecycle {{ replace_triggered_by = [{ZONE}] }}"]
)
def test_a_user_with_unknown_keys_that_is_sure_to_be_replaced_must_go_first(project, trigger):
    deploy_two_stages(project, logged("server", "for_each = local.names", trigger))

    output = project.apply(
        NEW_ZONE, "-no-color", fails="would be destroyed while terraform_data.server still uses"
    )
    assert project.log("events") == []

    way_out = re.search(r"tfstage (destroy .*)", output)[1]
    project.tfstage(*shlex.split(way_out), stdin="yes\n")
    project.apply(NEW_ZONE)
    assert project.log("events") == ["destroy server", "destroy zone", "create zone", "create server"]

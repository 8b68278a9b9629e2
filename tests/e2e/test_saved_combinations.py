"""Saved plans, combined with replacements, destroys, workspaces and several roots."""

import json

import pytest

from tests.lab.engines import on_engine
from tests.lab.folder import (
    BOOTSTRAP,
    FILE,
    FILLED,
    contents,
    deploy_folder,
    use_folder,
)
from tests.lab.names import ALLOW_STAND_IN, ELSEWHERE, STAND_IN
from tests.lab.observe import ids, outputs
from tests.lab.reasons import SCRIPT_FAILED, UNASKED
from tests.lab.roots import roots
from tests.lab.staged import (
    NEW_ZONE,
    deploy_two_stages,
    logged,
    two_stages,
)


def test_a_waiting_roots_variable_file_cannot_change_after_the_plan(project):
    network = logged("network") + 'output "id" { value = terraform_data.network.id }'
    apps = (
        'variable "id" {}\nvariable "size" {}\n'
        + logged("apps", "input = var.size")
        + 'output "size" { value = var.size }'
    )
    roots(
        project,
        {"network": network, "apps": apps},
        apps={"inputs": {"id": "network.id"}, "var_files": ["prod.tfvars"]},
    )
    project.write("apps/prod.tfvars", 'size = "reviewed"')
    project.tfstage("init")
    project.tfstage("plan", "-out=saved")
    project.write("apps/prod.tfvars", 'size = "changed"')
    project.tfstage("apply", "saved", fails="has changed since it was made")
    assert outputs(project, "apps").get("size") != "changed"


def test_a_staged_plan_is_refused_in_another_workspace(project):
    two_stages(project)
    project.terraform("workspace", "new", "staging")
    project.tfstage("plan", "-out=saved")
    project.terraform("workspace", "new", "production")
    assert "staging" in project.tfstage("apply", "saved", fails="was made for the workspace")
    assert project.log("events") == []


def test_a_saved_destroy_takes_a_deposed_object_too(project):
    use_folder(project)
    project.write(
        "extra.tf",
        logged(
            "certificate",
            "triggers_replace = var.serial",
            "lifecycle { create_before_destroy = true }",
            run="test ${var.serial} = 1",
        )
        + 'variable "serial" { default = 1 }',
    )
    project.init()
    project.terraform("apply", "-auto-approve")
    project.terraform("apply", "-auto-approve", "-var=serial=2", fails=SCRIPT_FAILED)
    assert len([a for a in ids(project) if "certificate" in a]) == 2
    project.tfstage("plan", "-destroy", "-out=saved")
    project.tfstage("apply", "saved")
    assert ids(project) == {}


def test_a_saved_refresh_only_plan_records_a_vanished_host(project):
    project.write(
        "main.tf",
        """
        resource "local_file" "server" {
          filename = "server"
          content  = "up"
        }
        resource "terraform_data" "script" {
          depends_on = [local_file.server]
          provisioner "local-exec" { command = "true" }
        }
        resource "random_id" "inside" { byte_length = 2 }
    """,
    )
    project.write("stages.yaml", "hosts: {local_file.server: {providers: [random]}}")
    project.init()
    project.terraform("apply", "-auto-approve")
    project.remove("server")
    project.tfstage("plan", "-refresh-only", "-out=saved")
    project.tfstage("apply", "saved")
    assert "local_file.server" not in ids(project)


def test_a_saved_replacement_lists_what_a_rerun_replaces(project):
    deploy_folder(project, f'resource "terraform_data" "user" {{ triggers_replace = {BOOTSTRAP}.id }}')
    project.tfstage("plan", ELSEWHERE, ALLOW_STAND_IN, "-out=saved")
    project.tfstage("apply", "saved")
    assert contents(project) == FILLED


@on_engine("tofu", "oldest")
def test_a_targeted_plan_of_the_host_alone_can_be_applied(project):
    use_folder(project)
    project.write("extra.tf", f'data "local_file" "read" {{\n filename = {FILE}.filename\n}}\n')
    project.init()
    project.tfstage("plan", f"-target={STAND_IN}", "-out=saved")
    project.tfstage("apply", "saved")
    assert set(ids(project)) == {STAND_IN}


def test_a_saved_plan_that_deletes_everything_meets_the_guard(project):
    deploy_folder(project)
    for name in ("folder.tf", "files.tf"):
        text = project.read(name)
        for kind in ('"cluster" {', '"settings" {', '"bootstrap" {'):
            text = text.replace(kind, kind + "\n  count = 0")
        project.write(name, text)
    project.apply(fails=UNASKED)
    project.tfstage("plan", "-out=saved")
    project.tfstage("apply", "saved", fails=UNASKED)
    project.tfstage("apply", ALLOW_STAND_IN, "saved")
    assert ids(project) == {}


def test_a_staged_plan_is_applied_in_a_checkout_that_lacks_a_local_file(project):
    project.remote_state()
    deploy_two_stages(project, 'resource "local_file" "notes" {\n filename = "notes"\n content = "x"\n}\n')
    project.tfstage("plan", NEW_ZONE, "-out=saved")
    project.new_checkout()
    project.remove("notes")
    project.tfstage("apply", "saved")
    assert project.read("notes") == "x"


@pytest.mark.parametrize(
    "flags",
    [
        (ELSEWHERE, "--on-replace=drain", ALLOW_STAND_IN),
        (ELSEWHERE, "--root=platform", ALLOW_STAND_IN),
        (ELSEWHERE, "--root=platform", "--on-replace=drain", ALLOW_STAND_IN),
        ("-destroy",),
        ("-destroy", "--root=platform"),
        ("-refresh-only",),
        ("--root=apps",),
    ],
    ids=" ".join,
)
def test_saved_roots(project, platform, flags):
    project.tfstage("plan", *flags, "-out=saved")
    shown = json.loads(project.tfstage("show", "-json", "saved"))["resource_changes"]
    project.tfstage("apply", "saved")
    deleted = {change["address"] for change in shown if "delete" in change["change"]["actions"]}
    lost = {f"module.platform.{STAND_IN}", f"module.apps.{FILE}"} <= deleted
    assert lost == ("destroy cluster" in project.log("events")) == (flags[0] in (ELSEWHERE, "-destroy"))


def test_a_saved_plan_keeps_the_order_of_var_and_var_file(project):
    network = logged("network") + 'output "id" { value = terraform_data.network.id }'
    apps = 'variable "id" {}\nvariable "size" {}\noutput "size" { value = var.size }'
    roots(project, {"network": network, "apps": apps}, apps={"inputs": {"id": "network.id"}})
    project.write("prod.tfvars", 'size = "file"')
    project.tfstage("init")
    project.tfstage("plan", "-var=size=flag", "-var-file=prod.tfvars", "-out=saved")
    project.tfstage("apply", "saved")
    assert outputs(project, "apps")["size"] == "file"

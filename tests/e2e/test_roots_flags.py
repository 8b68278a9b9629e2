"""What reaches each of several roots: flags, a saved plan, outputs and secrets."""

import json

import pytest

from tests.lab.observe import outputs
from tests.lab.plain import OLD, RENAMED, TWO_STAGES, deploy, stored, stored_ids
from tests.lab.roots import roots
from tests.lab.staged import logged

RELEASE = 'resource "terraform_data" "release" {}'
DATABASE = 'variable "engine" { default = "15" }\n' + logged("database", "triggers_replace = var.engine")


def test_a_saved_plan_can_be_applied_one_root_at_a_time(project):
    roots(project, {"staging": RELEASE, "production": RELEASE})
    project.tfstage("init")
    project.tfstage("plan", "-out=saved")

    project.tfstage("apply", "--root", "staging", "saved")
    assert (set(stored(project, "staging")), stored(project, "production")) == ({"release"}, {})

    project.tfstage("apply", "--root", "production", "saved")
    assert set(stored(project, "production")) == {"release"}


def test_a_part_of_a_saved_plan_that_counts_on_the_rest_is_refused(project):
    roots(project, {"base": RELEASE, "apps": RELEASE, "other": RELEASE}, apps={"needs": ["base"]})
    project.tfstage("init")
    project.tfstage("plan", "--root=base", "--root=apps", "-out=saved")

    project.tfstage("apply", "--root=apps", "saved", fails='counts on its changes to "base"')
    project.tfstage("apply", "--root=other", "saved", fails='leaves the root "other" out')
    assert stored(project, "apps") == stored(project, "other") == {}


@pytest.mark.parametrize("words", ["-var=engine=17", "-var-file=own.tfvars -parallelism=1 -input=false"])
def test_a_root_obeys_its_own_tf_cli_args(project, words):
    before = deploy(project, DATABASE, "-var=engine=17", root="data")
    project.write("data/own.tfvars", 'engine = "17"')
    other = 'variable "engine" { default = "15" }\noutput "engine" { value = var.engine }'
    roots(project, {"data": DATABASE, "other": other}, data={"env": {"TF_CLI_ARGS_apply": words}})

    project.apply()

    assert (stored_ids(project, "data"), outputs(project, "other")) == (before, {"engine": "15"})


def test_a_flag_for_the_whole_run_is_refused_in_one_roots_tf_cli_args(project):
    roots(project, {"data": DATABASE}, data={"env": {"TF_CLI_ARGS": "-target=terraform_data.other"}})

    project.apply(fails="hold -target, which concerns the whole run")
    assert project.log("events") == []


def test_an_output_that_target_leaves_out_is_not_passed_as_null(project):
    platform = 'variable "size" { default = "small" }\noutput "size" { value = terraform_data.pool.output }\n'
    platform += 'resource "terraform_data" "pool" { input = var.size }\n'
    apps = 'variable "size" { default = "small" }\nvariable "network" { default = "private" }\n'
    apps += logged("database", "input = var.size", "triggers_replace = var.network")
    deploy(project, platform, root="platform")
    before = deploy(project, apps, root="apps")
    platform += (
        logged("network", 'input = "private"') + 'output "network" { value = terraform_data.network.output }'
    )
    inputs = {"size": "platform.size", "network": "platform.network"}
    roots(project, {"platform": platform.replace("small", "large"), "apps": apps}, apps={"inputs": inputs})

    project.apply(
        "-target=terraform_data.pool",
        "-target=terraform_data.database",
        fails="platform.network does not exist yet",
    )

    assert stored_ids(project, "apps") == before


def test_a_root_is_planned_again_after_one_that_it_needs_through_another(project):
    modules = {
        "build": 'variable "release" { default = "v1" }'
        + logged("image", "triggers_replace = var.release", run="printf ${var.release} > ../published"),
        "middle": RELEASE,
        "apps": 'resource "terraform_data" "app" { input = file("../published") }',
    }
    for name, text in modules.items():
        deploy(project, text, root=name)
    roots(project, modules, middle={"needs": ["build"]}, apps={"needs": ["middle"]})

    project.apply("-var=release=v2")

    assert "v2" in json.dumps(stored(project, "apps"))


def test_no_root_starts_once_a_state_could_not_be_saved(project):
    roots(project, {"first": logged("server"), "second": logged("server")})
    for name in ("first", "second"):
        project.remote_state(name, into=name)
    project.tfstage("init")
    backend = project.cloud.backend
    serve = backend.route
    backend.route = lambda method, *rest: (403, None) if method == "POST" else serve(method, *rest)

    project.apply("--jobs=1", fails="The state was NOT saved")
    assert project.log("events") == ["create server"]


def test_a_root_is_planned_again_after_one_that_changes_only_its_outputs(project):
    base = 'variable "size" { default = "small" }\noutput "size" { value = var.size }'
    apps = """
        locals { path = join("/", ["..", "base", "terraform.tfstate"]) }
        data "terraform_remote_state" "base" {
          backend = "local"
          config  = { path = local.path }
        }
        output "size" { value = data.terraform_remote_state.base.outputs.size }
    """
    deploy(project, base, root="base")
    deploy(project, apps, root="apps")
    roots(project, {"base": base, "apps": apps}, apps={"needs": ["base"]})

    project.apply("-var=size=large")

    assert outputs(project, "apps") == {"size": "large"}


def test_an_output_that_target_leaves_out_of_date_is_not_passed(project):
    base = 'variable "size" { default = "small" }\n' + RELEASE
    base += '\nresource "terraform_data" "pool" { input = var.size }\n'
    base += 'output "pool" { value = "${terraform_data.pool.output}-${terraform_data.release.id}" }'
    apps = 'variable "pool" {}\n' + logged("database", "input = var.pool")
    roots(project, {"base": base, "apps": apps}, apps={"inputs": {"pool": "base.pool"}})
    project.tfstage("init")
    project.apply()

    targets = ("-target=terraform_data.pool", "-target=terraform_data.database")
    project.apply("-var=size=large", *targets, fails="base.pool is out of date")


def test_a_roots_own_variable_file_counts_beside_one_of_the_same_name(project):
    module = 'variable "a" {}\nvariable "b" {}\noutput "both" { value = "${var.a}${var.b}" }'
    roots(project, {"data": module}, data={"env": {"TF_CLI_ARGS_apply": "-var-file=x.tfvars"}})
    project.write("x.tfvars", "a = 1")
    project.write("data/x.tfvars", "b = 2")
    project.tfstage("init")

    project.apply("-var-file=x.tfvars")

    assert outputs(project, "data") == {"both": "12"}


def test_a_saved_destroy_takes_a_root_only_after_those_that_need_it(project):
    roots(project, {"base": RELEASE, "apps": RELEASE}, apps={"needs": ["base"]})
    project.tfstage("init")
    project.apply()
    project.tfstage("plan", "-destroy", "-out=saved")

    project.tfstage("apply", "--root=base", "saved", fails='counts on its changes to "apps"')
    project.tfstage("apply", "--root=apps", "saved")
    assert (set(stored(project, "base")), stored(project, "apps")) == ({"release"}, {})


def test_a_run_in_which_a_root_cannot_be_planned_does_not_say_no_changes(project):
    roots(project, {"good": "locals {}", "bad": 'output "x" { value = var.missing }'})
    project.tfstage("init")

    output = project.tfstage("plan", fails="Reference to undeclared input variable")

    assert "No changes" not in output


def test_no_root_starts_once_an_edit_could_not_be_saved(project):
    project.remote_state("first", into="first")
    deploy(project, OLD, root="first")
    roots(project, {"first": TWO_STAGES + RENAMED, "second": logged("server")})
    project.tfstage("init")
    backend = project.cloud.backend
    serve = backend.route
    backend.route = lambda method, *rest: (403, None) if method == "POST" else serve(method, *rest)

    output = project.apply("--jobs=1", fails="Failed to persist state")

    assert "Restore access to the backend" in output
    assert "errored.tfstate" not in output
    assert project.log("events") == []

"""Later stages are previewed with the engine's own diff, against the cluster where it survives."""

import json
import re

import pytest

from tests.lab.engines import all_engines_if_exhaustive, on_engine
from tests.lab.kubernetes import TOKEN_PREFIX
from tests.lab.names import ALLOW_STAND_IN, ELSEWHERE, SETTINGS, STAND_IN
from tests.lab.observe import files_under, report
from tests.lab.reasons import NOT_REVIEWED, OTHER_VALUES
from tests.lab.staged import private_tmp

CONFIG_MAP, RELEASE, WIDGET = (
    "kubernetes_config_map_v1.settings",
    "helm_release.operator",
    "kubernetes_manifest.widget",
)
FROM_A_DATA_SOURCE = """
data "kubernetes_namespace_v1" "default" {
  metadata { name = "default" }
}
locals { uid = data.kubernetes_namespace_v1.default.metadata[0].uid }
resource "terraform_data" "dns" { input = local.uid }
"""
PAGE = "kubernetes_config_map_v1.page"
PAGES = """
resource "kubernetes_config_map_v1" "page" {
  for_each = fileset(path.module, "*.page")
  metadata { name = each.key }
  data = { text = file(each.key), code = "in ${join(",", fileset(".", "*.tf"))}" }
}
"""
THROUGH_A_NEW_SECRET = """
resource "kubernetes_secret_v1" "ci" {
  metadata { name = "ci" }
  data = { token = local.access.token }
}
provider "kubernetes" {
  alias                  = "ci"
  host                   = local.access.host
  token                  = kubernetes_secret_v1.ci.data.token
  cluster_ca_certificate = base64decode(local.access.cluster_ca_certificate)
}
resource "kubernetes_namespace_v1" "ci" {
  provider = kubernetes.ci
  metadata { name = "ci" }
}
"""


def resize(project):
    """The cluster survives, but its providers' connection is unknown until it has been updated."""
    project.edit("stand_in.tf", "{ region = var.region,", "{ nodes = 5, region = var.region,")


def previewed(project):
    return [
        {i["address"]: i["action"] for i in stage["items"]}
        for stage in report(project)["roots"][0]["preview"]
    ]


def shown_as_json(project):
    """It holds secrets, as the engine's does, so it must not pass through the test's output."""
    project.run(["sh", "-c", "tfstage show -json saved > ../plan.json"])
    return json.loads((project.scratch / "plan.json").read_text())


def headings(output):
    return re.findall(r"(?m)^Stage \d.*", output)


@all_engines_if_exhaustive
def test_a_resize_shows_each_later_change_and_its_drift_in_every_format(project):
    project.deploy("stand_in", "app", "operator")
    project.cluster().request(SETTINGS, "DELETE")
    resize(project)
    project.edit("operator.tf", "size = 1", "size = 7")
    tmp, before = private_tmp(project), {path: path.read_bytes() for path in files_under(project.dir)}

    output = project.tfstage("plan", "-no-color", "-out=saved", "--report=run.json", "--report=run.md")

    assert all(path.read_bytes() == content for path, content in before.items())
    assert {path.name for path in set(files_under(project.dir)) - before.keys()} == {
        "saved",
        "run.json",
        "run.md",
    }
    assert list(tmp.iterdir()) == []
    assert previewed(project) == [{STAND_IN: "update"}, {CONFIG_MAP: "create", WIDGET: "update"}]
    assert headings(output) == ["Stage 1 of 2: infrastructure", "Stage 2 of 2: in-cluster"]
    for text in (output, project.read("run.md"), project.tfstage("show", "-no-color", "saved")):
        assert "1 -> 7" in text and "deleted outside Terraform" in text
        assert "1 to add, 2 to change, 0 to destroy" in text
        assert "not planned yet" not in text and TOKEN_PREFIX not in text
    plan = shown_as_json(project)
    values = {one["address"]: one["values"] for one in plan["planned_values"]["root_module"]["resources"]}
    assert values[WIDGET]["manifest"]["spec"] == {"size": 7} and RELEASE in values
    assert "tfstage_pins" not in json.dumps(plan)

    assert headings(project.tfstage("apply", "-no-color", "saved")) == headings(output)
    project.converged()


def test_a_rebuild_shows_what_else_changes_and_its_report_counts_all_that_went(project):
    project.deploy("stand_in", "app", "operator")
    project.edit("operator.tf", "size = 1", "size = 7")

    output = project.tfstage("plan", "-no-color", ELSEWHERE, ALLOW_STAND_IN, "-out=saved", "--report=run.md")

    assert f"# {WIDGET} will be destroyed with the cluster, then created again" in output
    assert "1 -> 7" in output and "greeting" not in output
    assert "Destructive changes (5)" in project.read("run.md")

    applied = project.tfstage("apply", "-no-color", "saved", "--report=run.md")

    assert len(headings(applied)) == len(headings(output)) == 3
    assert "Destructive changes (5)" in project.read("run.md") and "5 destroyed" in project.read("run.md")


def test_a_new_cluster_shows_values_and_counts_custom_resources_with_literal_keys(project):
    project.use("stand_in", "app", "operator")
    project.edit("operator.tf", "  manifest = {", '  for_each = toset(["a", "b"])\n  manifest = {')
    project.init()

    output = project.tfstage("plan", "-no-color", "--report=run.json")

    assert '"greeting" = "hello"' in output and "Plan: 6 to add" in output
    assert previewed(project)[2] == {f'{WIDGET}["a"]': "create", f'{WIDGET}["b"]': "create"}


def test_a_connection_that_is_not_known_yet_costs_the_other_providers_nothing(project):
    project.deploy("stand_in", "app")
    resize(project)
    project.write("ci.tf", THROUGH_A_NEW_SECRET)
    project.cluster().request(SETTINGS, "DELETE")

    project.tfstage("plan", "--report=run.json")

    assert [stage[CONFIG_MAP] for stage in previewed(project) if CONFIG_MAP in stage] == ["create"]


@pytest.mark.exhaustive
def test_a_silent_cluster_is_no_evidence(project):
    project.deploy("stand_in", "app", "operator")
    resize(project)
    project.cluster().stop()

    output = project.tfstage("plan", "-no-color", "-out=saved", "--report=run.json")

    assert "Later stages could not be planned against their host" in output
    unknown = {address for stage in previewed(project)[1:] for address in stage}
    assert {action for stage in previewed(project)[1:] for action in stage.values()} == {"unknown"}
    assert {
        one["address"] for one in shown_as_json(project)["resource_changes"] if one.get("unknown")
    } == unknown
    events = map(json.loads, project.tfstage("plan", "-json").splitlines())
    changes = [event["change"] for event in events if event["type"] == "planned_change"]
    assert {one["resource"]["addr"] for one in changes if one["action"] == "unknown"} == unknown >= {RELEASE}


@on_engine("terraform", "tofu", pytest.param("oldest", marks=pytest.mark.exhaustive))
def test_a_provider_is_pinned_inside_a_module_above_the_root(project):
    project.use("app", into="../inside")
    project.write("../inside/in.tf", 'variable "access" {}\nlocals { access = var.access }\n')
    project.edit("../inside/app.tf", '"hello"', '"hello", path = abspath(path.module), cwd = path.cwd')
    project.write("main.tf", 'module "inside" {\n  source = "../inside"\n  access = local.access\n}\n')
    project.deploy("stand_in")
    resize(project)

    project.tfstage("plan", "--report=run.json")
    assert previewed(project) == [{STAND_IN: "update"}]

    project.cluster().request(SETTINGS, "DELETE")
    project.tfstage("plan", "--report=run.json")
    assert previewed(project)[1] == {f"module.inside.{CONFIG_MAP}": "create"}


@pytest.mark.parametrize("reviewed", ["hello", "reviewed"], ids=["unchanged", "updated"])
def test_a_file_that_changed_after_the_review_stops_the_run_before_its_first_stage(project, reviewed):
    project.use("stand_in", "app")
    project.edit("app.tf", '"hello"', 'file("greeting")')
    project.write("greeting", "hello")
    project.deploy()
    resize(project)
    project.write("greeting", reviewed)
    project.tfstage("plan", "-out=saved")
    project.write("greeting", "swapped")

    output = project.tfstage("apply", "-no-color", "saved", fails=OTHER_VALUES)

    assert f'{CONFIG_MAP}.data.greeting: "{reviewed}" -> "swapped"' in output
    assert "Nothing was changed." in output

    project.write("stages.yaml", re.search(r"(?s)  review:.*?\"\n", output)[0])
    project.tfstage("apply", "saved")
    assert project.cluster().request(SETTINGS)[1]["data"] == {"greeting": "swapped"}


def test_files_that_the_configuration_lists_are_those_of_the_real_folder(project):
    project.use("stand_in", "app")
    project.write("pages.tf", PAGES)
    project.write("a.page", "one")
    project.write("b.page", "two")
    project.deploy()
    resize(project)
    project.remove("b.page")

    project.tfstage("plan", "-out=saved", "--report=run.json")
    assert previewed(project)[1] == {f'{PAGE}["b.page"]': "delete"}

    project.write("b.page", "unseen")
    output = project.tfstage("apply", "-no-color", "saved", fails=NOT_REVIEWED)
    assert f'{PAGE}["b.page"]: update' in output and "Nothing was changed." in output


@pytest.mark.exhaustive
def test_the_uids_of_a_new_cluster_stop_no_saved_plan(project):
    project.use("stand_in", "app")
    project.deploy()
    project.write("uid.tf", FROM_A_DATA_SOURCE)
    project.edit("app.tf", '"hello"', "kubernetes_namespace_v1.app.metadata[0].uid, default = local.uid")
    project.deploy()

    project.tfstage("plan", ELSEWHERE, ALLOW_STAND_IN, "-out=saved", "--report=run.json")
    assert previewed(project)[1]["terraform_data.dns"] == "unknown"

    project.tfstage("apply", "saved")
    project.converged(ELSEWHERE)


def test_an_unattended_run_without_report_or_policy_makes_no_plan_for_a_preview(project):
    project.deploy("stand_in", "app")
    resize(project)

    output = project.apply("--verbose")

    assert len(re.findall(r"(?m)^\+ \S+ (?:-chdir\S+ )?plan ", output)) == 3  # a probe and each stage's own

"""A plan's outline comes from a private format, so each engine's own JSON is its oracle."""

import json
import zipfile

import pytest

from tests.lab.engines import ENGINES, on_engine
from tfstage.engine.outline import read_outline
from tfstage.engine.plan import parse_plan

BEFORE = """
resource "terraform_data" "same" { for_each = toset(["a.b", "grüße \\"x\\""]) }
resource "terraform_data" "updated" { input = 1 }
resource "terraform_data" "replaced" { triggers_replace = 1 }
resource "terraform_data" "asked" {}
resource "terraform_data" "tainted" {}
resource "terraform_data" "fewer" { count = 2 }
resource "terraform_data" "gone" {}
resource "terraform_data" "old_name" {}
resource "terraform_data" "first" {
  triggers_replace = 1
  lifecycle { create_before_destroy = true }
}
resource "local_file" "note" {
  filename = "note"
  content  = "a"
}
data "local_file" "dropped" { filename = "main.tf" }
"""
ADDED = """
variable "given" { type = any }
resource "terraform_data" "new" {}
resource "terraform_data" "imported" {}
data "local_file" "later" { filename = terraform_data.new.id }
import {
  to = terraform_data.imported
  id = "1"
}
moved {
  from = terraform_data.old_name
  to   = terraform_data.new_name
}
"""


def gist(changes):
    return {
        (c.address, c.deposed, c.change.actions, c.mode, c.type, c.previous_address, c.action_reason,
         c.change.importing is None)
        for c in changes
    }  # fmt: skip


@on_engine(*ENGINES, "oldest_tofu")
def test_an_outline_says_what_the_json_says(project):
    project.write("main.tf", BEFORE)
    project.deploy()
    state = json.loads(project.read("terraform.tfstate"))
    objects = {resource["name"]: resource["instances"] for resource in state["resources"]}
    objects["tainted"][0]["status"] = "tainted"
    objects["updated"].append(objects["updated"][0] | {"deposed": "00000001"})
    project.write("terraform.tfstate", json.dumps(state))
    project.remove("note")
    kept = "".join(line for line in BEFORE.splitlines(True) if not ("gone" in line or "dropped" in line))
    project.write("main.tf", kept.replace("= 1", "= 3").replace("= 2", "= 1").replace("old_", "new_") + ADDED)

    for flag, least in (("-replace=terraform_data.asked", 16), ("-destroy", 12), ("-refresh-only", 0)):
        project.terraform("plan", "-out=saved", flag, '-var=given={a = ["b", 1], c = null}')
        plan = parse_plan(project.terraform("show", "-json", "saved").encode())
        outline, variables = read_outline(project.dir / "saved")

        assert gist(outline.resource_changes) == gist(plan.resource_changes)
        assert gist(outline.resource_drift) == gist(c for c in plan.resource_drift if c.action != "no-op")
        assert variables == plan.variable_values() == {"given": {"a": ["b", 1], "c": None}}
        assert len(outline.resource_changes) >= least and outline.complete
    assert [change.address for change in outline.resource_drift] == ["local_file.note"]


@pytest.mark.parametrize(
    "edit",
    [
        pytest.param(lambda data: data + b"\xf8\x06\x01", id="a field from the future"),
        pytest.param(lambda data: data + b"\x18", id="cut short"),
        pytest.param(lambda data: data.replace(b"\x08\x03", b"\x08\x04", 1), id="another version"),
    ],
)
def test_a_plan_with_anything_unknown_has_no_outline(project, edit):
    project.write("main.tf", 'resource "terraform_data" "any" {}')
    project.init()
    project.terraform("plan", "-out=saved")
    with zipfile.ZipFile(project.dir / "saved") as saved, zipfile.ZipFile(project.dir / "odd", "w") as odd:
        odd.writestr("tfplan", edit(saved.read("tfplan")))

    assert read_outline(project.dir / "saved") and read_outline(project.dir / "odd") is None


def test_a_deposed_object_counts_as_destroyed_beside_the_creation_of_its_block(project):
    project.write("main.tf", 'resource "terraform_data" "a" {}')
    project.init()
    project.apply()
    state = json.loads(project.read("terraform.tfstate"))
    state["resources"][0]["instances"][0]["deposed"] = "00000001"
    project.write("terraform.tfstate", json.dumps(state))

    assert "Resources: 1 added, 0 changed, 1 destroyed" in project.apply()

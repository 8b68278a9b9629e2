"""A replacement of a host that only an unknown value forces."""

import re

import pytest

from tests.lab.engines import all_engines_if_exhaustive
from tests.lab.names import ALLOW_STAND_IN
from tests.lab.plain import CLUSTER, CONTENTS, LINK, deploy, stored_ids
from tests.lab.reasons import UNASKED

pytestmark = all_engines_if_exhaustive

MAIN = """
variable "tag" { default = "a" }
resource "terraform_data" "group" { input = var.tag }
data "local_file" "region" {
  filename   = "region"
  depends_on = [terraform_data.group]
}
resource "terraform_data" "network" { triggers_replace = data.local_file.region.content }
resource "terraform_data" "cluster" {
  triggers_replace = [terraform_data.network.id, data.local_file.region.content]
  # LIFECYCLE
}
resource "terraform_data" "pool" { triggers_replace = terraform_data.cluster.id }
"""
TAG = "-var=tag=b"


@pytest.fixture
def before(project):
    project.write("region", "nyc1")
    project.write("stages.yaml", LINK)
    return deploy(project, MAIN + CONTENTS)


def test_a_look_up_that_gives_the_same_value_costs_nothing_also_under_prevent_destroy(project, before):
    project.edit("main.tf", "# LIFECYCLE", "lifecycle { prevent_destroy = true }")
    shown = project.tfstage("plan", "-no-color", "-out=saved", TAG)
    assert "0 to destroy" in shown and "allow-replace" not in shown
    project.tfstage("apply", "saved")
    assert stored_ids(project) == before
    project.converged(TAG)


def test_a_look_up_that_gives_another_value_meets_the_guard_before_any_change(project, before):
    project.write("region", "ams3")
    assert "Nothing was changed" in project.apply(TAG, fails=UNASKED)
    project.apply(TAG, ALLOW_STAND_IN)
    assert stored_ids(project)["cluster"] != before["cluster"]


def test_a_value_that_the_first_stage_changes_meets_the_guard_after_that(project, before):
    script = 'triggers_replace = var.tag\nprovisioner "local-exec" { command = "printf ams3 > region" }'
    project.edit("main.tf", "{ input = var.tag }", f"{{\n{script}\n}}")
    project.apply(TAG, fails=UNASKED)
    assert stored_ids(project) == before | {"group": stored_ids(project)["group"]}


@pytest.mark.parametrize(("change", "is_real"), [(TAG, False), ("-var=region=ams3", True)])
def test_a_value_that_an_update_leaves_unknown(project, change, is_real):
    project.write("stages.yaml", LINK)
    shared = 'variable "tag" { default = "a" }\n'
    shared += 'resource "terraform_data" "shared" { input = [var.region, var.tag] }\n'
    cluster = CLUSTER.replace("= var.region", "= terraform_data.shared.output[0]")
    before = deploy(project, shared + cluster + CONTENTS)
    output = project.apply(change, fails=UNASKED if is_real else None)
    assert stored_ids(project) == before and ("Nothing was changed" in output) == is_real


def test_the_preview_has_the_real_changes_beside_a_false_replacement(project, before):
    project.edit("main.tf", "# LIFECYCLE", "input = 134")
    project.edit("main.tf", "= terraform_data.cluster.id", "= [terraform_data.cluster.id, 2]")
    shown = project.tfstage("plan", "-no-color", "-out=saved", TAG)
    assert re.search(r"input += 134", shown) and "Plan: 1 to add, 2 to change, 1 to destroy" in shown
    project.tfstage("apply", "saved")
    assert {name for name, new in stored_ids(project).items() if new != before[name]} == {"pool"}


def test_a_look_up_that_every_plan_puts_off_costs_no_cluster_either(project, before):
    project.edit("main.tf", "input = var.tag", "input = timestamp()")
    project.apply(ALLOW_STAND_IN, fails="A change never settles")
    assert stored_ids(project) == before

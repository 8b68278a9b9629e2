"""A run makes no engine call that it can do without, and reads an unrelated object at most twice."""

import re

from tests.lab.engines import ENGINES, on_engine
from tests.lab.names import ELSEWHERE
from tests.lab.upgrade import UPGRADE, deploy_blue, serving
from tests.lab.wrappers import calls, wrap_engine

UNRELATED = """
data "external" "unrelated" { program = ["sh", "-c", "echo read >> $LAB_LOGS/reads; echo {}"] }
resource "terraform_data" "unrelated" { input = data.external.unrelated.result }
"""


def test_an_upgrade_in_four_stages_reads_an_unrelated_object_twice(project):
    project.write("unrelated.tf", UNRELATED)
    deploy_blue(project)
    before = project.runs("reads")

    assert "Stage 4 of 4" in project.tfstage("apply", *UPGRADE, stdin="yes\n")

    assert (serving(project), project.runs("reads") - before) == ("ams3", 2)


def test_the_preview_of_a_rebuild_reads_an_unrelated_object_once(project):
    project.write("unrelated.tf", UNRELATED)
    project.deploy("stand_in", "app", "operator")
    before = project.runs("reads")

    assert "Stage 3 of 3" in project.tfstage("plan", ELSEWHERE)

    assert project.runs("reads") - before == 1


def test_a_stage_that_is_planned_by_target_still_counts_those_after_it(project):
    project.use("stand_in", "app", "operator")
    project.init()

    assert "Stage 2 of 3: in-cluster\n" in project.tfstage("apply", "-auto-approve", "-no-color")


def test_no_two_plans_of_a_root_read_a_data_source_at_once(project):
    program = '["sh", "-ec", "mkdir $LAB_LOGS/work; sleep 1; rmdir $LAB_LOGS/work; echo {}"]'
    project.write("build.tf", f'data "external" "build" {{ program = {program} }}')
    project.use("stand_in", "app")
    project.edit(
        "stand_in.tf", "  triggers_replace", "  depends_on = [data.external.build]\n  triggers_replace"
    )
    project.deploy()

    assert "Could not look" not in project.tfstage("plan", ELSEWHERE)


def test_a_saved_plan_that_destroys_nothing_is_applied_without_a_show(project):
    project.write("main.tf", 'resource "terraform_data" "any" {}')
    project.init()
    project.tfstage("plan", "-out=saved")
    wrap_engine(project)

    project.tfstage("apply", "saved")

    assert (calls(project, "show"), project.addresses()) == ([], {"terraform_data.any"})


@on_engine(*ENGINES, "oldest_tofu")
def test_only_a_plan_that_the_run_has_just_made_is_shown_without_the_providers_checksums(project):
    project.write("main.tf", 'resource "local_file" "note" {\nfilename = "note"\ncontent = "a"\n}')
    project.terraform("init")
    project.terraform("apply", "-auto-approve")
    project.tfstage("plan", "-destroy", "-out=saved")
    lock = project.dir / ".terraform.lock.hcl"
    wrong = re.sub(r'"h1:[^"]*"', f'"h1:{"A" * 43}="', lock.read_text())
    project.write("wrong.txt", wrong)
    wrap_engine(project, after="[[ $command != plan ]] || cp wrong.txt .terraform.lock.hcl")

    shown = project.tfstage("plan", "-no-color", "-destroy")

    assert "local_file.note will be destroyed" in shown and "override" not in shown
    project.tfstage("apply", "saved", fails="checksums")

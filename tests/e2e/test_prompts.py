"""What a person is asked, and what they read."""

import re

import pytest

from tests.lab.observe import ids, lines_starting, local_state, outputs, report, wait_until
from tests.lab.reasons import DECLINED
from tests.lab.staged import (
    AT_GATE,
    NEW_ZONE,
    RECORD,
    WWW,
    ZONE,
    deploy_two_stages,
    logged,
    open_gate,
    two_stages,
)
from tests.lab.terminal import on_terminal

TARGETING_WARNINGS = ("Resource targeting is in effect", "Applied changes may be incomplete")


def test_one_yes_approves_a_staged_run_that_reads_as_one(project):
    two_stages(project, f'output "names" {{ value = "has-${{join(",", keys({RECORD}))}}" }}')

    # A second prompt would meet the end of the input, and fail.
    output = project.tfstage("apply", "-no-color", stdin="yes\n")

    assert project.log("events") == ["create zone", "create record"]
    assert len(lines_starting(output, "Plan:")) == 1
    assert lines_starting(output, "Apply complete!") == [
        "Apply complete! Resources: 2 added, 0 changed, 0 destroyed."
    ]
    assert lines_starting(output, "Error: ") == []
    assert [warning for warning in TARGETING_WARNINGS if warning in output] == []
    assert output.index(RECORD) < output.index("Plan:") < output.index("Apply complete!")
    assert 'names = "has-www"' in output.partition("Apply complete!")[2]


@pytest.mark.parametrize(
    ("answer", "reason"),
    [("no\n", DECLINED), ("y\n", DECLINED), ("", "the input has ended")],
    ids=["no", "y", "eof"],
)
def test_anything_but_yes_changes_nothing(project, answer, reason):
    two_stages(project)
    output = project.tfstage("apply", "--report", "run.json", stdin=answer, fails=reason)
    assert RECORD in output
    assert ids(project) == {}
    assert report(project)["outcome"] == "refused"


def test_plan_shows_every_stage_and_writes_no_state(project):
    two_stages(project)
    output = project.tfstage("plan", "-no-color", "-detailed-exitcode", expect=2)
    assert re.search(rf"Stage 1 of 2.*{ZONE} will be created.*Stage 2 of 2.*{RECORD}", output, re.DOTALL)
    assert "not planned yet" in output
    assert len(lines_starting(output, "Plan:")) == 1
    assert local_state(project) == {}
    assert project.log("events") == []


@pytest.mark.parametrize(
    "change", ["-var=ttl=5", "-var=kind=AAAA", "-var=records=api"], ids=["update", "replacement", "deletion"]
)
def test_a_change_that_was_not_shown_is_asked_about(project, change):
    deploy_two_stages(project)
    before = ids(project)

    output = project.tfstage("apply", "-no-color", NEW_ZONE, change, stdin="yes\nno\n", fails=DECLINED)
    assert WWW in output
    assert project.log("events") == ["destroy zone", "create zone"]
    assert ids(project)[WWW] == before[WWW]
    project.terraform("plan", "-detailed-exitcode", NEW_ZONE, change, expect=2)

    project.tfstage("apply", "-var=generation=3", change, stdin="yes\nyes\n")
    project.converged("-var=generation=3", change)


def test_a_creation_that_was_not_shown_is_not_asked_about(project):
    deploy_two_stages(project)
    project.tfstage("apply", "-var=records=www,api", stdin="yes\n")
    assert project.log("events") == ["create record"]


def test_destroy_asks_once(project):
    deploy_two_stages(project)
    project.tfstage("destroy", stdin="no\n", fails="Destroy cancelled")
    assert project.log("events") == []
    output = project.tfstage("destroy", "-no-color", stdin="yes\n")
    assert project.log("events") == ["destroy record", "destroy zone"]
    assert lines_starting(output, "Destroy complete!") == ["Destroy complete! Resources: 2 destroyed."]


def test_a_missing_variable_is_asked_for_once(project):
    two_stages(project, 'variable "owner" {}\noutput "owner" { value = var.owner }')
    assert "owner" in project.apply("-input=false", fails="No value for required variable")
    assert ids(project) == {}

    project.tfstage("apply", stdin="Ada L\nyes\n")
    assert outputs(project) == {"owner": "Ada L"}
    assert WWW in ids(project)


def test_a_terminal_shows_progress_and_hides_a_sensitive_answer(project):
    two_stages(
        project,
        'variable "password" { sensitive = true }',
        'output "password" {\n  value = var.password\n  sensitive = true\n}',
        logged("slow", f"depends_on = [{RECORD}]", run=AT_GATE),
    )
    with on_terminal(project, "apply") as terminal:
        terminal.wait_for("password")
        wait_until(lambda: not terminal.echoes)
        terminal.type("open-sesame\n")
        terminal.wait_for("yes")
        approved = len(terminal.screen)
        terminal.type("yes\n")

        wait_until(lambda: terminal.screen and project.log("gate"))
        terminal.wait_for("terraform_data.slow", approved)
        assert "create slow" not in project.log("events")
        open_gate(project)

        terminal.finish()
        assert "open-sesame" not in terminal.screen
    assert outputs(project) == {"password": "open-sesame"}


def test_a_run_with_one_stage_reads_as_the_engines(project):
    project.write(
        "main.tf",
        """
        variable "size" { default = 1 }
        resource "terraform_data" "updated" { input = var.size }
        resource "terraform_data" "replaced" { triggers_replace = var.size }
        resource "terraform_data" "counted" { count = var.size }
        output "size" { value = var.size }
        """,
    )
    project.init()
    project.terraform("apply", "-auto-approve")
    state = project.read("terraform.tfstate")

    def main_lines(output):
        starts = (
            "  # ",
            "Plan:",
            "Changes to Outputs:",
            "Apply complete!",
            "Outputs:",
            "size =",
            "No changes.",
        )
        return [line for line in output.splitlines() if line.startswith(starts) or " -> " in line]

    args = ("apply", "-auto-approve", "-no-color", "-var=size=2")
    changed, unchanged = project.terraform(*args), project.terraform(*args)
    project.write("terraform.tfstate", state)
    output = project.tfstage(*args)

    assert main_lines(output) == main_lines(changed)
    assert "Stage 1" not in output
    assert main_lines(project.tfstage(*args)) == main_lines(unchanged)


def test_a_diagnostic_keeps_its_file_line_and_snippet(project):
    two_stages(project, 'resource "terraform_data" "bad" {\n  input = tonumber("seven")\n}')
    output = project.tfstage("plan", "-no-color", fails="Invalid function argument")
    assert "extra.tf line 2" in output
    assert 'input = tonumber("seven")' in output
    assert len(lines_starting(output, "Error: Invalid function argument")) == 1


def test_a_warning_of_the_configuration_is_shown(project):
    two_stages(project)
    project.write("terraform.tfvars", "misspelt = 1\n")
    output = project.apply("-no-color")
    assert "Warning:" in output
    assert "misspelt" in output


def test_the_targeting_warning_is_kept_for_a_user_who_targeted(project):
    two_stages(project)
    assert TARGETING_WARNINGS[0] in project.apply("-no-color", f"-target={RECORD}")

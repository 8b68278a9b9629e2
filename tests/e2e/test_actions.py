"""Terraform's `action` blocks."""

import json
import signal

from tests.lab.advice import next_command, paste
from tests.lab.observe import wait_until
from tests.lab.plain import OLD, TWO_STAGES
from tests.lab.reasons import INTERRUPTED
from tests.lab.roots import roots
from tests.lab.staged import FLAKY, retry_settings

ANNOUNCE = "action.local_command.announce"


def announced(script, settings="", waits="", event="after_create", condition=""):
    return f"""
action "local_command" "announce" {{
  {settings}
  config {{
    command   = "sh"
    arguments = ["-c", {json.dumps(script)}]
  }}
}}
resource "terraform_data" "site" {{
  {waits}
  lifecycle {{
    action_trigger {{
      {condition and f"condition = {condition}"}
      events  = [{event}]
      actions = [{ANNOUNCE}]
    }}
  }}
}}
"""


def test_an_action_of_a_later_stage_is_previewed_shown_and_reported(project):
    script = "echo ${one(keys(terraform_data.record))} >> $LAB_LOGS/ran; echo $((6 * 7))-visitors"
    project.write("main.tf", TWO_STAGES + announced(script))
    project.init()

    assert ANNOUNCE in project.tfstage("plan", "-out=saved", "--report=../plan.md").partition("Stage 2")[2]
    assert ANNOUNCE in (project.scratch / "plan.md").read_text()
    assert not project.log("ran")

    assert "42-visitors" in project.tfstage("apply", "--report=../run.json", "saved")
    assert project.log("ran") == ["example"]
    assert json.loads((project.scratch / "run.json").read_text())["applied"]["invoked"] == 1


def test_a_failed_action_is_not_retried_away_and_the_next_command_runs_it(project):
    project.write("main.tf", announced(FLAKY))
    project.write("stages.yaml", retry_settings())
    project.init()

    output = project.apply("-no-color", fails="An action did not finish")
    assert project.runs("tries") == 1

    (project.scratch / "mended").touch()
    assert "1 invoked" in paste(project, next_command(output))
    assert project.runs("tries") == 2


def test_an_action_waits_for_the_host_of_its_provider(project):
    project.write(
        "main.tf",
        announced("echo announce >> $LAB_LOGS/order", "provider = local.inside")
        + """
provider "local" { alias = "inside" }
resource "terraform_data" "cluster" {
  provisioner "local-exec" { command = "sleep 1; echo cluster >> $LAB_LOGS/order" }
}
""",
    )
    project.write("stages.yaml", "hosts: {terraform_data.cluster: {providers: [local.inside]}}\n")
    project.init()

    project.apply()

    assert project.log("order") == ["cluster", "announce"]


RAN = "echo ran >> $LAB_LOGS/ran"


def test_a_replacement_that_its_condition_pulls_into_an_early_stage_keeps_its_action(project):
    project.write("main.tf", TWO_STAGES + announced(RAN, condition='terraform_data.zone.input != "off"'))
    project.init()
    project.apply()
    project.edit("main.tf", '"example"', '"other"')
    project.edit(
        "main.tf",
        "for_each = toset([terraform_data.zone.output])",
        "count = length(terraform_data.zone.output)",
    )

    project.apply("-replace=terraform_data.site")

    assert project.runs("ran") == 2


def test_a_condition_that_is_known_only_after_apply_needs_a_local_value(project):
    wanted = 'terraform_data.zone.output == "example"'
    project.write("main.tf", TWO_STAGES + announced(RAN, condition=wanted))
    project.init()
    project.apply(fails="Put the condition in a local value")

    project.write(
        "main.tf", f"{TWO_STAGES}locals {{ wanted = {wanted} }}" + announced(RAN, condition="local.wanted")
    )
    project.apply()

    assert project.runs("ran") == 1


def test_an_interrupted_action_is_named_and_the_next_command_runs_it(project):
    script = f"[ -e $LAB_LOGS/begun ] || {{ touch $LAB_LOGS/begun; sleep 2; exit 1; }}; {RAN}"
    project.write("main.tf", announced(script))
    project.init()
    run = project.start("apply", "-auto-approve", "-no-color")
    wait_until((project.scratch / "begun").exists)

    run.send_signal(signal.SIGINT)
    output = project.wait_for_failure(run, INTERRUPTED)

    paste(project, next_command(output))
    assert project.runs("ran") == 1


def test_invoke_goes_only_to_the_root_that_has_the_action(project):
    roots(project, {"one": OLD, "two": announced(RAN)})
    project.tfstage("init")
    project.apply()

    project.apply(f"-invoke={ANNOUNCE}")

    assert project.runs("ran") == 2

"""`policy.command` judges the preview and then each stage's real plan."""

import json
import re
from pathlib import Path

import pytest

from tests.lab.observe import ids, report
from tests.lab.plain import TWO_STAGES

GUIDE = (Path(__file__).parents[2] / "docs/review.md").read_text()
IMAGES = """
variable "image" {}
resource "terraform_data" "zone" { input = var.image }
resource "terraform_data" "app" {
  for_each = toset([terraform_data.zone.output])
  input    = { image = "${each.key}:latest" }
}
"""
COUNTING = ["sh", "-c", 'cat > /dev/null; echo judged >> "$LAB_LOGS/policy"']


def use_policy(project, command, timeout="1m"):
    project.write("stages.yaml", json.dumps({"policy": {"command": command, "timeout": timeout}}))


@pytest.fixture
def conftest(project):
    """The manual's own example."""
    project.write("policy/images.rego", re.search(r"(?s)```rego\n(.*?)```", GUIDE)[1])
    project.write("stages.yaml", re.search(r"(?s)```yaml\n(policy:.*?)```", GUIDE)[1])
    project.env["PATH"] += f":{project.tools.conftest.parent}"
    return project


@pytest.mark.parametrize("command", [["plan", "-out=saved"], ["apply", "-auto-approve"], ["apply"]])
def test_conftest_stops_a_run_at_the_preview(conftest, command):
    conftest.write(
        "main.tf", TWO_STAGES + 'resource "terraform_data" "web" { input = { image = "web:latest" } }'
    )
    conftest.init()

    output = conftest.tfstage(
        *command,
        "-no-color",
        "--report=run.json",
        stdin="yes\n",
        fails="The policy does not pass the preview",
    )

    assert "The policy does not pass the preview" in output and "terraform_data.web uses web:latest" in output
    assert (report(conftest)["outcome"], ids(conftest)) == ("refused", {})
    assert not (conftest.dir / "saved").exists() and "Enter a value" not in output


def test_conftest_sees_a_value_that_only_an_earlier_stage_reveals(conftest):
    conftest.write("main.tf", IMAGES)
    conftest.init()
    conftest.tfstage("plan", "-var=image=web", "-out=saved")

    assert "uses web:latest" in conftest.tfstage("apply", "saved", fails="The policy does not pass")

    assert list(ids(conftest)) == ["terraform_data.zone"]


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        (["no-such-policy"], "Cannot start no-such-policy"),
        (["sh", "-c", "kill -KILL $$"], "exited with code -9"),
        (["sleep", "60"], "did not end within 1s"),
    ],
    ids=["missing", "crashes", "hangs"],
)
def test_a_policy_that_gives_no_answer_refuses(project, command, cause):
    project.write("main.tf", TWO_STAGES)
    project.init()
    use_policy(project, command, "1s")

    project.apply("--report=run.json", fails=cause)

    assert (report(project)["outcome"], ids(project)) == ("refused", {})


@pytest.mark.parametrize(("text", "times"), [('resource "terraform_data" "a" {}', 1), (TWO_STAGES, 3)])
def test_each_plan_is_judged_once(project, text, times):
    project.write("main.tf", text)
    project.init()
    use_policy(project, COUNTING)

    project.apply()

    assert project.runs("policy") == times


@pytest.mark.parametrize("command", [["apply", "saved"], ["destroy", "-auto-approve"]])
def test_the_engines_own_file_and_a_destroy_are_judged_too(project, command):
    project.write("main.tf", 'resource "terraform_data" "a" {}')
    project.init()
    project.apply()
    project.terraform("plan", "-destroy", "-out=saved")
    use_policy(project, ["sh", "-c", "! grep -q '\"delete\"'"])

    project.tfstage(*command, fails="The policy does not pass")

    assert list(ids(project)) == ["terraform_data.a"]


def test_a_secret_that_the_policy_prints_is_masked(project):
    project.write(
        "main.tf", 'resource "terraform_data" "a" { input = { key = sensitive(upper("hunter2-key")) } }'
    )
    project.init()
    use_policy(project, ["sh", "-c", "grep -o 'HUNTER2-...'; exit 1"])

    output = project.tfstage("plan", "-no-color", fails="The policy does not pass").partition(
        "exited with code 1"
    )[2]

    assert "(sensitive value)" in output and "HUNTER2" not in output


def test_one_roots_refusal_stops_every_root_before_it_starts(project):
    for name in ("one", "two"):
        project.write(f"{name}/main.tf", f'resource "terraform_data" "{name}" {{}}')
        project.init(name)
    policy = {"command": ["sh", "-c", "test -d two && ! grep -q terraform_data.two"]}
    project.write(
        "stages.yaml", json.dumps({"policy": policy, "roots": {"one": {}, "two": {"needs": ["one"]}}})
    )

    project.apply(fails="The policy does not pass")

    assert ids(project, "one") == ids(project, "two") == {}


def test_a_secret_is_masked_as_the_engine_spells_it(project):
    project.write("main.tf", 'resource "terraform_data" "a" { input = sensitive(upper("hunter2&<key>")) }')
    project.init()
    use_policy(project, ["sh", "-c", r"""! grep -o '"input":"[^"]*"' """])

    output = project.tfstage("plan", "-no-color", fails="The policy does not pass")

    assert '"input":"(sensitive value)"' in output and "HUNTER2" not in output

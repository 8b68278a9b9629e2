"""A later stage is held to its actions' arguments, and to what stands beside a path or a time."""

import textwrap

import pytest

from tests.lab.engines import all_engines_if_exhaustive
from tests.lab.plain import CLUSTER, LATE, LINK, TWO_STAGES, stored
from tests.lab.reasons import DECLINED, OTHER_VALUES

# The first stage runs "$LAB_LOGS/meanwhile", so that something can change after every early check.
FIRST = """
provider "terraform" { alias = "inside" }
resource "terraform_data" "first" {
  provisioner "local-exec" { command = "sh -c '. $LAB_LOGS/meanwhile'" }
}
"""
BESIDE = """
resource "terraform_data" "app" {
  provider = terraform.inside
  input    = "run ${file(pathexpand("~/image"))} in ${abspath(".")} ${abspath("../x")} ${plantimestamp()}"
}
"""
SITE = """
action "local_command" "announce" {
  config {
    command   = "sh"
    arguments = ["-c", "echo ${file("message")} ${abspath(".")} >> $LAB_LOGS/announced"]
  }
}
resource "terraform_data" "site" {
  provider = terraform.inside
  lifecycle {
    action_trigger {
      events  = [after_create]
      actions = [action.local_command.announce]
    }
  }
}
"""
# Of all this, only the image may stop a saved plan. The process ID is not read.
UNREACHED = """
data "external" "build" {
  program = ["sh", "build.sh"]
}
data "local_sensitive_file" "token" { filename = "token" }
resource "terraform_data" "app" {
  for_each = terraform_data.record
  input = {
    image = data.external.build.result.image
    at    = data.external.build.result.at
    token = data.local_sensitive_file.token.content
  }
}
"""
ARGUMENTS = "terraform_data.site.action.local_command.announce.config.arguments"


@pytest.fixture
def staged(project):
    project.write("main.tf", CLUSTER + FIRST)
    project.write("stages.yaml", LINK)
    project.write("../meanwhile", "true")
    project.write("message", "reviewed")
    return project


def test_another_checkout_excuses_its_path_and_nothing_beside_it(staged):
    staged.env["HOME"] = str(staged.scratch)
    staged.write("app.tf", BESIDE)
    staged.write("../image", "web:1")
    staged.init()
    staged.tfstage("plan", "-out=saved")
    staged.new_checkout()
    (staged.scratch / "image").write_text("web:2")

    staged.tfstage("apply", "saved", fails=OTHER_VALUES)

    (staged.scratch / "image").write_text("web:1")
    staged.tfstage("apply", "saved")
    assert f"web:1 in {staged.dir} " in stored(staged)["app"]["attributes"]["input"]["value"]


def test_the_prompt_asks_again_about_an_actions_arguments(staged):
    staged.write("site.tf", SITE)
    staged.write("../meanwhile", "printf unreviewed > message")
    staged.init()

    output = staged.tfstage("apply", "-no-color", stdin="yes\nno\n", fails=DECLINED)

    assert ARGUMENTS in output and not staged.log("announced")


def test_a_saved_plan_holds_an_action_in_another_checkout_unless_it_is_exempt(staged):
    staged.write("site.tf", SITE)
    staged.edit("site.tf", 'file("message")', "data.local_file.message.content")
    staged.write("data.tf", 'data "local_file" "message" { filename = "message" }')
    staged.init()
    staged.tfstage("plan", "-out=saved")
    staged.new_checkout()
    staged.write("message", "unreviewed")

    output = staged.tfstage("apply", "-no-color", "saved", fails=OTHER_VALUES)

    assert ARGUMENTS in output and not stored(staged)
    advice = textwrap.dedent(output[output.index("  review:") :].partition("\n\n")[0])
    staged.write("stages.yaml", LINK + advice)
    staged.tfstage("apply", "saved")
    assert staged.log("announced") == [f"unreviewed {staged.dir}"]


def test_an_action_that_no_plan_reaches_is_held_to_its_files(project):
    project.write("main.tf", TWO_STAGES + SITE.replace("provider = terraform.inside", LATE))
    project.write("message", "reviewed")
    project.init()
    project.tfstage("plan", "-out=saved")
    project.write("message", "unreviewed")

    output = project.tfstage(
        "apply", "-no-color", "saved", fails="A file has changed since the plan was saved"
    )

    assert f"{ARGUMENTS}: message" in output


@all_engines_if_exhaustive
def test_an_object_that_no_plan_reaches_is_held_to_the_data_that_it_reads(project):
    project.write("main.tf", TWO_STAGES + UNREACHED)
    project.write("build.sh", """printf '{"image": "%s", "at": "%s", "pid": "%s"}' $(cat image) $(pwd) $$""")
    project.write("image", "web:1")
    project.write("token", "first")
    project.init()
    assert "web:1" not in project.tfstage("plan", "-out=saved")
    project.new_checkout()
    project.write("token", "second")
    project.write("image", "web:2")

    output = project.tfstage("apply", "-no-color", "saved", fails="A data source has changed since the plan")

    assert "terraform_data.app.input.image: data.external.build" in output and not stored(project)
    project.write("image", "web:1")
    project.tfstage("apply", "saved")

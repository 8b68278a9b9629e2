"""A later stage is held to the values that were reviewed."""

import shutil
import textwrap
from pathlib import Path

import pytest

from tests.lab.engines import all_engines
from tests.lab.plain import CLUSTER, LINK, stored
from tests.lab.reasons import DECLINED, NOT_REVIEWED, OTHER_VALUES

SAVED = Path(__file__).parent / "saved"
# The first stage runs "$LAB_LOGS/meanwhile", so that something can change after every early check.
APP = """
provider "terraform" { alias = "inside" }
resource "terraform_data" "first" {
  provisioner "local-exec" { command = "sh -c '. $LAB_LOGS/meanwhile'" }
}
resource "terraform_data" "app" {
  provider = terraform.inside
  input    = {
    image = trimspace(file("image"))
    at    = plantimestamp()
    chart = abspath(".")
    key   = sensitive(plantimestamp())
  }
}
resource "terraform_data" "page" {
  provider = terraform.inside
  for_each = fileset(".", "*.page")
}
"""


@pytest.fixture
def app(project):
    project.write("main.tf", CLUSTER + APP)
    project.write("stages.yaml", LINK)
    project.write("image", "web:1")
    project.write("a.page", "")
    project.write("../meanwhile", "true")
    return project


@all_engines
def test_time_path_and_secrets_stop_no_plan_in_another_checkout(app):
    app.remote_state()
    app.init()
    assert '"web:1"' in app.tfstage("plan", "-out=saved").partition("Stage 2")[2]
    app.new_checkout()

    app.tfstage("apply", "saved")

    assert stored(app)["app"]["attributes"]["input"]["value"]["chart"] == str(app.dir)


@pytest.mark.parametrize(
    ("edit", "reason", "named"),
    [
        ("echo web:2 > image", OTHER_VALUES, 'terraform_data.app.input.image: "web:1" -> "web:2"'),
        ("touch b.page", NOT_REVIEWED, 'terraform_data.page["b.page"]: create'),
    ],
    ids=["value", "key"],
)
@pytest.mark.parametrize("when", ["before", "meanwhile"])
def test_a_saved_plan_stops_as_early_as_a_difference_can_be_seen(app, edit, reason, named, when):
    app.init()
    app.tfstage("plan", "-out=saved")
    app.run(["sh", "-c", edit]) if when == "before" else app.write("../meanwhile", edit)

    assert named in app.tfstage("apply", "-no-color", "saved", fails=reason)

    assert set(stored(app)) == (set() if when == "before" else {"cluster", "first"})


@pytest.mark.parametrize(
    ("block", "argument"),
    [
        ('input = templatefile("text", { id = terraform_data.cluster.id })', "input"),
        ('input = templatefile("text", { id = sensitive("hidden") })', "input"),
        ('input = yamlencode(merge(yamldecode(file("text")), { id = sensitive("hidden") }))', "input"),
        ('input = "${plantimestamp()} ${file("text")}"', "input"),
        ('for_each = toset([terraform_data.cluster.id])\ninput = { text = file("text") }', "input.text"),
    ],
    ids=["unknown", "masked", "merged", "varying", "unplanned"],
)
def test_a_file_is_held_where_its_value_is_not(app, block, argument):
    app.write("more.tf", f'resource "terraform_data" "more" {{\nprovider = terraform.inside\n{block}\n}}')
    app.write("text", "reviewed: true # ${id}")
    app.init()
    app.tfstage("plan", "-out=saved")
    app.write("text", "reviewed: false # ${id}")

    output = app.tfstage("apply", "-no-color", "saved", fails="A file has changed since the plan was saved")

    assert f"terraform_data.more.{argument}: text" in output and not stored(app)
    app.write("stages.yaml", LINK + textwrap.dedent(output[output.index("  review:") :].partition("\n\n")[0]))
    app.tfstage("apply", "saved")


def test_a_set_of_files_is_matched_as_the_engine_matches_it(app):
    names = 'join(",", fileset("conf", "[^_]*"))'
    app.edit("main.tf", "= plantimestamp()", f'= "${{terraform_data.cluster.id}} ${{{names}}}"')
    app.write("conf/a", "")
    app.init()
    app.tfstage("plan", "-out=saved")
    app.write("conf/.env", "")
    app.write("conf/_draft", "")

    output = app.tfstage("apply", "-no-color", "saved", fails="A file has changed since the plan was saved")

    assert "terraform_data.app.input.at: conf/.env" in output and "_draft" not in output


def test_a_secret_from_a_file_may_be_renewed(app):
    app.edit("main.tf", "sensitive(plantimestamp())", 'sensitive(file("token"))')
    app.write("token", "first")
    app.init()
    app.tfstage("plan", "-out=saved")
    app.write("token", "second")

    app.tfstage("apply", "saved")

    assert stored(app)["app"]["attributes"]["input"]["value"]["key"] == "second"


@pytest.mark.parametrize(("answer", "fails"), [("yes", None), ("no", DECLINED)])
def test_the_prompt_shows_the_difference_and_asks_again(app, answer, fails):
    app.init()
    app.write("../meanwhile", "echo web:2 > image")

    output = app.tfstage("apply", "-no-color", stdin=f"yes\n{answer}\n", fails=fails)

    assert output.count("Enter a value:") == 2
    assert 'terraform_data.app.input.image: "web:1" -> "web:2"' in output
    assert ("app" in stored(app)) == (answer == "yes")


def test_auto_approve_is_held_to_no_value_even_with_a_report(app):
    app.init()
    app.write("../meanwhile", "echo web:2 > image")

    app.apply("--report=run.md")

    assert stored(app)["app"]["attributes"]["input"]["value"]["image"] == "web:2"


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ("terraform_data.ap.input", 'Did you mean "terraform_data.app"?'),
        ("app", "Write a resource's address and an attribute"),
        ("apps:terraform_data.app.input", 'Unknown root "apps"'),
    ],
)
def test_a_wrong_exemption_is_named(app, entry, cause):
    app.write("stages.yaml", f"review:\n  ignore: ['{entry}']\n")

    output = app.tfstage("plan", "-no-color", fails=cause)

    assert cause in output and "stages.yaml line 2" in output


@pytest.mark.parametrize(
    ("version", "image", "fails"), [(1, "web:2", None), (2, "web:1", None), (2, "web:2", OTHER_VALUES)]
)
def test_a_plan_of_each_format_applies_under_its_own_rule(project, version, image, fails):
    """saved/README.md says how the files were made."""
    shutil.copytree(SAVED, project.dir, dirs_exist_ok=True)
    project.init()
    project.write("image", image)
    assert "terraform_data.app" in project.tfstage("show", "-json", f"format-{version}.plan")

    output = project.tfstage("apply", "-no-color", f"format-{version}.plan", fails=fails)

    assert ('"web:1" -> "web:2"' in output) == bool(fails)
    assert ("app" in stored(project)) == (not fails)

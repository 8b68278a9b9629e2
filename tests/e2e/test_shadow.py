"""The plan against the live cluster is made among links. No provider and no value may notice that."""

import json
import shutil

import pytest

from tests.lab.engines import on_engine
from tests.lab.names import STAND_IN
from tests.lab.observe import report

every_engine = on_engine(
    "terraform",
    *(pytest.param(name, marks=pytest.mark.exhaustive) for name in ("tofu", "oldest", "oldest_tofu")),
)
# The program tells a link from a file, and says where it runs and what it has of tfstage's variables.
LOOK = """
    seen="$(find src -type f) $(pwd) $(echo *.tf) ${TF_DATA_DIR-unset} $(env | grep -ci 'tfstage_[pr]')"
    echo "$(pwd -P) $(find src -type f)" >> "$LAB_LOGS/ran"
    printf '{"seen": "%s"}' "$seen"
"""
SEEN = """
data "external" "look" { program = ["sh", "look.sh"] }
data "external" "elsewhere" {
  program     = ["sh", "look.sh"]
  working_dir = abspath(path.root)
}
locals { template = "pages/outer.tpl" }
resource "kubernetes_config_map_v1" "seen" {
  metadata { name = "seen" }
  data = {
    look      = data.external.look.result.seen
    elsewhere = data.external.elsewhere.result.seen
    hashed    = sha1(abspath("../other"))
    cwd       = path.cwd
    page      = templatefile(local.template, {})
    module    = module.installed.paths
  }
}
"""
PAGE = '${abspath("chart")} ${abspath("../other")} ${join(",", fileset(".", "*.tf"))}'
DRIFTED = "kubernetes_config_map_v1.settings"


def previewed(project):
    stages = report(project)["roots"][0]["preview"]
    return [{item["address"]: item["action"] for item in stage["items"]} for stage in stages]


def resize_and_drift(project):
    """Only a plan against the live cluster can show the drift."""
    project.edit("stand_in.tf", "{ region = var.region,", "{ nodes = 5, region = var.region,")
    project.cluster().request("/api/v1/namespaces/app/configmaps/settings", "DELETE")


def install_a_module(project):
    """A module from an archive lands in the data folder, as one from a registry does."""
    project.write("../module/main.tf", 'output "paths" { value = "${path.module} ${abspath(path.root)}" }')
    archive = shutil.make_archive(project.scratch / "module", "zip", project.scratch / "module")
    project.write("module.tf", f'module "installed" {{ source = {json.dumps(f"file::{archive}")} }}')


@every_engine
@pytest.mark.parametrize("layout", ["unusual", pytest.param("plain", marks=pytest.mark.exhaustive)])
def test_programs_and_templates_see_the_real_folder(project, layout):
    if layout == "unusual":
        (project.scratch / "link").symlink_to(project.scratch)
        project.env["PWD"] = str(project.scratch / "link/root")
        folders = {"TF_DATA_DIR": "data", "TF_PLUGIN_CACHE_DIR": "cache", "TMPDIR": "t $'[x]"}
        for name, folder in folders.items():
            (project.scratch / folder).mkdir()
            project.env[name] = str(project.scratch / folder)
    project.write("src/handler.py", "")
    project.write("look.sh", LOOK)
    project.write("pages/outer.tpl", PAGE)
    project.write("seen.tf", SEEN)
    install_a_module(project)
    project.deploy("stand_in", "app")
    resize_and_drift(project)

    project.tfstage("plan", "-out=../saved", "--report=run.json")

    assert previewed(project) == [{STAND_IN: "update"}, {DRIFTED: "create"}]
    assert set(project.log("ran")) == {f"{project.dir} src/handler.py"}
    project.tfstage("apply", "../saved")
    project.converged()


@pytest.mark.exhaustive
def test_a_provider_that_cannot_be_started_in_the_real_folder_gets_no_shadow(project):
    project.write("src/handler.py", "")
    project.write("look.sh", LOOK)
    project.write("look.tf", 'data "external" "look" { program = ["sh", "look.sh"] }')
    project.use("stand_in", "app")
    project.edit("app.tf", '"hello"', "data.external.look.result.seen")
    project.deploy()
    resize_and_drift(project)
    built = next(project.dir.glob(".terraform/providers/*/hashicorp/external/*/*/"))
    overrides = f'dev_overrides {{\n"hashicorp/external" = "{built}"\n}}'
    project.write("../dev.tfrc", f"provider_installation {{\n{overrides}\ndirect {{}}\n}}\n")
    project.env["TF_CLI_CONFIG_FILE"] = str(project.scratch / "dev.tfrc")

    assert "dev_overrides for hashicorp/external" in project.tfstage("plan")

    assert set(project.log("ran")) == {f"{project.dir} src/handler.py"}


@pytest.mark.exhaustive
@on_engine("terraform", "tofu", "oldest", "oldest_tofu")
def test_a_provider_is_pinned_through_json_and_one_line_calls_with_checksums_locked(project):
    project.use("stand_in", "app", into="outer/inner")
    project.edit("outer/inner/app.tf", '"hello"', 'templatefile("${path.module}/page", {})')
    project.write("outer/inner/page", PAGE)
    project.write("outer/main.tf.json", '{"module": [{"inner": {"source": "./inner"}}]}')
    project.write("main.tf", 'module "outer" { source = "./outer" } # the end')
    for name, value in project.cloud.stand_in_variables.items():
        project.write(
            f"outer/inner/{name}_override.tf.json", json.dumps({"variable": {name: {"default": value}}})
        )
    project.terraform("init")
    project.terraform("apply", "-auto-approve")
    project.edit("outer/inner/stand_in.tf", "{ region = var.region,", "{ nodes = 5, region = var.region,")

    project.tfstage("plan", "-out=../saved", "--report=run.json")

    assert previewed(project) == [{f"module.outer.module.inner.{STAND_IN}": "update"}]
    project.tfstage("apply", "../saved")

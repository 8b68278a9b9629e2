"""Root modules that need no provider, in which terraform_data stands for a cluster and what is in it."""

import json
import shutil
import subprocess
from collections.abc import Callable

from tests.lab.observe import Json, instances
from tests.lab.project import Project

CLUSTER = """
variable "region" { default = "nyc1" }
resource "terraform_data" "cluster" { triggers_replace = var.region }
"""
# With LINK in stages.yaml, this lives in the cluster.
CONTENTS = """
provider "terraform" { alias = "inside" }
resource "terraform_data" "app" { provider = terraform.inside }
"""
LINK = "hosts:\n  terraform_data.cluster:\n    providers: [terraform.inside]\n"
BOOTSTRAP = """
resource "terraform_data" "bootstrap" {
  depends_on = [terraform_data.cluster]
  provisioner "local-exec" { command = "echo ran >> $LAB_LOGS/bootstrap" }
}
"""
# Adding these makes the next apply take two stages.
TWO_STAGES = """
resource "terraform_data" "zone" { input = "example" }
resource "terraform_data" "record" { for_each = toset([terraform_data.zone.output]) }
"""
LATE = "depends_on = [terraform_data.record]"
OLD = 'resource "terraform_data" "old" {}\n'
THEIRS = 'resource "terraform_data" "theirs" {}\n'


def moved(old: str, new: str) -> str:
    return f"moved {{\n  from = {old}\n  to = {new}\n}}\n"


# With TWO_STAGES this move lies outside the first stage, so the engine cannot make it there.
RENAMED = f'resource "terraform_data" "new" {{ {LATE} }}\n' + moved(
    "terraform_data.old", "terraform_data.new"
)


def stored(project: Project, root: str = ".") -> dict[str, Json]:
    """The objects of a local or remote state, by address without the type."""
    state = json.loads(project.terraform(f"-chdir={root}", "state", "pull").strip() or "{}")
    return {address.removeprefix("terraform_data."): one for address, one in instances(state).items()}


def stored_ids(project: Project, root: str = ".") -> dict[str, str]:
    return {name: one["attributes"]["id"] for name, one in stored(project, root).items()}


def deploy(project: Project, text: str, *args: str, root: str = ".") -> dict[str, str]:
    """Apply a main.tf with the engine alone."""
    project.write(f"{root}/main.tf", text)
    project.terraform(f"-chdir={root}", "init")
    project.terraform(f"-chdir={root}", "apply", "-auto-approve", *args)
    return stored_ids(project, root)


def colleague(project: Project, text: str, *args: str) -> Callable[[], bool]:
    """An engine command in another checkout, over the same remote state. It tells whether it succeeded."""
    folder = shutil.copytree(project.dir, project.scratch / "colleague")
    (folder / "main.tf").write_text(text)
    argv = [project.engine, *args]
    return lambda: subprocess.run(argv, cwd=folder, env=project.env, capture_output=True).returncode == 0

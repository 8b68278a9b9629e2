"""The cheapest host with contents: a folder, which parts/folder.tf makes and parts/files.tf fills."""

import json
from pathlib import Path

from tests.lab.names import STAND_IN
from tests.lab.project import Project

FILE, BOOTSTRAP = "local_file.settings", "terraform_data.bootstrap"
FILLED = {"settings", "bootstrapped"}


def folder(project: Project) -> Path:
    return project.scratch / "cluster"


def contents(project: Project) -> set[str]:
    return {path.name for path in folder(project).iterdir()}


def host_settings(project: Project, **more: object) -> dict[str, object]:
    """The value of `hosts` in stages.yaml. Also tells the parts where the folder is."""
    project.env["TF_VAR_folder"] = str(folder(project))
    ready = {"command": ["test", "-d", str(folder(project))], "timeout": "5s"}
    return {STAND_IN: {"ready": ready, **more}}


def use_folder(project: Project) -> None:
    """The host and its contents in one root module, not yet initialised."""
    project.use("folder", "files")
    project.edit("files.tf", "  content ", f"  depends_on = [{STAND_IN}]\n  content ")
    settings = {"retry": {"delay": "10ms"}, "hosts": host_settings(project, providers=["local"])}
    project.write("stages.yaml", json.dumps(settings))


def deploy_folder(project, *extra):
    use_folder(project)
    project.write("extra.tf", "\n".join(extra))
    project.init()
    project.terraform("apply", "-auto-approve")
    (project.scratch / "events").unlink(missing_ok=True)

"""A cluster with create_before_destroy, made of files: parts/blue_green.tf."""

import json

from tests.lab.folder import contents, folder, host_settings
from tests.lab.names import ALLOW_STAND_IN, ELSEWHERE, STAND_IN
from tests.lab.project import Project
from tests.lab.reasons import SCRIPT_FAILED
from tests.lab.staged import forget_events

UPGRADE = (ALLOW_STAND_IN, ELSEWHERE)
MACHINE, DNS = "local_file.machine", "terraform_data.dns"
WHOLE = {STAND_IN, MACHINE, DNS, "local_file.settings"}
PARKED = {f"module.retired.{STAND_IN}", f"module.retired.{MACHINE}"}


def deploy_blue(project: Project, **settings: object) -> None:
    project.use("blue_green")
    hosts = host_settings(project, providers=["local.inside"], **settings)
    project.write("stages.yaml", json.dumps({"retry": {"delay": "10ms"}, "hosts": hosts}))
    folder(project).mkdir()
    project.init()
    project.terraform("apply", "-auto-approve")
    forget_events(project)


def failing(project: Project, fault: str, *args: str) -> str:
    """An upgrade that fails for "no-quota" or "no-dns", which is then mended."""
    (project.scratch / fault).touch()
    output = project.apply("-no-color", *UPGRADE, *args, fails=SCRIPT_FAILED)
    (project.scratch / fault).unlink()
    return output


def alive(project: Project) -> set[str]:
    """The regions that have a cluster."""
    return contents(project) - {"dns", "settings"}


def serving(project: Project) -> str:
    """The region that the users are sent to. Asserts that they were never without a cluster."""
    region = (folder(project) / "dns").read_text().strip()
    assert region in alive(project)
    assert project.log("gaps") == []
    return region


def status(project: Project) -> dict:
    """What `status -json` says of the first root."""
    return json.loads(project.tfstage("status", "-json"))["roots"][0]

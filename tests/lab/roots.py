"""Several root modules in one project."""

import yaml

from tests.lab.folder import (
    host_settings,
)
from tests.lab.names import STAND_IN
from tests.lab.staged import (
    forget_events,
)


def roots(project, modules, **settings):
    """Write a folder for each root, and stages.yaml with the roots in this order."""
    for name, text in modules.items():
        project.write(f"{name}/main.tf", text)
    listed = {name: {"path": name, **settings.get(name, {})} for name in modules}
    project.write(
        "stages.yaml", yaml.safe_dump({"retry": {"delay": "10ms"}, "roots": listed}, sort_keys=False)
    )


def deploy_platform(project):
    project.use("folder", into="platform")
    project.use("files", into="apps")
    roots(
        project,
        {"platform": "", "apps": ""},
        platform={"hosts": host_settings(project)},
        apps={"lives_in": f"platform:{STAND_IN}"},
    )
    for name in ("platform", "apps"):
        project.terraform(f"-chdir={name}", "init")
        project.terraform(f"-chdir={name}", "apply", "-auto-approve")
    forget_events(project)

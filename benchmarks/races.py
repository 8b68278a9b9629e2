"""Work that tfstage and another tool both do, on real engines, providers and API servers.

Lock files keep their checksums, so each engine call costs what it costs a user.
"""

import itertools
import json
from dataclasses import replace
from functools import partial

from benchmarks.measure import Race
from tests.lab.actors import deployment, write_release
from tests.lab.names import ALLOW_CLUSTER, CLUSTER, NAMESPACE, WIDGET
from tests.lab.project import Project

APPLY = ("apply", "-auto-approve")
WAVES, ROOTS_PER_WAVE = 3, 4

# With the two objects of the "app" part, that makes 200.
OBJECTS = """
variable "revision" { default = 0 }

resource "kubernetes_config_map_v1" "many" {
  count = 198
  metadata {
    name      = "many-${count.index}"
    namespace = kubernetes_namespace_v1.app.metadata[0].name
  }
  data = { revision = count.index == 0 ? var.revision : 0 }
}
"""

UNRELATED = """
resource "digitalocean_tag" "unrelated" {
  count = 500
  name  = "tag-${count.index}"
}
"""

SMALL_ROOT = """
variable "upstream" { default = "" }

resource "terraform_data" "part" {
  count = 5
  input = "${var.upstream}/NAME"
}

output "trail" { value = terraform_data.part[0].output }
"""

DEPENDENCY = """
dependency "upstream" {
  config_path = "../NAME"
}

inputs = {
  upstream = dependency.upstream.outputs.trail
}
"""


def no_change(project: Project) -> Race:
    _deploy_objects(project)
    path = f"{NAMESPACE}/configmaps"
    objects = project.cluster().request(path)[1]["items"]

    def check() -> None:
        assert project.cluster().request(path)[1]["items"] == objects, "an object changed"

    return Race(partial(project.terraform, *APPLY), project.apply, check)


def one_change(project: Project) -> Race:
    _deploy_objects(project)
    revisions = itertools.count(1)

    def prepare() -> None:
        project.env["TF_VAR_revision"] = str(next(revisions))

    def check() -> None:
        _, first = project.cluster().request(f"{NAMESPACE}/configmaps/many-0")
        assert first["data"]["revision"] == project.env["TF_VAR_revision"], "the object did not change"

    return Race(partial(project.terraform, *APPLY), project.apply, check, prepare)


def one_change_against_a_saved_plan(project: Project) -> Race:
    """The floor for any tool that judges a plan before it is applied."""

    def plan_then_apply() -> None:
        project.terraform("plan", "-out=saved")
        project.terraform("apply", "saved")

    return replace(one_change(project), baseline=plan_then_apply)


def reviewed_resize(project: Project) -> Race:
    """The engine alone cannot plan the resize, so it plans the same root without."""
    project.write("unrelated.tf", UNRELATED)
    _deploy_objects(project, access="lookup")

    def preview() -> None:
        output = project.tfstage("plan", "-no-color", "-var=max_nodes=5", "-var=revision=1")
        assert "Plan: 0 to add, 2 to change" in output, "the preview lacks a change"
        assert "Stage 2" in output, "nothing waited"

    return Race(partial(project.terraform, "plan", "-detailed-exitcode"), preview)


def _deploy_objects(project: Project, access: str = "direct") -> None:
    project.use("cluster", access, "app")
    project.write("objects.tf", OBJECTS)
    project.terraform("init")
    project.terraform(*APPLY, f"-target={CLUSTER}")
    project.terraform(*APPLY)


def rebuild(project: Project) -> Race:
    regions = itertools.cycle(["ams3", "nyc1"])

    def script() -> None:
        project.terraform(*APPLY, f"-target={CLUSTER}")
        project.terraform(*APPLY, "-target=helm_release.operator")
        project.terraform(*APPLY)

    def prepare() -> None:
        project.env["TF_VAR_region"] = next(regions)

    def check() -> None:
        assert project.cluster().record["region"] == project.env["TF_VAR_region"], "the cluster did not move"
        project.uid(WIDGET)

    project.use("cluster", "direct", "app", "operator")
    project.terraform("init")
    script()
    return Race(script, partial(project.apply, ALLOW_CLUSTER), check, prepare)


def rebuild_among_unrelated(project: Project) -> Race:
    project.write("unrelated.tf", UNRELATED)
    return rebuild(project)


def roots(project: Project) -> Race:
    """Each root reads an output of one in the wave before. Both tools work on the same states."""
    names = [[f"wave{wave}_{n}" for n in range(ROOTS_PER_WAVE)] for wave in range(WAVES)]
    upstream = dict(zip(itertools.chain(*names[1:]), itertools.chain(*names), strict=False))
    settings = {}
    for name in itertools.chain(*names):
        before = upstream.get(name)
        settings[name] = {"path": name, "inputs": {"upstream": f"{before}.trail"} if before else {}}
        project.write(f"{name}/main.tf", SMALL_ROOT.replace("NAME", name))
        project.write(f"{name}/terragrunt.hcl", DEPENDENCY.replace("NAME", before) if before else "")
        project.remote_state(name, into=name)
        project.terraform(f"-chdir={name}", "init")
    project.write("stages.yaml", json.dumps({"version": 1, "roots": settings}))

    options = ["--all", "--non-interactive", f"--tf-path={project.engine}"]
    terragrunt = partial(project.run, [project.tools.terragrunt, "run", *options, "--", *APPLY])
    terragrunt()
    trail = project.terraform(f"-chdir={names[-1][0]}", "output", "-raw", "trail")
    assert trail == "".join(f"/{wave[0]}" for wave in names), "outputs did not reach the last wave"
    resources = {name: state["resources"] for name, state in project.cloud.states.items()}

    def check() -> None:
        now = {name: state["resources"] for name, state in project.cloud.states.items()}
        assert now == resources, "a resource changed"

    return Race(terragrunt, project.apply, check)


def reviewed_chart(project: Project) -> Race:
    """The engine alone shows only the version, and tfstage the 20 deployments that change too."""

    def chart(version: str) -> None:
        objects = [deployment(f"web-{number}", labels={"tier": version}) for number in range(20)]
        write_release(project, "shop", *objects, more=f'version = "{version}"')
        project.edit("shop/Chart.yaml", "0.1.0", version)

    def preview() -> None:
        assert "changes 20 objects" in project.tfstage("plan"), "the preview lacks the objects"

    chart("1.0.0")
    project.use("helm")
    _deploy_objects(project)
    chart("2.0.0")
    return Race(partial(project.terraform, "plan"), preview)

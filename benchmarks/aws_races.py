"""Races on a root in the shapes of the public EKS modules, with the real aws provider.

That provider is large, so each call of the engine costs seconds before it does any work.
"""

import itertools
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from moto.iam.models import iam_backends

from benchmarks.measure import Race
from benchmarks.races import APPLY
from tests.lab.eks import eks_modules
from tests.lab.names import SETTINGS, WIDGET
from tests.lab.project import Project

MORE = """
variable "revision" { default = 0 }
data "aws_eks_cluster_auth" "main" { name = module.eks.name }
resource "kubernetes_config_map_v1" "settings" {
  metadata {
    name      = "settings"
    namespace = kubernetes_namespace_v1.app.metadata[0].name
  }
  data = { revision = var.revision }
}
"""


def one_change(project: Project) -> Race:
    _set_up(project)
    _script(project)
    revisions = itertools.count(1)

    def prepare() -> None:
        project.env["TF_VAR_revision"] = str(next(revisions))

    def check() -> None:
        found = project.cluster("blue").request(SETTINGS)[1]["data"]["revision"]
        assert found == project.env["TF_VAR_revision"], "the object did not change"

    return Race(partial(_plan_then_apply, project.terraform), project.apply, check, prepare)


def one_saved_change(project: Project) -> Race:
    return replace(one_change(project), tfstage=partial(_plan_then_apply, project.tfstage))


def create(project: Project) -> Race:
    _set_up(project)

    def prepare() -> None:
        """Empty the cloud directly, since the provider waits for minutes when it deletes a cluster."""
        for cluster in list(project.cloud.clusters.values()):
            project.cloud.delete(cluster)
        iam_backends.reset()
        (project.dir / "terraform.tfstate").unlink(missing_ok=True)

    def check() -> None:
        project.uid(WIDGET, "blue")

    return Race(partial(_script, project), partial(project.tfstage, "apply", stdin="yes\n"), check, prepare)


def destroy(project: Project) -> Race:
    _set_up(project)

    def check() -> None:
        assert not (project.cloud.clusters or project.addresses()), "something is left"

    plain = partial(project.terraform, "destroy", "-auto-approve")
    return Race(plain, project.destroy, check, partial(_script, project))


def _set_up(project: Project) -> None:
    """The providers take their token from a data source, and no value differs in every plan."""
    project.on_close(eks_modules(project))
    token = "var.credentials.nyc1.token"
    project.edit("main.tf", token, f'data.aws_eks_cluster_auth.main.token == "" ? "" : {token}')
    project.write("main.tf", project.read("main.tf").partition('data "aws_ecrpublic')[0] + MORE)
    project.remove(".terraform.lock.hcl")
    project.terraform("init")


def _script(project: Project) -> None:
    project.terraform(*APPLY, "-target=module.eks", "-target=module.addons")
    project.terraform(*APPLY, "-target=helm_release.operator")
    project.terraform(*APPLY)


def _plan_then_apply(tool: Callable[..., str]) -> None:
    tool("plan", "-out=saved")
    tool("apply", "saved")

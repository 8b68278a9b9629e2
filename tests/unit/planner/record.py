"""Records real engine output for the planner's tests: `python -m tests.unit.planner.record`.

Each case is a folder in recordings/, with the configuration and what the engine said about it. Those that
start with eks_ share tests/lab/parts/eks. The argument `eks` or `cluster` records only one of the two sets.
"""

import json
import shutil
import socket
import sys
import tempfile
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from tests.lab.eks import eks_modules
from tests.lab.kubernetes import Datacentre
from tests.lab.names import CLUSTER, ELSEWHERE
from tests.lab.project import PARTS, Project
from tests.lab.tools import Tools
from tests.unit.planner import trimming

RECORDINGS = Path(__file__).parent / "recordings"
CONTENTS = ("app", "operator", "bootstrap")

LATE_POOL = """
resource "digitalocean_kubernetes_node_pool" "late" {
  cluster_id = digitalocean_kubernetes_cluster.main.id
  name       = "late"
  size       = "s-2vcpu-2gb"
  node_count = 1
  depends_on = [helm_release.operator]
}
"""
COUNTED = """
terraform {
  required_providers {
    digitalocean = { source = "digitalocean/digitalocean" }
  }
}

variable "clusters" { default = 1 }

resource "digitalocean_kubernetes_cluster" "main" {
  count   = var.clusters
  name    = "main"
  region  = "nyc1"
  version = "1.34.3-do.0"

  node_pool {
    name       = "default"
    size       = "s-2vcpu-2gb"
    node_count = 1
  }
}

provider "kubernetes" {
  host                   = try(local.access.host, null)
  token                  = try(local.access.token, null)
  cluster_ca_certificate = try(base64decode(local.access.cluster_ca_certificate), null)
}

locals {
  access = one(digitalocean_kubernetes_cluster.main[*].kube_config[0])
}

resource "kubernetes_namespace_v1" "app" {
  count = var.clusters
  metadata { name = "app" }
}
"""
UNKNOWN_KEYS = """
resource "terraform_data" "zones" {
  input = ["a", "b"]
}

resource "terraform_data" "record" {
  for_each = toset(terraform_data.zones.output)
}

resource "terraform_data" "summary" {
  input = length(terraform_data.record)
}

resource "terraform_data" "unrelated" {}
"""


def configure(project: Project, *parts: str, extra: str = "") -> None:
    texts = [(PARTS / f"{part}.tf").read_text() for part in parts]
    project.write("main.tf", "\n".join([*texts, extra.lstrip()]).strip() + "\n")


def apply(project: Project, *flags: str) -> None:
    project.terraform("apply", "-auto-approve", "-no-color", *flags)


def record(project: Project, case: str, **plans: list[str]) -> None:
    """`plans` has the flags of each plan to make, by the name that the tests use for it."""
    state = project.dir / "terraform.tfstate"
    found = {"state": trimming.state(json.loads(state.read_text()) if state.exists() else {})}
    for name, flags in plans.items():
        events = project.terraform("plan", "-json", "-input=false", "-out=plan", *flags, expect=None)
        found[name] = {"events": trimming.events(events), "plan": trimming.plan(show(project))}
    folder = RECORDINGS / case
    folder.mkdir(parents=True, exist_ok=True)
    if not case.startswith("eks_"):
        shutil.copy(project.dir / "main.tf", folder)
    (folder / "engine.json").write_text(trimming.anonymous(trimming.layout(found), project.scratch) + "\n")


def show(project: Project) -> dict:
    """Through a file, because the lab fails any command that prints a token."""
    project.run(["sh", "-c", '"$0" show -json plan > plan.json', project.engine])
    return json.loads(project.read("plan.json"))


def record_cluster(project: Project) -> None:
    configure(project, "cluster", "direct", *CONTENTS)
    shutil.copytree(PARTS / "chart", project.dir / "chart")
    project.init()
    record(project, "fresh", probe=[])
    apply(project, f"-target={CLUSTER}")
    record(project, "missing_crd", probe=[])
    apply(project, "-target=helm_release.operator")
    apply(project)
    record(project, "running", probe=["-var=max_nodes=5"], refresh=["-refresh-only"])
    record(project, "replace", probe=[ELSEWHERE], lookahead=[ELSEWHERE, "-refresh=false"])

    configure(project, "cluster", "lookup", *CONTENTS)
    apply(project)
    record(project, "resize", probe=["-var=max_nodes=5"])

    configure(project, "cluster", "direct", *CONTENTS, extra=LATE_POOL)
    apply(project)
    record(project, "late_pool", probe=[ELSEWHERE], lookahead=[ELSEWHERE, "-refresh=false"])

    configure(project, "cluster", "direct", *CONTENTS)
    apply(project)
    project.cloud.delete(project.cluster())
    record(project, "vanished", probe=[], refresh=["-refresh-only"])

    project.remove("terraform.tfstate")
    configure(project, extra=COUNTED)
    apply(project)
    off = "-var=clusters=0"
    inspection = [off, "-refresh-only", "-target=kubernetes_namespace_v1.app"]
    record(project, "count_zero", probe=[off], lookahead=[off, "-refresh=false"], inspection=inspection)

    project.remove("terraform.tfstate")
    configure(project, extra=UNKNOWN_KEYS)
    record(project, "unknown_keys", probe=[])


def record_eks(project: Project) -> None:
    with eks_modules(project):
        record(project, "eks_fresh", probe=[])
        record(project, "eks_cilium", probe=["-var=network_chart=cilium"])
        apply(project, "-target=module.eks", "-target=module.addons", "-target=helm_release.operator")
        apply(project)
        record(project, "eks_token", probe=[])
        for case, flag in (
            ("eks_new_name", "-var=name=green"),
            ("eks_same_name", "-var=service_cidr=10.1.0.0/16"),
        ):
            record(project, case, probe=[flag], lookahead=[flag, "-refresh=false"])


def kubeconfig(port: int) -> str:
    return json.dumps({
        "apiVersion": "v1", "kind": "Config", "current-context": "closed",
        "clusters": [{"name": "closed", "cluster": {"server": f"https://127.0.0.1:{port}"}}],
        "contexts": [{"name": "closed", "context": {"cluster": "closed"}}],
    })  # fmt: skip


def main(recorder: Callable[[Project], None]) -> None:
    with tempfile.TemporaryDirectory() as name, socket.socket() as closed:
        scratch = Path(name)
        tools = Tools(scratch)
        # A provider without its connection falls back on this, a port that refuses every call.
        closed.bind(("127.0.0.1", 0))
        (scratch / "kubeconfig").write_text(kubeconfig(closed.getsockname()[1]))
        with (
            closing(Datacentre()) as centre,
            closing(Project(tools, tools.terraform, centre, scratch)) as made,
        ):
            cloud = made.cloud
            made.env |= {**cloud.env, "KUBE_CONFIG_PATH": str(scratch / "kubeconfig")}
            recorder(made)


if __name__ == "__main__":
    recorders = {"cluster": record_cluster, "eks": record_eks}
    for chosen in sys.argv[1:] or recorders:
        main(recorders[chosen])

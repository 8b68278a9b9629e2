"""EKS on loopback, for the real aws provider. A stand-in of the mini cloud is each cluster, and moto is IAM.

As in EKS, a name is taken until its cluster is deleted, and a cluster with node groups cannot be deleted.
"""

import base64
import json
import logging
import re
import secrets
import shutil
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import unquote

from moto.iam.models import iam_backends
from moto.moto_server.werkzeug_app import create_backend_app
from werkzeug.serving import make_server
from werkzeug.wrappers import Request, Response

from tests.lab import install
from tests.lab.cloud import REGIONS, Cloud
from tests.lab.cluster import Cluster
from tests.lab.kubernetes import TOKEN_PREFIX, Json, Reply
from tests.lab.project import PARTS, Project

EKS, IN_MODULE = "aws_eks_cluster.main", "module.eks.aws_eks_cluster.this[0]"
PLUGIN_SECONDS = 30  # how long nodes wait for their network plugin

CONFIGURATION = """
variable "role" { default = "cluster" }
variable "protected" { default = false }

provider "aws" { region = "us-east-1" }

resource "aws_eks_cluster" "main" {
  name                = "main"
  role_arn            = "arn:aws:iam::123456789012:role/${var.role}"
  deletion_protection = var.protected
  vpc_config { subnet_ids = ["subnet-1", "subnet-2"] }
}

data "aws_eks_cluster_auth" "main" {
  name = aws_eks_cluster.main.name
}

locals {
  # The API server cannot verify an EKS token, so one is exchanged for the token that it accepts.
  signed_in = startswith(data.aws_eks_cluster_auth.main.token, "k8s-aws-v1.")
  access = {
    host                   = aws_eks_cluster.main.endpoint
    token                  = local.signed_in ? var.credentials.nyc1.token : null
    cluster_ca_certificate = aws_eks_cluster.main.certificate_authority[0].data
  }
}
"""

# What a cluster holds, by its path: the key in an answer, and the field that names one.
_PARTS = {
    "node-groups": ("nodegroup", "nodegroupName"),
    "addons": ("addon", "addonName"),
    "access-entries": ("accessEntry", "principalArn"),
}
_MISSING: Reply = 404, {"__type": "ResourceNotFoundException", "message": "Not found."}


class Aws:
    """`writes` lists each write, such as "create nodegroup blue" or "DeleteRole scaled-blue".

    `releases` has, for each of those, the Helm revisions that were in each cluster just before it.
    """

    def __init__(self, cloud: Cloud) -> None:
        self.writes: list[str] = []
        self.has_quota = True  # for another cluster
        self.releases: dict[str, dict[str, set[str]]] = {}
        self._cloud, self._lock = cloud, threading.Lock()
        self._moto = {service: create_backend_app(service) for service in ("iam", "sts")}

    def revisions(self, name: str) -> set[str]:
        """Such as "operator.v1"."""
        cluster = self._cloud.named(name)
        found = (cluster.request("/api/v1/secrets")[1] or {}).get("items", []) if cluster else []
        return {one["metadata"]["name"].removeprefix("sh.helm.release.v1.") for one in found}

    def answer(self, request: Request) -> Response:
        service = re.search(r"/([\w-]+)/aws4_request", request.headers["Authorization"])[1]
        if service in self._moto:
            return self._from_moto(service, request)
        if service == "ecr-public":
            token = base64.b64encode(f"AWS:{TOKEN_PREFIX}{secrets.token_hex(8)}".encode()).decode()
            status, body = 200, {"authorizationData": {"authorizationToken": token, "expiresAt": 4102444800}}
        else:
            path = [unquote(part) for part in request.environ["RAW_URI"].split("?")[0].split("/")[1:]]
            status, body = self._eks(request.method, path, json.loads(request.data or "{}"))
        return Response(json.dumps(body), status, content_type="application/json")

    def _from_moto(self, service: str, request: Request) -> Response:
        body, form = request.get_data(), request.form
        if not form["Action"].startswith(("Get", "List")):
            self._note(f"{form['Action']} {form.get('RoleName', '')}".strip())
        with self._lock:
            return self._moto[service].test_client().post("/", data=body, headers=dict(request.headers))

    def _note(self, write: str) -> None:
        self.releases[write] = {c.name: self.revisions(c.name) for c in list(self._cloud.clusters.values())}
        self.writes.append(write)

    def _eks(self, method: str, path: list[str], body: Json) -> Reply:
        cluster = self._cloud.named(path[1]) if path[1:] else None
        match method, path[2:]:
            case "POST", [] if path == ["clusters"]:
                return self._create(body)
            case "GET", [] if cluster:
                return 200, {"cluster": cluster.record}
            case "DELETE", [] if cluster:
                return self._delete(cluster)
            case "POST", [kind] if cluster and kind in _PARTS:
                return self._add(cluster, kind, body)
            case "GET" | "DELETE", [kind, name] if cluster and name in cluster.record.get(kind, ()):
                key, part = _PARTS[kind][0], cluster.record[kind][name]
                if method == "DELETE":
                    self._note(f"delete {key} {cluster.name}")
                    del cluster.record[kind][name]
                return 200, {key: part}
        return _MISSING

    def _create(self, request: Json) -> Reply:
        name = request["name"]
        self._note(f"create cluster {name}")
        if self._cloud.named(name):
            return 409, {
                "__type": "ResourceInUseException",
                "message": f"Cluster already exists with name: {name}",
            }
        if not self.has_quota:
            return 400, {"__type": "ResourceLimitExceededException", "message": "Too many clusters"}
        taken = {cluster.record["region"] for cluster in self._cloud.clusters.values()}
        self._cloud.create_stand_in(name, next(region for region in REGIONS if region not in taken))
        cluster = self._cloud.named(name)
        cluster.record |= request | {
            "arn": f"arn:aws:eks:us-east-1:123456789012:cluster/{name}",
            "status": "ACTIVE",
            "version": "1.34",
            "createdAt": int(time.time()),
            "certificateAuthority": {"data": cluster.credentials.authority},
            "identity": {"oidc": {"issuer": f"https://issuer.invalid/id/{cluster.id}"}},
            **{kind: {} for kind in _PARTS},
        }
        return 200, {"cluster": cluster.record}

    def _delete(self, cluster: Cluster) -> Reply:
        self._note(f"delete cluster {cluster.name}")
        if cluster.record["node-groups"]:
            return 409, {"__type": "ResourceInUseException", "message": "Cluster has nodegroups attached"}
        self._cloud.delete(cluster)
        return 200, {"cluster": cluster.record}

    def _add(self, cluster: Cluster, kind: str, request: Json) -> Reply:
        key, naming = _PARTS[kind]
        self._note(f"create {key} {cluster.name}")
        part = {
            "clusterName": cluster.name,
            "status": "ACTIVE",
            "createdAt": 1,
            "modifiedAt": 1,
            "type": "STANDARD",
        }
        if key == "nodegroup" and not self._nodes_come_up(cluster):
            issue = {"code": "NodeCreationFailure", "message": "Unhealthy nodes in the kubernetes cluster"}
            part |= {"status": "CREATE_FAILED", "health": {"issues": [issue]}}
        cluster.record[kind][request[naming]] = part | request
        return 200, {key: part | request}

    def _nodes_come_up(self, cluster: Cluster) -> bool:
        deadline = time.monotonic() + PLUGIN_SECONDS
        while "vpc-cni" not in cluster.record["addons"] and "cilium.v1" not in self.revisions(cluster.name):
            if time.monotonic() > deadline:
                return False
            time.sleep(0.2)
        return True


@contextmanager
def eks_host(project: Project) -> Iterator[Aws]:
    """Give a project an EKS cluster that defines `local.access`. `-var=role=other` replaces it."""
    project.write("eks.tf", CONFIGURATION)
    with _aws(project) as aws:
        yield aws


@contextmanager
def eks_modules(project: Project) -> Iterator[Aws]:
    """Give a project the root module in parts/eks, and initialise it."""
    shutil.copytree(PARTS / "eks", project.dir, dirs_exist_ok=True)
    with _aws(project) as aws:
        shutil.copytree(PARTS / "chart", project.dir / "chart")
        project.init()
        yield aws


@contextmanager
def _aws(project: Project) -> Iterator[Aws]:
    aws = Aws(project.cloud)
    logging.getLogger("werkzeug").setLevel(logging.WARNING)
    server = make_server("127.0.0.1", 0, Request.application(aws.answer), threaded=True)
    threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
    project.env |= {
        "TF_CLI_CONFIG_FILE": str(
            install.cli_config(["aws-provider", "cluster-providers", "other-providers"])
        ),
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{server.port}",
        "AWS_ACCESS_KEY_ID": "unused",
        "AWS_SECRET_ACCESS_KEY": "unused",
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    project.use("regions")
    try:
        yield aws
    finally:
        server.shutdown()
        iam_backends.reset()

"""EKS on loopback: moto answers the AWS API, and a stand-in of the mini cloud is each cluster."""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from flask import Response, request
from moto.eks.models import eks_backends
from moto.moto_server.werkzeug_app import create_backend_app
from werkzeug.serving import make_server

from tests.lab import install
from tests.lab.cloud import REGIONS, Cloud
from tests.lab.project import Project

EKS = "aws_eks_cluster.main"

CONFIGURATION = """
variable "role" { default = "cluster" }
variable "protected" { default = false }

provider "aws" {
  region                      = "us-east-1"
  access_key                  = "unused"
  secret_key                  = "unused"
  skip_credentials_validation = true
  skip_metadata_api_check     = true
  skip_requesting_account_id  = true
}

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


@contextmanager
def eks_host(project: Project) -> Iterator[None]:
    """Give a project an EKS cluster that defines `local.access`. `-var=role=other` replaces it."""
    app, cloud = create_backend_app("eks"), project.cloud
    app.after_request(lambda response: _with_real_cluster(cloud, response))
    server = make_server("127.0.0.1", 0, app, threaded=True)
    threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
    project.env |= {
        "TF_CLI_CONFIG_FILE": str(install.cli_config(["aws-provider", "cluster-providers"])),
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{server.port}",
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    project.write("eks.tf", CONFIGURATION)
    project.use("regions")
    try:
        yield
    finally:
        server.shutdown()
        eks_backends.reset()


def _with_real_cluster(cloud: Cloud, response: Response) -> Response:
    """Replace the endpoint and certificate that moto makes up, and add the settings that it drops."""
    record = json.loads(response.data or "{}").get("cluster")
    if not record:
        return response
    if request.method == "POST":
        cloud.create_stand_in(record["name"], REGIONS[0])
    cluster = cloud.named(record["name"])
    assert cluster
    if request.method == "POST":
        cluster.record |= json.loads(request.data)
    elif request.method == "DELETE":
        cloud.delete(cluster)
    record |= {
        "endpoint": cluster.url,
        "certificateAuthority": {"data": cluster.credentials.authority},
        "deletionProtection": cluster.record.get("deletionProtection", False),
    }
    response.data = json.dumps({"cluster": record})
    return response

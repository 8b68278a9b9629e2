"""A provider's connection to the new cluster is turned to the parked one, and takes no credential along."""

import base64

import msgspec
import pytest

from tfstage.engine.state import parse_state
from tfstage.graph.address import parse_address
from tfstage.kubernetes.connection import Connection, Plugin
from tfstage.planner.facts.inventory import Inventory
from tfstage.planner.hosts.predecessor import predecessor_for
from tfstage.planner.hosts.standing import named
from tfstage.run.observer.clusters import _turned_to
from tfstage.upgrades import Named

ROOT = """
variable "name" {}
resource "aws_eks_cluster" "main" { name = var.name }
data "aws_eks_cluster_auth" "main" { name = var.name }
provider "kubernetes" {
  host  = aws_eks_cluster.main.endpoint
  token = %s
}
resource "kubernetes_namespace" "app" {}
"""
MAIN = parse_address("aws_eks_cluster.main")


def resource(kind, attributes, mode="managed", module="", **more):
    instances = [{"attributes": attributes, **more}]
    return {"module": module, "mode": mode, "type": kind, "name": "main", "instances": instances}


def cluster(name):
    authority = [{"data": base64.b64encode(f"the CA of {name}".encode()).decode()}]
    return {
        "id": name,
        "name": name,
        "endpoint": f"https://{name}.example.com",
        "certificate_authority": authority,
    }


def inventory(topology, token, *resources):
    return Inventory(topology(ROOT % token), parse_state(msgspec.json.encode({"resources": resources})))


@pytest.mark.parametrize(
    ("token", "sent"),
    [
        ("data.aws_eks_cluster_auth.main.token", "read"),
        ("var.name", "read"),
        ("aws_eks_cluster.main.token", ""),
    ],
)
def test_the_address_the_authority_the_name_and_the_look_ups_are_the_old_clusters(topology, token, sent):
    stored = inventory(
        topology,
        token,
        resource("aws_eks_cluster", cluster("green")),
        resource("aws_eks_cluster", cluster("blue"), module="module.retired"),
        resource("aws_eks_cluster_auth", {"name": "green"}, "data"),
    )
    old = predecessor_for(stored, "provider.kubernetes", stored.objects[MAIN.parked], stored.objects[MAIN])
    plugin = Plugin(["aws", "--cluster-name", "green", "--name=green", "evergreen"], {"CLUSTER": "green"}, "")

    turned = _turned_to(
        old, Connection("https://green.example.com", "", "the CA of green", token="read", plugin=plugin)
    )

    assert (turned.server, turned.authority, turned.token) == (
        "https://blue.example.com",
        "the CA of blue",
        sent,
    )
    assert turned.plugin == Plugin(
        ["aws", "--cluster-name", "blue", "--name=blue", "evergreen"], {"CLUSTER": "blue"}, ""
    )
    assert old.lookups == (
        {"data.aws_eks_cluster_auth.main": {"name": "blue"}} if token.startswith("data") else {}
    )


def test_a_sensitive_name_is_hidden_and_so_is_an_id_that_holds_it(topology):
    paths = [[{"type": "get_attr", "value": "name"}]]
    stored = inventory(
        topology, "null", resource("aws_eks_cluster", cluster("secret"), sensitive_attributes=paths)
    )

    assert named(stored.objects[MAIN]) == Named("(sensitive value)", "(sensitive value)")

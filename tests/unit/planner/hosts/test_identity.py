"""When a cluster is asked who it is, and what its answer means."""

import base64

import pytest

from tests.unit.planner.rounds import made_up, questions
from tfstage.planner.hosts.fingerprint import fingerprint
from tfstage.planner.hosts.questions import Sighting, objection

MAIN, OLD, APP, SPACE = (
    "aws_eks_cluster.main",
    "module.retired.aws_eks_cluster.main",
    "helm_release.app",
    "kubernetes_namespace.app",
)
ROOT = """
resource "aws_eks_cluster" "main" {}
resource "local_file" "kubeconfig" { content = aws_eks_cluster.main.endpoint }
provider "kubernetes" { %s }
provider "helm" { kubernetes = { host = aws_eks_cluster.main.endpoint } }
resource "kubernetes_namespace" "app" {}
resource "kubernetes_namespace" "more" {}
resource "helm_release" "app" {}
"""
BY_FILE, DIRECT = "config_path = local_file.kubeconfig.filename", f"host = {MAIN}.endpoint"
MORE = "kubernetes_namespace.more"


def pem(name):
    return f"-----BEGIN CERTIFICATE-----\n{name}\n-----END CERTIFICATE-----\n"


def cluster(name):
    authority = base64.b64encode(pem(name).encode()).decode()
    return {"id": name, "endpoint": f"https://{name}", "certificate_authority": [{"data": authority}]}


@pytest.fixture
def proofs(topology):
    def find(connection, planned, vanished=(), stored=(SPACE, APP), parked=False):
        objects = {MAIN: cluster("new"), **({OLD: cluster("old")} if parked else {})}
        objects |= {address: {"name": "app", "namespace": "shop"} for address in stored}
        facts = made_up(topology(ROOT % connection), objects, planned, vanished=vanished)
        return {proof.provider.removeprefix("provider."): proof for proof in questions(facts)[0]}

    return find


@pytest.mark.parametrize(
    ("connection", "planned", "vanished", "stored", "asked"),
    [
        (BY_FILE, {SPACE: "update", MORE: "create", APP: "delete"}, [], [SPACE, APP], []),
        (BY_FILE, {SPACE: "create"}, [SPACE], [SPACE], ["kubernetes"]),
        (BY_FILE, {SPACE: "create"}, [SPACE], [SPACE, MORE], ["kubernetes"]),
        (BY_FILE, {SPACE: "create"}, [], [], ["kubernetes"]),
        (DIRECT, {SPACE: "create"}, [], [], []),
        (DIRECT, {APP: "create"}, [APP], [SPACE, APP], ["helm"]),
    ],
    ids=[
        "all is found",
        "all has vanished",
        "one of two has vanished",
        "the first object",
        "its own address",
        "a release",
    ],
)
def test_only_doubt_costs_a_question(proofs, connection, planned, vanished, stored, asked):
    assert list(proofs(connection, planned, vanished, stored)) == asked


@pytest.mark.parametrize(
    ("url", "authority", "has_object", "right"),
    [
        ("https://NEW:443/", "other", False, True),
        ("https://tunnel", "new", False, True),
        ("https://gateway", "other", True, True),
        ("https://other", "other", False, False),
    ],
)
def test_one_sign_is_enough_and_none_means_another_cluster(proofs, url, authority, has_object, right):
    check = proofs(BY_FILE, {SPACE: "create"}, [SPACE])["kubernetes"]
    stop = objection(
        check,
        Sighting(fingerprint("a file", [url], pem(authority)), "let in", has_a_stored_object=has_object),
    )
    assert (stop and stop.summary) == (
        None if right else f'The provider "kubernetes" reaches another cluster than {MAIN}'
    )


def test_the_parked_cluster_is_the_wrong_one_although_it_has_every_object(proofs):
    check = proofs(BY_FILE, {OLD: "delete"}, parked=True)["kubernetes"]
    assert check.vouched
    assert (
        f"connects to {OLD}"
        in objection(check, Sighting(fingerprint("a file", ["https://old"], ""), "let in")).detail
    )
    assert objection(check, Sighting(fingerprint("a file", ["https://new"], ""), "let in")) is None


@pytest.mark.parametrize(
    ("seen", "reason"),
    [
        ({"answer": "rejected"}, "are rejected"),
        ({"answer": "silent"}, "No answer"),
        ({"answer": "let in", "there": {APP}}, "are still there"),
        ({"answer": "let in"}, ""),
    ],
)
def test_a_release_is_gone_only_if_the_cluster_says_so(proofs, seen, reason):
    check = proofs(DIRECT, {APP: "create"}, [APP])["helm"]
    stop = objection(check, Sighting(fingerprint("", ["https://new"], ""), **seen))
    assert reason in stop.summary if reason else stop is None


def test_a_provider_that_may_be_anywhere_and_finds_nothing_is_not_believed(proofs):
    elsewhere, own = (proofs(way, {SPACE: "create"}, [SPACE])["kubernetes"] for way in (BY_FILE, DIRECT))

    assert "Cannot tell whether" in objection(elsewhere, Sighting(None, "let in")).summary
    assert objection(own, Sighting(None, "let in")) is None

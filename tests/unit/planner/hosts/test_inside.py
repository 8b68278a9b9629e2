"""What of a cluster's objects will not come back, and which of them the gate lets tfstage delete."""

import json

import msgspec
import pytest

from tests.unit.planner.rounds import REPLACE, made_up, schedule_of
from tests.unit.planner.world import World, plan_with
from tfstage.changes import Item
from tfstage.engine.plan import Change, Delta, Plan
from tfstage.engine.request import Request
from tfstage.graph.address import parse_address
from tfstage.planner.facts.facts import Facts
from tfstage.planner.facts.observation import Observation
from tfstage.planner.gate.writes import Apply, Freeing, Permit, Question
from tfstage.planner.history import Approved, Scanned
from tfstage.planner.hosts.consent import Consent
from tfstage.planner.hosts.fingerprint import fingerprint
from tfstage.planner.hosts.inside import ClusterContents, Scan, clusters_to_scan, remains_of
from tfstage.planner.hosts.inside_wording import warnings_about, what_holds
from tfstage.planner.hosts.managed import holding
from tfstage.planner.needs import LookInside, PlanOf, ValuesOf
from tfstage.planner.round import Round
from tfstage.planner.rounds.failures import is_failed_install
from tfstage.planner.rounds.scans import with_scans
from tfstage.planner.schedule.steps import PlanStep, Schedule
from tfstage.remains import ClusterObject, Live, LiveClaim, Stuck, Volume

MAIN = "aws_eks_cluster.main"
ROOT = """
resource "aws_eks_cluster" "main" {}
provider "kubernetes" { host = aws_eks_cluster.main.endpoint }
provider "kubectl" { host = aws_eks_cluster.main.endpoint }
provider "helm" { kubernetes = { host = aws_eks_cluster.main.endpoint } }
resource "kubernetes_service_v1" "it" {}
resource "kubernetes_manifest" "it" {}
resource "kubectl_manifest" "it" {}
resource "helm_release" "it" {}
resource "aws_eks_cluster" "other" {}
provider "kubernetes" { alias = "literal" }
resource "kubernetes_service_v1" "other" { provider = kubernetes.literal }
"""
PEM = "-----BEGIN CERTIFICATE-----%s-----END CERTIFICATE-----"
GATEWAY = {"kind": "Gateway", "metadata": {"name": "edge", "namespace": "shop"}}
STORED = {
    MAIN: {"endpoint": "https://main", "ca": PEM % "main"},
    "aws_eks_cluster.other": {"endpoint": "https://other"},
    "kubernetes_service_v1.other": {"metadata": [{"name": "through-another-provider", "namespace": "shop"}]},
    "kubernetes_service_v1.it": {"metadata": [{"name": "typed", "namespace": "shop"}]},
    "kubernetes_manifest.it": {"manifest": {"value": GATEWAY, "type": "object"}},
    "kubectl_manifest.it": {"kind": "Service", "name": "plain", "namespace": None},
    "helm_release.it": {"name": "chart", "namespace": "shop"},
}


def service(name, namespace="shop", **fields):
    return Live(ClusterObject("Service", namespace, name), "uid", **fields)


@pytest.fixture
def look(topology):
    def find(action=REPLACE, **consent):
        facts = made_up(topology(ROOT), STORED, {MAIN: action})
        (found,) = clusters_to_scan(schedule_of(facts, **consent).losses, Consent(**consent), [facts.stored])
        return found

    return find


@pytest.mark.parametrize(
    ("live", "listed"),
    [
        (service("typed"), False),
        (service("typed", "other"), True),
        (service("plain", "default"), False),
        (service("a", releases=(("shop", "chart"),)), False),
        (service("a", releases=(("other", "chart"),)), True),
        (service("a", owners=(ClusterObject("Gateway", "shop", "edge"),)), False),
        (service("a", owners=(ClusterObject("Gateway", "shop", "theirs"),)), True),
        (service("a", "kube-system"), True),
        (service("a", "kube-system", releases=(("kube-system", "by-hand"),)), True),
        (service("a", is_addon=True), False),
        (service("a", has_hidden_owner=True), True),
        (service("through-another-provider"), False),
    ],
)
def test_only_what_nobody_manages_is_listed(look, live, listed):
    assert look().unmanaged([live]) == [live] * listed


@pytest.mark.parametrize(
    ("action", "consent", "leaked", "advice"),
    [
        (REPLACE, {}, 0, "which are deleted first"),
        (REPLACE, {"keep_load_balancers": True}, 2, "Without --keep-load-balancers"),
        ("create delete", {}, 0, "which are deleted first"),
        (REPLACE, {"on_replace": "drain", "keep_load_balancers": True}, 1, "Without --keep-load-balancers"),
        (REPLACE, {"on_replace": "drain"}, 0, "which are deleted first"),
    ],
)
def test_a_plan_says_which_load_balancers_would_stay(look, action, consent, leaked, advice):
    found = look(action, **consent)
    remains = remains_of(found, ClusterContents([service("typed"), service("theirs")], is_proved=True))

    assert (remains.leaked_load_balancers, remains.deletes_load_balancers) == (leaked, not leaked)
    assert advice in list(warnings_about(Scan(found, remains)))[-1].detail


@pytest.mark.parametrize(
    ("url", "authority", "reached"),
    [("main", "none", True), ("tunnel", "main", True), ("third", "third", False), ("other", "main", False)],
)
def test_stored_objects_do_not_make_another_cluster_the_lost_one(look, url, authority, reached):
    found, seen = look(), fingerprint("", [f"https://{url}"], PEM % authority)
    assert found.is_reached(found.routes[0], seen, has_a_stored_object=True) is reached


@pytest.mark.parametrize(
    ("namespace", "volume", "fate"),
    [
        ("of-the-chart", Volume("disk", True), "deleted"),
        ("of-the-chart", Volume("disk", False, "ebs.csi.aws.com"), "left"),
        ("theirs", Volume("disk", True, "ebs.csi.aws.com"), "left"),
        ("theirs", Volume("disk", False, "hostPath"), "deleted"),
        ("theirs", Volume("disk", False, "driver.longhorn.io"), "deleted"),
        ("theirs", Volume("disk", False, "rook-ceph.rbd.csi.ceph.com"), "unknown"),
        ("theirs", Volume("disk"), "unknown"),
        ("theirs", Volume(""), "no_disk"),
    ],
)
def test_the_fate_of_a_disk(look, namespace, volume, fate):
    charts = Live(ClusterObject("Namespace", "", "of-the-chart"), "", releases=(("shop", "chart"),))
    claim = LiveClaim(Live(ClusterObject("PersistentVolumeClaim", namespace, "data"), ""), "1Gi", volume)
    (found,) = remains_of(
        look(on_replace="drain"), ClusterContents(namespaces=[charts], claims=[claim])
    ).claims
    assert found.fate == fate


def test_aks_takes_the_disks_in_its_node_resource_group(topology):
    aks = "azurerm_kubernetes_cluster.main"
    root = topology(ROOT.replace("aws_eks_cluster", "azurerm_kubernetes_cluster"))
    facts = made_up(root, {aks: {"node_resource_group": "MC_shop"}, "helm_release.it": {}}, {aks: REPLACE})
    (found,) = clusters_to_scan(schedule_of(facts).losses, Consent(), [])
    live = Live(ClusterObject("PersistentVolumeClaim", "a", "b"), "")
    fates = {
        "/resourceGroups/mc_shop/disks/x": "deleted",
        "/resourceGroups/own/disks/x": "left",
        "MC_shop#account#share": "deleted",
        "#account#share": "deleted",
        "own#account#share": "left",
    }
    claims = [LiveClaim(live, "", Volume(disk, False, "file.csi.azure.com")) for disk in fates]
    remains = remains_of(found, ClusterContents(claims=claims))
    assert {claim.disk: claim.fate for claim in remains.claims} == fates


@pytest.mark.parametrize(
    ("contents", "is_let_in", "consent", "reason"),
    [
        (ClusterContents(None, unseen=["ephemeral"]), True, {}, "tfstage cannot look inside"),
        (ClusterContents(None, unseen=["silent"]), False, {}, ""),
        (ClusterContents(None), True, {"keep_load_balancers": True}, ""),
        (ClusterContents([service("theirs")]), True, {}, "only in a host that is certain"),
        (ClusterContents([]), True, {}, ""),
        (ClusterContents([service("theirs")], is_proved=True), True, {}, ""),
    ],
)
def test_an_unattended_run_stops_if_a_working_cluster_cannot_be_freed(
    topology, contents, is_let_in, consent, reason
):
    facts = made_up(topology(ROOT), STORED, {MAIN: REPLACE})
    world = World(facts, "auto", allow_replace=("*",), unattended=True, **consent)
    refresh = Observation(Plan(), refreshed=["helm_release.it"] * is_let_in)
    world.answers |= {LookInside: contents, PlanOf: plan_with(), ValuesOf: refresh}

    refusal = world.decide(with_scans(world, world.root, world.round)).refusal

    assert (
        (reason in refusal.detail and refusal.flags == ["--keep-load-balancers"]) if reason else not refusal
    )


def test_thousands_make_a_short_warning(look):
    many = [Live(ClusterObject("Deployment", f"team-{n % 2}", f"app-{n}"), "uid") for n in range(3000)]
    (warning,) = warnings_about(Scan(found := look(), remains_of(found, ClusterContents(workloads=many))))
    assert "team-1: 1500 workloads" in warning.detail
    assert warning.detail.count("\n") < 10


@pytest.mark.parametrize(
    ("action", "live", "manner", "keep", "answer"),
    [
        (REPLACE, service("listed"), "saved", False, Permit),
        (REPLACE, service("typed"), "saved", False, Permit),
        (REPLACE, service("new"), "prompt", False, Question),
        (REPLACE, service("new"), "auto", False, "that the preview did not list"),
        (REPLACE, service("listed"), "auto", True, "does not empty"),
        ("create delete", service("listed"), "auto", False, "does not empty"),
        (
            REPLACE,
            Live(ClusterObject("PersistentVolumeClaim", "a", "b"), ""),
            "auto",
            False,
            "only load balancers",
        ),
    ],
)
def test_the_gate_lets_only_listed_load_balancers_of_a_lost_cluster_go(
    look, action, live, manner, keep, answer
):
    cluster = look(action, keep_load_balancers=keep)
    loss = cluster.loss
    world = World(
        Facts(loss.own.stored.topology, Request(), Observation(Plan()), loss.own.stored.state),
        manner,
        keep_load_balancers=keep,
    )
    step = PlanStep(".", "stage", Request(), [Item(MAIN, "replace")])
    world.round = Round(world.facts, Schedule([step], final=True, losses=[loss]))
    world.history.add(Approved([], [service("listed").identity]))
    world.history.add(Scanned(Scan(cluster, remains_of(cluster, ClusterContents(is_proved=True)))))
    stage = Permit(Apply(step, plan_with()), step.items)

    verdict = world.verdict(Freeing(".", parse_address(MAIN), [live], stage))

    assert answer in verdict.summary if isinstance(answer, str) else isinstance(verdict, answer)


@pytest.mark.parametrize(
    ("status", "revision", "made", "own"),
    [
        ("failed", 1, 100, True),
        ("failed", 1, 99, False),
        ("failed", 2, 100, False),
        ("deployed", 1, 100, False),
    ],
)
def test_only_a_first_install_that_failed_in_this_run_is_its_own(status, revision, made, own):
    release = {"status": status, "metadata": {"revision": revision, "first_deployed": made}}
    change = Change("helm_release.it", Delta(("update",), msgspec.Raw(json.dumps(release).encode())))
    assert is_failed_install(change, since=100.5) is own


WIDGET = Stuck(
    ClusterObject("Widget", "shop", "a $(b)"), "widgets.example.com", ("karpenter.sh/x",), ("shop", "chart")
)


@pytest.mark.parametrize(
    ("kind", "namespace", "name", "holds"),
    [
        ("namespace", "", "shop", True),
        ("namespace", "", "other", False),
        ("release", "shop", "chart", True),
        ("release", "shop", "other", False),
        ("customresourcedefinition", "", "widgets.example.com", True),
        ("widget", "shop", "a $(b)", True),
    ],
)
def test_what_holds_a_deletion(kind, namespace, name, holds):
    assert holding(ClusterObject(kind, namespace, name), [WIDGET]) == [WIDGET] * holds


def test_the_command_to_inspect_it_keeps_a_name_as_text():
    lines = what_holds("helm_release.it", [WIDGET], "https://main").split("\n")
    assert lines[2:4] == [
        "    karpenter.sh/x, for Karpenter",
        "    kubectl --server=https://main describe widgets.example.com 'a $(b)' -n shop",
    ]

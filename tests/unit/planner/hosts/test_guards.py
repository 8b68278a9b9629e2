"""What stops a run before it loses a host."""

import pytest

from tests.lab.names import CLUSTER
from tests.unit.planner.rounds import REPLACE, made_up, recorded
from tfstage.errors import Refused
from tfstage.graph.address import parse_address
from tfstage.planner.hosts.guards import Consent, NotAllowed, allows, check_losses
from tfstage.planner.hosts.losses import find_losses
from tfstage.settings.model import HostSettings

GKE = """
resource "google_container_cluster" "main" {}
provider "kubernetes" { host = google_container_cluster.main.endpoint }
resource "kubernetes_namespace" "app" {
  lifecycle { prevent_destroy = %s }
}
"""


def refusal(inputs, **consent):
    try:
        check_losses(inputs, find_losses(inputs), Consent(**consent))
    except Refused as error:
        return error
    return None


@pytest.mark.parametrize(("case", "host"), [("replace", CLUSTER), ("count_zero", f"{CLUSTER}[0]")])
def test_an_unattended_run_is_told_the_flag_that_it_lacks(case, host):
    error = refusal(recorded(case), unattended=True)

    assert isinstance(error, NotAllowed)
    assert error.flags == [f"--allow-replace={host}"]


@pytest.mark.parametrize(
    "consent",
    [
        {"allow_replace": (CLUSTER,)},
        {"allow_replace": ("*",)},
        {"replaces": (CLUSTER,)},
        {"unattended": False},
    ],
    ids=str,
)
def test_consent_lets_a_replacement_through(consent):
    assert refusal(recorded("replace"), **{"unattended": True, **consent}) is None


def test_a_taint_is_consent():
    inputs = recorded("replace")
    inputs.probe.changes[parse_address(CLUSTER)].action_reason = "replace_because_tainted"

    assert refusal(inputs, unattended=True) is None


@pytest.mark.parametrize("case", ["fresh", "resize", "vanished"])
def test_no_consent_is_needed_where_no_live_cluster_is_lost(case):
    assert refusal(recorded(case), unattended=True) is None


def test_no_flag_overrides_refuse():
    inputs = recorded("replace", hosts={CLUSTER: HostSettings(on_replace="refuse")})

    error = refusal(inputs, allow_replace=("*",), on_replace="recreate", replaces=(CLUSTER,))

    assert error.summary == f"{CLUSTER} must not be replaced"


def test_a_rebuild_needs_a_refresh():
    assert "-refresh=false cannot be used" in refusal(recorded("replace", refresh=False)).summary


@pytest.mark.parametrize(
    ("prevent_destroy", "protection", "message"),
    [("true", False, "prevent_destroy"), ("false", True, "has deletion protection")],
)
def test_protection_stops_even_an_allowed_replacement(topology, prevent_destroy, protection, message):
    cluster = "google_container_cluster.main"
    stored = {cluster: {"deletion_protection": protection}, "kubernetes_namespace.app": {}}
    inputs = made_up(topology(GKE % prevent_destroy), stored, {cluster: REPLACE})

    assert message in refusal(inputs, allow_replace=("*",)).summary


@pytest.mark.parametrize(
    ("pattern", "allowed"),
    [
        ('module.eks["a"].aws_eks_cluster.this[0]', True),
        ("module.eks.aws_eks_cluster.this", True),
        ("module.eks", True),
        ("*.aws_eks_cluster.this", True),
        ("module.eks[*].aws_eks_cluster.*", True),
        ("platform:*", True),
        ("apps:*", False),
        ('module.eks["b"].aws_eks_cluster.this', False),
        ("module.ek", False),
        ("aws_eks_cluster.this", False),
        ("aws_eks_cluster.*", False),
    ],
)
def test_allow_replace_patterns(pattern, allowed):
    assert allows(pattern, "platform", parse_address('module.eks["a"].aws_eks_cluster.this[0]')) is allowed

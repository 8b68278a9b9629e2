"""The real aws provider, with a token from a data source that is new in every plan."""

import pytest

from tests.lab.eks import EKS, eks_host
from tests.lab.names import WIDGET
from tests.lab.reasons import UNASKED

# The provider takes seconds to start, and waits most of a minute after each deletion.
pytestmark = pytest.mark.exhaustive


@pytest.fixture
def eks(project):
    with eks_host(project):
        project.use("app", "operator")
        project.init()
        yield project


def test_one_apply_creates_the_cluster_and_its_contents(eks):
    output = eks.apply("-no-color")
    assert eks.uid(WIDGET)
    assert "\nError: " not in output
    assert "k8s-aws-v1." not in output
    eks.converged()

    assert "Stage " not in eks.tfstage("plan", "-detailed-exitcode", "-no-color")


def test_the_cluster_is_replaced_and_destroyed(eks):
    eks.apply()
    old = eks.uid(WIDGET)
    eks.env["TF_VAR_role"] = "other"

    refusal = eks.apply("-no-color", fails=UNASKED)
    assert "role_arn" in refusal
    assert f"--allow-replace={EKS}" in refusal
    assert eks.uid(WIDGET) == old

    eks.apply(f"--allow-replace={EKS}")
    assert eks.uid(WIDGET) != old
    eks.converged()

    eks.destroy()
    assert not eks.cloud.clusters
    assert not eks.addresses()

"""Runs that start from what an earlier run or a person has left."""

import pytest

from tests.lab.folder import FILE, deploy_folder
from tests.lab.names import ALLOW_STAND_IN, ELSEWHERE, NAMESPACE, SETTINGS, STAND_IN
from tests.lab.observe import ids
from tests.lab.staged import logged


@pytest.mark.exhaustive
def test_destroy_after_a_replacement_that_stopped_before_the_contents(project):
    project.deploy("stand_in", "app", "operator")
    project.apply(ELSEWHERE, ALLOW_STAND_IN, f"-target={STAND_IN}")
    before = project.addresses()
    assert "state rm kubernetes_manifest.widget" in project.destroy(
        ELSEWHERE, fails="cannot be read without their CRD"
    )
    assert project.addresses() == before

    project.terraform("state", "rm", "kubernetes_manifest.widget")
    project.destroy(ELSEWHERE)
    assert ids(project) == {}


@pytest.mark.exhaustive
def test_destroy_when_a_release_was_uninstalled_by_hand(project):
    project.deploy("stand_in", "app", "operator")
    cluster = project.cluster()
    assert cluster.request(f"{NAMESPACE}/secrets/sh.helm.release.v1.operator.v1", method="DELETE")[0] == 200
    assert cluster.request(SETTINGS, method="DELETE")[0] == 200
    project.destroy()
    assert ids(project) == {}


def test_a_blind_resource_with_a_destroy_provisioner_reruns_after_a_targeted_replacement(project):
    deploy_folder(project, logged("script", f"depends_on = [{FILE}]"))
    project.apply(ELSEWHERE, ALLOW_STAND_IN, f"-target={STAND_IN}")
    project.apply(ELSEWHERE)
    assert "create script" in project.log("events")

"""The lab reproduces the problem: the engine alone fails where the other tests need tfstage to succeed."""

import pytest

from tests.lab.names import ELSEWHERE, SETTINGS, STAND_IN, WIDGET


@pytest.mark.exhaustive
def test_the_engine_alone_can_neither_create_nor_replace_a_cluster_with_contents(project):
    project.use("stand_in", "app", "operator")
    project.init()
    assert "kubernetes_manifest" in project.terraform(
        "apply", "-auto-approve", fails="Failed to construct REST client"
    )
    assert not project.cloud.events

    project.deploy("operator")
    assert project.uid(WIDGET)
    project.terraform("apply", "-auto-approve", ELSEWHERE, fails='Get "http://localhost/api')

    old = project.cluster()
    project.terraform("apply", "-auto-approve", ELSEWHERE, f"-target={STAND_IN}")
    assert old.request(SETTINGS)[0] == 0
    assert project.cluster().request(SETTINGS)[0] == 404

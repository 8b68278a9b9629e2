"""Runs that start from what an earlier run or a person has left."""

import json
import os
import signal

import pytest

from tests.lab.actors import create, load_balancer, write_release
from tests.lab.folder import FILE, deploy_folder
from tests.lab.names import ALLOW_STAND_IN, ELSEWHERE, NAMESPACE, SETTINGS, STAND_IN
from tests.lab.observe import ids, wait_until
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


def test_the_fence_of_a_dead_runner_lets_the_managed_load_balancers_come_back(project):
    hosts = {STAND_IN: {"providers": ["kubernetes", "helm"]}}
    project.write("stages.yaml", json.dumps({"hosts": hosts, "retry": {"attempts": 1}}))
    project.use("operator")
    project.write("operator.tf", project.read("operator.tf").split("resource ")[0])
    write_release(project, "shop", load_balancer("chart-door"))
    project.deploy("stand_in", "app", "ingress")
    cluster = project.cluster()
    managed = set(cluster.load_balancers())
    create(cluster, load_balancer("door", finalizers=["example.com/slow"]), "default")
    run = project.start("apply", "-auto-approve", "-no-color", ALLOW_STAND_IN, ELSEWHERE)
    wait_until(lambda: "Waiting up to" in (project.scratch / "background.log").read_text())
    os.killpg(run.pid, signal.SIGKILL)
    run.wait()
    wait_until(lambda: managed.isdisjoint(cluster.load_balancers()))

    project.apply()

    assert len(managed) == 2 and managed <= set(cluster.load_balancers())
    assert cluster.request("/api/v1/namespaces/default/services", "POST", load_balancer("other"))[0] == 422

"""What a run has started is waited for by the clock, and asked about without a plan for each try."""

import time
from contextlib import closing

import pytest

from tests.lab.actors import create, manifest, releases, write_release
from tests.lab.engines import all_engines_if_exhaustive
from tests.lab.names import STAND_IN
from tests.lab.observe import report, wait_for_output
from tests.lab.plain import OLD, THEIRS, deploy
from tests.lab.relay import Relay
from tests.lab.wrappers import calls, diagnostic, wrap_engine

pytestmark = all_engines_if_exhaustive

QUICK = "retry: {attempts: 2, delay: 1s, max_delay: 1s}"
GADGET = """
resource "kubernetes_manifest" "gadget" {
  manifest = { apiVersion = "late.example/v1", kind = "Gadget", metadata = { name = "one" } }
}
"""


def test_a_new_api_server_is_asked_without_a_plan_until_it_answers(project):
    project.use("stand_in", "helm")
    write_release(project, "cni")
    project.write("stages.yaml", QUICK)
    wrap_engine(project)
    with closing(Relay()) as door:
        project.edit(
            "helm.tf", "local.access.host", f'local.access.host == "" ? "" : "https://127.0.0.1:{door.port}"'
        )
        project.init()
        run = project.start("apply", "-auto-approve")
        wait_for_output(project, run, f"Waiting up to 10m0s for {STAND_IN} to answer")
        plans = len(calls(project, "plan"))
        time.sleep(3)  # Both attempts would be used up.
        assert len(calls(project, "plan")) == plans
        door.open(project.cluster().port)
        assert run.wait() == 0
    assert releases(project.cluster()) == {"cni": "deployed"}


def test_a_crd_that_an_operator_makes_is_waited_for_and_a_mistaken_kind_is_not(project):
    project.deploy("stand_in", "app", "helm")
    project.write("stages.yaml", QUICK)
    project.write("gadget.tf", GADGET)
    project.edit("app.tf", "hello", "goodbye")
    assert "Waiting" not in project.apply(fails="CRD may not be installed")

    write_release(project, "operator")
    run = project.start("apply", "-auto-approve")
    wait_for_output(project, run, "for the CRD of Gadget.late.example")
    version = {
        "name": "v1",
        "served": True,
        "storage": True,
        "schema": {"openAPIV3Schema": {"type": "object"}},
    }
    spec = {"group": "late.example", "scope": "Cluster", "names": {"plural": "gadgets", "kind": "Gadget"}}
    crd = manifest(
        "CustomResourceDefinition",
        "gadgets.late.example",
        "apiextensions.k8s.io/v1",
        spec=spec | {"versions": [version]},
    )
    create(project.cluster(), crd)
    assert run.wait() == 0
    assert project.uid("/apis/late.example/v1/gadgets/one")

    write_release(project, "another")
    project.write("typo.tf", GADGET.replace('"gadget"', '"typo"').replace("Gadget", "Gadgte"))
    assert "Waiting" not in project.apply(fails="Gadgte")


@pytest.mark.parametrize(
    ("retry", "waits"),
    [("{wait: 2s, delay: 1s}", True), ("{attempts: 1}", False)],
)
def test_a_network_that_never_empties_is_waited_for_as_long_as_the_setting_says(project, retry, waits):
    deploy(project, OLD + THEIRS)
    project.write("stages.yaml", f"retry: {retry}")
    project.write("main.tf", "")
    refusal = diagnostic("DependencyViolation")
    wrap_engine(
        project,
        after=f"if [[ $command == apply || $command$nth == plan[2-9] ]]; then {refusal}; status=1; fi",
    )
    output = project.apply("--report=run.json", fails="DependencyViolation")
    assert ("Gave up waiting for the network to empty after 2s" in output) == waits
    assert report(project)["outcome"] == "retries_exhausted" and bool(report(project)["retries"]) == waits

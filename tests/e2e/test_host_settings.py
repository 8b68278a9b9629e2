"""The keys under `hosts` in stages.yaml."""

import json

import pytest
import yaml

from tests.lab.engines import all_engines_if_exhaustive
from tests.lab.names import ALLOW_STAND_IN, ELSEWHERE, INGRESS, NAMESPACE, SETTINGS, STAND_IN
from tests.lab.reasons import REFUSED_BY_SETTING, UNASKED

pytestmark = all_engines_if_exhaustive

FAREWELL = """provisioner "local-exec" {
    when    = destroy
    command = "echo ingress >> $LAB_LOGS/order"
  }"""


def configure(project, **keys):
    project.write("stages.yaml", yaml.safe_dump({"hosts": {STAND_IN: keys}}))


def script(text, timeout="2m"):
    return {"command": ["sh", "-c", text], "timeout": timeout}


def test_on_replace_refuse_outranks_every_kind_of_consent(project):
    project.deploy("stand_in", "app")
    configure(project, on_replace="refuse")
    state = project.read("terraform.tfstate")

    for output in (
        project.apply(ELSEWHERE, ALLOW_STAND_IN, fails=REFUSED_BY_SETTING),
        project.apply(f"-replace={STAND_IN}", fails=REFUSED_BY_SETTING),
        project.tfstage("apply", ELSEWHERE, stdin="yes\n", fails=REFUSED_BY_SETTING),
    ):
        assert "refuse" in output
        assert STAND_IN in output

    assert project.read("terraform.tfstate") == state
    assert "delete main" not in project.cloud.events


@pytest.mark.exhaustive
def test_on_replace_drain_runs_before_destroy_first_and_stops_if_it_fails(project):
    project.use("stand_in", "app", "ingress")
    project.edit("ingress.tf", "wait_for_load_balancer", f"{FAREWELL}\n  wait_for_load_balancer")
    project.deploy()
    uid = project.uid(INGRESS)

    configure(project, on_replace="drain", before_destroy=script("exit 3"))
    project.apply(ELSEWHERE, ALLOW_STAND_IN, fails="before_destroy failed")
    assert project.uid(INGRESS) == uid

    configure(project, on_replace="drain", before_destroy=script("echo hook >> $LAB_LOGS/order"))
    project.tfstage("plan", ELSEWHERE)
    assert project.log("order") == []
    project.apply(ELSEWHERE, ALLOW_STAND_IN)
    assert project.log("order") == ["hook", "ingress"]
    assert project.uid(INGRESS) != uid

    project.destroy(ELSEWHERE)
    assert project.log("order") == ["hook", "ingress"] * 2
    assert "leak ingress" not in project.cloud.events


def test_contents_wait_until_the_ready_command_passes(project):
    project.use("stand_in", "app", "bootstrap")
    third_time_lucky = "echo check >> $LAB_LOGS/bootstrap; [ $(wc -l < $LAB_LOGS/bootstrap) -ge 3 ]"
    configure(project, ready=script(third_time_lucky))
    project.init()

    project.apply()

    assert project.log("bootstrap")[:3] == ["check"] * 3
    assert project.log("bootstrap").count("ran") == 1
    assert project.uid(SETTINGS)


def test_a_ready_url_that_never_passes_keeps_the_contents_out(project):
    project.use("stand_in", "app")
    configure(project, ready={"url": f"{project.cloud.url}/state/ready", "timeout": "1s"})
    project.init()

    project.apply(fails="was not ready after")
    assert project.addresses() == {STAND_IN}
    assert project.cluster().request(NAMESPACE)[0] == 404

    project.cloud.states["ready"] = {}
    project.apply()
    assert project.uid(SETTINGS)


@pytest.mark.exhaustive
def test_rerun_adds_a_blind_resource_and_keep_spares_one(project):
    project.write(
        "unlinked.tf",
        """
        resource "null_resource" "register" {
          provisioner "local-exec" { command = "echo ran >> $LAB_LOGS/register" }
        }
        """,
    )
    project.deploy("stand_in", "app", "bootstrap")
    configure(project, rerun=["null_resource.register"], keep=["terraform_data.bootstrap"])

    project.apply(ELSEWHERE, ALLOW_STAND_IN)

    assert (project.runs("register"), project.runs("bootstrap")) == (2, 1)
    project.converged(ELSEWHERE)


def test_providers_links_a_provider_that_no_reference_does(project):
    project.use("stand_in", "app")
    project.edit("stand_in.tf", f"{STAND_IN}.output.endpoint", "var.endpoints[var.region]")
    project.edit("stand_in.tf", f"{STAND_IN}.output.region", "var.region")
    project.init()
    (root,) = json.loads(project.tfstage("layers", "--format", "json"))["roots"]
    assert root["hosts"] == []
    configure(project, providers=["kubernetes"])

    project.apply()
    uid = project.uid(SETTINGS)
    assert ALLOW_STAND_IN in project.apply(ELSEWHERE, fails=UNASKED)
    project.apply(ELSEWHERE, ALLOW_STAND_IN)

    assert project.uid(SETTINGS) != uid

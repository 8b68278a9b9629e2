"""A private cluster behind a tunnel that a data source opens, and that ends with the engine's process."""

import json
import sys

import pytest

from tests.lab.engines import all_engines_if_exhaustive
from tests.lab.names import SETTINGS
from tests.lab.project import PARTS
from tests.lab.reasons import unwrapped
from tests.lab.wrappers import wrap_engine

pytestmark = all_engines_if_exhaustive


@pytest.fixture
def tunnelled(project):
    project.use("stand_in", "app")
    project.edit("app.tf", "local.access.host", "data.external.tunnel.result.host")
    program = json.dumps([sys.executable, str(PARTS / "tunnel.py")])
    project.write(
        "tunnel.tf",
        f'data "external" "tunnel" {{\nprogram = {program}\nquery = {{ host = local.access.host }}\n}}',
    )
    project.init()
    return project


def greeting(project):
    return project.cluster().request(SETTINGS)[1]["data"]["greeting"]


def test_it_lasts_for_a_create_an_update_a_saved_plan_and_a_destroy(tunnelled):
    tunnelled.apply()
    tunnelled.edit("app.tf", "hello", "goodbye")
    assert "Attempt" not in tunnelled.apply()
    assert greeting(tunnelled) == "goodbye"

    tunnelled.edit("app.tf", "goodbye", "farewell")
    tunnelled.tfstage("plan", "-out=saved")
    assert "the tunnel of its plan has closed" in tunnelled.tfstage("apply", "saved")
    assert greeting(tunnelled) == "farewell"

    tunnelled.destroy()
    assert not tunnelled.addresses()


@pytest.mark.exhaustive
def test_one_that_cannot_outlive_its_plan_is_named_with_the_way_out(tunnelled):
    wrap_engine(tunnelled, after="sleep 0.2")  # The wrapper ends the engine's process.
    output = unwrapped(
        tunnelled.apply(fails="The tunnel that data.external.tunnel opens has ended with its plan")
    )
    assert "Open the tunnel before the run" in output and "Waiting" not in output

"""A cloud that fails, and a runner that dies."""

import json
import os
import signal
import time
from contextlib import suppress
from pathlib import Path

import pytest

from tests.lab.engines import all_engines_if_exhaustive
from tests.lab.names import ALLOW_STAND_IN, ELSEWHERE, SETTINGS, WIDGET

pytestmark = all_engines_if_exhaustive


@pytest.mark.exhaustive
def test_a_busy_cloud_is_tried_again_and_an_invalid_request_is_not(project):
    project.use("cluster", "direct", "app")
    project.write("stages.yaml", "retry:\n  delay: 1s\n  max_delay: 1s\n")
    project.init()

    project.cloud.faults = ["invalid"]
    project.apply(fails="invalid version slug")
    assert project.cloud.events == ["request main"]

    project.cloud.faults = ["busy", "busy"]
    output = project.apply("-no-color")
    assert project.cloud.events.count("request main") == 4
    assert project.uid(SETTINGS)
    assert "\nError: " not in output


def test_a_new_checkout_converges_after_the_runner_dies_in_a_replacement(project):
    project.remote_state()
    project.deploy("stand_in", "app", "operator", "bootstrap")
    run = project.start("apply", "-auto-approve", ALLOW_STAND_IN, ELSEWHERE)
    while "ams3" not in json.dumps(project.cloud.states["main"]):
        assert run.poll() is None, (project.scratch / "background.log").read_text()
        time.sleep(0.01)
    os.killpg(run.pid, signal.SIGKILL)
    run.wait()
    # The engine has a process group of its own, so it may finish the command that it was running.
    while is_in_use(project.dir):
        time.sleep(0.1)
    assert project.cluster().request(WIDGET)[0] == 404

    project.new_checkout()
    project.apply(ELSEWHERE)

    assert project.uid(WIDGET)
    assert project.runs("bootstrap") == 2


def is_in_use(folder):
    for link in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if (link / "cwd").readlink() == folder:
                return True
    return False

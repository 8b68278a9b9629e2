"""However tfstage is stopped, the engine gets to finish and to save its state."""

import os
import signal
import subprocess

import pytest

from tests.lab.observe import PATIENCE_SECONDS, ids, report, wait_until
from tests.lab.reasons import INTERRUPTED
from tests.lab.staged import (
    AT_GATE,
    FLAKY,
    WWW,
    ZONE,
    logged,
    open_gate,
    private_tmp,
    retry_settings,
    two_stages,
)
from tests.lab.terminal import on_terminal
from tests.lab.wrappers import calls, hold_applies, wait_for_engines, wrap_engine

SLOW = logged("slow", f"depends_on = [{ZONE}]", run=AT_GATE)
LOCK = ".terraform.tfstate.lock.info"

# Ctrl-C goes to the whole foreground group. A CI runner signals one process.
each_signal = pytest.mark.parametrize(
    "send",
    [lambda pid: os.killpg(pid, signal.SIGINT), lambda pid: os.kill(pid, signal.SIGTERM)],
    ids=["ctrl-c", "sigterm"],
)


@pytest.fixture(autouse=True)
def _nothing_is_left_at_the_gate(project):
    yield
    open_gate(project)


@each_signal
def test_a_signal_keeps_the_state_and_starts_nothing_more(project, send):
    two_stages(project, SLOW)
    project.write("stages.yaml", "retry: {delay: 10ms, transient: [provisioner error, execution halted]}\n")
    tmp = private_tmp(project)
    running = project.start("apply", "-auto-approve", "--report", "run.json")
    wait_until(lambda: project.log("gate") or running.poll() is not None)

    send(running.pid)

    project.wait_for_failure(running, INTERRUPTED, PATIENCE_SECONDS)
    assert set(ids(project)) == {ZONE, "terraform_data.slow"}
    assert project.runs("gate") == 1
    assert not (project.dir / LOCK).exists()
    assert list(tmp.iterdir()) == []
    assert report(project)["outcome"] == "interrupted"
    assert "Traceback" not in "".join(project.log("background.log"))


@each_signal
def test_a_signal_reaches_the_engine_once_and_is_waited_out(project, send):
    two_stages(project)
    hold_applies(project)
    running = project.start("apply", "-auto-approve")
    wait_until(lambda: project.log("gate") or running.poll() is not None)
    (engine,) = project.log("gate")
    assert os.getpgid(int(engine)) != running.pid

    send(running.pid)
    wait_until(lambda: project.log("signals"))
    with pytest.raises(subprocess.TimeoutExpired):
        running.wait(1)
    open_gate(project)

    project.wait_for_failure(running, INTERRUPTED, PATIENCE_SECONDS)
    assert project.log("signals") == project.log("finished") == [engine]
    assert len(calls(project, "apply")) == 1


def test_a_signal_ends_the_wait_before_a_retry(project):
    project.write("main.tf", logged("flaky", run=FLAKY))
    project.write("stages.yaml", retry_settings(delay="24h"))
    project.init()
    running = project.start("apply", "-auto-approve")
    wait_until(
        lambda: "retry" in "".join(project.log("background.log")).lower() or running.poll() is not None
    )
    assert running.poll() is None

    running.terminate()

    project.wait_for_failure(running, INTERRUPTED, PATIENCE_SECONDS)
    assert project.runs("tries") == 1


def test_ctrl_c_at_the_prompt_changes_nothing(project):
    two_stages(project)
    tmp = private_tmp(project)
    with on_terminal(project, "apply") as terminal:
        terminal.wait_for("yes")
        terminal.type("\x03")
        terminal.finish(fails=INTERRUPTED)
        assert "Traceback" not in terminal.screen
    assert ids(project) == {}
    assert list(tmp.iterdir()) == []


def test_the_engine_outlives_a_sigkill_and_the_next_run_finishes(project):
    two_stages(project, SLOW)
    private_tmp(project)
    wrap_engine(project)
    running = project.start("apply", "-auto-approve")
    wait_until(lambda: project.log("gate") or running.poll() is not None)

    running.kill()
    running.wait()
    open_gate(project)
    wait_for_engines(project)

    assert set(ids(project)) == {ZONE, "terraform_data.slow"}
    assert not (project.dir / LOCK).exists()
    project.apply()
    assert project.log("events") == ["create zone", "create slow", "create record"]


def test_a_closed_output_loses_no_state(project):
    two_stages(project, SLOW)
    tmp = private_tmp(project)
    argv = [project.tools.tfstage, "apply", "-auto-approve"]
    with subprocess.Popen(
        argv, cwd=project.dir, env=project.env, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as running:
        wait_until(lambda: project.log("gate") or running.poll() is not None)
        running.stdout.close()
        open_gate(project)
        errors = running.stderr.read()

    assert running.returncode in (0, 1), errors
    assert "Traceback" not in errors
    assert {ZONE, "terraform_data.slow"} <= set(ids(project))
    assert WWW in ids(project) or running.returncode == 1
    assert not (project.dir / LOCK).exists()
    assert list(tmp.iterdir()) == []

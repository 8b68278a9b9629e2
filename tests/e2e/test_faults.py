"""A run is cut short at an engine call, and the next run, from a new checkout, must put it right.

A fault point is one call of a clean run and one of FAULTS. The quick tests try one seeded call for each
fault. The exhaustive ones try every point, and print how many there are.
"""

import copy
import random
import shutil
import signal
import subprocess

import pytest

from tests.lab.folder import BOOTSTRAP, FILE, FILLED, contents, folder, use_folder
from tests.lab.names import ALLOW_STAND_IN, ELSEWHERE, STAND_IN
from tests.lab.observe import instances
from tests.lab.project import HUNG_AFTER_SECONDS
from tests.lab.staged import forget_events, logged, private_tmp
from tests.lab.wrappers import wait_for_engines, wrap_engine

SEED = 4149
# Only the process that the test started is killed, and only while it is still this script's parent.
KILL = '[[ $(cut -d " " -f 4 /proc/$$/stat) != "$LAB_VICTIM" ]] || kill -KILL "$LAB_VICTIM"'
FAULTS = {
    "killed before": ("before", f"{KILL}; exit 1"),
    "killed after": ("after", KILL),
    "engine fails": ("before", "echo the engine broke >&2; exit 1"),
}
# The command, and all that may happen to the cluster and the bystander over both runs.
SCENARIOS = {
    "create": (["apply"], ["create bystander", "create cluster"]),
    "replace": (["apply", ELSEWHERE, ALLOW_STAND_IN], ["create cluster", "destroy cluster"]),
    "destroy": (["destroy"], ["destroy bystander", "destroy cluster"]),
}


class Trial:
    """One scenario's starting point, to which it can go back."""

    def __init__(self, project, scenario):
        self.project, self.scenario = project, scenario
        args, self.events = SCENARIOS[scenario]
        self.args = [*args, "-auto-approve", "-no-color"]
        private_tmp(project)
        use_folder(project)
        project.write("bystander.tf", logged("bystander"))
        project.remote_state()
        project.init()
        self.saved = project.scratch / "saved"
        if scenario != "create":
            project.terraform("apply", "-auto-approve")
            shutil.copytree(folder(project), self.saved)
        self.states = copy.deepcopy(project.cloud.states)

    def reset(self):
        project = self.project
        project.cloud.states.clear()
        project.cloud.states.update(copy.deepcopy(self.states))
        shutil.rmtree(folder(project), ignore_errors=True)
        shutil.rmtree(project.dir / ".tfstage", ignore_errors=True)
        if self.saved.exists():
            shutil.copytree(self.saved, folder(project))
        forget_events(project)
        for name in ("calls", "fired", "leaks"):
            (project.scratch / name).unlink(missing_ok=True)

    def count_calls(self):
        self.reset()
        wrap_engine(self.project)
        self.project.tfstage(*self.args)
        self.check()
        return self.project.runs("calls")

    def cut_short_and_recover(self, call, fault):
        project = self.project
        self.reset()
        when, code = FAULTS[fault]
        wrap_engine(
            project, **{when: f'if ((call == {call})); then echo "$*" > "$LAB_LOGS/fired"; {code}; fi'}
        )
        argv = ["sh", "-c", 'LAB_VICTIM=$$ exec "$@"', "-", project.tools.tfstage, *self.args]
        with (project.scratch / "first.log").open("w") as log:
            status = subprocess.call(
                argv, cwd=project.dir, env=project.env, timeout=HUNG_AFTER_SECONDS,
                stdin=subprocess.DEVNULL, stdout=log, stderr=log,
            )  # fmt: skip
        wait_for_engines(project)
        print(
            f"=== {self.scenario}: {fault}, call {call}: {project.log('fired')}",
            *project.log("first.log"),
            sep="\n",
        )
        assert project.log("fired"), "the run made fewer calls than the clean one"
        assert status in ((0, 1) if fault == "engine fails" else (-signal.SIGKILL,))
        assert "Traceback" not in "".join(project.log("first.log"))
        if status == 0:
            self.check()

        project.env["TFSTAGE_BINARY"] = str(project.engine)
        project.new_checkout()
        project.tfstage(*self.args)
        self.check()

    def check(self):
        project = self.project
        addresses = set(instances(project.cloud.states["main"]))
        assert sorted(project.log("events")) == self.events
        assert project.cloud.locks == {}
        if self.scenario == "destroy":
            assert addresses == set()
            assert not folder(project).exists()
            assert project.log("leaks") == []
        else:
            assert addresses == {STAND_IN, FILE, BOOTSTRAP, "terraform_data.bystander"}
            assert contents(project) == FILLED
            project.converged(*(arg for arg in self.args if arg.startswith("-var")))


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_the_next_run_converges_after_some_faults(project, scenario):
    trial = Trial(project, scenario)
    calls = trial.count_calls()
    # The first half of a run only reads.
    chosen = random.Random(f"{SEED} {scenario}").choices(range(calls // 2 + 1, calls + 1), k=len(FAULTS))
    for call, fault in zip(chosen, FAULTS, strict=True):
        trial.cut_short_and_recover(call, fault)


@pytest.mark.exhaustive
@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("scenario", SCENARIOS)
def test_the_next_run_converges_after_every_fault(project, scenario, fault, capsys):
    trial = Trial(project, scenario)
    calls = trial.count_calls()
    for call in range(1, calls + 1):
        trial.cut_short_and_recover(call, fault)
    with capsys.disabled():
        print(f"\n{scenario}, {fault}: {calls} fault points")

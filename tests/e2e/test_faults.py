"""Something goes wrong at an engine call, and the next run, from a new checkout, must put it right.

A fault point is one call of a clean run and one of FAULTS. The quick tests try a seeded few. The exhaustive
ones try every point, and print how many there are.
"""

import copy
import random
import shutil
import signal
import subprocess

import pytest

from tests.lab.folder import folder
from tests.lab.observe import instances
from tests.lab.plain import THEIRS
from tests.lab.project import HUNG_AFTER_SECONDS
from tests.lab.reasons import assert_exit
from tests.lab.staged import forget_events, private_tmp
from tests.lab.sweep import SCENARIOS
from tests.lab.wrappers import wait_for_engines, wrap_engine

SEED = 4149
# These are only in the whole sweep.
SLOW = ("saved plan", "several roots", "apply after a rollback", "begun by the engine", "successor given up")
# Only the process that the test started is killed, and only while it is still this script's parent.
KILL = '[[ $(cut -d " " -f 4 /proc/$$/stat) != "$LAB_VICTIM" ]] || kill -KILL "$LAB_VICTIM"'
# What a colleague writes before the run has read the state is simply part of its first plan.
WRITE = """[[ ! -e $LAB_LOGS/read ]] || {
  "$LAB_ENGINE" -chdir="$LAB_LOGS/colleague" apply -auto-approve -lock-timeout=1m \\
    -target=terraform_data.theirs >/dev/null 2>&1; echo $? > "$LAB_LOGS/theirs"; }"""
FAULTS = {
    "killed before": ("before", f"{KILL}; exit 1"),
    "killed after": ("after", KILL),
    "engine fails": ("before", "echo the engine broke >&2; exit 1"),
    "a colleague writes": ("after", WRITE),
}


class Trial:
    """One scenario's starting point, to which it can go back."""

    def __init__(self, project, name):
        private_tmp(project)
        self.project, self.name, self.scenario = project, name, SCENARIOS[name](project)
        self.saved, self.states = project.scratch / "saved", copy.deepcopy(project.cloud.states)
        if folder(project).exists():
            shutil.copytree(folder(project), self.saved)
        theirs = project.scratch / "colleague"
        theirs.mkdir()
        (theirs / "main.tf").write_text(THEIRS + project.read(f"{self.scenario.shared_root}/backend.tf"))
        (theirs / "local.tf").write_text('provider "local" {}\nprovider "local" { alias = "inside" }\n')
        project.terraform(f"-chdir={theirs}", "init")

    def reset(self):
        project = self.project
        project.cloud.states.clear()
        project.cloud.states.update(copy.deepcopy(self.states))
        shutil.rmtree(folder(project), ignore_errors=True)
        if self.saved.exists():
            shutil.copytree(self.saved, folder(project))
        forget_events(project)
        for name in ("calls", "fired", "gaps", "leaks", "read", "theirs"):
            (project.scratch / name).unlink(missing_ok=True)

    def count_calls(self):
        self.reset()
        wrap_engine(self.project)
        self.project.tfstage(*self.scenario.command)
        calls = self.project.runs("calls")  # A check may make further ones.
        self.check()
        return calls

    def disturb_and_recover(self, call, fault):
        project = self.project
        self.reset()
        status, output = self._disturbed(call, fault)
        assert project.log("fired"), "the run made fewer calls than the clean one"
        assert status in ((-signal.SIGKILL,) if fault.startswith("killed") else (0, 1))
        assert "Traceback" not in output
        if fault == "a colleague writes":
            self._check_colleagues_work(status, output)
        elif status == 0:
            self.check()
        elif fault == "engine fails":
            assert_exit("tfstage", status, output, fails="the engine broke")

        project.env["TFSTAGE_BINARY"] = str(project.engine)
        project.new_checkout(*self.scenario.roots)
        self.scenario.recover()
        self.check()

    def check(self):
        assert self.project.cloud.locks == {}
        self.scenario.check()

    def _disturbed(self, call, fault):
        project, (when, code) = self.project, FAULTS[fault]
        scripts = {"before": "", "after": f'! {self.scenario.has_read} || touch "$LAB_LOGS/read"\n'}
        scripts[when] += f'if ((call == {call})); then echo "$*" > "$LAB_LOGS/fired"; {code}; fi'
        wrap_engine(project, **scripts)
        argv = ["sh", "-c", 'LAB_VICTIM=$$ exec "$@"', "-", project.tools.tfstage, *self.scenario.command]
        with (project.scratch / "first.log").open("w") as log:
            status = subprocess.call(
                argv, cwd=project.dir, env=project.env, timeout=HUNG_AFTER_SECONDS,
                stdin=subprocess.DEVNULL, stdout=log, stderr=log,
            )  # fmt: skip
        wait_for_engines(project)
        output = "\n".join(project.log("first.log"))
        print(f"=== {self.name}: {fault}, call {call}: {project.log('fired')}\n{output}")
        return status, output

    def _check_colleagues_work(self, status, output):
        project = self.project
        assert project.log("theirs") in ([], ["0"]), "the colleague's command failed"
        assert status == 0 or any(
            words in output for words in ("Someone else changed", "Saved plan is stale")
        )
        wrote = "terraform_data.theirs" in instances(project.cloud.states.get(self.scenario.shared_state, {}))
        assert wrote == project.runs("theirs"), "the colleague's object was destroyed"


@pytest.mark.parametrize("name", [name for name in SCENARIOS if name not in SLOW])
def test_the_next_run_converges_after_some_faults(project, name):
    trial = Trial(project, name)
    calls, chance = trial.count_calls(), random.Random(f"{SEED} {name}")
    for fault in (chance.choice(list(FAULTS)[:-1]), "a colleague writes"):
        trial.disturb_and_recover(chance.randrange(calls // 2, calls) + 1, fault)  # the first half only reads


@pytest.mark.exhaustive
@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("name", SCENARIOS)
def test_the_next_run_converges_after_every_fault(project, name, fault, capsys):
    trial = Trial(project, name)
    calls = trial.count_calls()
    for call in range(1, calls + 1):
        trial.disturb_and_recover(call, fault)
    with capsys.disabled():
        print(f"\n{name}, {fault}: {calls} fault points")

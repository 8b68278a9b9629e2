"""What a SIGKILL leaves behind is removed by the next run, and nothing else is."""

import fcntl
import time

from tests.lab.plain import OLD
from tests.lab.staged import AT_GATE, logged, open_gate, private_tmp


def test_a_killed_runs_folder_goes_once_its_engine_has_ended(project):
    temporary = private_tmp(project)
    (temporary / "tfstage-mine").mkdir()
    project.write("main.tf", logged("slow", run=AT_GATE))
    project.write("other/main.tf", OLD)
    running = project.start("apply", "-auto-approve")
    while running.poll() is None and not project.log("gate"):
        time.sleep(0.05)
    (lock,) = temporary.glob("tfstage-*/run.lock")

    running.kill()
    running.wait()
    project.tfstage("-chdir=other", "plan")
    assert list(lock.parent.rglob("*.tfplan"))

    open_gate(project)
    with lock.open() as file:
        fcntl.flock(file, fcntl.LOCK_EX)  # The engine has ended.
    project.tfstage("-chdir=other", "plan")
    assert [path.name for path in temporary.glob("tfstage-*")] == ["tfstage-mine"]
    assert project.addresses() == {"terraform_data.slow"}


def test_the_imports_of_a_killed_adoption_are_not_carried_out(project):
    project.write("main.tf", OLD)
    project.write("tfstage-adopt-77.tf", 'import {\n  to = terraform_data.old\n  id = "theirs"\n}\n')

    assert "Plan: 1 to add" in project.tfstage("plan", "-no-color")
    assert not (project.dir / "tfstage-adopt-77.tf").exists()

"""Taints, moves and adoption: each comes after the approval and a backup, and is one write."""

import fcntl
import json

import pytest

from tests.lab.engines import all_engines_if_exhaustive, on_engine
from tests.lab.names import ALLOW_STAND_IN, ELSEWHERE, STAND_IN
from tests.lab.observe import instances, wait_until
from tests.lab.plain import (
    BOOTSTRAP,
    CLUSTER,
    CONTENTS,
    LATE,
    LINK,
    OLD,
    RENAMED,
    TWO_STAGES,
    deploy,
    moved,
    stored,
    stored_ids,
)
from tests.lab.reasons import DECLINED, LOCKED
from tests.lab.staged import ENCRYPTION
from tests.lab.wrappers import calls, wrap_engine

DISKS = 'resource "terraform_data" "disk" {\n for_each = toset(%s)\n %s\n}\n'
A, B, C = (f'terraform_data.disk["{key}"]' for key in "abc")


def backups(project):
    return sorted(project.dir.glob(".tfstage/backups/*.tfstate"))


def pushes(project):
    return [call for call in calls(project, "state") if call.startswith("state push")]


def test_a_replacement_that_is_declined_at_a_later_prompt_has_tainted_nothing(project):
    project.write("stages.yaml", LINK)
    before = deploy(project, CLUSTER + CONTENTS + BOOTSTRAP)
    project.write("main.tf", CLUSTER + CONTENTS + BOOTSTRAP + TWO_STAGES)
    # No plan shows this replacement before the first stage has been applied.
    project.edit(
        "main.tf", "triggers_replace = var.region", "triggers_replace = values(terraform_data.record)[0].id"
    )
    wrap_engine(project)

    output = project.tfstage("apply", "-no-color", stdin="yes\nno\n", fails=DECLINED)

    assert "terraform_data.bootstrap" in output.partition(f"These go with {STAND_IN}")[2]
    assert stored_ids(project)["cluster"] == before["cluster"]
    assert pushes(project) == []


def test_many_taints_are_one_write_after_a_backup(project):
    project.write("stages.yaml", LINK)
    deploy(project, CLUSTER + CONTENTS + BOOTSTRAP.replace("depends_on", "count = 5\n depends_on"))
    before = instances(json.loads(project.read("terraform.tfstate")))
    wrap_engine(project)

    project.apply(ELSEWHERE, ALLOW_STAND_IN)

    (backup,) = backups(project)
    assert instances(json.loads(backup.read_text())) == before
    assert (len(pushes(project)), calls(project, "taint"), project.runs("bootstrap")) == (1, [], 10)


@all_engines_if_exhaustive
@pytest.mark.parametrize("saved", [False, True])
def test_chained_moves_end_as_the_engines_would(project, saved):
    before = deploy(project, DISKS % ('["a", "b"]', ""))
    project.write("main.tf", DISKS % ('["c"]', LATE) + moved(A, B) + moved(B, C) + TWO_STAGES)

    if saved:
        project.tfstage("plan", "-out=saved")
    project.apply(*(["saved"] if saved else []))

    disks = {name: value for name, value in stored_ids(project).items() if name.startswith("disk")}
    assert disks == {'disk["c"]': before['disk["b"]']}
    project.converged()


def test_a_move_whose_source_is_still_declared_stops_the_run_before_any_change(project):
    before = deploy(project, OLD)
    project.write("main.tf", OLD.replace("{}", f"{{ {LATE} }}") + RENAMED + TWO_STAGES)

    project.apply(fails="Moved object still exists")
    assert stored_ids(project) == before


@all_engines_if_exhaustive
def test_a_move_that_only_a_later_stage_can_reject_is_taken_back(project):
    before = deploy(project, DISKS % ('["a"]', ""))
    project.write("main.tf", DISKS % ('["a", "b"]', LATE) + moved(A, B) + TWO_STAGES)

    output = project.apply(fails="Moved object still exists")

    assert "Moved back in the state" in output
    assert {name: value for name, value in stored_ids(project).items() if name != "zone"} == before


def test_an_edit_respects_the_lock_of_the_file_that_state_names(project):
    deploy(project, OLD, "-state=other.tfstate")
    project.write("main.tf", RENAMED + TWO_STAGES)
    project.write("stages.yaml", "retry: {attempts: 1}")
    before = project.read("other.tfstate")
    # The lock is taken between the plan and the edit.
    wrap_engine(
        project, after='[[ $command != plan ]] || { touch "$LAB_LOGS/planned"; flock "$LAB_LOGS/held" true; }'
    )

    with (project.scratch / "held").open("w") as held, (project.dir / "other.tfstate").open("r+") as file:
        fcntl.flock(held, fcntl.LOCK_EX)
        run = project.start("apply", "-auto-approve", "-state=other.tfstate")
        wait_until((project.scratch / "planned").exists)
        fcntl.lockf(file, fcntl.LOCK_EX)
        fcntl.flock(held, fcntl.LOCK_UN)
        project.wait_for_failure(run, LOCKED)

    assert project.read("other.tfstate") == before
    project.apply("-state=other.tfstate")
    assert "terraform_data.new" in instances(json.loads(project.read("other.tfstate")))


def test_an_edit_goes_to_state_out_and_leaves_the_state_that_was_read(project):
    ids = deploy(project, OLD)
    before = project.read("terraform.tfstate")
    project.write("main.tf", RENAMED + TWO_STAGES)

    project.apply("-state-out=out.tfstate")

    assert project.read("terraform.tfstate") == before
    assert (
        instances(json.loads(project.read("out.tfstate")))["terraform_data.new"]["attributes"]["id"]
        == ids["old"]
    )


@on_engine("tofu")
@pytest.mark.parametrize(("body", "command"), [("", "apply"), ('input = "differs"', "import")])
def test_adoption_into_an_encrypted_state_writes_only_that_object(project, body, command):
    project.env["TF_ENCRYPTION"] = ENCRYPTION
    before = deploy(project, OLD)
    project.write("more.tf", f'resource "terraform_data" "found" {{ {body} }}\n')
    wrap_engine(project)

    project.tfstage("adopt", "-auto-approve", "--taint", "terraform_data.found", "its-id")

    assert stored_ids(project) == before | {"found": "its-id"}
    assert stored(project)["found"]["status"] == "tainted"
    assert len(calls(project, command)) == 1
    (backup,) = backups(project)
    assert before["old"] not in backup.read_text()


@pytest.mark.parametrize("flag", ["-state", "-state-out"])
def test_a_state_file_is_ignored_with_a_remote_backend_as_the_engine_ignores_it(project, flag):
    project.remote_state()
    before = deploy(project, OLD)
    project.write("main.tf", TWO_STAGES + RENAMED)

    project.apply(f"{flag}=other.tfstate")

    assert stored_ids(project)["new"] == before["old"]
    assert not (project.dir / "other.tfstate").exists()

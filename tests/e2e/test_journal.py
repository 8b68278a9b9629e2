"""What a run owes is in the state, so a failure or a dead runner loses none of it."""

import json
import shutil
import signal
from pathlib import Path

import pytest

from tests.lab.engines import all_engines, all_engines_if_exhaustive
from tests.lab.folder import BOOTSTRAP, deploy_folder
from tests.lab.names import ALLOW_STAND_IN, ELSEWHERE
from tests.lab.observe import ids, instances, local_state
from tests.lab.reasons import SCRIPT_FAILED
from tests.lab.staged import NEW_ZONE, RECORD, ZONE, deploy_two_stages, logged
from tests.lab.upgrade import UPGRADE, WHOLE, alive, deploy_blue, failing, serving
from tests.lab.wrappers import wait_for_engines, wrap_engine

PARKED_BY_A_RELEASE = Path(__file__).parent / "saved/parked"
GREEN, CLUSTER, DNS = "-var=colour=green", "terraform_data.cluster", "terraform_data.dns"
FOLLOWER = f"""
resource "terraform_data" "migration" {{
  depends_on = [{RECORD}]
  lifecycle {{ replace_triggered_by = [{ZONE}] }}
  provisioner "local-exec" {{ command = "echo ran >> $LAB_LOGS/migration" }}
}}
"""
# It is replaced with the follower, and so is destroyed first. That fails while the file `broken` is there.
GUARD = """
resource "terraform_data" "guard" {
  triggers_replace = terraform_data.migration.id
  provisioner "local-exec" {
    when    = destroy
    command = "test ! -e ../broken"
  }
}
"""


def has_journal(project):
    return "module.tfstage_" in project.read("terraform.tfstate")


def die_before_apply(project, number, *args):
    """Run an apply that is killed just before the engine's apply of that number."""
    wrap_engine(project, before=f"[[ $command == apply && $nth == {number} ]] && kill -KILL $PPID && exit 1")
    project.apply(*args, expect=-signal.SIGKILL)
    wait_for_engines(project)
    project.env["TFSTAGE_BINARY"] = str(project.engine)


@all_engines
def test_a_triggered_replacement_outlasts_a_failed_last_stage_and_a_refresh(project):
    deploy_two_stages(project, FOLLOWER, GUARD)
    (project.scratch / "broken").touch()
    assert "still to be replaced" in project.apply(NEW_ZONE, fails=SCRIPT_FAILED)
    (project.scratch / "broken").unlink()
    for command in ("plan", "destroy"):
        project.terraform(command, "-input=false", NEW_ZONE, fails="a_staged_run_has_not_finished")
    project.apply(NEW_ZONE, "-refresh-only")

    project.apply(NEW_ZONE)

    assert (project.runs("migration"), has_journal(project)) == (2, False)
    project.converged(NEW_ZONE)


@all_engines_if_exhaustive
@pytest.mark.parametrize("reverted", [False, True])
@pytest.mark.parametrize("number", [1, 2])
def test_a_dead_runner_owes_a_replacement_only_if_its_trigger_has_changed(project, number, reverted):
    deploy_two_stages(project, FOLLOWER)
    die_before_apply(project, number, NEW_ZONE)
    assert has_journal(project)
    flags = [] if reverted else [NEW_ZONE]

    project.apply(*flags)

    assert (project.runs("migration"), has_journal(project)) == (
        1 if (number, reverted) == (1, True) else 2,
        False,
    )
    project.converged(*flags)


@all_engines_if_exhaustive
def test_a_dead_runners_taint_is_taken_back_if_the_change_is_reverted(project):
    deploy_folder(project)
    before = ids(project)
    die_before_apply(project, 1, ALLOW_STAND_IN, ELSEWHERE)
    assert instances(local_state(project))[BOOTSTRAP]["status"] == "tainted"

    assert "Untainted again" in project.apply()

    assert (ids(project), has_journal(project)) == (before, False)


@all_engines_if_exhaustive
@pytest.mark.parametrize("command", ["apply", "destroy"])
def test_what_a_dead_runner_left_parked_without_a_successor_is_put_back(project, command):
    deploy_blue(project)
    before = ids(project)
    die_before_apply(project, 1, *UPGRADE)
    state = local_state(project)
    assert "put back" in project.tfstage("plan")
    assert local_state(project) == state

    project.tfstage(command, "-auto-approve")

    assert (ids(project), has_journal(project)) == (before if command == "apply" else {}, False)


@all_engines
def test_a_plain_apply_stops_while_a_cluster_is_parked_and_nobody_else_sees_the_journal(project):
    deploy_blue(project)
    failing(project, "no-dns")
    project.terraform("apply", "-auto-approve", ELSEWHERE, fails="run_tfstage_apply")
    assert (serving(project), alive(project)) == ("nyc1", {"nyc1", "ams3"})
    policy = {"command": ["sh", "-c", "cat >> $LAB_LOGS/judged"]}
    project.write("stages.yaml", json.dumps(json.loads(project.read("stages.yaml")) | {"policy": policy}))

    seen = [
        project.tfstage("plan", ELSEWHERE, "-out=plan.out", "--report=run.json", "--report=run.md"),
        project.tfstage("plan", ELSEWHERE, "-json"),
        project.tfstage("show", "-json", "plan.out"),
        project.tfstage("apply", "plan.out"),
    ]

    seen += [project.read("run.json"), project.read("run.md"), *project.log("judged")]
    assert [text for text in seen if "module.tfstage_" in text] == []
    assert (serving(project), ids(project).keys(), has_journal(project)) == ("ams3", WHOLE, False)


@pytest.mark.parametrize("block", ["removed", "moved"])
def test_a_block_that_names_the_parking_module_leaves_parked_objects_alone(project, block):
    deploy_blue(project)
    failing(project, "no-dns")
    rest = "lifecycle { destroy = false }" if block == "removed" else "to = module.legacy"
    project.write("more.tf", f"{block} {{\nfrom = module.retired\n{rest}\n}}\n")
    state = local_state(project)

    project.apply(ELSEWHERE, fails=f"A `{block}` block names module.retired, where objects are parked")

    assert local_state(project) == state


@pytest.fixture
def released(project):
    """The upgrade that cef065a left halfway. Gives the IDs in its state."""
    shutil.copytree(PARKED_BY_A_RELEASE, project.dir, dirs_exist_ok=True)
    shutil.copy(project.dir / "state.json", project.dir / "terraform.tfstate")
    project.init()
    return ids(project)


@pytest.mark.parametrize(
    "command", [("-auto-approve", GREEN), ("format-2.plan",)], ids=["apply", "saved plan"]
)
def test_an_upgrade_that_a_release_began_is_finished_with_what_it_owed(project, released, command):
    project.tfstage("apply", *command)

    assert (ids(project).keys(), has_journal(project)) == ({CLUSTER, DNS, "terraform_data.app"}, False)
    assert (ids(project)[CLUSTER] == released[CLUSTER], ids(project)[DNS] == released[DNS]) == (True, False)


def test_an_upgrade_that_a_release_began_gets_a_journal_and_can_go_back(project, released):
    project.write("broken", "")
    project.apply(GREEN, fails=SCRIPT_FAILED)
    project.terraform("plan", GREEN, fails="a_staged_run_has_not_finished")
    project.remove("broken")

    project.tfstage("rollback", "-auto-approve")
    project.apply()

    assert (ids(project)[CLUSTER], has_journal(project)) == (released[f"module.retired.{CLUSTER}"], False)


def test_without_a_journal_an_object_with_no_successor_is_not_parked(project):
    project.write("m/main.tf", logged("archive"))
    deploy_two_stages(project, 'module "retired" { source = "./m" }')
    project.write("extra.tf", "")

    assert "put back" not in project.apply()

    assert not any("archive" in address for address in ids(project))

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
SAME_STAGE = """
variable "generation" { default = "1" }
resource "terraform_data" "zone" {
  triggers_replace = var.generation
  lifecycle { create_before_destroy = true }
}
resource "terraform_data" "gate" {
  triggers_replace = terraform_data.zone.id
  provisioner "local-exec" { command = "test ! -e broken" }
  lifecycle { create_before_destroy = true }
}
resource "terraform_data" "follower" {
  input      = ["www"]
  depends_on = [terraform_data.gate]
  lifecycle {
    create_before_destroy = true
    replace_triggered_by  = [terraform_data.zone]
  }
}
resource "terraform_data" "record" { for_each = toset(terraform_data.follower.output) }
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


@pytest.mark.parametrize("number", [1, 2])
def test_your_own_replace_is_owed_once_its_run_has_changed_something(project, number):
    deploy_two_stages(project, logged("site", f"depends_on = [{RECORD}]"))
    die_before_apply(project, number, "-var=records=www,api", "-replace=terraform_data.site")

    project.apply()

    assert (project.log("events").count("create site"), has_journal(project)) == (number - 1, False)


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


@all_engines_if_exhaustive
def test_state_mv_of_what_the_old_cluster_stands_on_erases_nothing(project):
    project.use("blue_green")
    project.write("network.tf", 'resource "terraform_data" "vpc" {}')
    project.write(
        "cluster_override.tf", 'resource "terraform_data" "cluster" { input = terraform_data.vpc.id }'
    )
    project.write("more.tf", FOLLOWER.replace(RECORD, DNS).replace(ZONE, CLUSTER))
    deploy_blue(project)
    failing(project, "no-dns")
    project.terraform("state", "mv", "terraform_data.vpc", "terraform_data.net")
    for name in ("network.tf", "cluster_override.tf"):
        project.edit(name, "vpc", "net")

    failing(project, "no-dns")
    assert (serving(project), alive(project)) == ("nyc1", {"nyc1", "ams3"})
    project.apply(ELSEWHERE)

    assert (serving(project), project.runs("migration"), has_journal(project)) == ("ams3", 2, False)


def test_a_successor_that_is_renamed_by_hand_stops_the_run_until_the_parked_one_is_too(project):
    deploy_blue(project)
    failing(project, "no-dns")
    project.terraform("state", "mv", CLUSTER, "terraform_data.main")
    project.edit("blue_green.tf", '"cluster"', '"main"')
    for name in ("blue_green.tf", "stages.yaml"):
        project.edit(name, CLUSTER, "terraform_data.main")

    project.apply(ELSEWHERE, fails="is neither in the state nor in the configuration")
    project.terraform("state", "mv", f"module.retired.{CLUSTER}", "module.retired.terraform_data.main")
    project.apply(ELSEWHERE)

    assert (serving(project), alive(project), has_journal(project)) == ("ams3", {"ams3"}, False)


def test_a_follower_in_the_stage_of_its_parked_trigger_is_still_replaced_after_a_failure(project):
    project.write("main.tf", SAME_STAGE)
    project.init()
    project.apply()
    before = ids(project)["terraform_data.follower"]
    project.write("broken", "")
    project.apply(NEW_ZONE, fails=SCRIPT_FAILED)
    project.remove("broken")

    project.apply(NEW_ZONE)

    assert ids(project)["terraform_data.follower"] != before
    project.converged(NEW_ZONE)


def test_another_change_of_a_dead_runners_trigger_replaces_nothing(project):
    deploy_two_stages(project, FOLLOWER.replace(f"[{ZONE}]", f"[{ZONE}.triggers_replace]"))
    die_before_apply(project, 1, NEW_ZONE)

    project.apply("-var=records=www,api")

    assert (project.runs("migration"), has_journal(project)) == (1, False)


def test_a_targeted_saved_plan_works_mid_upgrade_unless_it_would_lose_a_replacement(project):
    project.write("more.tf", logged("other") + FOLLOWER.replace(RECORD, DNS).replace(ZONE, CLUSTER))
    deploy_blue(project)
    failing(project, "no-dns")
    project.tfstage("plan", ELSEWHERE, "-target=terraform_data.other", "-out=own")
    project.tfstage("apply", "own")
    project.terraform("plan", ELSEWHERE, "-target=terraform_data.migration", "-out=plain")
    state = local_state(project)

    project.tfstage("apply", "plain", fails="This plan needs stages")

    assert local_state(project) == state


def test_the_retries_of_an_upgrade_end_although_each_first_deletes_what_the_last_one_left(project):
    deploy_blue(project)
    retry = {"attempts": 3, "delay": "10ms", "transient": ["no-quota"]}
    project.write("stages.yaml", json.dumps(json.loads(project.read("stages.yaml")) | {"retry": retry}))

    assert failing(project, "no-quota").count("Retrying") == 2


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


def test_a_cluster_that_a_release_parked_before_it_died_is_not_deleted(project, released):
    project.terraform("state", "rm", CLUSTER)
    state = local_state(project)

    output = project.apply(GREEN, "--allow-replace=*", fails=f"may be the only {CLUSTER}")

    assert (f"state mv module.retired.{CLUSTER} {CLUSTER}" in output, local_state(project)) == (True, state)


def test_without_a_journal_an_object_with_no_successor_is_not_parked(project):
    project.write("m/main.tf", logged("archive"))
    deploy_two_stages(project, 'module "retired" { source = "./m" }')
    project.write("extra.tf", "")

    assert "put back" not in project.apply()

    assert not any("archive" in address for address in ids(project))

"""Detours of an upgrade and the way back from it. None of them costs the cluster that serves."""

from tests.lab.engines import all_engines_if_exhaustive
from tests.lab.names import ALLOW_STAND_IN, ELSEWHERE, STAND_IN
from tests.lab.observe import ids
from tests.lab.reasons import SCRIPT_FAILED
from tests.lab.upgrade import UPGRADE, WHOLE, alive, deploy_blue, failing, serving

pytestmark = all_engines_if_exhaustive
FIRST = "lifecycle { create_before_destroy = true }"


def test_a_renamed_cluster_is_refused_until_a_moved_block_says_so(project):
    deploy_blue(project)
    for name in ("blue_green.tf", "stages.yaml"):
        text = project.read(name).replace(STAND_IN, "terraform_data.next")
        project.write(name, text.replace('"terraform_data" "cluster"', '"terraform_data" "next"'))

    output = project.apply("-no-color", "--allow-replace=*", ELSEWHERE, fails="would be deleted before")
    assert alive(project) == {"nyc1"}

    project.write(
        "moved.tf", output[output.index("moved {") : output.index("}", output.index("moved {")) + 1]
    )
    project.apply("--allow-replace=*", ELSEWHERE)
    assert (serving(project), alive(project)) == ("ams3", {"ams3"})


def test_a_cluster_that_a_plain_apply_has_deposed_can_rest_and_come_back(project):
    deploy_blue(project)
    blue = ids(project)[STAND_IN]
    project.edit(
        "blue_green.tf",
        "depends_on = [terraform_data.cluster]",
        f"triggers_replace = local_file.machine.id\n{FIRST}",
    )
    (project.scratch / "no-dns").touch()
    project.terraform("apply", "-auto-approve", ELSEWHERE, fails=SCRIPT_FAILED)
    (project.scratch / "no-dns").unlink()

    project.apply(ELSEWHERE, "--until=fill")
    assert (serving(project), alive(project)) == ("nyc1", {"nyc1", "ams3"})

    project.tfstage("rollback", "-auto-approve")
    project.apply()
    assert (ids(project)[STAND_IN], serving(project), alive(project)) == (blue, "nyc1", {"nyc1"})


def test_going_back_does_not_fire_the_trigger_that_began_the_upgrade(project):
    project.write("generation.tf", 'resource "terraform_data" "generation" { input = var.region }')
    deploy_blue(project)
    blue = ids(project)[STAND_IN]
    triggered = (
        "lifecycle {\ncreate_before_destroy = true\nreplace_triggered_by = [terraform_data.generation]\n}"
    )
    project.edit(
        "blue_green.tf",
        f"triggers_replace = var.region\n  {FIRST}",
        f"triggers_replace = var.region\n{triggered}",
    )
    failing(project, "no-dns")

    project.tfstage("rollback", "-auto-approve")
    project.apply()

    assert (ids(project)[STAND_IN], alive(project), project.addresses() >= WHOLE) == (blue, {"nyc1"}, True)
    project.converged()


def test_after_a_rollback_an_unattended_run_does_not_change_the_old_cluster_unasked(project):
    project.write("version.tf", 'variable "release" { default = "1.33" }')
    deploy_blue(project)
    project.edit(
        "blue_green.tf", "triggers_replace = var.region", "triggers_replace = var.region\ninput = var.release"
    )
    project.apply()
    newer = "-var=release=1.34"
    project.apply(f"-replace={STAND_IN}", newer, "--until=fill")
    project.tfstage("rollback", "-auto-approve")

    project.apply(newer, fails="to which a rollback has just gone back")
    project.apply(newer, ELSEWHERE, ALLOW_STAND_IN, fails="To finish the rollback")

    project.apply(newer, ALLOW_STAND_IN)
    project.converged(newer)


def test_the_engine_alone_can_finish_a_resting_upgrade_as_the_manual_says(project):
    deploy_blue(project)
    project.apply(*UPGRADE, "--until=fill")

    project.terraform("state", "rm", "module.tfstage_unfinished")
    project.terraform("apply", "-auto-approve", ELSEWHERE, "-target=terraform_data.dns")
    project.terraform("apply", "-auto-approve", ELSEWHERE)

    assert (serving(project), alive(project), project.addresses()) == ("ams3", {"ams3"}, WHOLE)

"""A cluster with create_before_destroy serves until its successor has taken over, whatever fails."""

import json

import pytest

from tests.lab.engines import all_engines_if_exhaustive
from tests.lab.folder import folder, host_settings
from tests.lab.names import ALLOW_STAND_IN, ELSEWHERE, STAND_IN
from tests.lab.observe import ids, instances, lines_starting, local_state, outputs, report
from tests.lab.reasons import UNASKED
from tests.lab.roots import roots
from tests.lab.staged import NEW_ZONE, RECORD, ZONE, deploy_two_stages, logged
from tests.lab.upgrade import DNS, MACHINE, PARKED, UPGRADE, WHOLE, alive, deploy_blue, failing, serving

pytestmark = all_engines_if_exhaustive
OLD = f"module.retired.{STAND_IN}"


def test_a_saved_upgrade_fills_the_new_cluster_then_moves_dns_then_deletes_the_old(project):
    hook = ["sh", "-c", "echo $TFSTAGE_HOST $TFSTAGE_HOST_ID $(cat $TF_VAR_folder/dns) >> $LAB_LOGS/hook"]
    deploy_blue(project, before_destroy={"command": hook})
    before, old = local_state(project), ids(project)[STAND_IN]
    assert "--allow-replace" in project.apply(ELSEWHERE, fails=UNASKED)

    assert "TFSTAGE_HOST_ID" in project.tfstage("plan", *UPGRADE, "-out=plan.out", "--report=run.json")

    assert local_state(project) == before
    stages = [{i["address"]: i["action"] for i in s["items"]} for s in report(project)["roots"][0]["preview"]]
    assert stages == [
        {STAND_IN: "create", MACHINE: "create"},
        {"local_file.settings": "recreate"},
        {DNS: "rerun"},
        dict.fromkeys(PARKED, "delete"),
    ]
    changes = json.loads(project.tfstage("show", "-json", "plan.out"))["resource_changes"]
    assert {c["address"]: c["change"]["actions"] for c in changes}[STAND_IN] == ["create", "delete"]

    project.tfstage("apply", "plan.out")

    assert (serving(project), alive(project), ids(project).keys()) == ("ams3", {"ams3"}, WHOLE)
    assert project.log("hook") == [f"{OLD} {old} ams3"]
    project.converged(ELSEWHERE)


def test_after_a_failure_the_old_cluster_serves_and_an_apply_finishes(project):
    deploy_blue(project)

    output = failing(project, "no-dns")

    assert (serving(project), alive(project)) == ("nyc1", {"nyc1", "ams3"})
    for words in (
        "serves all that has not moved",
        "apply again",
        "tfstage rollback",
        "plain `terraform apply` stops",
    ):
        assert words in output
    assert "lost its contents" not in output
    state = local_state(project)
    assert "run: tfstage rollback" in " ".join(
        project.apply("-no-color", ALLOW_STAND_IN, fails="an earlier replacement has not finished").split()
    )
    assert local_state(project) == state, "the earlier configuration does not park over the old cluster"

    project.apply(ELSEWHERE)

    assert (serving(project), alive(project), project.log("events")) == ("ams3", {"ams3"}, ["create ams3"])


def test_a_script_that_runs_every_time_still_moves_dns_before_the_old_cluster_goes(project):
    deploy_blue(project)
    project.edit(
        "blue_green.tf",
        "depends_on = [terraform_data.cluster]",
        f"triggers_replace = [{STAND_IN}.id, timestamp()]",
    )

    assert "tfstage rollback" in failing(project, "no-dns")
    assert (serving(project), alive(project)) == ("nyc1", {"nyc1", "ams3"})
    project.write("outputs.tf", 'output "region" { value = var.region }')

    assert project.apply(ELSEWHERE).count(f"{DNS}: Creating") == 1

    assert (serving(project), alive(project), outputs(project)) == ("ams3", {"ams3"}, {"region": "ams3"})


def test_a_later_run_makes_the_replacements_that_the_failed_one_owed(project):
    trigger = f"lifecycle {{ replace_triggered_by = [{STAND_IN}] }}"
    follows = f'resource "terraform_data" "follower" {{\n{trigger}\ndepends_on = [{DNS}]\n}}\n'
    project.write("more.tf", follows + logged("script", f"depends_on = [{DNS}]"))
    deploy_blue(project)
    before = ids(project)
    failing(project, "no-dns")

    project.apply(ELSEWHERE)

    assert ids(project)["terraform_data.follower"] != before["terraform_data.follower"]
    assert project.log("events") == ["create ams3", "destroy script", "create script"]


def test_a_successor_that_was_never_finished_is_none(project):
    deploy_blue(project)
    before = ids(project)

    assert "Put back in the state" in failing(project, "no-quota")

    assert {address: ids(project)[address] for address in before} == before
    assert [one["status"] for one in instances(local_state(project)).values() if "status" in one] == [
        "tainted"
    ]
    assert "leftovers" in failing(project, "no-quota"), "the next try first deletes what the last one left"

    project.apply()

    assert (ids(project), serving(project)) == (before, "nyc1")


def test_rollback_swaps_in_one_edit_and_the_earlier_configuration_deletes_the_new_cluster(project):
    deploy_blue(project)
    project.tfstage("rollback", fails="Nothing is parked")
    before = ids(project)
    hook = ["test", "-e", str(project.scratch / "may-go")]
    hosts = host_settings(project, providers=["local.inside"], before_destroy={"command": hook})
    project.write("stages.yaml", json.dumps({"hosts": hosts}))
    project.apply(*UPGRADE, fails="before_destroy failed")
    assert serving(project) == "ams3"
    (project.scratch / "may-go").touch()
    state, new = local_state(project), ids(project)[STAND_IN]
    project.tfstage("rollback", DNS, fails="is not parked")
    assert "all that was written to it" in project.tfstage(
        "rollback", "-no-color", stdin="no\n", fails="Rollback cancelled"
    )
    assert local_state(project) == state

    output = project.tfstage("rollback", "--verbose", STAND_IN, stdin="yes\n")

    assert "tfstage apply --adopt" in output
    assert sum("state push" in line for line in lines_starting(output, "+ ")) == 1
    assert (ids(project)[STAND_IN], ids(project)[OLD]) == (before[STAND_IN], new)

    project.apply("--adopt")

    assert (serving(project), alive(project), ids(project)[STAND_IN]) == ("nyc1", {"nyc1"}, before[STAND_IN])
    project.converged()


def test_destroy_takes_what_is_parked_too(project):
    deploy_blue(project)
    failing(project, "no-dns")
    project.destroy(ELSEWHERE)
    assert (alive(project), ids(project)) == (set(), {})


def test_after_a_narrowed_run_the_old_cluster_stays_for_a_whole_one(project, engine):
    flag = f"-exclude={DNS}" if engine == "tofu" else f"-target={MACHINE}"
    deploy_blue(project)
    output = project.apply(*UPGRADE, flag)
    assert "The old server stays" in output
    assert engine == "tofu" or "2 added, 0 changed, 0 destroyed" in output
    assert (serving(project), alive(project)) == ("nyc1", {"nyc1", "ams3"})
    project.apply(ELSEWHERE)
    assert (serving(project), alive(project)) == ("ams3", {"ams3"})


def test_the_old_cluster_outlasts_the_roots_that_fill_the_new_one(project):
    project.use("blue_green", into="platform")
    text = project.read("platform/blue_green.tf")
    start, end = text.index('resource "local_file" "settings"'), text.index("# It does not wait")
    project.write("platform/blue_green.tf", text[:start] + text[end:])
    settings = (
        'resource "local_file" "settings" {\n filename = "${var.folder}/settings"\n content = var.place\n}\n'
    )
    balancer = f"""
resource "terraform_data" "balancer" {{
  for_each = toset([var.region])
  input    = {STAND_IN}.triggers_replace
  provisioner "local-exec" {{ command = "true" }}
}}
output "front" {{ value = terraform_data.balancer[var.region].output }}
"""
    record = logged("record", "triggers_replace = var.place", run="grep ${var.place} $TF_VAR_folder/settings")
    roots(
        project,
        {
            "platform": f'output "region" {{ value = var.region }}\n{balancer}',
            "a_dns": f'variable "place" {{}}\n{record}',
            "apps": f'variable "folder" {{}}\nvariable "place" {{}}\n{settings}',
        },
        platform={"hosts": host_settings(project)},
        a_dns={"inputs": {"place": "platform.front"}},
        apps={"lives_in": f"platform:{STAND_IN}", "inputs": {"place": "platform.region"}},
    )
    folder(project).mkdir()
    (folder(project) / "settings").write_text("nyc1")
    project.tfstage("init")
    project.apply()

    assert "with this root and a_dns, apps" in project.apply(*UPGRADE, "--root=platform")
    assert (serving(project), alive(project)) == ("nyc1", {"nyc1", "ams3"})
    assert outputs(project, "platform") == {"region": "ams3", "front": "nyc1"}
    project.apply(ELSEWHERE)
    project.tfstage("plan", "-detailed-exitcode", ELSEWHERE)
    assert (serving(project), alive(project)) == ("ams3", {"ams3"})

    project.apply(ALLOW_STAND_IN)
    assert (serving(project), alive(project)) == ("nyc1", {"nyc1"})


@pytest.mark.exhaustive
def test_the_old_cluster_outlasts_a_root_that_only_points_at_it(project):
    project.use("blue_green", into="platform")
    follows = logged("record", "triggers_replace = var.place", run="ls $TF_VAR_folder > $LAB_LOGS/present")
    roots(
        project,
        {"platform": 'output "region" { value = var.region }', "dns": f'variable "place" {{}}\n{follows}'},
        platform={"hosts": host_settings(project, providers=["local.inside"])},
        dns={"inputs": {"place": "platform.region"}},
    )
    folder(project).mkdir()
    project.tfstage("init")
    project.apply()

    project.apply(*UPGRADE)

    assert {"nyc1", "ams3"} <= set(project.log("present"))
    assert (serving(project), alive(project)) == ("ams3", {"ams3"})


@pytest.mark.exhaustive
def test_rollback_takes_away_the_taint_that_began_the_upgrade(project):
    deploy_blue(project)
    old = ids(project)[STAND_IN]
    project.terraform("taint", STAND_IN)
    failing(project, "no-dns")

    assert "lose their taint" in project.tfstage("rollback", "-auto-approve")
    project.apply("--adopt")

    assert ids(project)[STAND_IN] == old


def test_the_preview_names_a_deletion_that_has_no_diff(project):
    project.write("m/main.tf", logged("gone", "input = var.zone") + 'variable "zone" {}')
    deploy_two_stages(
        project, f'module "m" {{\nsource = "./m"\nzone = {ZONE}.id\ndepends_on = [{RECORD}]\n}}'
    )
    project.write("m/main.tf", 'variable "zone" {}')

    assert "- module.m.terraform_data.gone" in project.tfstage("plan", "-no-color", NEW_ZONE)


CERTIFICATE = """
resource "local_file" "certificate" {
  count    = var.generation == "3" ? 1 : 2
  filename = "${count.index == 0 ? var.generation : "spare"}.pem"
  content  = "certificate"
  lifecycle { create_before_destroy = true }
}
"""


@pytest.mark.parametrize(
    ("generation", "flags", "seen"),
    [
        ("2", [f"-target={ZONE}", "-target=terraform_data.listener"], ["1", "2", "spare"]),
        ("3", [], ["1", "3", "spare"]),
    ],
    ids=["replaced, under -target", "deleted too"],
)
def test_what_an_early_stage_needs_outlives_its_waiting_consumer(project, generation, flags, seen):
    uses = "triggers_replace = local_file.certificate[*].filename"
    listener = logged("listener", f"depends_on = [{RECORD}]", uses, run="ls *.pem > $LAB_LOGS/present")
    deploy_two_stages(project, CERTIFICATE, listener)
    project.edit(
        "keys.tf", "input = var.records", "input = var.records\n  depends_on = [local_file.certificate]"
    )

    project.apply(f"-var=generation={generation}", *flags)

    assert project.log("present") == [f"{name}.pem" for name in seen]
    assert not any("retired" in address for address in ids(project))
    project.converged(f"-var=generation={generation}")


def test_a_module_named_retired_is_never_taken_for_parked_objects(project):
    project.write("m/main.tf", logged("zone"))
    deploy_two_stages(project, 'module "retired" { source = "./m" }')
    theirs = ids(project)[f"module.retired.{ZONE}"]
    project.apply(NEW_ZONE)
    project.tfstage("rollback", fails="Nothing is parked")
    project.edit(
        "keys.tf", "input = var.records", "input = var.records\nlifecycle { create_before_destroy = true }"
    )

    project.apply("-no-color", fails="has a module.retired of its own")
    assert ids(project)[f"module.retired.{ZONE}"] == theirs

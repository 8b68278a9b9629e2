"""An upgrade rests, says where it stands, and goes on only when it is told to."""

import json
import shutil
from pathlib import Path

import pytest

from tests.lab.engines import all_engines_if_exhaustive
from tests.lab.folder import folder, host_settings
from tests.lab.names import ALLOW_STAND_IN, ELSEWHERE, STAND_IN
from tests.lab.observe import ids
from tests.lab.roots import roots
from tests.lab.upgrade import DNS, UPGRADE, WHOLE, alive, deploy_blue, failing, serving, status

pytestmark = all_engines_if_exhaustive
BOTH = {"nyc1", "ams3"}
RESTING = Path(__file__).parent / "saved/resting"


def set_until(project, until):
    settings = json.loads(project.read("stages.yaml"))
    settings["hosts"][STAND_IN]["until"] = until
    project.write("stages.yaml", json.dumps(settings))


def merge(project, *args):
    shown = project.tfstage("plan", "-no-color", "-out=plan.out", *args)
    project.tfstage("apply", "plan.out")
    return shown


def test_each_step_is_asked_for_and_other_changes_go_through_meanwhile(project):
    project.write(
        "old.tf", 'resource "terraform_data" "old" {\n  lifecycle { create_before_destroy = true }\n}'
    )
    deploy_blue(project)
    blue = ids(project)[STAND_IN]
    assert "Next: tfstage apply -var=region=ams3 --until=switch" in project.apply(*UPGRADE, "--until=fill")
    assert (serving(project), alive(project)) == ("nyc1", BOTH)
    project.write("drift.tf", 'output "drift" { value = "x" }')
    project.terraform("apply", "-auto-approve", "-refresh-only", ELSEWHERE)
    project.tfstage("plan", "-detailed-exitcode", ELSEWHERE)

    project.write("old.tf", 'resource "terraform_data" "new" {}\noutput "new" { value = "x" }')
    shown = merge(project, ELSEWHERE, "--report=report.json", "--report=report.md")

    assert (serving(project), project.terraform("output", "-raw", "new")) == ("nyc1", "x")
    assert "terraform_data.old" not in project.addresses()
    line = f'rests after fill: "{blue}" serves'
    assert line in shown and line in project.read("report.md") and line in project.tfstage("show", "plan.out")
    assert json.loads(project.read("report.json"))["roots"][0]["upgrades"][0]["until"] == "fill"
    assert status(project)["owed"] == [{"address": DNS, "action": "replace"}]

    project.apply(ELSEWHERE, "--until=switch")
    project.apply(ELSEWHERE, "--until=fill")
    assert (serving(project), alive(project), status(project)["upgrades"][0]["until"]) == (
        "ams3",
        BOTH,
        "switch",
    )

    shown = merge(project, ELSEWHERE, "--until=retire")
    assert f'This run deletes the old server "{blue}"' in shown and "not in configuration" not in shown
    assert (alive(project), status(project)) == ({"ams3"}, {"name": ".", "upgrades": [], "owed": []})
    project.converged(ELSEWHERE)


def test_only_a_change_of_the_setting_moves_an_upgrade_on(project):
    deploy_blue(project, until="retire")
    project.apply(*UPGRADE, "--until=fill")
    project.apply(ELSEWHERE)
    assert serving(project) == "nyc1"

    set_until(project, "switch")
    project.tfstage("plan", ELSEWHERE, "-out=plan.out")
    project.tfstage("apply", "--until=retire", "plan.out", fails="ends after switch, and not after retire")
    project.tfstage("apply", "plan.out")
    set_until(project, None)
    project.apply(ELSEWHERE)
    assert (serving(project), alive(project)) == ("ams3", BOTH)


@pytest.mark.parametrize("fault", ["no-quota", "no-dns"])
def test_a_rest_outlasts_a_failure(project, fault):
    deploy_blue(project)
    failing(project, fault, "--until=switch")

    project.apply(*UPGRADE)

    assert (serving(project), alive(project)) == ("ams3", BOTH)


def test_what_waits_for_the_dns_record_does_not_pull_it_into_a_stage(project):
    deploy_blue(project)
    keys = f"toset([substr({DNS}.id, 0, 4)])"
    project.edit(
        "blue_green.tf", "  depends_on = [terraform_data.cluster]", f"  triggers_replace = {STAND_IN}.id"
    )
    project.write("probe.tf", f'resource "terraform_data" "probe" {{ for_each = {keys} }}')

    project.apply(*UPGRADE, "--until=fill")
    project.tfstage("plan", "-detailed-exitcode", ELSEWHERE)
    assert serving(project) == "nyc1"

    project.apply(ELSEWHERE, "--until=retire")
    assert (serving(project), alive(project)) == ("ams3", {"ams3"})
    project.converged(ELSEWHERE)


def test_an_old_object_with_no_successor_leaves_the_drift_check_green(project):
    project.write("pool.tf", f"""
        resource "local_file" "pool" {{
          for_each = toset([var.region])
          filename = "${{path.module}}/pool-${{each.key}}"
          content  = {STAND_IN}.id
          lifecycle {{ create_before_destroy = true }}
        }}""")  # fmt: skip
    deploy_blue(project)
    project.edit("blue_green.tf", "[local_file.machine]", "[local_file.machine, local_file.pool]")

    merge(project, *UPGRADE, "--until=fill")
    project.tfstage("plan", "-detailed-exitcode", ELSEWHERE)
    assert sorted(path.name for path in project.dir.glob("pool-*")) == ["pool-ams3", "pool-nyc1"]

    merge(project, ELSEWHERE, "--until=retire")
    assert [path.name for path in project.dir.glob("pool-*")] == ["pool-ams3"]


def test_a_rest_that_cannot_be_kept_is_refused_before_any_change(project):
    deploy_blue(project)
    project.destroy("--until=fill", fails="--until is only for an upgrade")
    project.write(
        "blue_green.tf",
        project.read("blue_green.tf").replace("lifecycle { create_before_destroy = true }", ""),
    )

    project.apply(*UPGRADE, "--until=fill", fails="cannot rest after fill")

    assert (alive(project), project.addresses()) == ({"nyc1"}, WHOLE)


def test_a_root_that_points_at_the_cluster_waits_for_the_switch(project):
    cluster = """
        variable "region" { default = "nyc1" }
        resource "terraform_data" "cluster" {
          triggers_replace = var.region
          lifecycle { create_before_destroy = true }
        }
        output "id" { value = terraform_data.cluster.id }"""
    reader = (
        'variable "id" {}\nresource "terraform_data" "it" { input = var.id }\noutput "id" { value = var.id }'
    )
    inputs = {"id": "platform.id"}
    roots(
        project,
        {"platform": cluster, "apps": reader, "dns": reader},
        platform={"hosts": host_settings(project)},
        apps={"lives_in": f"platform:{STAND_IN}", "inputs": inputs},
        dns={"inputs": inputs},
    )
    folder(project).mkdir()
    project.tfstage("init")
    project.apply()

    def seen():
        return [
            project.terraform(f"-chdir={name}", "output", "-raw", "id")
            for name in ("platform", "apps", "dns")
        ]

    blue = seen()[0]
    project.apply(ALLOW_STAND_IN, ELSEWHERE, "--until=switch", "--root=platform", "--root=dns")
    assert seen()[1:] == [blue, blue], "DNS moved to a cluster that was never filled"
    assert "This root is left out" in merge(project, ALLOW_STAND_IN, ELSEWHERE, "--until=fill")
    project.apply("--root=dns")
    project.tfstage("plan", "-detailed-exitcode", ELSEWHERE)
    green = seen()[0]
    assert seen() == [green, green, blue] and green != blue

    project.apply(ELSEWHERE, "--until=switch")
    project.tfstage("plan", "-detailed-exitcode", ELSEWHERE)
    assert (seen(), status(project)["upgrades"][0]["reached"]) == ([green] * 3, "switch")

    project.apply(ELSEWHERE, "--until=retire")
    assert status(project)["upgrades"] == []


def test_a_stored_rest_opens_with_the_status_that_it_had(project):
    shutil.copytree(RESTING, project.dir, dirs_exist_ok=True)
    shutil.copy(project.dir / "state.json", project.dir / "terraform.tfstate")
    project.init()
    then, now = json.loads(project.read("status.json")), json.loads(project.tfstage("status", "-json"))
    assert now["roots"][0]["upgrades"][0].items() >= then["roots"][0]["upgrades"][0].items()
    assert now["roots"][0]["owed"] == then["roots"][0]["owed"]
    project.tfstage("plan", "-detailed-exitcode", "-var=colour=green")

    project.apply("-var=colour=green", "--until=retire")
    assert status(project)["upgrades"] == []


def test_a_rest_outlasts_two_rollbacks_and_the_loss_of_the_hosts_entry(project):
    deploy_blue(project)
    project.apply(*UPGRADE, "--until=fill")
    for _ in range(2):
        project.tfstage("rollback", "-auto-approve")
    project.apply(ELSEWHERE)
    assert (serving(project), alive(project)) == ("nyc1", BOTH)

    project.remove("stages.yaml")
    project.apply(ELSEWHERE)
    assert (serving(project), alive(project), status(project)["upgrades"][0]["until"]) == (
        "nyc1",
        BOTH,
        "fill",
    )


def test_a_second_host_rests_with_the_first_and_goes_on_with_its_setting(project):
    first = "lifecycle { create_before_destroy = true }"
    project.write("db.tf", f"""
        provider "terraform" {{ alias = "db" }}
        resource "terraform_data" "db" {{
          triggers_replace = var.region
          {first}
        }}
        resource "terraform_data" "schema" {{ provider = terraform.db }}""")  # fmt: skip
    deploy_blue(project, until="fill")
    settings = json.loads(project.read("stages.yaml"))
    settings["hosts"]["terraform_data.db"] = {"providers": ["terraform.db"]}
    project.write("stages.yaml", json.dumps(settings))

    for until in ("fill", "switch"):
        set_until(project, until)
        project.apply("--allow-replace=*", ELSEWHERE)
        assert [upgrade["reached"] for upgrade in status(project)["upgrades"]] == [until] * 2

    project.tfstage("rollback", "-auto-approve", STAND_IN)
    assert [upgrade["until"] for upgrade in status(project)["upgrades"]] == ["switch"] * 2

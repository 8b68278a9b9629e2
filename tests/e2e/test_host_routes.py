"""`refuse` and `before_destroy` hold on every route by which a host goes."""

import pytest

from tests.lab.names import ALLOW_STAND_IN, ELSEWHERE, STAND_IN
from tests.lab.plain import CLUSTER, CONTENTS, LATE, LINK, OLD, TWO_STAGES, deploy, stored_ids
from tests.lab.reasons import REFUSED_BY_SETTING
from tests.lab.staged import forget_events, logged

REFUSE = "    on_replace: refuse\n"
HOOK = f"hosts:\n  {STAND_IN}:\n    before_destroy: {{command: [sh, -c, 'echo hook >> $LAB_LOGS/events']}}\n"
SWITCHED = 'variable "region" { default = "nyc1" }\nvariable "many" { default = 1 }' + logged(
    "cluster", "count = var.many", "triggers_replace = var.region"
)


def test_refuse_keeps_a_host_from_being_drained_out_of_another(project):
    inner = "  terraform_data.database:\n    providers: [terraform.database]\n"
    project.write("stages.yaml", LINK + inner + REFUSE)
    database = """
        provider "terraform" { alias = "database" }
        resource "terraform_data" "database" { provider = terraform.inside }
        resource "terraform_data" "table" { provider = terraform.database }
    """
    before = deploy(project, CLUSTER + CONTENTS + database)

    for output in (
        project.apply(
            ALLOW_STAND_IN,
            "--on-replace=drain",
            ELSEWHERE,
            fails="terraform_data.database must not be destroyed",
        ),
        project.destroy(fails="terraform_data.database must not be destroyed"),
    ):
        assert "terraform_data.database must not be destroyed" in output
    assert stored_ids(project) == before


@pytest.mark.parametrize(
    "contents", [CONTENTS, 'provider "terraform" { alias = "inside" }'], ids=["full", "empty"]
)
def test_refuse_stops_a_rename_without_a_moved_block(project, contents):
    before = deploy(project, CLUSTER.replace('"cluster"', '"earlier"') + contents)
    project.write("main.tf", CLUSTER + contents)
    project.write("stages.yaml", LINK + REFUSE)

    output = project.apply("--allow-replace=*", fails=REFUSED_BY_SETTING)

    assert "terraform_data.earlier must not be" in output
    assert "on_replace is refuse" in output
    assert stored_ids(project) == before


@pytest.mark.parametrize(
    "route", ["count", "replacement", "rename", "destroy", "the engine's plan", "our plan"]
)
def test_before_destroy_runs_first_although_nothing_is_managed_in_the_host(project, route):
    renamed = route == "rename"
    deploy(project, SWITCHED.replace('"cluster"', '"earlier"') if renamed else SWITCHED)
    project.write("main.tf", SWITCHED)
    project.write("stages.yaml", HOOK)
    forget_events(project)

    if route == "the engine's plan":
        project.terraform("plan", "-destroy", "-out=saved")
    elif route == "our plan":
        project.tfstage("plan", "-destroy", "-out=saved")
    words = {"count": ["-var=many=0"], "replacement": [ELSEWHERE], "rename": [], "destroy": ["-destroy"]}
    project.apply(*words.get(route, ["saved"]))

    assert project.log("events")[0] == "hook"
    assert project.log("events").count("hook") == 1
    assert project.log("events").count("destroy cluster") == (not renamed)  # an orphan has no provisioner


KEYED = (
    'variable "key" { default = "a" }\nresource "terraform_data" "cluster" { for_each = toset([var.key]) }'
)
ENTRY = "  terraform_data.{}:\n"


def hook(word):
    return f"    before_destroy: {{command: [sh, -c, 'echo {word} >> $LAB_LOGS/events']}}\n"


def test_an_instances_entry_does_not_cancel_its_blocks_refuse(project):
    before = deploy(project, KEYED)
    entries = ENTRY.format("cluster") + REFUSE + ENTRY.format('cluster["a"]') + hook("hook")
    project.write("stages.yaml", "hosts:\n" + entries)

    project.destroy(fails="on_replace is refuse")
    assert stored_ids(project) == before


def test_refuse_stops_a_change_of_key(project):
    before = deploy(project, KEYED)
    project.write("stages.yaml", "hosts:\n" + ENTRY.format('cluster["b"]') + REFUSE)

    project.apply("-var=key=b", fails='refuse for terraform_data.cluster["b"], which may be its new name')

    assert stored_ids(project) == before


def test_two_renamed_hosts_meet_the_settings_of_both_new_names(project):
    hosts = 'resource "terraform_data" "{0}one" {{}}\nresource "terraform_data" "{0}two" {{}}\n'
    before = deploy(project, hosts.format("old_"))
    project.write("main.tf", hosts.format(""))
    entries = "hosts:\n" + ENTRY.format("one") + hook("one") + ENTRY.format("two") + hook("two")
    project.write("stages.yaml", entries + REFUSE)
    project.apply(fails="refuse for terraform_data.two")
    assert stored_ids(project) == before

    project.write("stages.yaml", entries)
    project.apply()

    assert sorted(project.log("events")) == ["one", "two"]


def test_before_destroy_runs_for_a_renamed_host_that_goes_in_a_later_stage(project):
    user = 'resource "terraform_data" "user" {{\n  input = terraform_data.{}.id\n  {}\n}}\n'
    deploy(project, CLUSTER.replace('"cluster"', '"earlier"') + user.format("earlier", ""))
    project.write("main.tf", CLUSTER + TWO_STAGES + user.format("cluster", LATE))
    project.write("stages.yaml", HOOK)

    output = project.apply()

    assert output.index("Stage 2 of 2") < output.index("terraform_data.earlier: Destroying")
    assert project.log("events") == ["hook"]


def test_a_host_that_is_switched_off_lends_its_settings_to_nothing(project):
    deploy(project, SWITCHED + OLD, "-var=many=0")
    project.write("main.tf", SWITCHED)
    project.write("stages.yaml", HOOK + REFUSE)

    project.apply("-var=many=0")

    assert stored_ids(project) == {}
    assert project.log("events") == []

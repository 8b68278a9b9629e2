"""A cluster that keeps its name is deleted first, with what cannot outlive it and nothing else."""

import msgspec
import pytest

from tests.unit.planner.rounds import (
    CREATE_FIRST,
    REPLACE,
    actions,
    made_up,
    parks,
    replacement,
    schedule_of,
    with_changes,
)
from tfstage.errors import Refused
from tfstage.planner.review.holding import Reviewed, compare

MAIN, POOL, APP, ROLE = (
    "aws_eks_cluster.main",
    "aws_eks_node_group.main",
    "helm_release.app",
    "aws_iam_role.it",
)
KEEP = "lifecycle { create_before_destroy = true }"
ROOT = f"""
resource "aws_iam_role" "it" {{}}
resource "aws_eks_cluster" "main" {{ role_arn = {ROLE}.arn }}
resource "aws_eks_node_group" "main" {{
  cluster_name = {MAIN}.name
  {KEEP}
}}
provider "helm" {{ kubernetes = {{ host = {MAIN}.endpoint }} }}
resource "helm_release" "app" {{}}
"""
STORED = {
    ROLE: {"id": "r", "name": "r"},
    MAIN: {"id": "hub", "name": "hub"},
    POOL: {"cluster_name": "hub"},
    APP: {},
}
SAME_NAME = replacement(MAIN, STORED[MAIN], CREATE_FIRST, role_arn="other")
SPOKE, ITS_POOL = "aws_eks_cluster.spoke", "aws_eks_node_group.spoke"
WITH_A_SPOKE = f"""
resource "aws_eks_cluster" "spoke" {{ depends_on = [{MAIN}] }}
resource "aws_eks_node_group" "spoke" {{
  cluster_name = {SPOKE}.name
  {KEEP}
}}"""


def rebuild(topology, *changes, more="", stored=None):
    return with_changes(made_up(topology(ROOT + more), STORED | (stored or {}), {}), SAME_NAME, *changes)


@pytest.mark.parametrize(
    "pool",
    [{"cluster_name": "spoke"}, {"cluster_name": "hub", "region": "elsewhere"}],
    ids=["name", "region"],
)
def test_the_pool_of_another_cluster_that_depends_on_this_one_is_left_alone(topology, pool):
    plan = schedule_of(rebuild(topology, more=WITH_A_SPOKE, stored={SPOKE: {}, ITS_POOL: pool}))
    assert [actions(step) for step in plan.steps] == [{MAIN: "replace", POOL: "delete"}]


def test_another_cluster_does_not_lose_its_setting_unannounced(topology):
    renamed = replacement(SPOKE, {"name": "spoke"}, CREATE_FIRST, name="other")
    with pytest.raises(Refused, match=f"{SPOKE} would lose create_before_destroy"):
        schedule_of(rebuild(topology, renamed, more=WITH_A_SPOKE, stored={SPOKE: {}}))


@pytest.mark.parametrize(("changed", "action"), [({"path": "/x/"}, "replace"), ({"name": "s"}, "create")])
def test_what_the_cluster_stands_on_is_deleted_first_too_if_it_keeps_its_name(topology, changed, action):
    (step,) = schedule_of(rebuild(topology, replacement(ROLE, STORED[ROLE], CREATE_FIRST, **changed))).steps
    assert actions(step)[ROLE] == action
    assert (ROLE in parks(step)) == (action == "create")


def test_a_pool_that_names_its_cluster_is_shown_to_go_and_come_back_without_the_setting_too(topology):
    plan = schedule_of(made_up(topology(ROOT.replace(KEEP, "")), STORED, {MAIN: REPLACE}))
    assert [actions(stage) for stage in (*plan.steps, *plan.later)] == [
        {MAIN: "replace", POOL: "delete"},
        {POOL: "create"},
        {APP: "recreate"},
    ]


def test_an_import_block_for_a_pool_stops_the_run_before_the_cluster_goes(topology):
    with pytest.raises(Refused, match="could not be created again") as refusal:
        schedule_of(rebuild(topology, more=f'import {{\nto = {POOL}\nid = "hub:nodes"\n}}'))
    assert "Remove that block" in refusal.value.detail


def test_a_deposed_pool_stops_the_run_before_the_cluster_goes(topology):
    facts = rebuild(topology)
    (instances,) = (one.instances for one in facts.state.resources if one.type == "aws_eks_node_group")
    instances.append(msgspec.structs.replace(instances[0], deposed="abcd1234"))
    with pytest.raises(Refused, match=f"cannot be rebuilt while {POOL} has a deposed object"):
        schedule_of(facts)


def test_an_unchanged_pool_is_shown_to_come_back_together_with_its_network_plugin(topology):
    cilium = "helm_release.cilium"
    plan = schedule_of(rebuild(topology, more='resource "helm_release" "cilium" {}', stored={cilium: {}}))
    assert [actions(stage).keys() for stage in plan.later] == [{POOL, APP, cilium}]


@pytest.mark.parametrize(("version", "departs"), [("2", False), ("3", True)])
def test_a_pool_that_was_planned_as_an_update_is_held_only_to_what_that_changed(topology, version, departs):
    found = topology('resource "aws_eks_node_group" "main" {\n version = var.v\n disk_size = var.size\n}')
    shown = replacement(POOL, {"version": "1", "disk_size": 0}, "update", version="2")
    real = replacement(POOL, {}, "create", version=version, disk_size=None)
    assert bool(compare(Reviewed({POOL: shown}), [real], found).departures) == departs

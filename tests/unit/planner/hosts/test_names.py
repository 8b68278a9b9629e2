"""Whether a replaced object can exist beside its successor."""

import json

import pytest

from tests.unit.planner.rounds import actions, made_up, round_plan_of
from tfstage.engine.plan import parse_plan
from tfstage.errors import Refused
from tfstage.graph.address import parse_address
from tfstage.planner.hosts.names import can_exist_beside, keeps_unique_name

UNKNOWN = object()
MAIN, ROLE, USER = "aws_eks_cluster.main", "aws_iam_role.nodes", "x_user.it"
ROOT = f"""
resource "aws_eks_cluster" "main" {{
  lifecycle {{ create_before_destroy = true }}
}}
provider "helm" {{ kubernetes = {{ host = {MAIN}.endpoint }} }}
resource "helm_release" "app" {{}}
resource "aws_iam_role" "nodes" {{ name = {MAIN}.name }}
data "aws_partition" "it" {{}}
resource "x_user" "it" {{
  role   = {ROLE}.id
  policy = data.aws_partition.it.id
}}
"""


def replacement(address, before, **changed):
    """All of `changed` forces it."""
    delta = {
        "actions": ["delete", "create"],
        "before": before,
        "after": {key: value for key, value in (before | changed).items() if value is not UNKNOWN},
        "after_unknown": {key: True for key, value in changed.items() if value is UNKNOWN},
        "replace_paths": [[key] for key in changed],
    }
    plan = {"resource_changes": [{"address": address, "change": delta}]}
    return parse_plan(json.dumps(plan).encode()).resource_changes[0]


@pytest.mark.parametrize(
    ("kind", "before", "changed", "kept"),
    [
        ("aws_eks_cluster", {"name": "a", "region": "r"}, {"role_arn": "new"}, True),
        ("aws_eks_cluster", {"name": "a", "region": "r"}, {"name": "b"}, False),
        ("aws_eks_cluster", {"name": "a", "region": "r"}, {"name": UNKNOWN}, False),
        ("aws_eks_cluster", {"name": "a", "region": "r"}, {"region": "s"}, False),
        ("azurerm_kubernetes_cluster", {"name": "a", "resource_group_name": "g"}, {"location": "l"}, True),
        ("azurerm_kubernetes_cluster", {"name": "a"}, {"resource_group_name": "h"}, False),
        ("google_container_cluster", {"name": "a", "location": "l", "project": "p"}, {"network": "n"}, True),
        ("google_container_cluster", {"name": "a", "location": "l"}, {"location": "m"}, False),
        ("aws_db_instance", {"identifier": "a"}, {"engine": "mysql"}, True),
        ("digitalocean_kubernetes_cluster", {"name": "a"}, {"size": "l"}, False),
    ],
)
def test_a_host_keeps_a_unique_name_only_if_the_plan_shows_its_scope_unchanged(kind, before, changed, kept):
    address = f"{kind}.main"
    assert keeps_unique_name(parse_address(address), replacement(address, before, **changed)) == kept


@pytest.mark.parametrize(
    ("before", "changed", "beside"),
    [
        pytest.param({"id": "a", "name": "a"}, {"name": "b"}, True, id="a new name"),
        pytest.param({"id": "a", "name": "a", "path": "/"}, {"path": "/x/"}, False, id="the same name"),
        pytest.param({"id": "a", "bucket": "a"}, {"lock": True}, False, id="a name that is its ID"),
        pytest.param({"id": "r:n", "name": "n", "role": "r"}, {"role": UNKNOWN}, True, id="a new parent"),
        pytest.param({"id": "1", "role": "r"}, {"role": UNKNOWN}, True, id="no name"),
        pytest.param({"id": "r/p", "policy": "p"}, {"policy": UNKNOWN}, False, id="may come out the same"),
        pytest.param({"id": "1"}, {}, False, id="tainted"),
    ],
)
def test_an_object_can_exist_beside_a_successor_that_is_surely_another(topology, before, changed, beside):
    change = replacement(USER, before, **changed)
    assert can_exist_beside(topology(ROOT).graph, parse_address(USER), change, {ROLE}) == beside


def upgrade(topology, role, more=""):
    inputs = made_up(topology(ROOT + more), [MAIN, "helm_release.app", ROLE, USER], {MAIN: "create delete"})
    changes = inputs.probe.plan.resource_changes
    changes[:] = [change for change in changes if change.address not in (ROLE, USER)]
    changes += [role, replacement(USER, {"id": "1", "role": "a", "size": 1}, size=2)]
    return round_plan_of(inputs)


def test_a_role_and_its_user_stay_with_the_old_cluster(topology):
    (step,) = upgrade(topology, replacement(ROLE, {"id": "a", "name": "a"}, name="b")).steps
    assert set(map(str, step.edit.parks)) == actions(step).keys() == {MAIN, ROLE, USER}


def test_a_role_that_keeps_its_name_and_its_user_wait_for_the_switch_over(topology):
    plan = upgrade(topology, replacement(ROLE, {"id": "a", "name": "a"}, path="/x/"))
    assert list(map(str, plan.steps[0].edit.parks)) == [MAIN]
    assert (plan.later[1].name, actions(plan.later[1])) == ("switch-over", {ROLE: "replace", USER: "replace"})


def test_an_import_block_for_what_must_stay_stops_the_run(topology):
    more = f'import {{\nto = {ROLE}\nid = "a"\n}}\nresource "helm_release" "b" {{ role = {ROLE}.id }}'
    with pytest.raises(Refused, match=f"The old {ROLE} cannot be kept"):
        upgrade(topology, replacement(ROLE, {"id": "a", "name": "a"}, name="b"), more)

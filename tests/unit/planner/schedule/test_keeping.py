"""What stays with an old cluster that serves, although no lifecycle block says so."""

import pytest

from tests.unit.planner.rounds import (
    CREATE_FIRST,
    UNKNOWN,
    actions,
    made_up,
    parks,
    replacement,
    schedule_of,
    with_changes,
)
from tfstage.errors import Refused

MAIN, APP, ROLE, USER = "aws_eks_cluster.main", "helm_release.app", "aws_iam_role.nodes", "x_user.it"
ROOT = f"""
resource "aws_vpc" "main" {{}}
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
  vpc    = {MAIN}.vpc_config[0].vpc_id
}}
"""
STORED = {
    "aws_vpc.main": {"id": "vpc-1"},
    MAIN: {},
    APP: {},
    ROLE: {"id": "a", "name": "a"},
    USER: {"id": "1", "role": "a", "policy": "p", "vpc": "vpc-1"},
}
RENAMED = replacement(ROLE, STORED[ROLE], name="b")


def upgrade(topology, *changes, more=""):
    return schedule_of(with_changes(made_up(topology(ROOT + more), STORED, {MAIN: CREATE_FIRST}), *changes))


def test_a_renamed_role_and_its_user_stay_and_their_successors_come_at_once(topology):
    (step,) = upgrade(topology, RENAMED, replacement(USER, STORED[USER], role=UNKNOWN)).steps
    assert parks(step) == actions(step).keys() == {MAIN, ROLE, USER}


@pytest.mark.parametrize("attribute", ["policy", "vpc"], ids=["from a look-up", "passed on by the cluster"])
def test_an_object_is_not_parked_for_a_value_that_may_come_out_the_same(topology, attribute):
    plan = upgrade(topology, replacement(USER, STORED[USER], **{attribute: UNKNOWN}))
    assert parks(plan.steps[0]) == {MAIN}
    assert actions(plan.later[1]) == {USER: "replace"}


def test_a_role_that_keeps_its_name_and_its_user_wait_for_the_switch_over(topology):
    plan = upgrade(
        topology, replacement(ROLE, STORED[ROLE], path="/x/"), replacement(USER, STORED[USER], size=2)
    )
    assert parks(plan.steps[0]) == {MAIN}
    assert (plan.later[1].name, actions(plan.later[1])) == ("switch-over", {ROLE: "replace", USER: "replace"})


def test_an_import_block_for_what_must_stay_stops_the_run(topology):
    more = f'import {{\nto = {ROLE}\nid = "a"\n}}\nresource "helm_release" "b" {{ role = {ROLE}.id }}'
    with pytest.raises(Refused, match=f"The old {ROLE} cannot be kept"):
        upgrade(topology, RENAMED, more=more)


def test_a_successor_that_is_replaced_again_does_not_stop_the_upgrade(topology):
    old = {f"module.retired.{address}": {"id": "old"} for address in (MAIN, ROLE)}
    more = f'resource "helm_release" "b" {{ role = {ROLE}.id }}\nresource "x_dns" "it" {{ of = {MAIN}.id }}'
    planned = dict.fromkeys(old, "delete") | {"helm_release.b": "create", "x_dns.it": "create"}

    plan = schedule_of(with_changes(made_up(topology(ROOT + more), STORED | old, planned), RENAMED))

    assert actions(plan.steps[0])[ROLE] == "replace"

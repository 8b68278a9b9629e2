"""Whether a replaced object can exist beside its successor."""

import pytest

from tests.unit.planner.rounds import UNKNOWN, replacement
from tfstage.graph.address import parse_address
from tfstage.planner.hosts.parked import can_exist_beside, keeps_unique_name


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
def test_an_object_can_exist_beside_a_successor_that_is_surely_another(before, changed, beside):
    change = replacement("x_user.it", before, **changed)
    assert can_exist_beside(change, lambda attribute: attribute == "role") == beside

"""The stages of a root module in the shapes of the public EKS modules, from the aws provider's own plans."""

from dataclasses import replace

import pytest

from tests.unit.planner.rounds import actions, parks, recorded, schedule_of
from tfstage.errors import Refused
from tfstage.graph.address import parse_address

CLUSTER, ISSUER = "module.eks.aws_eks_cluster.this[0]", "module.eks.aws_iam_openid_connect_provider.issuer[0]"
POOL, DNS = 'module.eks.module.pool["default"].aws_eks_node_group.this[0]', "module.eks.aws_eks_addon.dns[0]"
CNI, ENTRY = 'module.addons.aws_eks_addon.this["vpc-cni"]', "aws_eks_access_entry.scaled"
ROLE, POLICY, SCALER = "aws_iam_role.scaled", "aws_iam_role_policy.scaled", "helm_release.scaler"


def warning(plan, start):
    (found,) = (one.detail for one in plan.warnings if one.summary.startswith(start))
    return found


def test_a_release_that_is_switched_off_does_not_keep_the_network_add_on_from_its_nodes():
    plan = schedule_of(recorded("eks_fresh"))

    (step,) = plan.steps
    assert step.name == "infrastructure"
    assert actions(step).keys() >= {POOL, CNI, DNS}
    assert "module.addons.helm_release.certificates" in step.deferred, "the gate still refuses its objects"


def test_nodes_wait_for_a_chart_that_only_its_values_show_to_be_their_network():
    plan = schedule_of(recorded("eks_cilium"))

    assert actions(plan.steps[0]).keys().isdisjoint({POOL, DNS})
    assert actions(plan.later[0]).keys() >= {POOL, DNS, "helm_release.network[0]"}


def test_under_a_new_name_all_that_is_replaced_with_the_cluster_is_parked():
    plan = schedule_of(recorded("eks_new_name"))

    (step,) = plan.steps
    assert parks(step) >= {
        CLUSTER,
        POOL,
        DNS,
        CNI,
        ISSUER,
        ROLE,
        POLICY,
        ENTRY,
        "module.eks.aws_iam_role.cluster[0]",
    }
    assert [a for a, action in actions(step).items() if action == "replace"] == [
        "module.addons.time_sleep.settled"
    ]
    assert actions(plan.later[-1]) == {f"module.retired.{address}": "delete" for address in parks(step)}


def test_what_both_clusters_share_and_changes_before_the_switch_is_listed():
    detail = warning(schedule_of(recorded("eks_new_name")), "Some changes affect the old cluster")
    assert detail.partition("\n\n")[0].split() == ["aws_iam_role.scaler", "(assume_role_policy)"]


def test_under_the_same_name_the_stage_leaves_out_the_node_group_and_deletes_it_first():
    plan = schedule_of(recorded("eks_same_name"))

    (step,) = plan.steps
    assert (actions(step)[CLUSTER], actions(step)[ISSUER]) == ("replace", "replace")
    assert parks(step) == {POOL, DNS, CNI, ENTRY}, "the last two show no change, but go with the cluster"
    assert step.edit.created_first == dict.fromkeys(step.edit.parks, False)
    assert f"module.retired.{POOL}".removesuffix("[0]") in step.request.targets
    assert parse_address(POOL).block in step.deferred
    assert "There is a gap, which a new name avoids" in warning(plan, "Changing kubernetes_network_config")


def test_after_a_rebuild_the_nodes_come_before_the_contents():
    nodes, contents, *_ = schedule_of(recorded("eks_same_name")).later
    assert actions(nodes) == dict.fromkeys({POOL, DNS, CNI, ENTRY}, "create")
    assert actions(contents)[SCALER] == "recreate"


@pytest.mark.parametrize("mode", ["recreate", "drain"])
def test_the_same_name_is_refused_where_the_cluster_itself_has_the_setting(mode, monkeypatch):
    facts = recorded("eks_same_name")
    monkeypatch.setattr(facts.graph.nodes[parse_address(CLUSTER).block], "create_before_destroy", True)
    with pytest.raises(Refused, match="cannot have its name while it exists") as refusal:
        schedule_of(facts, on_replace=mode)
    assert "change `name` too" in refusal.value.detail


def test_a_new_token_changes_a_release_once_in_a_run():
    facts = recorded("eks_token")
    assert actions(schedule_of(facts).steps[0]) == {SCALER: "update"}

    (step,) = schedule_of(replace(facts, done={(SCALER, "create")})).steps

    assert (step.request.mode, step.items) == ("refresh-only", [])

"""Nodes start with their network plugin, or else before the contents. An empty block holds up nothing."""

from dataclasses import replace

import pytest

from tests.unit.planner.rounds import REPLACE, actions, made_up, schedule_of
from tfstage.engine.events import Diagnostic
from tfstage.graph.address import parse_address

MAIN, POOL, APP = "aws_eks_cluster.main", "aws_eks_node_group.main", "helm_release.app"
CILIUM, ADDON = "helm_release.cilium", "aws_eks_addon.it"
ROOT = f"""
resource "aws_eks_cluster" "main" {{}}
resource "aws_eks_node_group" "main" {{ cluster_name = {MAIN}.id }}
provider "helm" {{ kubernetes = {{ host = {MAIN}.endpoint }} }}
resource "helm_release" "app" {{}}
"""
FRESH = dict.fromkeys([MAIN, POOL, APP], "create")


def stages(plan):
    return [set(actions(stage)) for stage in (*plan.steps, *plan.later)]


@pytest.mark.parametrize(
    ("block", "address"),
    [
        ('resource "helm_release" "cilium" {}', CILIUM),
        ('resource "helm_release" "net" { chart = "tigera-operator" }', "helm_release.net"),
        ('resource "helm_release" "net" { for_each = var.charts }', 'helm_release.net["flannel"]'),
    ],
)
def test_a_pool_goes_into_the_stage_of_a_plugin_that_waits(topology, block, address):
    plan = schedule_of(made_up(topology(ROOT + block), [], FRESH | {address: "create"}))
    assert stages(plan) == [{MAIN}, {POOL, APP, address}]


@pytest.mark.parametrize(
    ("body", "planned"),
    [(f"depends_on = [{POOL}]", {CILIUM: "create"}), ("count = 0", {})],
    ids=["after", "off"],
)
def test_a_plugin_that_follows_the_nodes_or_is_switched_off_is_not_waited_for(topology, body, planned):
    plan = schedule_of(
        made_up(topology(ROOT + f'resource "helm_release" "cilium" {{ {body} }}'), [], FRESH | planned)
    )
    assert stages(plan)[0] == {MAIN, POOL}


def test_an_add_on_that_the_plugin_depends_on_starts_with_the_nodes_too(topology):
    more = f"""resource "aws_eks_addon" "it" {{ cluster_name = {MAIN}.id }}
        resource "helm_release" "cilium" {{ depends_on = [{ADDON}] }}"""
    plan = schedule_of(made_up(topology(ROOT + more), [], FRESH | {ADDON: "create", CILIUM: "create"}))
    assert stages(plan) == [{MAIN}, {POOL, ADDON, APP, CILIUM}]


def test_nodes_do_not_wait_for_a_custom_resource_that_is_named_after_their_plugin(topology):
    more = f"""resource "helm_release" "cilium" {{}}
        resource "kubernetes_manifest" "cilium_policy" {{ depends_on = [{CILIUM}] }}
        provider "kubernetes" {{ host = {MAIN}.endpoint }}"""
    summary = "API did not recognize GroupVersionKind from manifest (CRD may not be installed)"
    error = Diagnostic("error", summary, "no matches for kind", address="kubernetes_manifest.cilium_policy")
    facts = made_up(
        topology(ROOT + more), [MAIN], dict.fromkeys([POOL, APP, CILIUM], "create"), errors=[error]
    )
    assert stages(schedule_of(replace(facts, new_hosts={parse_address(MAIN)})))[0] == {POOL, APP, CILIUM}


def test_a_replaced_pool_goes_with_its_cluster_and_comes_back_with_the_plugin(topology):
    found = topology(ROOT + 'resource "helm_release" "cilium" {}')
    plan = schedule_of(made_up(found, [MAIN, POOL, APP, CILIUM], {MAIN: REPLACE, POOL: REPLACE}))
    assert actions(plan.steps[0]) == {MAIN: "replace", POOL: "delete"}
    assert actions(plan.later[0]) == {POOL: "create", APP: "recreate", CILIUM: "recreate"}


def test_contents_wait_for_the_nodes_only_of_a_cluster_that_this_run_has_made(topology):
    facts = made_up(topology(ROOT), [MAIN], {POOL: "create", APP: "create"})
    assert stages(schedule_of(facts)) == [{POOL, APP}]
    assert stages(schedule_of(replace(facts, new_hosts={parse_address(MAIN)}))) == [{POOL}, {APP}]


def behind_a_switch(topology, body="", planned=(), errors=()):
    more = f"""
resource "helm_release" "optional" {{
  count = var.enabled ? 1 : 0
  {body}
}}
resource "aws_eks_addon" "it" {{ depends_on = [helm_release.optional] }}"""
    changes = FRESH | dict.fromkeys([ADDON, *planned], "create")
    return stages(schedule_of(made_up(topology(ROOT + more), [], changes, errors=errors)))


def test_a_block_without_instances_holds_up_nothing(topology):
    assert ADDON in behind_a_switch(topology)[0]


@pytest.mark.parametrize(
    "given",
    [
        {"planned": ["helm_release.optional[0]"]},
        {"body": f"depends_on = [{APP}]"},
        {
            "errors": [
                Diagnostic("error", "Kubernetes cluster unreachable", "", address="helm_release.optional[0]")
            ]
        },
    ],
    ids=["switched on", "behind a real release", "not planned"],
)
def test_it_does_if_it_has_or_may_have_instances_or_passes_on_an_order(topology, given):
    assert ADDON not in behind_a_switch(topology, **given)[0]

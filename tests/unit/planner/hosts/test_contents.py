"""What other roots have in a host."""

from dataclasses import replace

import pytest

from tests.unit.planner.rounds import REPLACE, actions, addresses, made_up, schedule_of
from tfstage.errors import NeedsPerson
from tfstage.graph.address import parse_address
from tfstage.planner.facts.facts import Tenant
from tfstage.planner.facts.placement import ExternalHost
from tfstage.planner.hosts.losses import find_losses
from tfstage.planner.schedule.steps import EditStep

MAIN, BLUE, GREEN = "aws_eks_cluster.main", 'aws_eks_cluster.main["blue"]', 'aws_eks_cluster.main["green"]'
ONE, PAIR = 'resource "aws_eks_cluster" "main" {}\n', 'resource "aws_eks_cluster" "main" { for_each = {} }\n'
SCRIPT = 'resource "null_resource" "script" {\n provisioner "local-exec" { command = "true" }\n}\n'
APP = 'resource "helm_release" "app" {}\n'
HERE = {"endpoint": "https://here.example.com"}


def aliased(**hosts):
    return "".join(
        f'provider "helm" {{\n alias = "{name}"\n kubernetes = {{ {setting} }}\n}}\n'
        f'resource "helm_release" "{name}" {{ provider = helm.{name} }}\n'
        for name, setting in hosts.items()
    )


@pytest.fixture
def with_tenant(topology):
    """The facts of a root "platform", in whose host a root "apps" lives."""

    def build(platform, stored, planned, apps, inside, home=MAIN, **more):
        tenant = made_up(replace(topology(apps, folder="apps"), root="apps"), inside, {}).stored
        owner = replace(topology(platform), root="platform", exported=(parse_address(home),))
        facts = made_up(owner, stored, planned, **more)
        return replace(facts, tenants=[Tenant(tenant, "platform", parse_address(home))])

    return build


def test_a_root_that_lives_in_an_inner_host_is_lost_with_the_outer_one(with_tenant):
    inner = 'provider "helm" { kubernetes = { host = aws_eks_cluster.main.endpoint } }\n' + APP
    stored = [MAIN, "helm_release.app"]
    apps, space = 'resource "kubernetes_namespace" "shop" {}', "kubernetes_namespace.shop"

    (loss,) = find_losses(
        with_tenant(ONE + inner, stored, {MAIN: REPLACE}, apps, [space], "helm_release.app")
    )

    assert {part.root: addresses(part.contents) for part in loss.parts} == {
        "platform": {"helm_release.app"},
        "apps": {space},
    }


def test_a_second_cluster_takes_nothing_from_the_root_that_lives_in_the_first(with_tenant):
    facts = with_tenant(PAIR, [BLUE], {GREEN: "create"}, SCRIPT, ["null_resource.script"])

    (step,) = schedule_of(facts).steps

    assert (step.owed, actions(step)) == ({}, {GREEN: "create"})


@pytest.mark.parametrize("fate", [REPLACE, "delete"])
def test_losing_one_of_two_clusters_stops_until_lives_in_tells_which(with_tenant, fate):
    def losses(home):
        return find_losses(with_tenant(PAIR, [BLUE, GREEN], {GREEN: fate}, APP, ["helm_release.app"], home))

    with pytest.raises(NeedsPerson, match='which of these the root "apps" lives in'):
        losses(MAIN)
    assert [loss.population for loss in losses(BLUE)] == []
    assert [loss.population for loss in losses(GREEN)] == [1]


def test_a_providers_address_tells_which(with_tenant):
    stored, apps = (
        {BLUE: HERE, GREEN: {"endpoint": "https://green"}},
        aliased(a='host = "https://here.example.com"'),
    )

    (loss,) = find_losses(with_tenant(PAIR, stored, {GREEN: REPLACE}, apps, ["helm_release.a"]))

    assert loss.population == 0


def test_a_host_in_another_root_is_not_run_again_like_a_script(with_tenant):
    apps = SCRIPT + 'provider "vault" { address = null_resource.script.id }\nresource "vault_mount" "kv" {}'
    facts = with_tenant(ONE, [MAIN], {MAIN: REPLACE}, apps, ["null_resource.script", "vault_mount.kv"])

    plan = schedule_of(facts)

    assert plan.steps[0].owed == {}
    assert "apps:null_resource.script" in plan.warnings[-1].detail


GONE = {
    "its one provider": (APP, {"app"}),
    "the one with its address": (
        aliased(a='host = "https://here.example.com:443"', b='host = "https://b"'),
        {"a"},
    ),
    "one with another address": (aliased(a='host = "https://elsewhere"'), set()),
    "two without addresses": (aliased(a='config_context = "a"', b='config_context = "b"'), set()),
}


@pytest.mark.parametrize(("apps", "forgotten"), GONE.values(), ids=GONE)
@pytest.mark.parametrize("planned", ["platform", "apps"])
def test_destroy_forgets_only_what_was_certainly_in_the_gone_cluster(
    topology, with_tenant, planned, apps, forgotten
):
    inside = topology(apps, folder="apps").resources
    facts = with_tenant(ONE, {MAIN: HERE}, {}, apps, inside, vanished=[MAIN], mode="destroy")
    if planned == "apps":
        facts = made_up(facts.tenants[0].stored.topology, inside, {}, vanished=inside, mode="destroy")
        facts = replace(
            facts, external_host=ExternalHost("platform", parse_address(MAIN), (HERE["endpoint"],), gone=True)
        )

    steps = schedule_of(facts).steps

    found = {item.address for step in steps if isinstance(step, EditStep) for item in step.items}
    assert found == {f"helm_release.{name}" for name in forgotten}

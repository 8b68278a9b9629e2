"""Which hosts a plan loses, and that each takes only its own contents."""

from itertools import product

import pytest

from tests.unit.planner.rounds import REPLACE, actions, addresses, carried, made_up, schedule_of, taints
from tfstage.planner.facts.endpoints import host_endpoints
from tfstage.planner.hosts.losses import find_losses
from tfstage.planner.schedule.destroying import forgettable
from tfstage.planner.schedule.schedule import assess
from tfstage.settings.model import HostSettings

KEYS = ("a", "b", "c")
CLUSTERS = {
    "blocks": ("".join(f'resource "aws_eks_cluster" "{key}" {{}}\n' for key in KEYS), "aws_eks_cluster.{}"),
    "for_each": ('resource "aws_eks_cluster" "it" { for_each = var.keys }', 'aws_eks_cluster.it["{}"]'),
    "modules": (
        'module "m" {\n source = "./m"\n for_each = var.keys\n}',
        'module.m["{}"].aws_eks_cluster.it',
    ),
}
MODULE = 'resource "aws_eks_cluster" "it" {}\noutput "endpoint" { value = aws_eks_cluster.it.endpoint }'
INSIDE = """
provider "helm" {
  alias      = "KEY"
  kubernetes = { host = HOST.endpoint }
}
resource "helm_release" "KEY" { provider = helm.KEY }
resource "terraform_data" "KEY" {
  depends_on = [helm_release.KEY]
  provisioner "local-exec" { command = "true" }
}
"""
ONE = """
resource "aws_eks_cluster" "main" {}
provider "helm" { kubernetes = { host = aws_eks_cluster.main.endpoint } }
resource "helm_release" "app" {}
"""
MAIN, APP = "aws_eks_cluster.main", "helm_release.app"


def forgotten(facts):
    return forgettable(assess(facts).losses)


@pytest.mark.parametrize("style", CLUSTERS)
def test_losing_one_cluster_never_touches_what_is_in_another(topology, style):
    declaration, name = CLUSTERS[style]
    read = name.removesuffix(".aws_eks_cluster.it")
    inside = "".join(INSIDE.replace("KEY", key).replace("HOST", read.format(key)) for key in KEYS)
    found = topology(f'variable "keys" {{}}\n{declaration}\n{inside}', m=MODULE)
    stored = [text.format(key) for key in KEYS for text in (name, "helm_release.{}", "terraform_data.{}")]

    for fates in product(("no-op", "update", REPLACE, "create delete", "create"), repeat=len(KEYS)):
        planned = {name.format(key): fate for key, fate in zip(KEYS, fates, strict=True)}
        lost = [key for key in KEYS if "create" in planned[name.format(key)]]
        facts = made_up(found, stored, planned, vanished=[a for a in planned if planned[a] == "create"])

        plan = schedule_of(facts)

        assert {str(loss.host): addresses([*loss.own.contents, *loss.own.blind]) for loss in plan.losses} == {
            name.format(key): {f"helm_release.{key}", f"terraform_data.{key}"} for key in lost
        }
        tainted = [address for step in plan.steps for address in taints(step)]
        assert sorted(tainted) == [f"terraform_data.{key}" for key in lost]
        touched = {a for stage in plan.later for a, action in actions(stage).items() if action != "unknown"}
        old = {f"module.retired.{address}" for address, fate in planned.items() if fate == "create delete"}
        assert old <= touched
        assert {text[-1] for text in touched - old} == set(lost)


@pytest.mark.parametrize(
    ("replaced", "stated", "lost"),
    [([1], False, True), ([1], True, False), ([0, 2], True, False), ([0, 1, 2], True, True)],
)
def test_each_candidate_counts_but_stated_machines_are_lost_only_with_the_last(
    topology, replaced, stated, lost
):
    hosts = {"hcloud_server.control": HostSettings(("helm",))} if stated else {}
    found = topology(
        """
        resource "hcloud_server" "control" { count = 3 }
        provider "helm" { kubernetes = { host = one(slice(hcloud_server.control[*].ipv4_address, 0, 1)) } }
        resource "helm_release" "app" {}
    """,
        hosts,
    )
    machines = [f"hcloud_server.control[{index}]" for index in range(3)]

    losses = find_losses(made_up(found, [*machines, APP], {machines[index]: REPLACE for index in replaced}))

    assert any(loss.own.contents for loss in losses) is lost


def test_what_lives_in_a_lost_chart_is_lost_too(topology):
    found = topology(
        ONE + 'provider "keycloak" { url = helm_release.app.name }\nresource "keycloak_realm" "shop" {}'
    )

    (loss,) = find_losses(made_up(found, [MAIN, APP, "keycloak_realm.shop"], {MAIN: REPLACE}))

    assert addresses(loss.own.contents) == {APP, "keycloak_realm.shop"}


def test_what_only_follows_the_contents_outlives_the_host(topology):
    found = topology(ONE + 'resource "github_repository_file" "entry" { content = helm_release.app.name }')

    (loss,) = find_losses(made_up(found, [MAIN, APP, "github_repository_file.entry"], {MAIN: REPLACE}))

    assert (addresses(loss.own.contents), loss.own.blind) == ({APP}, [])


@pytest.mark.parametrize("action", ["no-op", "update", "forget"])
def test_a_cluster_that_stays_is_no_loss(topology, action):
    assert find_losses(made_up(topology(ONE), [MAIN, APP], {MAIN: action})) == []


def test_deleting_a_deposed_cluster_is_no_loss(topology):
    facts = made_up(topology(ONE), [MAIN, APP], {MAIN: "delete"})
    facts.probe.plan.resource_changes[0].deposed = "00000001"

    assert find_losses(facts) == []


def test_a_destroy_time_provisioner_is_run_by_replace_and_not_skipped_by_a_taint(topology):
    found = topology(f"""{ONE}
        resource "null_resource" "hook" {{
          depends_on = [helm_release.app]
          provisioner "local-exec" {{ command = "register" }}
          provisioner "local-exec" {{
            when    = destroy
            command = "deregister"
          }}
        }}
    """)

    (step,) = schedule_of(made_up(found, [MAIN, APP, "null_resource.hook"], {MAIN: REPLACE})).steps

    assert (taints(step), carried(step)) == ([], ["null_resource.hook"])


def test_a_vanished_tag_source_does_not_make_destroy_forget_the_whole_account(topology):
    found = topology("""
        provider "aws" { alias = "plain" }
        resource "aws_servicecatalogappregistry_application" "it" { provider = aws.plain }
        provider "aws" {
          default_tags { tags = aws_servicecatalogappregistry_application.it.application_tag }
        }
        resource "aws_db_instance" "main" {}
    """)
    tag = "aws_servicecatalogappregistry_application.it"

    assert forgotten(made_up(found, [tag, "aws_db_instance.main"], {}, vanished=[tag], mode="destroy")) == {}


def test_objects_that_answered_are_never_forgotten(topology):
    found = topology("""
        resource "aws_eks_access_entry" "ci" { cluster_name = "shared" }
        data "aws_eks_cluster" "shared" { depends_on = [aws_eks_access_entry.ci] }
        provider "kubernetes" { host = data.aws_eks_cluster.shared.endpoint }
        resource "kubernetes_namespace" "app" {}
    """)
    entry = "aws_eks_access_entry.ci"

    assert (
        forgotten(made_up(found, [entry, "kubernetes_namespace.app"], {}, vanished=[entry], mode="destroy"))
        == {}
    )


def test_replacing_the_idle_cluster_of_a_blue_green_pair_loses_nothing(topology):
    found = topology("""
        variable "live" { default = "blue" }
        resource "aws_eks_cluster" "it" { for_each = toset(["blue", "green"]) }
        provider "helm" { kubernetes = { host = aws_eks_cluster.it[var.live].endpoint } }
        resource "helm_release" "app" {}
    """)
    blue, green = 'aws_eks_cluster.it["blue"]', 'aws_eks_cluster.it["green"]'
    facts = made_up(found, [blue, green, "helm_release.app"], {}, vanished=[green], mode="destroy")

    assert forgotten(facts) == {}


def test_retiring_the_idle_cluster_keeps_the_contents(topology):
    found = topology("""
        variable "live" { default = "blue" }
        resource "aws_eks_cluster" "it" { for_each = toset(["blue"]) }
        provider "helm" { kubernetes = { host = aws_eks_cluster.it[var.live].endpoint } }
        resource "helm_release" "app" {}
    """)
    blue, green = 'aws_eks_cluster.it["blue"]', 'aws_eks_cluster.it["green"]'

    (loss,) = find_losses(made_up(found, [blue, green, "helm_release.app"], {green: "delete"}))

    assert not loss.own.contents


@pytest.mark.parametrize(
    ("version", "port"), [("POSTGRES_16", 5432), ("MYSQL_8_0", 3306), ("SQLSERVER_2022_WEB", 1433)]
)
def test_the_port_of_cloud_sql_follows_its_engine(topology, version, port):
    stored = {
        "google_sql_database_instance.main": {"public_ip_address": "db.example", "database_version": version}
    }
    facts = made_up(topology('resource "google_sql_database_instance" "main" {}'), stored, {})

    assert host_endpoints(*facts.stored.objects.values()) == [f"tcp://db.example:{port}"]

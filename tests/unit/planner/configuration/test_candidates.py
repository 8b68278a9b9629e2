"""Hosts that only a script, an address or a depends_on shows, how sure they are, and how to settle them."""

import json
import textwrap

import msgspec
import pytest
import yaml

from tests.unit.planner.rounds import REPLACE, actions, made_up, questions, schedule_of
from tests.unit.planner.shapes import hosts
from tfstage.errors import NeedsPerson
from tfstage.graph.address import parse_address
from tfstage.graph.load import load_graph
from tfstage.planner.configuration.declared import build_topology
from tfstage.planner.hosts.candidates import how_to_settle
from tfstage.planner.layers import describe
from tfstage.planner.schedule.schedule import assess
from tfstage.settings.load import load_settings
from tfstage.settings.model import HostSettings

EKS, VM, APP = "aws_eks_cluster.main", "hcloud_server.main", "helm_release.app"
BASE = """
resource "aws_eks_cluster" "main" {}
resource "hcloud_server" "main" {}
resource "hcloud_server" "other" {}
variable "file" { default = "out/admin.conf" }
"""


def helm(arguments, after=""):
    return (
        f'provider "helm" {{ kubernetes = {{ {arguments} }} }}\nresource "helm_release" "app" {{ {after} }}\n'
    )


def script(command):
    return f"""
resource "null_resource" "script" {{
  provisioner "local-exec" {{
    command = <<-EOT
      {command}
    EOT
  }}
}}
"""


BY_FILE, DEFAULT = helm("config_path = var.file"), helm('config_path = "~/.kube/config"')
CASES = {
    "its address": (helm(f"host = {EKS}.endpoint"), [EKS], "read"),
    "only its CA": (
        helm(f'host = "https://k8s.example.com", cluster_ca_certificate = {EKS}.ca'),
        [EKS],
        "traced",
    ),
    "a machine's address": (helm(f"host = {VM}.ipv4_address"), [VM], "traced"),
    "a proxy": (helm(f'host = "https://k8s.example.com", proxy_url = {VM}.ipv4_address'), [], "traced"),
    "a copied file": (
        BY_FILE + script(f"scp ${{{VM}.ipv4_address}}:admin.conf ${{var.file}}"),
        [VM],
        "traced",
    ),
    "a redirection": (
        BY_FILE + script(f"ssh ${{{VM}.ipv4_address}} kubectl config view --raw > ${{var.file}}"),
        [VM],
        "traced",
    ),
    "the default file": (
        DEFAULT + script(f"aws eks update-kubeconfig --name ${{{EKS}.name}}"),
        [EKS],
        "traced",
    ),
    "a script that makes it": (DEFAULT + script("kind create cluster"), ["null_resource.script"], "traced"),
    "a script that makes it, with options and a later --filename": (
        DEFAULT + script("kind --name dev \\\n create cluster && kubectl apply --filename cni.yaml"),
        ["null_resource.script"],
        "traced",
    ),
    "a script that makes it in a file that only the environment names": (
        helm("") + script("kind create cluster --kubeconfig $KUBECONFIG"),
        ["null_resource.script"],
        "implied",
    ),
    "a script that makes one, beside a provider with an address": (
        helm(f'host = "https://k8s.example.com", proxy_url = {VM}.ip') + script("kind create cluster"),
        [],
        "traced",
    ),
    "a script for a cluster elsewhere": (
        DEFAULT + script("aws eks update-kubeconfig --name shared"),
        [],
        "traced",
    ),
    "a script that says when it runs": (
        DEFAULT + script("k3d cluster create").replace("command =", "when = create\ncommand ="),
        ["null_resource.script"],
        "traced",
    ),
    "a file in a home folder, from a machine made elsewhere": (
        DEFAULT
        + """
        variable "home" {}
        resource "null_resource" "install" {
          provisioner "remote-exec" { script = "install.sh" }
        }
        data "external" "fetch" { depends_on = [null_resource.install] }
        resource "local_file" "kubeconfig" {
          filename = "${var.home}/.kube/config"
          content  = data.external.fetch.result.text
        }""",
        ["null_resource.install"],
        "traced",
    ),
    "a look-up of its name": (
        helm("host = data.aws_eks_cluster.it.endpoint")
        + f'data "aws_eks_cluster" "it" {{ name = {EKS}.name }}',
        [EKS],
        "read",
    ),
    "a look-up of another name": (
        helm("host = data.aws_eks_cluster.it.endpoint")
        + f'data "aws_eks_cluster" "it" {{ name = {EKS}.tags.hub }}',
        [EKS],
        "traced",
    ),
    "a look-up of a literal name, and a depends_on": (
        helm("host = data.aws_eks_cluster.it.endpoint", f"depends_on = [{EKS}]")
        + 'data "aws_eks_cluster" "it" { name = "main" }',
        [EKS],
        "implied",
    ),
    "a machine that uses a cluster's network": (
        helm("host = aws_instance.k3s.public_ip")
        + f'resource "aws_instance" "k3s" {{ subnet_id = {EKS}.subnet }}',
        [EKS, "aws_instance.k3s"],
        "traced",
    ),
    "a default kubeconfig that kind adds to": (
        DEFAULT + 'resource "kind_cluster" "it" {}',
        ["kind_cluster.it"],
        "traced",
    ),
    "a proxy that its resources wait for": (
        helm(f"proxy_url = {VM}.ip", f"depends_on = [{VM}]"),
        [],
        "traced",
    ),
    "a depends_on": (helm('config_path = "office"', f"depends_on = [{EKS}]"), [EKS], "implied"),
    "a script file that it waits for": (
        helm('config_path = "office"', "depends_on = [null_resource.script]")
        + script(f"./fetch ${{{VM}.ip}}"),
        [VM],
        "implied",
    ),
    "an address on a network card": (
        helm("host = azurerm_public_ip.api.ip_address")
        + """
        resource "azurerm_public_ip" "api" {}
        resource "azurerm_network_interface" "a" {
          ip_configuration { public_ip_address_id = azurerm_public_ip.api.id }
        }
        resource "azurerm_linux_virtual_machine" "server" {
          network_interface_ids = [azurerm_network_interface.a.id]
        }
        resource "azurerm_linux_virtual_machine" "agent" {
          custom_data = azurerm_public_ip.api.ip_address
        }""",
        ["azurerm_linux_virtual_machine.server"],
        "traced",
    ),
    "a listener and a target group": (
        helm("host = aws_lb.api.dns_name")
        + """
        resource "aws_vpc" "main" {}
        resource "aws_lb" "api" {}
        resource "aws_lb_target_group" "api" { vpc_id = aws_vpc.main.id }
        resource "aws_lb_listener" "api" {
          load_balancer_arn = aws_lb.api.arn
          default_action { target_group_arn = aws_lb_target_group.api.arn }
        }
        resource "aws_autoscaling_group" "servers" { target_group_arns = [aws_lb_target_group.api.arn] }""",
        ["aws_autoscaling_group.servers"],
        "traced",
    ),
}


@pytest.mark.parametrize("way", CASES)
def test_the_host_and_what_it_rests_on(topology, way):
    text, wanted, basis = CASES[way]
    link = topology(BASE + text).links["provider.helm"]
    assert (list(map(str, link.hosts)), link.basis, link.certain) == (wanted, basis, basis == "read")


@pytest.mark.parametrize(
    "text",
    [
        BY_FILE + script(f"kubectl --kubeconfig ${{var.file}} label node ${{{VM}.name}} role=main"),
        BY_FILE + script(f"scp ${{{VM}.ipv4_address}}:k3s.yaml out/other-admin.conf"),
        DEFAULT + script(f"aws eks update-kubeconfig --name ${{{EKS}.name}} --kubeconfig elsewhere"),
        helm('config_path = "office"', f"values = [{EKS}.endpoint]"),
    ],
    ids=["a script that only uses the file", "another file", "not the default file", "a value"],
)
def test_what_sets_up_no_connection_links_nothing(topology, text):
    assert hosts(topology(BASE + text)) == {}


def test_a_provider_waits_for_the_script_that_writes_its_file(topology):
    found, writer = topology(BASE + CASES["a copied file"][0]), "null_resource.script"
    plan = schedule_of(made_up(found, [VM, writer, APP], {writer: REPLACE, APP: "update"}))
    assert (actions(plan.steps[0]), plan.losses) == ({writer: "replace"}, [])


SERVERS = f"""
resource "aws_eks_cluster" "main" {{}}
{helm(f"host = {EKS}.endpoint")}
resource "helm_release" "monitoring" {{ chart = "kube-prometheus-stack" }}
provider "grafana" {{ url = "https://grafana.example.com" }}
resource "grafana_folder" "team" {{ depends_on = [helm_release.app, helm_release.monitoring] }}
resource "aws_route53_record" "www" {{ depends_on = [helm_release.monitoring] }}
"""
FOLDER, MONITORING = "grafana_folder.team", "helm_release.monitoring"


def test_a_server_lives_in_its_own_chart_and_is_lost_with_the_cluster(topology):
    cluster, chart = describe(".", topology(SERVERS), []).hosts
    assert (cluster.address, cluster.certain, cluster.lost_with_it) == (EKS, True, [FOLDER, APP, MONITORING])
    assert (chart.address, chart.certain, chart.resources) == (MONITORING, False, [FOLDER])


@pytest.mark.parametrize(("names", "wanted"), [(["issuer", "keycloak"], "keycloak"), (["this"], "this")])
def test_the_name_of_a_module_counts_only_if_no_release_has_the_servers(topology, names, wanted):
    main = """
    module "keycloak" { source = "./inner" }
    resource "helm_release" "ingress" {}
    provider "keycloak" { url = helm_release.ingress.name }
    resource "keycloak_realm" "shop" { depends_on = [module.keycloak] }"""
    inner = "".join(f'resource "helm_release" "{name}" {{}}\n' for name in names)
    assert hosts(topology(main, inner=inner)) == {"keycloak": [f"module.keycloak.helm_release.{wanted}"]}


def test_the_evidence_is_the_line_of_the_address(topology):
    arguments = f"\ncluster_ca_certificate = {EKS}.ca\nhost = {EKS}.endpoint\n"
    found = topology(helm(arguments) + BASE)
    assert [one.line for host in describe(".", found, []).hosts for one in host.evidence] == [3]


def test_a_vault_that_the_chart_itself_needs_is_elsewhere(topology):
    more = """
    data "vault_generic_secret" "key" {}
    resource "helm_release" "vault" { values = [data.vault_generic_secret.key.data] }
    resource "vault_policy" "agent" { depends_on = [helm_release.vault] }"""
    assert "vault" not in hosts(topology(SERVERS + more))
    server = """
    resource "docker_container" "vault" {}
    resource "vault_mount" "kv" { of = docker_container.vault.id }"""
    assert hosts(topology(f"{SERVERS}{more}\n{server}"))["vault"] == ["docker_container.vault"]


def test_a_drain_does_not_empty_what_only_a_depends_on_places_inside(topology):
    facts = made_up(topology(SERVERS), [EKS, MONITORING, FOLDER], {EKS: REPLACE})
    with pytest.raises(NeedsPerson, match="would destroy resources that may be elsewhere") as stop:
        schedule_of(facts, on_replace="drain")
    assert f"{MONITORING}:\n      providers: [grafana]" in stop.value.detail


def test_a_destroy_forgets_nothing_in_a_candidate_that_is_gone(topology):
    facts = made_up(
        topology(BASE + CASES["a machine's address"][0]), [VM, APP], {}, vanished=[VM], mode="destroy"
    )
    facts.probe.refreshed = []
    with pytest.raises(NeedsPerson, match=f"Nothing proves that these went with {VM}") as stop:
        schedule_of(facts)
    assert "not_hosts:" in stop.value.detail


def test_nothing_is_forgotten_whose_provider_was_given_another_address(topology):
    lookup = "data.aws_eks_cluster.it"
    found = topology(BASE + CASES["a look-up of its name"][0])
    for address, unsure in (("https://main", set()), ("https://hub", {APP})):
        facts = made_up(
            found, {EKS: {"endpoint": "https://main"}, APP: {}}, {}, vanished=[EKS], mode="destroy"
        )
        facts.probe.refreshed = []
        facts.stored.everything[parse_address(lookup)] = facts.stored.objects[parse_address(EKS)]._replace(
            address=parse_address(lookup), attributes=msgspec.Raw(json.dumps({"endpoint": address}).encode())
        )
        assert set(map(str, assess(facts).losses[0].own.unsure)) == unsure


def test_a_stated_release_with_for_each_still_meets_the_guard(topology):
    text = SERVERS.replace('"monitoring" { chart', '"monitoring" {\nfor_each = {}\nchart').replace(
        'stack" }', 'stack"\n}'
    )
    found, one = topology(text, {MONITORING: HostSettings(("grafana",))}), f'{MONITORING}["a"]'
    facts = made_up(found, [EKS, one, f'{MONITORING}["b"]', FOLDER], {one: REPLACE})
    assert [loss.population for loss in assess(facts).losses] == [1]


def test_an_object_that_is_gone_from_a_server_with_a_literal_url_is_checked_there(topology):
    facts = made_up(topology(SERVERS), [EKS, MONITORING, FOLDER], {FOLDER: "create"}, vanished=[FOLDER])
    assert [check.guesses for check in questions(facts)[1]] == [("https://grafana.example.com",)]


@pytest.mark.parametrize("root", [".", "platform"])
def test_the_printed_lines_settle_a_candidate_either_way(topology, tmp_path, root):
    found = topology(BASE + CASES["a copied file"][0], folder=root)
    found.root, results = root, []

    for lines in how_to_settle(found, found.links).split("\n\n")[1::2]:
        (tmp_path / "stages.yaml").write_text(yaml.safe_dump(yaml.safe_load(textwrap.dedent(lines))))
        settled = build_topology(load_graph(tmp_path / root), load_settings(tmp_path / "stages.yaml"), root)
        link = settled.links["provider.helm"]
        results.append((list(map(str, link.hosts)), link.certain, link.awaits))

    assert results == [([VM], True, ("null_resource.script",)), ([], False, ("null_resource.script",))]

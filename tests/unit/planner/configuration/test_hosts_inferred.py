"""Hosts of no known type, and providers that have no host in this root."""

import pytest

from tests.unit.planner.shapes import contents, hosts, layers
from tfstage.errors import TfstageError
from tfstage.settings.model import HostSettings

K3S = """
resource "hcloud_network" "main" {}
resource "tls_private_key" "ssh" {}
resource "hcloud_ssh_key" "main" { public_key = tls_private_key.ssh.public_key_openssh }
resource "hcloud_server" "control" {
  ssh_keys = [hcloud_ssh_key.main.id]
  network { network_id = hcloud_network.main.id }
}
resource "hcloud_server" "worker" { user_data = hcloud_server.control.ipv4_address }
resource "helm_release" "app" {}
"""
FETCHED = """
resource "ssh_resource" "kubeconfig" {
  host        = hcloud_server.control.ipv4_address
  private_key = tls_private_key.ssh.private_key_pem
}
"""
TO_A_MACHINE = {
    "a DNS record in a zone made here": """
        resource "aws_route53_zone" "main" {}
        resource "aws_route53_record" "api" {
          zone_id = aws_route53_zone.main.id
          records = [hcloud_server.control.ipv4_address]
        }
        provider "helm" { kubernetes = { host = aws_route53_record.api.fqdn } }""",
    "a floating address that is assigned apart": FETCHED
    + """
        resource "hcloud_floating_ip" "api" {}
        resource "hcloud_floating_ip_assignment" "api" {
          floating_ip_id = hcloud_floating_ip.api.id
          server_id      = hcloud_server.control.id
        }
        provider "helm" {
          kubernetes = {
            host       = hcloud_floating_ip.api.ip_address
            client_key = yamldecode(ssh_resource.kubeconfig.result).key
          }
        }""",
    "a load balancer": FETCHED
    + """
        resource "hcloud_load_balancer" "api" {}
        provider "helm" {
          kubernetes = {
            host       = hcloud_load_balancer.api.ipv4
            client_key = yamldecode(ssh_resource.kubeconfig.result).key
          }
        }""",
    "ssh through a bastion": """
        resource "hcloud_server" "bastion" {}
        resource "ssh_resource" "kubeconfig" {
          host         = hcloud_server.control.ipv4_address
          bastion_host = hcloud_server.bastion.ipv4_address
        }
        provider "helm" { kubernetes = { host = yamldecode(ssh_resource.kubeconfig.result).server } }""",
    "Talos with a literal node and depends_on": """
        resource "talos_machine_secrets" "main" {}
        resource "talos_machine_bootstrap" "main" {
          node       = "10.0.0.2"
          depends_on = [hcloud_server.control]
        }
        resource "talos_cluster_kubeconfig" "main" {
          client_configuration = talos_machine_secrets.main.client_configuration
          node                 = "10.0.0.2"
          depends_on           = [talos_machine_bootstrap.main]
        }
        provider "helm" {
          kubernetes = { host = talos_cluster_kubeconfig.main.kubernetes_client_configuration.host }
        }""",
    "its address": 'provider "helm" { kubernetes = { host = hcloud_server.control.ipv4_address } }',
    "a file and ssh": FETCHED
    + """
        resource "local_file" "kubeconfig" { content = ssh_resource.kubeconfig.result }
        provider "helm" { kubernetes = { config_path = local_file.kubeconfig.filename } }""",
    "a remote file": """
        data "remote_file" "kubeconfig" {
          conn { host = hcloud_server.control.ipv4_address }
        }
        provider "helm" { kubernetes = { host = yamldecode(data.remote_file.kubeconfig.content).server } }""",
    "a file that a provisioner copies": """
        resource "null_resource" "copy" {
          provisioner "local-exec" { command = "scp ${hcloud_server.control.ipv4_address}:k3s.yaml ." }
        }
        data "local_file" "kubeconfig" {
          filename   = "k3s.yaml"
          depends_on = [null_resource.copy]
        }
        provider "helm" { kubernetes = { config_path = data.local_file.kubeconfig.filename } }""",
    "a DNS record": """
        resource "cloudflare_record" "api" { content = hcloud_server.control.ipv4_address }
        provider "helm" { kubernetes = { host = cloudflare_record.api.hostname } }""",
    "a floating address": """
        resource "hcloud_floating_ip" "api" { server_id = hcloud_server.control.id }
        provider "helm" { kubernetes = { host = hcloud_floating_ip.api.ip_address } }""",
    "Talos": """
        resource "talos_machine_secrets" "main" {}
        resource "talos_machine_bootstrap" "main" { node = hcloud_server.control.ipv4_address }
        resource "talos_cluster_kubeconfig" "main" {
          client_configuration = talos_machine_secrets.main.client_configuration
          node                 = talos_machine_bootstrap.main.node
        }
        provider "helm" {
          kubernetes = { host = talos_cluster_kubeconfig.main.kubernetes_client_configuration.host }
        }""",
}


@pytest.mark.parametrize("way", TO_A_MACHINE)
def test_the_machine_behind_the_relays_is_the_host(topology, way):
    assert contents(topology(K3S + TO_A_MACHINE[way])) == {"hcloud_server.control": ["helm_release.app"]}


def test_rke_is_the_host_and_not_its_machines(topology):
    found = topology("""
        resource "aws_instance" "node" { count = 3 }
        resource "rke_cluster" "main" { nodes = aws_instance.node[*].public_ip }
        provider "kubernetes" { host = rke_cluster.main.api_server_url }
    """)

    assert hosts(found) == {"kubernetes": ["rke_cluster.main"]}


def test_a_script_stands_in_for_the_cluster_that_it_makes(topology):
    found = topology("""
        resource "null_resource" "k3d" {
          triggers = { path = "kubeconfig" }
          provisioner "local-exec" { command = "k3d cluster create" }
        }
        provider "kubernetes" { config_path = null_resource.k3d.triggers.path }
    """)

    assert hosts(found) == {"kubernetes": ["null_resource.k3d"]}


@pytest.mark.parametrize(
    "source",
    [
        'data "terraform_remote_state" "it" { backend = "s3" }\n'
        "locals { host = data.terraform_remote_state.it.outputs.host }",
        'data "aws_eks_cluster" "it" { name = "shared" }\nlocals { host = data.aws_eks_cluster.it.endpoint }',
    ],
    ids=["remote state", "a look-up"],
)
def test_a_cluster_that_another_root_owns_needs_no_stage(topology, source):
    found = topology(f"""
        {source}
        provider "kubernetes" {{ host = local.host }}
        resource "aws_s3_bucket" "assets" {{}}
        resource "kubernetes_namespace" "app" {{}}
    """)

    assert hosts(found) == {}
    assert layers(found) == [["aws_s3_bucket.assets", "kubernetes_namespace.app"]]


def test_of_two_providers_only_the_local_one_has_a_host(topology):
    found = topology("""
        data "terraform_remote_state" "hub" { backend = "s3" }
        resource "aws_eks_cluster" "spoke" {}
        provider "kubernetes" { host = aws_eks_cluster.spoke.endpoint }
        provider "kubernetes" {
          alias = "hub"
          host  = data.terraform_remote_state.hub.outputs.host
        }
        resource "kubernetes_namespace" "app" {}
        resource "kubernetes_secret" "registration" {
          provider = kubernetes.hub
          data     = { server = aws_eks_cluster.spoke.endpoint }
        }
    """)

    assert contents(found) == {"aws_eks_cluster.spoke": ["kubernetes_namespace.app"]}
    assert layers(found)[0] == ["aws_eks_cluster.spoke", "kubernetes_secret.registration"]


ELSEWHERE = {
    "an access entry for a cluster that is looked up": """
        resource "aws_eks_access_entry" "ci" { cluster_name = "shared" }
        data "aws_eks_cluster" "shared" {
          name       = "shared"
          depends_on = [aws_eks_access_entry.ci]
        }
        provider "kubernetes" { host = data.aws_eks_cluster.shared.endpoint }""",
    "a token from a vault that runs in a cluster made here": """
        resource "aws_eks_cluster" "tools" {}
        resource "vault_kubernetes_secret_backend_role" "ci" { name = aws_eks_cluster.tools.name }
        data "vault_kubernetes_service_account_token" "ci" {
          role = vault_kubernetes_secret_backend_role.ci.name
        }
        data "aws_eks_cluster" "shared" { name = "shared" }
        provider "kubernetes" {
          host  = data.aws_eks_cluster.shared.endpoint
          token = data.vault_kubernetes_service_account_token.ci.token
        }""",
    "a tag from a resource": """
        resource "aws_servicecatalogappregistry_application" "it" { provider = aws.plain }
        provider "aws" { alias = "plain" }
        provider "aws" {
          default_tags { tags = aws_servicecatalogappregistry_application.it.application_tag }
        }""",
    "a database user": """
        resource "google_sql_user" "admin" { instance = "shared" }
        provider "postgresql" {
          host     = "db.example.com"
          username = google_sql_user.admin.name
        }""",
    "a role to assume": """
        resource "aws_organizations_account" "new" {}
        provider "aws" {
          alias = "new"
          assume_role { role_arn = "arn:aws:iam::${aws_organizations_account.new.id}:role/admin" }
        }""",
    "a kubeconfig for a cluster that is looked up": """
        data "aws_eks_cluster" "shared" { name = "shared" }
        resource "local_file" "kubeconfig" { content = data.aws_eks_cluster.shared.endpoint }
        provider "kubernetes" { config_path = local_file.kubeconfig.filename }""",
}


@pytest.mark.parametrize("made_here", ELSEWHERE)
def test_a_provider_waits_for_its_credentials_but_they_are_no_host(topology, made_here):
    assert list(hosts(topology(ELSEWHERE[made_here])).values()) == [[]]


UNLINKED = K3S + 'provider "helm" { kubernetes = { host = "https://k3s.example.com" } }'


def test_stages_yaml_adds_a_link_that_no_reference_shows(topology):
    assert hosts(topology(UNLINKED)) == {}

    found = topology(UNLINKED, {"hcloud_server.control": HostSettings(providers=("helm",))})

    assert contents(found) == {"hcloud_server.control": ["helm_release.app"]}
    assert layers(found)[1] == ["helm_release.app"]


def test_stages_yaml_overrides_the_inferred_host(topology):
    found = topology(K3S + TO_A_MACHINE["its address"], {"hcloud_server.worker": HostSettings(("helm",))})

    assert hosts(found) == {"helm": ["hcloud_server.worker"]}


@pytest.mark.parametrize(
    ("host", "given", "message"),
    [
        ("hcloud_server.contrl", HostSettings(), 'Did you mean "hcloud_server.control"'),
        ("hcloud_server.control", HostSettings(providers=("hlem",)), 'Did you mean "helm"'),
        ("hcloud_server.control", HostSettings(rerun=("null_resource.gone",)), "Unknown resource"),
        ("helm_release.app", HostSettings(providers=("helm",)), "cannot depend on a provider"),
    ],
)
def test_a_wrong_declaration_is_refused(topology, host, given, message):
    with pytest.raises(TfstageError) as caught:
        topology(UNLINKED, {host: given})

    assert message in f"{caught.value.summary} {caught.value.detail}"

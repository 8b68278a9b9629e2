"""The ways in which a provider reaches a cluster or database of a known type."""

import pytest

from tests.unit.planner.shapes import EKS, EKS_MODULE, contents, hosts, layers

EKS_CALL = """
module "eks" { source = "./eks" }
resource "kubernetes_namespace" "app" {}
"""
TO_EKS = {
    "a module output with gates": 'provider "kubernetes" { host = module.eks.endpoint }',
    "a whole resource and an old index": 'provider "kubernetes" { host = module.eks.cluster.0.endpoint }',
    "a whole module in a local": """
        locals { eks = module.eks }
        provider "kubernetes" { host = local.eks.endpoint }""",
    "an exec plugin with a role made here": """
        resource "aws_iam_role" "deployer" {}
        provider "kubernetes" {
          host = module.eks.endpoint
          exec { args = ["--cluster-name", module.eks.name, "--role-arn", aws_iam_role.deployer.arn] }
        }""",
    "only an exec plugin": """
        provider "kubernetes" {
          host = "https://k8s.example.com"
          exec { args = ["--cluster-name", module.eks.name] }
        }""",
    "a data source that takes its name": """
        data "aws_eks_cluster" "this" { name = module.eks.name }
        provider "kubernetes" { host = data.aws_eks_cluster.this.endpoint }""",
    "a data source that depends on the whole module": """
        data "aws_eks_cluster" "this" {
          name       = "prod"
          depends_on = [module.eks]
        }
        provider "kubernetes" { host = data.aws_eks_cluster.this.endpoint }""",
    "an ephemeral token": """
        ephemeral "aws_eks_cluster_auth" "this" { name = module.eks.name }
        provider "kubernetes" {
          host  = module.eks.endpoint
          token = ephemeral.aws_eks_cluster_auth.this.token
        }""",
    "the triggers of a null_resource": """
        resource "null_resource" "wait" {
          triggers = { endpoint = module.eks.endpoint }
          provisioner "local-exec" { command = "sleep 30" }
        }
        provider "kubernetes" { host = null_resource.wait.triggers.endpoint }""",
    "the name of a file": """
        resource "local_file" "kubeconfig" {
          filename = "kubeconfig"
          content  = yamlencode({ server = module.eks.endpoint })
        }
        provider "kubernetes" { config_path = local_file.kubeconfig.filename }""",
    "a literal path that a file has": """
        resource "local_sensitive_file" "kubeconfig" {
          filename = "${path.module}/kubeconfig"
          content  = module.eks.endpoint
        }
        provider "kubernetes" { config_path = "./kubeconfig" }""",
    "a script that writes the kubeconfig": """
        resource "null_resource" "login" {
          triggers = { path = "kubeconfig" }
          provisioner "local-exec" { command = "aws eks update-kubeconfig --name ${module.eks.name}" }
        }
        provider "kubernetes" { config_path = null_resource.login.triggers.path }""",
    "an iterator that shadows a name": """
        resource "aws_eks_cluster" "endpoint" {}
        provider "kubernetes" {
          host = [for aws_eks_cluster in module.eks.cluster : aws_eks_cluster.endpoint][0]
        }""",
}


@pytest.mark.parametrize("way", TO_EKS)
def test_the_cluster_in_a_module_is_the_host(topology, way):
    found = topology(EKS_CALL + TO_EKS[way], eks=EKS_MODULE)

    assert contents(found) == {EKS: ["kubernetes_namespace.app"]}
    assert layers(found)[1:] == [["kubernetes_namespace.app"]]


@pytest.mark.parametrize(
    ("kind", "provider", "arguments"),
    [
        ("google_container_cluster", "kubernetes", 'host = "https://${HOST.endpoint}"'),
        ("azurerm_kubernetes_cluster", "kubernetes", "host = HOST.kube_config.0.host"),
        ("digitalocean_kubernetes_cluster", "helm", "kubernetes = { host = HOST.endpoint }"),
        ("scaleway_k8s_cluster", "flux", "kubernetes = { host = HOST.apiserver_url }"),
        ("civo_kubernetes_cluster", "helm", "kubernetes {\n host = HOST.api_endpoint\n }"),
        (
            "linode_lke_cluster",
            "kubectl",
            "host = yamldecode(base64decode(HOST.kubeconfig)).clusters[0].server",
        ),
        ("kind_cluster", "kubernetes", 'config_path = "~/.kube/config"'),
        ("kind_cluster", "kubernetes", 'config_path = pathexpand("~/.kube/config")'),
        ("aws_db_instance", "postgresql", "host = HOST.address"),
        ("azurerm_databricks_workspace", "databricks", "azure_workspace_resource_id = HOST.id"),
    ],
)
def test_a_resource_of_a_known_type_is_the_host(topology, kind, provider, arguments):
    found = topology(f"""
        resource "{kind}" "main" {{}}
        provider "{provider}" {{
          {arguments.replace("HOST", f"{kind}.main")}
        }}
        resource "{provider}_thing" "app" {{}}
    """)

    assert contents(found) == {f"{kind}.main": [f"{provider}_thing.app"]}


def test_a_data_source_without_a_link_to_the_host_changes_nothing(topology):
    found = topology("""
        data "google_client_config" "me" {}
        resource "google_container_cluster" "main" {}
        resource "google_container_node_pool" "main" { cluster = google_container_cluster.main.id }
        provider "kubernetes" {
          host  = google_container_cluster.main.endpoint
          token = data.google_client_config.me.access_token
        }
        resource "kubernetes_namespace" "app" {}
    """)

    assert hosts(found) == {"kubernetes": ["google_container_cluster.main"]}
    assert layers(found)[0] == ["google_container_cluster.main", "google_container_node_pool.main"]


def test_tokens_and_passwords_are_not_hosts_whatever_their_names(topology):
    found = topology("""
        resource "hcp_vault_cluster" "main" {}
        resource "hcp_vault_cluster_admin_token" "main" { cluster_id = hcp_vault_cluster.main.cluster_id }
        provider "vault" {
          address = hcp_vault_cluster.main.vault_public_endpoint_url
          token   = hcp_vault_cluster_admin_token.main.token
        }
        resource "random_password" "admin" {}
        resource "aws_db_instance" "main" { password = random_password.admin.result }
        provider "postgresql" {
          host     = aws_db_instance.main.address
          password = random_password.admin.result
        }
    """)

    assert hosts(found) == {"vault": ["hcp_vault_cluster.main"], "postgresql": ["aws_db_instance.main"]}


def test_a_database_is_found_behind_its_instance_and_its_proxy(topology):
    found = topology("""
        resource "aws_rds_cluster" "main" {}
        resource "aws_rds_cluster_instance" "writer" { cluster_identifier = aws_rds_cluster.main.id }
        resource "aws_route53_record" "db" { records = [aws_rds_cluster_instance.writer.endpoint] }
        provider "postgresql" { host = aws_route53_record.db.fqdn }
    """)

    assert hosts(found) == {"postgresql": ["aws_rds_cluster.main"]}


def test_a_provider_in_a_child_module_is_fed_through_variables(topology):
    found = topology(
        """
        module "eks" { source = "./eks" }
        module "apps" {
          source  = "./apps"
          cluster = { host = module.eks.endpoint }
        }
        """,
        eks=EKS_MODULE,
        apps="""
        variable "cluster" {}
        provider "helm" { kubernetes = { host = var.cluster.host } }
        resource "helm_release" "app" {}
        resource "aws_s3_bucket" "assets" {}
        """,
    )

    assert contents(found) == {EKS: ["module.apps.helm_release.app"]}
    assert "module.apps.aws_s3_bucket.assets" in layers(found)[0]


def test_each_alias_has_the_instance_that_it_names(topology):
    found = topology(
        """
        resource "aws_eks_cluster" "main" { for_each = toset(["blue", "green"]) }
        provider "kubernetes" {
          alias = "blue"
          host  = aws_eks_cluster.main["blue"].endpoint
        }
        module "eks" {
          source   = "./eks"
          for_each = toset(["blue", "green"])
        }
        provider "kubernetes" {
          alias = "green"
          host  = module.eks["green"].endpoint
        }
        """,
        eks=EKS_MODULE,
    )

    assert hosts(found) == {
        "kubernetes.blue": ['aws_eks_cluster.main["blue"]'],
        "kubernetes.green": ['module.eks["green"].aws_eks_cluster.this[0]'],
    }


def test_a_cluster_that_is_either_created_or_looked_up_is_a_host(topology):
    found = topology("""
        variable "create" {}
        resource "aws_eks_cluster" "main" { count = var.create ? 1 : 0 }
        data "aws_eks_cluster" "main" { count = var.create ? 0 : 1 }
        provider "kubernetes" {
          host = var.create ? aws_eks_cluster.main[0].endpoint : data.aws_eks_cluster.main[0].endpoint
        }
    """)

    assert hosts(found) == {"kubernetes": ["aws_eks_cluster.main[0]"]}


def test_a_cluster_that_waits_for_another_is_the_only_host_of_its_provider(topology):
    found = topology("""
        resource "google_container_cluster" "hub" {}
        resource "google_container_cluster" "spoke" { network = google_container_cluster.hub.network }
        provider "kubernetes" { host = google_container_cluster.spoke.endpoint }
    """)

    assert hosts(found) == {"kubernetes": ["google_container_cluster.spoke"]}


def test_a_look_up_that_waits_for_a_module_does_not_take_the_cluster_before_it(topology):
    found = topology(
        """
        resource "aws_eks_cluster" "hub" {}
        module "eks" {
          source     = "./eks"
          depends_on = [aws_eks_cluster.hub]
        }
        data "aws_eks_cluster" "spoke" {
          name       = "spoke"
          depends_on = [module.eks]
        }
        provider "kubernetes" { host = data.aws_eks_cluster.spoke.endpoint }
        """,
        eks=EKS_MODULE,
    )

    assert hosts(found) == {"kubernetes": [EKS]}

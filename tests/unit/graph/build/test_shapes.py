"""Whole root modules in the shapes that real code has, and what the graph tells the planner about each."""

import pytest

from tfstage.graph.cycles import find_cycle
from tfstage.graph.model import Kind

CLUSTER = {
    "eks/variables.tf": """
        variable "create" { default = true }
        resource "aws_eks_cluster" "this" { count = var.create ? 1 : 0 }
    """,
    "eks/main.tf": """
        resource "aws_eks_access_entry" "admin" { cluster_name = aws_eks_cluster.this.0.name }
        resource "aws_eks_node_group" "nodes" { cluster_name = aws_eks_cluster.this[0].name }
        resource "kubernetes_config_map" "auth" { count = 0 }
        output "whole" { value = aws_eks_cluster.this[0] }
        output "endpoint" {
          value      = try(aws_eks_cluster.this[0].endpoint, null)
          depends_on = [aws_eks_access_entry.admin]
        }
    """,
    "addons/main.tf": """
        variable "cluster" {}
        variable "after" { default = null }
        provider "helm" {
          kubernetes = { host = var.cluster.endpoint }
        }
        resource "helm_release" "app" { depends_on = [var.after] }
    """,
    "dns/main.tf": 'resource "aws_route53_record" "app" {}',
    "eks.tf": 'module "eks" { source = "./eks" }',
}
HOST = "module.eks.aws_eks_cluster.this"


def resources(graph, names):
    return {name for name in names if graph.nodes[name].kind is Kind.RESOURCE}


def reads(graph, name):
    return {(read.argument, read.address.block, read.attribute) for read in graph.reads(name)}


def test_one_module_holds_the_cluster_its_gates_and_its_contents(load):
    graph = load('provider "kubernetes" { host = module.eks.endpoint }', CLUSTER)
    assert find_cycle(graph) is None
    assert reads(graph, "provider.kubernetes") == {("host", HOST, "endpoint")}
    before, after = graph.upstream(["provider.kubernetes"]), graph.downstream(["provider.kubernetes"])
    assert resources(graph, before) == {HOST, "module.eks.aws_eks_access_entry.admin"}
    assert resources(graph, after) == {"module.eks.kubernetes_config_map.auth"}


def test_a_provider_in_a_child_module_is_fed_a_whole_resource(load):
    main = """
        resource "time_sleep" "settle" {}
        module "addons" {
          source  = "./addons"
          cluster = module.eks.whole
          after   = time_sleep.settle
        }
    """
    graph = load(main, CLUSTER)
    assert reads(graph, "module.addons.provider.helm") == {("kubernetes.host", HOST, "endpoint")}
    assert {HOST, "time_sleep.settle"} <= graph.upstream(["module.addons.helm_release.app"])


def test_only_a_data_sources_depends_on_links_to_the_host(load):
    main = """
        data "aws_eks_cluster" "main" { depends_on = [module.eks] }
        data "aws_region" "here" {}
        provider "helm" {
          kubernetes {
            host = data.aws_eks_cluster.main.endpoint
            exec { args = ["--region", data.aws_region.here.name] }
          }
        }
    """
    graph = load(main, CLUSTER)
    assert reads(graph, "provider.helm") == {
        ("kubernetes.host", "data.aws_eks_cluster.main", "endpoint"),
        ("kubernetes.exec.args", "data.aws_region.here", "name"),
    }
    assert HOST in graph.upstream(["data.aws_eks_cluster.main"])
    assert HOST not in graph.upstream(["data.aws_region.here"])


@pytest.mark.parametrize("path", ["local_file.config.filename", "null_resource.ready.triggers.path", '"k3s"'])
def test_the_host_sits_behind_relays(load, path):
    graph = load(f"""
        resource "tls_private_key" "ssh" {{}}
        resource "hcloud_server" "node" {{ count = 3 }}
        resource "ssh_resource" "fetch" {{
          host        = hcloud_server.node[0].ipv4_address
          private_key = tls_private_key.ssh.private_key_pem
        }}
        resource "local_file" "config" {{
          filename = "k3s"
          content  = ssh_resource.fetch.result
        }}
        resource "null_resource" "ready" {{ triggers = {{ path = local_file.config.filename }} }}
        provider "kubernetes" {{ config_path = {path} }}
    """)
    assert {"local_file.config", "hcloud_server.node"} <= graph.upstream(["provider.kubernetes"])
    assert {(read.argument, str(read.address)) for read in graph.reads("ssh_resource.fetch")} == {
        ("host", "hcloud_server.node[0]"),
        ("private_key", "tls_private_key.ssh"),
    }


def test_a_chain_of_providers_with_cloud_resources_at_its_end(load):
    main = """
        provider "helm" { kubernetes = { host = module.eks.endpoint } }
        resource "helm_release" "rancher" {}
        provider "rancher2" { alias = "bootstrap" }
        resource "rancher2_bootstrap" "admin" {
          provider   = rancher2.bootstrap
          depends_on = [helm_release.rancher]
        }
        provider "rancher2" { token_key = rancher2_bootstrap.admin.token }
        resource "rancher2_catalog" "apps" {}
        module "dns" {
          source     = "./dns"
          depends_on = [rancher2_catalog.apps]
        }
    """
    graph = load(main, CLUSTER)
    last = {"rancher2_catalog.apps", "module.dns.aws_route53_record.app"}
    assert resources(graph, graph.downstream(["provider.rancher2"])) == last
    assert resources(graph, graph.downstream(["helm_release.rancher"])) > last
    assert graph.nodes["module.dns.aws_route53_record.app"].provider == "provider.aws"
    assert not resources(graph, graph.upstream(["provider.rancher2.bootstrap"]))


def test_one_provider_type_reaches_a_local_and_a_remote_cluster(load):
    main = """
        data "terraform_remote_state" "hub" { backend = "s3" }
        provider "kubernetes" { host = module.eks.endpoint }
        provider "kubernetes" {
          alias = "hub"
          host  = data.terraform_remote_state.hub.outputs.endpoint
        }
        resource "kubernetes_secret" "here" {}
        resource "kubernetes_secret" "there" { provider = kubernetes.hub }
    """
    after = load(main, CLUSTER).downstream([HOST])
    assert "kubernetes_secret.here" in after
    assert "kubernetes_secret.there" not in after


def test_for_each_runs_over_a_dependent_providers_data_source(load):
    main = """
        provider "kubectl" { host = module.eks.endpoint }
        data "kubectl_file_documents" "crds" {}
        resource "kubectl_manifest" "crd" {
          for_each  = data.kubectl_file_documents.crds.manifests
          yaml_body = each.value
        }
        resource "kubernetes_manifest" "widget" {
          manifest   = { apiVersion = "example.com/v1", "kind" = "Widget" }
          depends_on = [kubectl_manifest.crd]
        }
    """
    graph = load(main, CLUSTER)
    assert ("for_each", "data.kubectl_file_documents.crds", "manifests") in reads(
        graph, "kubectl_manifest.crd"
    )
    assert "kubernetes_manifest.widget" in graph.downstream(["provider.kubectl"])
    assert graph.literals("kubernetes_manifest.widget")["manifest.kind"] == "Widget"


def test_a_host_is_either_created_or_looked_up(load):
    graph = load("""
        variable "create" {}
        resource "x_cluster" "new" { count = var.create ? 1 : 0 }
        data "x_cluster" "old" { count = var.create ? 0 : 1 }
        locals { cluster = var.create ? x_cluster.new[0] : data.x_cluster.old[0] }
        provider "kubernetes" { host = local.cluster.endpoint }
    """)
    assert reads(graph, "provider.kubernetes") == {
        ("host", "x_cluster.new", "endpoint"),
        ("host", "data.x_cluster.old", "endpoint"),
    }


def test_opentofus_enabled_is_read_like_a_count(load):
    main = """
        resource "x" "switch" {}
        module "dns" {
          source = "./dns"
          lifecycle { enabled = x.switch.on }
        }
    """
    graph = load(files={**CLUSTER, "main.tofu": main}, tofu=True)
    assert reads(graph, "module.dns") == {("lifecycle.enabled", "x.switch", "on")}
    assert "x.switch" in graph.upstream(["module.dns.aws_route53_record.app"])

"""Configuration that several tests of hosts and layers share, and short views of the result."""

from tfstage.planner.layers import describe

EKS = "module.eks.aws_eks_cluster.this"
EKS_MODULE = """
variable "create" { default = true }
resource "aws_iam_role" "this" {}
resource "aws_eks_cluster" "this" {
  count    = var.create ? 1 : 0
  role_arn = aws_iam_role.this.arn
}
resource "aws_eks_access_entry" "admin" { cluster_name = aws_eks_cluster.this[0].name }
resource "time_sleep" "ready" { triggers = { name = aws_eks_cluster.this[0].name } }
resource "aws_eks_node_group" "main" { cluster_name = time_sleep.ready.triggers["name"] }
output "endpoint" {
  value      = try(aws_eks_cluster.this[0].endpoint, null)
  depends_on = [aws_eks_access_entry.admin]
}
output "name" {
  value      = try(aws_eks_cluster.this[0].name, "")
  depends_on = [aws_eks_access_entry.admin]
}
output "cluster" { value = aws_eks_cluster.this }
"""


def hosts(topology):
    """The hosts of each provider that depends on a resource."""
    return {
        name.replace("provider.", ""): [str(host) for host in link.hosts]
        for name, link in topology.links.items()
    }


def layers(topology):
    return [layer.resources for layer in describe(".", topology, []).layers]


def contents(topology):
    return {host.address: host.resources for host in describe(".", topology, []).hosts}

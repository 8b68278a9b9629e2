variable "cluster" {}

resource "aws_eks_node_group" "this" {
  count                  = 1
  cluster_name           = var.cluster
  node_group_name_prefix = "nodes-"
  node_role_arn          = "arn:aws:iam::123456789012:role/nodes"
  subnet_ids             = ["subnet-1", "subnet-2"]
  scaling_config {
    min_size     = 1
    desired_size = 1
    max_size     = 2
  }
  lifecycle { create_before_destroy = true }
}

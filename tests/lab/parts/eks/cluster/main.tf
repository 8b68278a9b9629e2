# The shapes of terraform-aws-modules/eks. Every block has a count or for_each, the outputs wait for the access entries
# and not for the nodes, a timer stands before the node groups, and only those set create_before_destroy.
variable "name" {}
variable "service_cidr" {}
variable "trust" {}

resource "aws_iam_role" "cluster" {
  count              = 1
  name_prefix        = "${var.name}-cluster-"
  assume_role_policy = var.trust
}

resource "aws_eks_cluster" "this" {
  count    = 1
  name     = var.name
  role_arn = aws_iam_role.cluster[0].arn
  vpc_config { subnet_ids = ["subnet-1", "subnet-2"] }
  kubernetes_network_config { service_ipv4_cidr = var.service_cidr }
}

resource "aws_eks_access_entry" "admin" {
  for_each      = toset(["pipeline"])
  cluster_name  = aws_eks_cluster.this[0].id
  principal_arn = "arn:aws:iam::123456789012:role/${each.key}"
}

resource "aws_iam_openid_connect_provider" "issuer" {
  count          = 1
  url            = aws_eks_cluster.this[0].identity[0].oidc[0].issuer
  client_id_list = ["sts.amazonaws.com"]
}

resource "time_sleep" "settled" {
  count           = 1
  create_duration = "1ms"
  triggers        = { name = aws_eks_cluster.this[0].id }
}

module "pool" {
  source   = "./pool"
  for_each = toset(["default"])
  cluster  = time_sleep.settled[0].triggers.name
}

resource "aws_eks_addon" "dns" {
  count        = 1
  cluster_name = aws_eks_cluster.this[0].id
  addon_name   = "coredns"
  depends_on   = [module.pool]
}

output "name" {
  value      = aws_eks_cluster.this[0].name
  depends_on = [aws_eks_access_entry.admin]
}

output "endpoint" {
  value      = aws_eks_cluster.this[0].endpoint
  depends_on = [aws_eks_access_entry.admin]
}

output "authority" {
  value      = aws_eks_cluster.this[0].certificate_authority[0].data
  depends_on = [aws_eks_access_entry.admin]
}

output "issuer_arn" { value = aws_iam_openid_connect_provider.issuer[0].arn }

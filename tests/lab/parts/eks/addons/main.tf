# The shapes of aws-ia/eks-blueprints-addons. The cluster's name comes through a timer, and the add-ons wait for a
# release that is switched off.
variable "cluster_name" {}
variable "cluster_endpoint" {}
variable "addons" {}
variable "enable_certificates" { default = false }

resource "time_sleep" "settled" {
  create_duration = "1ms"
  triggers        = { name = var.cluster_name, endpoint = var.cluster_endpoint }
}

resource "helm_release" "certificates" {
  count = var.enable_certificates ? 1 : 0
  name  = "certificates"
  chart = "${path.root}/empty"
}

resource "aws_eks_addon" "this" {
  for_each     = toset(var.addons)
  cluster_name = time_sleep.settled.triggers.name
  addon_name   = each.key
  depends_on   = [helm_release.certificates]
}

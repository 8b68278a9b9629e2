# A root module as people build it on the public EKS modules. It needs the parts "regions" and "chart".
variable "name" { default = "blue" }
variable "service_cidr" { default = "172.20.0.0/16" }
variable "network_chart" { default = "" } # in place of the vpc-cni add-on

provider "aws" { region = "us-east-1" }

locals {
  trust = jsonencode({ Version = "2012-10-17", Statement = [{
    Effect = "Allow", Action = "sts:AssumeRole", Principal = { Service = "ec2.amazonaws.com" }
  }] })
  access = {
    host                   = module.eks.endpoint
    token                  = var.credentials.nyc1.token
    cluster_ca_certificate = module.eks.authority
  }
}

module "eks" {
  source       = "./cluster"
  name         = var.name
  service_cidr = var.service_cidr
  trust        = local.trust
}

module "addons" {
  source           = "./addons"
  cluster_name     = module.eks.name
  cluster_endpoint = module.eks.endpoint
  addons           = var.network_chart == "" ? ["vpc-cni"] : []
}

resource "helm_release" "network" {
  count = var.network_chart == "" ? 0 : 1
  name  = var.network_chart
  chart = "${path.module}/empty"
}

# A role that is named after the cluster, for the nodes that an autoscaler starts.
resource "aws_iam_role" "scaled" {
  name               = "scaled-${var.name}"
  assume_role_policy = local.trust
}

resource "aws_iam_role_policy" "scaled" {
  name   = "images"
  role   = aws_iam_role.scaled.id
  policy = jsonencode({ Version = "2012-10-17", Statement = [{ Effect = "Allow", Action = "ecr:*", Resource = "*" }] })
}

resource "aws_eks_access_entry" "scaled" {
  cluster_name  = module.eks.name
  principal_arn = aws_iam_role.scaled.arn
}

# A role that keeps its name, and trusts whichever cluster is the current one.
resource "aws_iam_role" "scaler" {
  name = "scaler"
  assume_role_policy = jsonencode({ Version = "2012-10-17", Statement = [{
    Effect = "Allow", Action = "sts:AssumeRoleWithWebIdentity", Principal = { Federated = module.eks.issuer_arn }
  }] })
}

data "aws_ecrpublic_authorization_token" "registry" {}

resource "helm_release" "scaler" {
  name                = "scaler"
  chart               = "${path.module}/empty"
  repository_username = data.aws_ecrpublic_authorization_token.registry.user_name
  repository_password = data.aws_ecrpublic_authorization_token.registry.password
  values              = [yamlencode({ role = aws_iam_role.scaler.arn })]
}

"""A large root module in the style of published ones: many small modules, every file distinct."""

from pathlib import Path

ROOT = """\
resource "aws_eks_cluster" "main" {
  name     = "main"
  role_arn = "arn:aws:iam::123456789012:role/cluster"
}

data "aws_eks_cluster_auth" "main" {
  name = aws_eks_cluster.main.name
}

provider "kubernetes" {
  host                   = aws_eks_cluster.main.endpoint
  token                  = data.aws_eks_cluster_auth.main.token
  cluster_ca_certificate = base64decode(aws_eks_cluster.main.certificate_authority[0].data)
}
"""

CALL = """
module "service_@" {
  source  = "./modules/service_@"
  name    = "service-@"
  cluster = aws_eks_cluster.main.name
  peer    = PEER
  tags    = { team = "team-@" }
}
"""

VARIABLE = """\
variable "NAME" {
  description = "The NAME of service @, as the platform team's catalogue lists it"
  type        = TYPE
  default     = null
}

"""
VARIABLES = {
    "name": "string",
    "cluster": "string",
    "peer": "string",
    "image": "string",
    "replicas": "number",
    "create": "bool",
    "tags": "map(string)",
    "policies": "list(string)",
    "rules": "map(object({ port = number, cidrs = optional(list(string), []) }))",
}

CLOUD = """\
# What service @ needs from the cloud.
locals {
  prefix = "${var.cluster}-${var.name}"
  tags   = merge(var.tags, { Name = local.prefix, Service = "@" })
  rules  = { for name, rule in var.rules : name => rule if length(rule.cidrs) > 0 }
}

resource "aws_iam_role" "this" {
  count = var.create ? 1 : 0

  name = substr("${local.prefix}-role", 0, 64)
  tags = local.tags
  assume_role_policy = jsonencode({
    Version = "2012-10-17"
    Statement = [{
      Effect    = "Allow"
      Action    = ["sts:AssumeRole", "sts:TagSession"]
      Principal = { Service = "pods.eks.amazonaws.com" }
    }]
  })
}

resource "aws_iam_role_policy_attachment" "this" {
  for_each = toset(var.policies)

  role       = aws_iam_role.this[0].name
  policy_arn = each.value
}

resource "aws_security_group" "this" {
  name_prefix = "${local.prefix}-"
  description = "Traffic to service @"
  tags        = local.tags

  dynamic "ingress" {
    for_each = local.rules
    content {
      from_port       = ingress.value.port
      to_port         = ingress.value.port
      protocol        = "tcp"
      cidr_blocks     = ingress.value.cidrs
      security_groups = compact([var.peer])
    }
  }

  lifecycle {
    create_before_destroy = true
  }
}
"""

WORKLOAD = """\
resource "kubernetes_namespace_v1" "this" {
  metadata {
    name   = var.name
    labels = { for key, value in local.tags : lower(key) => value }
  }
}

resource "kubernetes_config_map_v1" "this" {
  metadata {
    name      = "settings"
    namespace = kubernetes_namespace_v1.this.metadata[0].name
  }
  data = {
    "settings.yaml" = <<-YAML
      service: @
      role: ${try(aws_iam_role.this[0].arn, "")}
      %{ for name, rule in local.rules }
      ${name}: ${rule.port}
      %{ endfor }
    YAML
  }
}

resource "kubernetes_deployment_v1" "this" {
  metadata {
    name      = var.name
    namespace = kubernetes_namespace_v1.this.metadata[0].name
  }
  spec {
    replicas = coalesce(var.replicas, 2)
    selector {
      match_labels = { app = var.name }
    }
    template {
      metadata {
        labels = { app = var.name }
      }
      spec {
        container {
          name  = "service-@"
          image = var.image
          env_from {
            config_map_ref {
              name = kubernetes_config_map_v1.this.metadata[0].name
            }
          }
        }
      }
    }
  }
  depends_on = [aws_iam_role_policy_attachment.this]
}
"""

OUTPUTS = """\
output "role" {
  description = "The role that the pods of service @ assume"
  value       = one(aws_iam_role.this[*].arn)
}

output "security_group" {
  description = "The group that admits traffic to service @"
  value       = aws_security_group.this.id
}
"""

VERSIONS = """\
# Service @
terraform {
  required_version = ">= 1.5.7"
  required_providers {
    aws        = { source = "hashicorp/aws", version = ">= 5.0" }
    kubernetes = { source = "hashicorp/kubernetes", version = ">= 2.30" }
  }
}
"""


def write_corpus(folder: Path, files: int) -> None:
    """Write `files` files and a main.tf. Each module reads the one before it, so references chain."""
    module = {
        "variables.tf": "".join(VARIABLE.replace("NAME", n).replace("TYPE", t) for n, t in VARIABLES.items()),
        "main.tf": CLOUD,
        "workload.tf": WORKLOAD,
        "outputs.tf": OUTPUTS,
        "versions.tf": VERSIONS,
    }
    root, peer = [ROOT], "null"
    for number in map(str, range(files // len(module))):
        target = folder / "modules" / f"service_{number}"
        target.mkdir(parents=True)
        for name, text in module.items():
            (target / name).write_text(text.replace("@", number))
        root.append(CALL.replace("@", number).replace("PEER", peer))
        peer = f"module.service_{number}.security_group"
    (folder / "main.tf").write_text("".join(root))

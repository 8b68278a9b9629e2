terraform {
  required_providers {
    digitalocean = { source = "digitalocean/digitalocean" }
  }
}

variable "clusters" { default = 1 }

resource "digitalocean_kubernetes_cluster" "main" {
  count   = var.clusters
  name    = "main"
  region  = "nyc1"
  version = "1.34.3-do.0"

  node_pool {
    name       = "default"
    size       = "s-2vcpu-2gb"
    node_count = 1
  }
}

provider "kubernetes" {
  host                   = try(local.access.host, null)
  token                  = try(local.access.token, null)
  cluster_ca_certificate = try(base64decode(local.access.cluster_ca_certificate), null)
}

locals {
  access = one(digitalocean_kubernetes_cluster.main[*].kube_config[0])
}

resource "kubernetes_namespace_v1" "app" {
  count = var.clusters
  metadata { name = "app" }
}

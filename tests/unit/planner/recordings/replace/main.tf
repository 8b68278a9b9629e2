terraform {
  required_providers {
    digitalocean = { source = "digitalocean/digitalocean" }
  }
}

variable "region" { default = "nyc1" }
variable "max_nodes" { default = 2 }

resource "digitalocean_kubernetes_cluster" "main" {
  name    = "main"
  region  = var.region
  version = "1.34.3-do.0"

  node_pool {
    name       = "default"
    size       = "s-2vcpu-2gb"
    auto_scale = true
    min_nodes  = 1
    max_nodes  = var.max_nodes
  }
}

output "cluster_name" { value = digitalocean_kubernetes_cluster.main.name }

locals {
  access = digitalocean_kubernetes_cluster.main.kube_config[0]
}

provider "kubernetes" {
  host                   = local.access.host
  token                  = local.access.token
  cluster_ca_certificate = base64decode(local.access.cluster_ca_certificate)
}

resource "kubernetes_namespace_v1" "app" {
  metadata { name = "app" }
}

resource "kubernetes_config_map_v1" "settings" {
  metadata {
    name      = "settings"
    namespace = kubernetes_namespace_v1.app.metadata[0].name
  }
  data = { greeting = "hello" }
}

provider "helm" {
  kubernetes = {
    host                   = local.access.host
    token                  = local.access.token
    cluster_ca_certificate = base64decode(local.access.cluster_ca_certificate)
  }
}

resource "helm_release" "operator" {
  name      = "operator"
  chart     = "${path.module}/chart"
  namespace = kubernetes_namespace_v1.app.metadata[0].name
}

resource "kubernetes_manifest" "widget" {
  manifest = {
    apiVersion = "example.com/v1"
    kind       = "Widget"
    metadata   = { name = "first", namespace = "app" }
    spec       = { size = 1 }
  }
  depends_on = [helm_release.operator]
}

# Stands for a `kubectl apply` script: no refresh can tell that its work is gone.
resource "terraform_data" "bootstrap" {
  depends_on = [kubernetes_namespace_v1.app]

  provisioner "local-exec" {
    command = "echo ran >> \"$LAB_LOGS/bootstrap\""
  }
}

# The contents, as the parts "app" and "operator" have them.
provider "kubernetes" {
  host                   = local.access.host
  token                  = local.access.token
  cluster_ca_certificate = base64decode(local.access.cluster_ca_certificate)
}

resource "kubernetes_namespace_v1" "app" {
  metadata { name = "app" }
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

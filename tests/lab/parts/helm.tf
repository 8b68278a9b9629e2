provider "helm" {
  kubernetes = {
    host                   = local.access.host
    token                  = local.access.token
    cluster_ca_certificate = base64decode(local.access.cluster_ca_certificate)
  }
}

variable "region" { default = "nyc1" }

resource "terraform_data" "cluster" {
  input            = { region = var.region, endpoint = var.endpoints[var.region] }
  triggers_replace = var.region

  provisioner "local-exec" {
    command = "lab-cloud PUT /regions/${self.output.region}/main"
  }
  provisioner "local-exec" {
    when    = destroy
    command = "lab-cloud DELETE /regions/${self.output.region}"
  }
}

locals {
  access = {
    host                   = terraform_data.cluster.output.endpoint
    token                  = var.credentials[terraform_data.cluster.output.region].token
    cluster_ca_certificate = var.credentials[terraform_data.cluster.output.region].authority
  }
}

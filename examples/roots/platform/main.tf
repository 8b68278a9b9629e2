variable "subnets" {
  type = list(string)
}

variable "region" {
  description = "Changing it replaces the cluster."
  default     = "eu"
}

resource "terraform_data" "cluster" {
  input            = { domain = "${var.region}.example.com", subnets = var.subnets }
  triggers_replace = var.region
}

output "domain" {
  value = terraform_data.cluster.output.domain
}

variable "colour" { default = "blue" }

provider "terraform" { alias = "inside" }

resource "terraform_data" "cluster" {
  triggers_replace = var.colour
  lifecycle { create_before_destroy = true }
}

resource "terraform_data" "app" {
  provider         = terraform.inside
  triggers_replace = terraform_data.cluster.id
  provisioner "local-exec" { command = "test ! -e broken" }
}

resource "terraform_data" "dns" {
  lifecycle { replace_triggered_by = [terraform_data.cluster] }
}

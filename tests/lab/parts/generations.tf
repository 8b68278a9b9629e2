# Clusters made of files, each named by its ID. The file `dns` names the one that the users are sent to.
variable "folder" {}
variable "colour" { default = "c0" }
variable "greeting" { default = "0" }

provider "terraform" { alias = "inside" }

resource "terraform_data" "cluster" {
  triggers_replace = var.colour
  lifecycle { create_before_destroy = true }

  provisioner "local-exec" { command = "test ! -e $LAB_LOGS/no-quota" }
}

resource "local_file" "machine" {
  filename = "${var.folder}/${terraform_data.cluster.id}.alive"
  content  = var.colour
  lifecycle { create_before_destroy = true }
}

resource "terraform_data" "app" {
  provider         = terraform.inside
  triggers_replace = [terraform_data.cluster.id, var.greeting]
  depends_on       = [local_file.machine]

  provisioner "local-exec" {
    command = "test ! -e $LAB_LOGS/no-image && touch ${var.folder}/${terraform_data.cluster.id}.filled"
  }
}

# It does not wait for the contents. A gap is logged if the cluster that it leaves is gone, or the next is empty.
resource "terraform_data" "dns" {
  triggers_replace = terraform_data.cluster.id

  provisioner "local-exec" {
    command = <<-EOT
      set -e; test ! -e $LAB_LOGS/no-dns; cd ${var.folder}; next=${terraform_data.cluster.id}
      if [ -e dns ] && ! { [ -e "$(cat dns).alive" ] && [ -e $next.filled ]; }; then echo gap >> $LAB_LOGS/gaps; fi
      echo $next > dns
    EOT
  }
}

# What lives in folder.tf: a file that a refresh can miss, and one that no refresh sees.
variable "folder" {}

resource "local_file" "settings" {
  filename = "${var.folder}/settings"
  content  = "hello"
}

resource "terraform_data" "bootstrap" {
  depends_on = [local_file.settings]

  provisioner "local-exec" {
    command = "touch ${var.folder}/bootstrapped && echo ran >> $LAB_LOGS/bootstrap"
  }
}

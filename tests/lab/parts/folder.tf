# A folder that stands for a cluster. It logs a leak if it is deleted while it holds a managed file.
variable "region" { default = "nyc1" }

resource "terraform_data" "cluster" {
  triggers_replace = var.region

  provisioner "local-exec" {
    command = "mkdir $TF_VAR_folder && echo create cluster >> $LAB_LOGS/events"
  }
  provisioner "local-exec" {
    when    = destroy
    command = <<-EOT
      if [ -e $TF_VAR_folder/settings ]; then echo settings >> $LAB_LOGS/leaks; fi
      rm -r $TF_VAR_folder && echo destroy cluster >> $LAB_LOGS/events
    EOT
  }
}

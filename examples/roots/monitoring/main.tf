# Stands for a `kubectl apply` script. No refresh can tell that its work went with the cluster,
# so tfstage runs it again when the cluster is replaced.
resource "terraform_data" "agent" {
  provisioner "local-exec" {
    command = "echo Installing the monitoring agent"
  }
}

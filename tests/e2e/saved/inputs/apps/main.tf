variable "password" {}

resource "terraform_data" "login" {
  for_each = toset([var.password])
  input    = upper(var.password)
}

variable "domain" {
  type = string
}

resource "terraform_data" "app" {
  for_each = toset(["shop", "wiki"])
  input    = "https://${each.key}.${var.domain}"
}

output "urls" {
  value = [for app in terraform_data.app : app.output]
}

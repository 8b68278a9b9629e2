# The smallest root module that needs two stages. It uses no provider, so it runs anywhere.
# The keys of `for_each` are known only once the zones exist, so the engine alone cannot plan it.

variable "generation" {
  description = "Changing it replaces the zones, and so every record."
  default     = "1"
}

resource "terraform_data" "zone" {
  count            = 2
  triggers_replace = var.generation
}

resource "terraform_data" "record" {
  for_each = toset(terraform_data.zone[*].id)
}

output "records" {
  value = length(terraform_data.record)
}

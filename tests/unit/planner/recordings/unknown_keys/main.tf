resource "terraform_data" "zones" {
  input = ["a", "b"]
}

resource "terraform_data" "record" {
  for_each = toset(terraform_data.zones.output)
}

resource "terraform_data" "summary" {
  input = length(terraform_data.record)
}

resource "terraform_data" "unrelated" {}

resource "terraform_data" "subnet" {
  count = 2
  input = cidrsubnet("10.0.0.0/16", 8, count.index)
}

output "subnets" {
  value = terraform_data.subnet[*].output
}

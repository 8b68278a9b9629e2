resource "terraform_data" "cluster" {}

provider "terraform" { alias = "inside" }

resource "terraform_data" "app" {
  provider = terraform.inside
  input    = file("image")
}

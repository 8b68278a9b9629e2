"""A root that waits has no values in a saved plan, so it is held to its files and variables."""

import pytest

from tests.lab.plain import CLUSTER, stored

PLATFORM = """
output "id" { value = terraform_data.cluster.id }
output "other" { value = "other" }
resource "terraform_data" "writes" {
  provisioner "local-exec" { command = "printf new > ../apps/generated" }
}
"""
APPS = """
variable "id" {}
variable "env" { default = "dev" }
variable "size" { default = "small" }
variable "password" {
  ephemeral = true
  default   = null
}
resource "terraform_data" "app" {
  input = [file("${var.env}.image"), var.size, sensitive(file("token")), file("generated")]
}
"""


@pytest.fixture
def planned(project):
    project.write("platform/main.tf", CLUSTER + PLATFORM)
    project.write("apps/main.tf", APPS)
    project.write("apps/terraform.tfvars", 'env = "prod"')
    for name in ("prod.image", "token", "generated"):
        project.write(f"apps/{name}", "old")
    project.write("stages.yaml", "roots: {platform: {}, apps: {inputs: {id: platform.id}}}")
    project.tfstage("init")
    project.tfstage("plan", "-out=saved")
    return project


def test_what_was_not_planned_is_refused_before_any_root_is_applied(planned):
    def refusal(reason, *flags):
        return " ".join(planned.tfstage("apply", "-no-color", *flags, "saved", fails=reason).split())

    planned.write("late.tfvars", 'size = "large"')
    planned.write("late.json", '{"size": "large"}')
    for flag in ("-var=size=large", "-var-file=late.tfvars", "-var-file=late.json"):
        refusal('not made with this value for the variable "size"', flag)
    planned.write("apps/prod.image", "new")
    output = refusal("A file has changed since the plan was saved")
    assert "terraform_data.app.input: prod.image" in output and '"apps:terraform_data.app.input"' in output
    planned.edit("stages.yaml", "id: platform.id", "id: platform.other")
    refusal('The `inputs` of root "apps" have changed')

    assert not stored(planned, "platform")


def test_a_secret_may_be_renewed_a_file_may_be_generated_and_the_environment_changes_nothing(planned):
    planned.write("apps/token", "new")
    (planned.dir / "apps/generated").unlink()
    planned.write("secrets.tfvars", 'password = "hunter2"')
    planned.env["TF_VAR_size"] = "large"

    planned.tfstage("apply", "-var-file=secrets.tfvars", "saved")

    assert stored(planned, "apps")["app"]["attributes"]["input"]["value"] == ["old", "small", "new", "new"]

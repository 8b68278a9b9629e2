"""Features that only one engine, or only some of its versions, has."""

from tests.lab.engines import on_engine
from tests.lab.folder import deploy_folder
from tests.lab.names import NAMESPACE
from tests.lab.plain import TWO_STAGES
from tests.lab.reasons import SCRIPT_FAILED
from tests.lab.staged import ENCRYPTION
from tests.lab.wrappers import wrap_engine

RECORD = 'terraform_data.record["example"]'
BY_VARIABLE = ENCRYPTION.replace('"a passphrase for tests only"', "var.passphrase")
ENCRYPTED = (
    f'variable "passphrase" {{ sensitive = true }}\nterraform {{\n  encryption {{{BY_VARIABLE}}}\n}}\n'
)
PASSPHRASE = "-var=passphrase=the passphrase of the state"


@on_engine("tofu")
def test_a_provider_may_read_an_ephemeral_resource_and_opening_it_is_no_change(project):
    project.use("stand_in", "app")
    project.edit("app.tf", "local.access.token", "ephemeral.local_command.token.stdout")
    project.write(
        "token.tf",
        """
        ephemeral "local_command" "token" {
          command   = "printf"
          arguments = [local.access.token]
        }
    """,
    )
    project.init()

    project.apply()

    assert project.uid(NAMESPACE)
    assert "No changes" in project.tfstage("plan", "-detailed-exitcode")


@on_engine("oldest_tofu")
def test_an_old_opentofu_gets_its_passphrase_in_every_stage_and_the_flag_wins(project):
    project.write("main.tf", ENCRYPTED + TWO_STAGES)
    project.env["TF_VAR_passphrase"] = "not the passphrase of the state"
    project.terraform("init", PASSPHRASE)

    project.apply(PASSPHRASE)

    assert RECORD in project.terraform("state", "list", PASSPHRASE)
    assert "example" not in project.read("terraform.tfstate")


@on_engine("oldest_tofu")
def test_an_old_opentofu_is_not_left_to_take_another_passphrase_from_a_file(project):
    project.write("main.tf", ENCRYPTED + TWO_STAGES)
    project.write("terraform.tfvars", 'passphrase = "not the passphrase of the state"\n')
    project.terraform("init", PASSPHRASE)

    project.apply(PASSPHRASE, fails='Both terraform.tfvars and a flag set "passphrase"')
    assert not (project.dir / "terraform.tfstate").exists()


def test_a_module_whose_source_is_a_const_variable_is_applied_in_stages(project):
    project.write("modules/small/main.tf", 'resource "terraform_data" "server" {}\n')
    project.write(
        "main.tf",
        TWO_STAGES
        + """
variable "flavour" {
  type  = string
  const = true
}
module "app" { source = "./modules/${var.flavour}" }
""",
    )
    project.terraform("init", "-var=flavour=small")

    project.apply("-var=flavour=small")

    project.converged("-var=flavour=small")


def test_what_a_script_prints_is_not_taken_for_the_engines_words(project):
    project.write(
        "main.tf",
        """
        resource "terraform_data" "nested" {
          provisioner "local-exec" { command = "echo 'Error: Failed to persist state to backend'; exit 1" }
        }
    """,
    )
    project.init()

    output = project.apply(fails=SCRIPT_FAILED)

    assert "The state was saved" in output
    assert "errored.tfstate" not in output


def test_an_engine_newer_than_any_tested_gets_one_warning_and_only_in_a_staged_run(project):
    project.write("main.tf", TWO_STAGES)
    project.init()
    wrap_engine(project, before='[[ $command != version ]] || { echo "Terraform v1.99.0"; exit; }')

    assert project.apply().count("Terraform 1.99.0 is newer than") == 1
    assert "newer" not in project.apply()


@on_engine("tofu")
def test_a_vanished_object_that_reads_an_ephemeral_resource_is_destroyed_in_one_run(project):
    deploy_folder(project)
    project.write(
        "outside.tf",
        """
        ephemeral "random_password" "token" { length = 8 }
        resource "local_file" "outside" {
          filename   = "outside"
          content    = "x"
          depends_on = [ephemeral.random_password.token]
        }
    """,
    )
    project.init()
    project.apply()
    project.remove("outside")

    project.destroy()

    assert not project.addresses()

"""Where a run has to be split, and what splitting it with -target would break."""

from pathlib import Path

from tests.lab.engines import all_engines_if_exhaustive
from tests.lab.names import ALLOW_STAND_IN, ELSEWHERE, SETTINGS, STAND_IN

pytestmark = all_engines_if_exhaustive

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_for_each_over_unknown_keys_waits_for_them(project):
    project.write("main.tf", (EXAMPLES / "no-providers/main.tf").read_text())
    project.init()
    project.terraform("plan", "-no-color", fails="Invalid for_each argument")

    project.apply()
    assert project.terraform("output", "-raw", "records") == "2"
    project.converged()

    project.apply("-var=generation=2")
    project.converged("-var=generation=2")


def test_a_provider_that_rejects_a_half_known_connection_waits_for_the_rest(project):
    project.use("stand_in", "app")
    project.edit("stand_in.tf", f"credentials[{STAND_IN}.output.region]", "credentials[var.region]")
    project.init()
    project.terraform("plan", "-no-color", fails="Provider configuration")

    project.apply()
    uid = project.uid(SETTINGS)
    project.apply(ELSEWHERE, ALLOW_STAND_IN)

    assert project.uid(SETTINGS) != uid


def test_moves_replace_triggered_by_and_timestamps_act_as_in_one_apply(project):
    project.write(
        "extra.tf",
        f"""
        resource "random_id" "generation" {{
          byte_length = 8
          depends_on  = [kubernetes_namespace_v1.app]
          lifecycle {{ replace_triggered_by = [{STAND_IN}] }}
        }}
        resource "terraform_data" "every_run" {{
          triggers_replace = timestamp()
          provisioner "local-exec" {{ command = "echo ran >> $LAB_LOGS/every_run" }}
        }}
        output "generation" {{ value = random_id.generation.hex }}
        """,
    )
    project.deploy("stand_in", "app")
    generation = project.terraform("output", "-raw", "generation")
    project.edit("app.tf", '_v1" "settings"', '_v1" "renamed"')
    project.write(
        "moved.tf",
        """
        moved {
          from = kubernetes_config_map_v1.settings
          to   = kubernetes_config_map_v1.renamed
        }
        """,
    )

    project.apply(ALLOW_STAND_IN, ELSEWHERE)

    assert project.uid(SETTINGS)
    assert project.terraform("output", "-raw", "generation") != generation
    assert project.runs("every_run") == 2

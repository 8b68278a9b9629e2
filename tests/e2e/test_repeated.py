"""An object with a value that is new in every plan changes once in a run, as it would in one pass."""

from tests.lab.engines import all_engines_if_exhaustive
from tests.lab.observe import outputs
from tests.lab.staged import RECORD, deploy_two_stages, logged

pytestmark = all_engines_if_exhaustive

TOKEN = 'data "external" "token" { program = ["sh", "token.sh"] }\n'
LOGIN = logged("login", "triggers_replace = data.external.token.result.value")


def test_the_last_stage_leaves_out_what_a_data_source_would_change_again_and_still_sets_the_outputs(project):
    project.write("token.sh", """echo "{\\"value\\": \\"$$\\"}"\n""")
    deploy_two_stages(project, 'output "old" { value = 1 }')
    project.write("extra.tf", f'{TOKEN}{LOGIN}output "new" {{ value = keys({RECORD}) }}')
    project.init()

    output = project.apply("-no-color", "-var=records=www,api")

    assert "Stage 2 of 2" in output
    assert project.log("events") == ["create login", "create record"]
    assert outputs(project) == {"new": ["api", "www"]}

"""One root's sensitive output reaches another only through a sensitive variable."""

import shutil
from pathlib import Path

from tests.lab.plain import deploy
from tests.lab.roots import roots
from tests.lab.wrappers import wrap_engine

EXPOSED = "takes a sensitive output in a variable that is not sensitive"
VAULT = 'output "password" {\n value = "hunter2-old"\n sensitive = true\n}\n'
LOGIN = '\nvariable "password" {}\nresource "terraform_data" "login" { input = var.password }\n'
FROM_VAULT = {"inputs": {"password": "vault.password"}}


def test_an_ordinary_variable_is_refused_before_any_plan(project):
    ephemeral = 'variable "password" { ephemeral = true }'
    roots(project, {"vault": VAULT, "apps": LOGIN, "web": ephemeral}, apps=FROM_VAULT, web=FROM_VAULT)
    wrap_engine(project)

    for words in (["plan"], ["destroy"], ["apply", "--root=vault"]):
        output = project.tfstage(*words, fails=EXPOSED)
        assert "`sensitive = true`" in output
        assert 'variable "password" (apps/main.tf line 2), which gets vault.password' in output
    project.edit("apps/main.tf", "{}", "{ sensitive = true }")
    project.tfstage("plan", fails=f'"web" {EXPOSED}')

    assert [call for call in project.log("calls") if call.startswith("plan")] == []


def test_an_output_that_only_the_state_marks_as_sensitive_counts(project):
    deploy(project, VAULT, root="vault")
    roots(project, {"vault": VAULT.replace("true", "false"), "apps": LOGIN}, apps=FROM_VAULT)

    assert "hunter2" not in project.tfstage("plan", "--root=apps", fails=EXPOSED)


def test_neither_the_old_nor_the_new_value_of_a_rotated_secret_is_shown(project):
    roots(project, {"vault": VAULT, "apps": LOGIN.replace("{}", "{ sensitive = true }")}, apps=FROM_VAULT)
    project.apply()
    project.edit("vault/main.tf", "-old", "-new")

    output = project.apply()

    assert "(sensitive value)" in output
    assert "hunter2" not in output


def test_an_older_plan_that_holds_such_an_input_shows_only_its_actions(project):
    shutil.copytree(Path(__file__).parent / "saved/inputs", project.dir, dirs_exist_ok=True)
    outputs = [project.tfstage("show", "format-2.plan")]
    project.tfstage("apply", "format-2.plan", fails=EXPOSED)
    project.edit("apps/main.tf", "{}", "{ sensitive = true }")
    outputs.append(project.tfstage("show", "format-2.plan"))
    project.tfstage("show", "-json", "format-2.plan", fails="may hold a sensitive input")

    for output in outputs:
        assert 'terraform_data.login["(sensitive value)"]' in output
        assert "zq7" not in output.lower()

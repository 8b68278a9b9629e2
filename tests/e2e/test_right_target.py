"""Commands, and the advice to run one, reach what they are meant for."""

import pytest

from tests.lab.plain import CLUSTER, CONTENTS, LINK, OLD, TWO_STAGES
from tests.lab.roots import roots
from tests.lab.wrappers import diagnostic, wrap_engine


def test_validate_checks_every_root(project):
    roots(project, {"good": OLD, "bad": 'output "a" { value = var.missing }'})

    output = project.tfstage("validate", fails="Reference to undeclared input variable")

    assert "== Root bad ==" in output
    project.tfstage("--root=good", "validate")
    project.write("bad/main.tf", OLD)
    assert project.tfstage("validate").count("Success!") == 2


def test_a_command_for_one_root_does_not_run_in_the_empty_folder_beside_them(project):
    roots(project, {"apps": OLD})

    for words in ("output -json", "state pull", "fmt -check", "validate -json", "show", "workspace new a"):
        command = words.split()[0]
        project.tfstage(*words.split(), fails=f"tfstage --root=NAME {command} ...")
    project.tfstage("fmt", "-check", "-recursive")
    project.tfstage("output", "-help", expect=None)
    project.write("stages.yaml", "roots: [")
    project.tfstage("validate", fails="stages.yaml line 1")
    assert sorted(path.name for path in project.dir.iterdir()) == ["apps", "stages.yaml"]


def test_the_root_beside_the_settings_gets_its_own_workspace(project):
    project.write("main.tf", OLD)
    project.write("stages.yaml", "roots:\n  here: {path: ., workspace: blue}\n")

    assert project.tfstage("workspace", "show").strip() == "blue"


def test_advice_to_run_helm_names_the_cluster(project):
    project.write("main.tf", CLUSTER + CONTENTS)
    project.write("stages.yaml", LINK)
    project.terraform("apply", "-auto-approve", "-target=terraform_data.cluster")
    stuck = diagnostic(
        "another operation (install/upgrade/rollback) is in progress", "", "terraform_data.app"
    )
    wrap_engine(project, before=f"[[ $command != apply ]] || {{ {stuck}; exit 1; }}")

    output = project.apply("-no-color", fails="helm history --kube-context CONTEXT")

    (line,) = (line for line in output.splitlines() if line.startswith("CONTEXT is"))
    assert line.endswith(": terraform_data.cluster.")


@pytest.mark.parametrize("order", [1, -1], ids=["the file wins", "the -var wins"])
def test_a_saved_plan_judges_only_the_value_that_wins(project, order):
    project.write("main.tf", TWO_STAGES + 'variable "word" {}')
    project.write("a.tfvars", 'word = "file"')
    flags = ["-var=word=flag", "-var-file=a.tfvars"]
    project.tfstage("plan", "-out=saved", *flags)

    refusal = None if order == 1 else 'another value for the variable "word"'
    project.tfstage("apply", *flags[::order], "saved", fails=refusal)

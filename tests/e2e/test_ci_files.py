"""action.yml, the pre-commit hook and the generated workflow, checked and run without a CI service."""

import json
import os
import re
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
import yaml

from tests.lab.network import package_access
from tests.lab.reasons import INTERRUPTED
from tests.lab.wrappers import script, wrap_engine
from tfstage.report.ci.pipelines import Job, github_workflow

TOP = Path(__file__).parents[2]
STEPS = {step["id"]: step for step in yaml.safe_load((TOP / "action.yml").read_text())["runs"]["steps"]}
WORKFLOW = """\
on: push
jobs:
  plan:
    runs-on: ubuntu-latest
    steps:
      - id: plan
        uses: ./
        with: {args: plan -detailed-exitcode, working-directory: infra, binary: tofu}
      - if: steps.plan.outputs.exit-code == '2'
        run: tfstage apply -auto-approve
"""
MODULE = """
    variable "name" { default = "a" }
    resource "terraform_data" "a" { input = var.name }
    output "name" { value = var.name }
"""


def actionlint(tools, repository, workflow):
    """actionlint's findings in a repository whose top level is the action."""
    (repository / ".git").mkdir(exist_ok=True)
    (repository / ".github/workflows").mkdir(parents=True, exist_ok=True)
    (repository / ".github/workflows/test.yml").write_text(workflow)
    (repository / "action.yml").write_text((TOP / "action.yml").read_text())
    done = subprocess.run([tools.actionlint], cwd=repository, env=tools.env, capture_output=True, text=True)
    assert done.returncode in (0, 1), done.stderr
    return done.stdout


def step(name, scratch, **inputs):
    """The command line and the variables with which the runner would start a step of the action."""
    values = {f"inputs.{key}": value for key, value in {"binary": "", **inputs}.items()}
    values["steps.python.outputs.python-path"] = sys.executable
    env = {key: values[text.strip("${} ")] for key, text in STEPS[name]["env"].items()}
    env |= {"GITHUB_ACTION_PATH": str(TOP), "RUNNER_TEMP": str(scratch)}
    env |= {"GITHUB_OUTPUT": str(scratch / "outputs"), "GITHUB_PATH": str(scratch / "path")}
    (scratch / "step.sh").write_text(STEPS[name]["run"])
    return ["bash", "--noprofile", "--norc", "-eo", "pipefail", str(scratch / "step.sh")], env


def run_action(project, fails=None, **inputs):
    argv, env = step("run", project.scratch, **inputs)
    project.env |= env
    return project.run(argv, fails=fails)


def test_a_workflow_can_use_the_action(tools, tmp_path):
    assert actionlint(tools, tmp_path, WORKFLOW) == ""
    assert 'input "engine" is not defined' in actionlint(
        tools, tmp_path, WORKFLOW.replace("binary", "engine")
    )


def test_the_generated_workflow_is_valid(tools, tmp_path):
    jobs = [Job("1-network", ()), Job("on", ("1-network",)), Job("apps", ("on", "1-network"))]
    assert actionlint(tools, tmp_path, github_workflow(jobs, "my infra", ["-var=a=${{ b }}"])) == ""


@pytest.mark.parametrize("system", ["github", "gitlab"])
def test_the_review_pipeline_plans_with_a_report_and_applies_only_on_the_branch(project, system):
    project.write("my infra/main.tf", MODULE)
    text = project.tfstage(
        "-chdir=my infra", "pipeline", system, "--review", "--branch=live", "-var=name=${{ b }}"
    )
    document = yaml.safe_load(text)
    if system == "github":
        assert actionlint(project.tools, project.scratch, text) == ""
        assert document["on"]["push"] == {"branches": ["live"]} and "push" in document["jobs"]["apply"]["if"]
        scripts = {name: [one["run"] for one in job["steps"][4:]] for name, job in document["jobs"].items()}
    else:
        assert '$CI_COMMIT_BRANCH == "live"' in document["apply"]["rules"][0]["if"]
        scripts = {name: document[name]["script"] for name in ("plan", "apply")}
    script(project.scratch / "bin/gh", '#!/bin/sh\ncp "$5" "$LAB_LOGS/comment"')
    project.env |= dict.fromkeys(("RUNNER_TEMP", "CI_PROJECT_DIR"), str(project.scratch))
    project.env |= {"PATH": f"{project.scratch}/bin:{project.env['PATH']}", "PR": "1"}

    for line in scripts["plan"]:
        project.run(["sh", "-ec", line])
    assert "**Plan:** 1 to add" in "".join(project.log("comment" if system == "github" else "plan.md"))
    assert not (project.dir / "my infra/terraform.tfstate").exists()
    for line in scripts["apply"]:
        project.run(["sh", "-ec", line])
    assert project.terraform("-chdir=my infra", "output", "-raw", "name") == "${{ b }}"


def test_no_input_is_pasted_into_a_script():
    assert [name for name, given in STEPS.items() if "${{" in given.get("run", "")] == []


def test_the_action_exposes_the_exit_code(project):
    project.write("main.tf", MODULE)
    run_action(project, args="init")
    run_action(project, args="plan -detailed-exitcode")
    run_action(project, args='apply -auto-approve \\\n  -var "name=a $(touch planted) b"\n')
    run_action(project, args="plan -var=undeclared=1", fails="Value for undeclared variable")
    run_action(project, args="plan 'a", fails="No closing quotation")
    assert project.log("outputs") == [f"exit-code={code}" for code in (0, 2, 0, 1, 1)]
    assert project.terraform("output", "-raw", "name") == "a $(touch planted) b"
    assert not (project.dir / "planted").exists()


@pytest.mark.parametrize("users", [None, "", "/opt/my libs:"])
def test_the_engine_gets_the_users_own_library_path(project, users):
    wrap_engine(project, before='echo "${LD_LIBRARY_PATH-unset}" > "$LAB_LOGS/libraries"')
    project.env |= {} if users is None else {"LD_LIBRARY_PATH": users}
    run_action(project, args="version")
    assert project.log("libraries") == ["unset" if users is None else users]


def test_the_atlantis_workflow_takes_the_workspace_its_variables_and_the_comments_flags(project):
    recipe = re.search(r"## Atlantis.*?```yaml\n(.*?)```", (TOP / "docs/ci.md").read_text(), re.S)[1]
    workflow, name = yaml.safe_load(recipe)["workflows"]["tfstage"], "a\\,b $(touch planted) ';*,"
    project.write("main.tf", MODULE + 'variable "size" {}\noutput "size" { value = var.size }\n')
    project.write("env/staging.tfvars", 'size = "large"')
    script(project.scratch / "bin/terraform9.9", '#!/bin/sh\necho >> "$LAB_LOGS/pinned"; exec terraform "$@"')
    project.env |= {"WORKSPACE": "staging", "PLANFILE": "p.tfplan", "SHOWFILE": "p.json"}
    project.env |= {
        "ATLANTIS_TERRAFORM_VERSION": "9.9",
        "PATH": f"{project.env['PATH']}:{project.scratch}/bin",
    }

    for command, comment in {"plan": ["-var", f"name={name}", "--allow-replace=a.b"], "apply": []}.items():
        project.env["COMMENT_ARGS"] = ",".join("".join(f"\\{letter}" for letter in word) for word in comment)
        for one in workflow[command]["steps"]:
            output = project.run(["sh", "-c", one.get("run") or one["env"]["command"]])
            project.env |= {one["env"]["name"]: output.strip()} if "env" in one else {}

    state = json.loads(project.read("terraform.tfstate.d/staging/terraform.tfstate"))
    assert {key: output["value"] for key, output in state["outputs"].items()} == {
        "name": name,
        "size": "large",
    }
    assert project.log("pinned")
    assert not (project.dir / "planted").exists()


def test_the_action_chooses_the_engine(project):
    assert "OpenTofu" in run_action(project, args="version", binary="tofu")


@pytest.mark.parametrize("cancel", [signal.SIGINT, signal.SIGTERM])
def test_a_cancel_reaches_the_engine_and_the_state_is_saved(project, cancel):
    project.write("main.tf", MODULE)
    project.write(
        "slow.tf",
        """
        resource "terraform_data" "slow" {
          input = terraform_data.a.id
          provisioner "local-exec" { command = "touch started; exec sleep 100" }
        }
        """,
    )
    project.init()
    argv, env = step("run", project.scratch, args="apply -auto-approve")
    with (
        (project.scratch / "background.log").open("w") as log,
        subprocess.Popen(argv, cwd=project.dir, env=project.env | env, stdout=log, stderr=log) as running,
    ):
        while running.poll() is None and not (project.dir / "started").exists():
            time.sleep(0.05)
        running.send_signal(cancel)
        project.wait_for_failure(running, INTERRUPTED, seconds=60)
    assert project.log("outputs") == ["exit-code=1"]
    assert project.addresses() == {"terraform_data.a", "terraform_data.slow"}


@pytest.mark.exhaustive
def test_the_action_installs_tfstage_once(tmp_path):
    argv, env = step("install", tmp_path)
    for _ in range(2):
        with package_access():
            subprocess.run(argv, cwd=tmp_path, env=os.environ | env, check=True)
    (folder,) = set((tmp_path / "path").read_text().splitlines())
    assert [path.name for path in Path(folder).iterdir()] == ["tfstage"]
    check = [Path(folder) / "tfstage", "check-stages", TOP / "stages.example.yaml"]
    assert subprocess.run(check, cwd=tmp_path).returncode == 0
    engine = script(tmp_path / "engine", '#!/bin/sh\necho "${LD_LIBRARY_PATH-unset}"')
    env = {"PATH": os.environ["PATH"], "TFSTAGE_BINARY": str(engine)}
    assert subprocess.check_output([Path(folder) / "tfstage", "version"], env=env, text=True) == "unset\n"


def test_the_pre_commit_hook(project):
    (hook,) = yaml.safe_load((TOP / ".pre-commit-hooks.yaml").read_text())
    names = ["stages.yaml", "prod/stages.yaml", "backstages.yaml", "main.tf"]
    assert [name for name in names if re.search(hook["files"], name)] == names[:2]
    project.write("stages.yaml", "binary: tofu\n")
    project.write("prod/stages.yaml", "retries: {}\n")
    project.run([*shlex.split(hook["entry"]), "stages.yaml"])
    project.run([*shlex.split(hook["entry"]), *names[:2]], fails='Did you mean "retry"?')

"""tfstage in the place of `terraform`: under other programs, in CI images and as an installed package."""

import json
import os
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import pytest

from tests.lab.folder import FILLED, contents, use_folder
from tests.lab.network import package_access
from tests.lab.observe import ids, report
from tests.lab.reasons import PROXY_TIMED_OUT
from tests.lab.staged import FLAKY, KEYS, RECORD, WWW, ZONE, logged, retry_settings, two_stages
from tests.lab.wrappers import calls, diagnostic, fake_engine, script

TOP = Path(__file__).parents[2]


def put_first_on_path(project, folder):
    project.env["PATH"] = f"{folder}{os.pathsep}{project.env['PATH']}"
    del project.env["TFSTAGE_BINARY"]


def test_terragrunt_runs_a_staged_unit(project):
    project.write("main.tf", KEYS + f'output "names" {{ value = keys({RECORD}) }}\n')
    project.write("terragrunt.hcl", 'inputs = { records = "api" }\n')
    run = [project.tools.terragrunt, "run", "--non-interactive", "--tf-path", project.tools.tfstage, "--"]
    plan = project.scratch / "tfplan"

    project.run([*run, "plan", "-detailed-exitcode", f"-out={plan}"], expect=2)
    project.run([*run, "apply", plan])

    assert project.log("events") == ["create zone", "create record"]
    done = subprocess.run([*run, "output", "-json"], cwd=project.dir, env=project.env, capture_output=True)
    assert json.loads(done.stdout)["names"]["value"] == ["api"]


def test_version_is_the_engines_and_about_is_ours(project):
    assert project.tfstage("-version").startswith("Terraform v1.")
    assert metadata.version("tfstage-cli") in project.tfstage("about")


@pytest.mark.parametrize("kind", ["script", "symlink"])
def test_a_shim_named_terraform_does_not_call_itself(project, kind):
    two_stages(project)
    shim = project.scratch / "shims/terraform"
    if kind == "script":
        script(shim, '#!/bin/sh\nexec tfstage "$@"\n')
    else:
        shim.parent.mkdir()
        shim.symlink_to(project.tools.tfstage)
    put_first_on_path(project, shim.parent)
    # Python runs this at every start, which turns an endless recursion into a failure.
    project.write(
        "../fuse/sitecustomize.py",
        """
        import os
        os.environ["LAB_DEPTH"] = os.environ.get("LAB_DEPTH", "") + "+"
        if len(os.environ["LAB_DEPTH"]) > 3:
            os._exit(9)
        """,
    )
    project.env["PYTHONPATH"] = str(project.scratch / "fuse")

    assert project.run([shim, "version"]).startswith("Terraform v1.")
    project.run([shim, "apply", "-auto-approve"])
    assert WWW in ids(project)


def test_the_wrapper_of_setup_terraform_is_bypassed(project):
    two_stages(project)
    wrapper = script(
        project.scratch / "setup/terraform",
        '#!/bin/sh\necho "$*" >> "$LAB_LOGS/recorded"\n'
        '"$TERRAFORM_CLI_PATH/terraform-bin" "$@"\n[ $? != 1 ]\n',
    )
    wrapper.with_name("terraform-bin").symlink_to(project.engine)
    project.env["TERRAFORM_CLI_PATH"] = str(wrapper.parent)
    put_first_on_path(project, wrapper.parent)

    project.tfstage("plan", "-detailed-exitcode", expect=2)
    project.apply()

    assert WWW in ids(project)
    assert project.log("recorded") == []


def test_the_engine_is_chosen_by_variable_then_settings_then_path(project):
    project.write("stages.yaml", "binary: tofu\n")
    assert project.tfstage("version").startswith("Terraform")
    del project.env["TFSTAGE_BINARY"]
    assert project.tfstage("version").startswith("OpenTofu")
    project.remove("stages.yaml")
    assert project.tfstage("version").startswith("Terraform")
    project.env["PATH"] = str(project.tools.tofu.parent)
    assert project.tfstage("version").startswith("OpenTofu")


REFUSAL = diagnostic(
    "Saving a generated plan is currently not supported",
    'The "remote" backend does not support saving the generated execution plan locally at this time.',
)
BOOKMARK = json.dumps({"remote_plan_format": 1, "run_id": "run-1", "hostname": "hcp.invalid"})
each_remote = pytest.mark.parametrize(
    ("block", "on_save"),
    [('backend "remote"', f"{REFUSAL}; exit 1"), ("cloud", f"echo '{BOOKMARK}' > \"$out\"")],
    ids=["refusal", "bookmark"],
)


def run_remotely(project, block, on_save):
    """A fake engine that answers as one with remote execution does. Nothing is contacted."""
    settings = 'hostname = "hcp.invalid"\norganization = "example"\nworkspaces { name = "main" }'
    project.write("backend.tf", f"terraform {{\n{block} {{\n{settings}\n}}\n}}\n")
    fake_engine(
        project,
        f"""
        for word; do
          [[ $word == -out=* || $last == -out ]] && out=${{word#-out=}}
          last=$word
        done
        case $command in
          plan) if [[ $out ]]; then {on_save}; else echo planned remotely; fi
                [[ $* != *-detailed-exitcode* ]] || exit 2;;
          apply) echo applied remotely;;
          state) ;;
          *) exit 1;;
        esac""",
    )


@each_remote
def test_a_remote_run_does_not_get_past_the_policy(project, block, on_save):
    project.write("main.tf", 'resource "terraform_data" "a" {}')
    project.write("stages.yaml", "policy: {command: ['true']}")
    run_remotely(project, block, on_save)

    output = project.apply(fails="The policy cannot judge remote runs")

    assert "The policy cannot judge remote runs" in output and "applied remotely" not in output


@each_remote
def test_a_remote_run_that_needs_no_stages_is_handed_over(project, block, on_save):
    project.write("main.tf", logged("a") + 'variable "word" {}\n')
    project.env["TF_VAR_word"] = "hello"
    run_remotely(project, block, on_save)
    assert "planned remotely" in project.tfstage("plan", "-detailed-exitcode", expect=2)
    assert "applied remotely" in project.apply("-refresh=false")
    assert calls(project, "apply") == ["apply -auto-approve -refresh=false"]


@each_remote
def test_a_remote_run_that_needs_stages_is_refused(project, block, on_save):
    project.write(
        "main.tf",
        """
        resource "aws_eks_cluster" "main" {}
        provider "kubernetes" { host = aws_eks_cluster.main.endpoint }
        resource "kubernetes_namespace_v1" "app" {}
        """,
    )
    run_remotely(project, block, on_save)
    project.apply(fails="tfstage cannot stage remote runs")
    assert calls(project, "apply") == []


@pytest.mark.parametrize("end", ["true", FLAKY], ids=["stage", "retry"])
def test_nothing_starts_after_the_max_duration(project, end):
    two_stages(project, logged("slow", run=f"sleep 3; {end}"))
    project.write("stages.yaml", retry_settings())
    project.apply("--max-duration", "3s", "--report", "run.json", fails="--max-duration of 3s has passed")
    assert WWW not in ids(project)
    assert project.runs("tries") <= 1
    assert report(project)["outcome"] == "timed_out"


def test_a_max_duration_that_is_met_changes_nothing(project):
    two_stages(project)
    project.apply("--max-duration=1h")
    assert WWW in ids(project)


def test_verbose_shows_each_command_without_the_values_of_variables(project):
    two_stages(project, 'variable "one" { sensitive = true }\nvariable "two" { sensitive = true }')
    args = ("plan", "-var", "one=planted-1", "-var=two=planted-2")
    assert "-json" not in project.tfstage(*args)
    output = project.tfstage(*args, "--verbose")
    assert any("plan" in line and "-json" in line for line in output.splitlines())
    assert f"-target={ZONE}" in output
    assert "planted" not in output


def test_bash_completes_commands_and_options(project):
    project.write("completion.bash", project.tfstage("completion", "bash"))
    complete = """
        source completion.bash
        [[ $(complete -p tfstage) =~ -F\\ ([^ ]+) ]]
        COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)) COMP_LINE="$*"
        COMP_POINT=${#COMP_LINE}
        "${BASH_REMATCH[1]}" tfstage "${@: -1}" "${@: -2:1}"
        echo "${COMPREPLY[@]}"
    """
    assert "layers" in project.run(["bash", "-c", complete, "-", "tfstage", "lay"])
    assert "--allow-replace" in project.run(["bash", "-c", complete, "-", "tfstage", "apply", "--allow"])


@pytest.mark.parametrize(("shell", "word"), [("zsh", "bashcompinit"), ("fish", "complete")])
def test_other_shells_get_a_completion_script(project, shell, word):
    output = project.tfstage("completion", shell)
    assert word in output
    assert "tfstage" in output


def test_a_wheel_runs_outside_the_checkout(project):
    site = project.scratch / "site"
    pip = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
    with package_access():
        subprocess.run([*pip, "wheel", "--no-deps", "--wheel-dir", project.scratch, TOP], check=True)
    (wheel,) = project.scratch.glob("tfstage_cli-*.whl")
    subprocess.run([*pip, "install", "--no-deps", "--target", site, wheel], check=True)
    project.env["PYTHONPATH"] = str(site)
    assert str(site) in project.run([sys.executable, "-c", "import tfstage; print(tfstage.__file__)"])

    # A host and a failure, so that the catalog's data files are read.
    use_folder(project)
    project.write("flaky.tf", logged("flaky", run=FLAKY))
    project.init()
    project.run([site / "bin/tfstage", "apply", "-auto-approve"], fails=PROXY_TIMED_OUT)
    project.remove("flaky.tf")
    project.run([site / "bin/tfstage", "apply", "-auto-approve"])
    assert contents(project) == FILLED

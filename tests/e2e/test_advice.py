"""Each kind of command that tfstage prints runs as printed, from wherever tfstage was run."""

import json

from tests.lab.advice import next_command, paste, printed
from tests.lab.engines import on_engine
from tests.lab.folder import FILE, deploy_folder
from tests.lab.names import ALLOW_STAND_IN, ELSEWHERE, STAND_IN
from tests.lab.plain import CLUSTER, CONTENTS, LINK, OLD, RENAMED, TWO_STAGES, deploy, stored
from tests.lab.reasons import LOCKED, PROXY_TIMED_OUT, SCRIPT_FAILED
from tests.lab.roots import roots
from tests.lab.staged import ENCRYPTION, FLAKY, logged
from tests.lab.wrappers import diagnostic, wrap_engine

FOLDER = "my infra"
CHDIR, NAMED = f"-chdir={FOLDER}", "-var=name=it's $HOME"
VARIABLES = 'variable "name" {}\nvariable "password" { sensitive = true }\n'
PASSWORD = "a-long-password"


def tfstage(project, command, *args, fails=None):
    """With a folder and a variable that need quotes, and a secret."""
    output = project.tfstage(
        CHDIR, command, "-no-color", NAMED, f"-var=password={PASSWORD}", *args, fails=fails
    )
    assert PASSWORD not in output
    return output


def prepare(project, text):
    project.write(f"{FOLDER}/main.tf", VARIABLES + text)
    project.terraform(CHDIR, "init")
    project.env["TF_VAR_password"] = PASSWORD


def test_next_finishes_a_failed_run_but_not_without_its_secret(project):
    prepare(project, logged("site", "input = var.name", run=FLAKY))
    command = next_command(tfstage(project, "apply", "-auto-approve", fails=PROXY_TIMED_OUT))
    (project.scratch / "mended").touch()

    assert "TF_VAR_password" in paste(project, f"unset TF_VAR_password; {command}", expect=None)
    assert project.runs("tries") == 1
    paste(project, command)
    assert stored(project, FOLDER)["site"]["attributes"]["input"]["value"] == "it's $HOME"


def test_a_saved_plan_is_applied_with_its_ephemeral_variable_and_made_again_when_stale(project):
    prepare(project, TWO_STAGES + 'variable "token_file" { ephemeral = true }')
    command = printed(tfstage(project, "plan", "-out=the plan", "-var=token_file=x"), "apply")
    project.env["TF_VAR_token_file"] = "x"
    assert "token_file" in command
    assert "password" not in command
    paste(project, command)

    stale = paste(project, command, fails="Saved plan is stale")
    assert "No changes" in paste(project, next_command(stale))


def test_init_is_for_the_folder_that_lacks_it(project):
    project.write(f"{FOLDER}/main.tf", VARIABLES + 'resource "random_id" "a" { byte_length = 1 }')

    paste(project, next_command(tfstage(project, "plan", fails="Inconsistent dependency lock file")))

    assert "random_id.a" in tfstage(project, "plan")


def test_a_dead_runs_lock_is_removed(project):
    project.remote_state(into=FOLDER)
    project.write(f"{FOLDER}/stages.yaml", "retry: {attempts: 1}\n")
    prepare(project, OLD)
    project.cloud.locks["main"] = {"ID": "dead-run", "Who": "a@b", "Created": "2026-01-01T00:00:00Z"}

    paste(project, printed(tfstage(project, "plan", fails=LOCKED), "force-unlock"))

    assert not project.cloud.locks


@on_engine("tofu")
def test_a_backup_is_restored_to_the_workspace_of_an_encrypted_root(project):
    key = ENCRYPTION.replace('"a passphrase for tests only"', '"${var.name} makes this long enough"')
    start = f'variable "name" {{}}\nterraform {{\n  encryption {{{key}}}\n}}\n'
    roots(project, {"my-infra": start + OLD}, **{"my-infra": {"workspace": "blue"}})
    project.env["TF_VAR_name"] = "it's $HOME"
    project.tfstage("init")
    project.apply()
    del project.env["TF_VAR_name"]
    project.write("my-infra/main.tf", start + TWO_STAGES + RENAMED)

    command = printed(project.apply("-no-color", NAMED), "restore")
    assert "HOME" not in command
    project.env["TF_VAR_name"] = "it's $HOME"
    paste(project, command)

    project.env["TF_WORKSPACE"] = "blue"
    assert project.terraform("-chdir=my-infra", "state", "list", NAMED).split() == ["terraform_data.old"]


def test_taint_reaches_a_state_that_a_flag_names(project):
    prepare(project, OLD)
    tfstage(project, "apply", "-auto-approve", "-state=other.json")

    paste(
        project,
        printed(
            tfstage(
                project, "adopt", "-state=other.json", "terraform_data.old", fails="is already in the state"
            ),
            "taint",
        ),
    )

    state = json.loads(project.read(f"{FOLDER}/other.json"))
    assert state["resources"][0]["instances"][0]["status"] == "tainted"


def test_state_rm_forgets_contents_whose_host_the_state_has_lost(project):
    deploy_folder(project)
    project.terraform("state", "rm", STAND_IN)
    (project.scratch / "cluster/settings").unlink()
    chdir, project.dir = f"-chdir={project.dir.name}", project.scratch

    paste(
        project,
        printed(
            project.tfstage(
                chdir,
                "destroy",
                "-no-color",
                "-auto-approve",
                fails="The state has objects whose host it does not have",
            ),
            "state rm",
        ),
    )

    assert FILE not in project.terraform(chdir, "state", "list")


def test_rollback_gets_the_settings_file_and_the_next_command_drops_no_consent_that_is_still_needed(project):
    host = CLUSTER.replace("var.region }", "var.region\n  lifecycle { create_before_destroy = true }\n}")
    app = logged("app", "provider = terraform.inside", run="[ ${var.region} = nyc1 ]")
    prepare(
        project,
        host.replace('"cluster" { ', '"cluster" {\n  ') + 'provider "terraform" { alias = "inside" }' + app,
    )
    project.write(f"{FOLDER}/links.yaml", LINK)
    tfstage(project, "apply", "-auto-approve", "--stages=links.yaml")
    old = stored(project, FOLDER)["cluster"]["attributes"]["id"]

    output = tfstage(
        project,
        "apply",
        "-auto-approve",
        "--stages",
        "links.yaml",
        ELSEWHERE,
        ALLOW_STAND_IN,
        fails=SCRIPT_FAILED,
    )

    assert ALLOW_STAND_IN in next_command(output)
    assert "--stages=links.yaml" in printed(paste(project, printed(output, "rollback")), "apply --adopt")
    assert stored(project, FOLDER)["cluster"]["attributes"]["id"] == old


def test_the_next_command_drops_the_consent_for_a_host_that_has_been_replaced(project):
    project.write("stages.yaml", LINK)
    deploy(project, CLUSTER + CONTENTS)
    project.write("more.tf", logged("more", "provider = terraform.inside", run="false"))

    output = project.apply("-no-color", ELSEWHERE, "--allow-replace", STAND_IN, fails=SCRIPT_FAILED)

    assert next_command(output) == f"tfstage apply -auto-approve -no-color {ELSEWHERE}"


def test_an_id_that_cannot_be_derived_comes_with_a_way_to_find_it(project):
    kind = "digitalocean_kubernetes_cluster"
    project.use("cluster")
    project.init()
    error = diagnostic(
        "Error creating Kubernetes cluster", "a cluster with this name already exists", f"{kind}.main"
    )
    wrap_engine(project, before=f"[[ $command != apply ]] || {{ {error}; exit 1; }}")

    output = project.apply("-no-color", fails="already exists")

    assert "`doctl kubernetes cluster list`" in output
    assert printed(output, "adopt") == f"tfstage adopt {kind}.main"
    assert "Add the ID to the end of this command" in output


@on_engine("tofu")
def test_an_encrypted_state_that_could_not_be_saved_is_pushed(project, monkeypatch):
    project.remote_state()
    project.write("main.tf", f"terraform {{\n  encryption {{{ENCRYPTION}}}\n}}\n" + OLD)
    project.env["TF_HTTP_RETRY_MAX"] = "0"
    project.init()
    backend, route = project.cloud.backend, project.cloud.backend.route
    monkeypatch.setattr(backend, "route", lambda *call: (403, None) if call[0] == "POST" else route(*call))
    command = next_command(project.apply("-no-color", fails="Failed to persist state"))
    monkeypatch.undo()

    paste(project, command)

    assert project.addresses() == {"terraform_data.old"}
    paste(project, command.replace("errored.tfstate", "main.tf"), fails="invalid data format for decryption")
    assert project.addresses() == {"terraform_data.old"}


def test_an_engine_command_gets_the_environment_of_its_root_without_printing_it(project):
    roots(project, {"one": OLD}, one={"workspace": "blue", "env": {"PG_DSN": PASSWORD}})
    project.tfstage("init")
    project.apply()

    output = project.tfstage("adopt", "-no-color", "terraform_data.old", fails="is already in the state")

    assert PASSWORD not in output
    assert "marked as tainted" in paste(project, printed(output, "taint"))
    project.tfstage("--root=two", "state", "list", fails='Unknown root "two"')


def test_the_next_command_drops_a_flag_that_was_refused(project):
    project.write("stages.yaml", LINK)
    deploy(project, CLUSTER + CONTENTS)

    output = project.apply(
        "-no-color", ELSEWHERE, ALLOW_STAND_IN, "--refresh=false", fails="-refresh=false cannot be used when"
    )

    assert "Apply complete" in paste(project, next_command(output))

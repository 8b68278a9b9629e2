"""`plan -out FILE` in one job and `apply FILE` in another."""

import hashlib
import json

import pytest

from tests.lab.folder import BOOTSTRAP, FILE, FILLED, contents, use_folder
from tests.lab.names import ALLOW_STAND_IN, ELSEWHERE, SETTINGS, STAND_IN
from tests.lab.observe import ids, instances, lines_starting, local_state, mode, outputs, report, unpacked
from tests.lab.reasons import NOT_REVIEWED, STALE_STATE, UNASKED
from tests.lab.staged import (
    NEW_ZONE,
    RECORD,
    WWW,
    ZONE,
    deploy_two_stages,
    forget_events,
    logged,
    two_stages,
)


def test_a_staged_plan_is_applied_once_in_another_checkout_with_its_variables(project):
    project.remote_state()
    two_stages(project, 'variable "sizes" { type = map(number) }', 'output "sizes" { value = var.sizes }')
    project.write("job.tfvars", "sizes = { small = 1 }\n")
    project.env["TF_VAR_records"] = "api"
    project.tfstage("plan", "-out", "tfplan", "-var-file=job.tfvars", "-var=ttl=5")
    header, _, rest = (project.dir / "tfplan").read_bytes().partition(b"\n")
    assert header.decode() == f"tfstage-plan 2 {hashlib.sha256(rest).hexdigest()}"
    assert mode(project.dir / "tfplan") == 0o600

    del project.env["TF_VAR_records"]
    project.remove("job.tfvars")
    project.new_checkout()
    project.terraform("apply", "tfplan", fails='Failed to load "tfplan" as a plan file')
    assert project.log("events") == []
    output = project.tfstage("apply", "-no-color", "tfplan")

    assert set(instances(project.cloud.states["main"])) == {ZONE, f'{RECORD}["api"]'}
    assert len(lines_starting(output, "Apply complete!")) == 1
    project.converged("-var=records=api", "-var=ttl=5", "-var=sizes={small=1}")
    project.tfstage("apply", "tfplan", fails=STALE_STATE)
    assert project.log("events") == ["create zone", "create record"]


def test_a_plan_with_one_stage_is_the_engines_own_file(project):
    project.write("main.tf", logged("a", "triggers_replace = var.word") + 'variable "word" {}\n')
    project.init()
    project.tfstage("plan", "-out=ours", "-var=word=first")
    assert mode(project.dir / "ours") == 0o600
    assert project.tfstage("show", "-json", "ours") == project.terraform("show", "-json", "ours")
    project.terraform("apply", "ours")
    project.tfstage("apply", "ours", fails="Saved plan is stale")

    project.terraform("plan", "-out=theirs", "-var=word=second")
    project.tfstage("apply", "theirs")
    assert project.log("events") == ["create a", "destroy a", "create a"]


def test_a_damaged_or_newer_file_is_refused(project):
    two_stages(project)
    project.tfstage("plan", "-out=tfplan")
    good = (project.dir / "tfplan").read_bytes()
    middle, junk = len(good) // 2, b"not a zip"
    files = {
        "altered": good[:middle] + bytes([good[middle] ^ 1]) + good[middle + 1 :],
        "truncated": good[:middle],
        "header-only": good[:20],
        "empty": b"",
        "no-zip": f"tfstage-plan 1 {hashlib.sha256(junk).hexdigest()}\n".encode() + junk,
        "future": good.replace(b"tfstage-plan 2 ", b"tfstage-plan 3 ", 1),
    }
    reasons = {
        "future": "The saved plan future has a newer format",
        "empty": "Failed to read the given file as a state or plan file",
    }
    for name, data in files.items():
        (project.dir / name).write_bytes(data)
        project.tfstage("apply", name, fails=reasons.get(name, f"The saved plan {name} is damaged"))
    project.tfstage("show", "altered", fails="The saved plan altered is damaged")
    assert project.log("events") == []


def test_a_plan_is_stale_once_the_state_has_changed(project):
    deploy_two_stages(project, logged("other"))
    project.tfstage("plan", "-out=tfplan", NEW_ZONE)
    project.terraform("taint", "terraform_data.other")
    state = local_state(project)
    project.tfstage("apply", "tfplan", fails=STALE_STATE)
    assert local_state(project) == state


def test_a_plan_for_another_state_is_refused(project):
    deploy_two_stages(project)
    project.tfstage("plan", "-out=tfplan", NEW_ZONE)
    project.edit("terraform.tfstate", local_state(project)["lineage"], "another-lineage")
    project.tfstage("apply", "tfplan", fails=STALE_STATE)
    assert project.log("events") == []


@pytest.mark.parametrize("name", ["extra.tf", "added.tf", "child/main.tf"])
def test_a_changed_configuration_is_refused(project, name):
    project.write("child/main.tf", "")
    two_stages(project, 'module "child" { source = "./child" }')
    project.tfstage("plan", "-out=tfplan")
    with (project.dir / name).open("a") as file:
        file.write(logged("unreviewed"))
    project.tfstage("apply", "tfplan", fails="The configuration has changed since it was made")
    assert project.log("events") == []


@pytest.mark.parametrize("change", ["-var=kind=AAAA", "-var=records=api"], ids=["replacement", "deletion"])
def test_a_later_stage_destroys_nothing_that_was_not_listed(project, change):
    deploy_two_stages(project)
    before = ids(project)
    project.tfstage("plan", "-out=tfplan", NEW_ZONE, change)
    output = project.tfstage(
        "apply", "-auto-approve", "--report", "run.json", "tfplan", stdin="yes\n", fails=NOT_REVIEWED
    )
    assert WWW in output
    assert ids(project)[WWW] == before[WWW]
    assert report(project)["outcome"] == "refused"


def test_a_saved_destroy(project):
    use_folder(project)
    project.deploy()
    project.tfstage("plan", "-destroy", "-out=tfplan")
    assert contents(project) == FILLED
    project.tfstage("apply", "tfplan")
    assert ids(project) == {}
    assert project.log("leaks") == []


def test_an_ephemeral_variable_is_not_saved_and_is_needed_before_the_first_stage(project):
    two_stages(
        project,
        'variable "token" { ephemeral = true }',
        logged("user", f"depends_on = [{RECORD}]", run="echo ${var.token} > $LAB_LOGS/token"),
    )
    project.tfstage("plan", "-out=tfplan", "-var=token=for-the-plan")
    assert b"for-the-plan" not in unpacked((project.dir / "tfplan").read_bytes())

    assert "token" in project.tfstage(
        "apply", "-input=false", "tfplan", fails="No value for required variable"
    )
    assert project.log("events") == []
    project.tfstage("apply", "-var=token=for-the-apply", "tfplan")
    assert project.log("token") == ["for-the-apply"]


def test_a_variable_cannot_be_changed_at_apply(project):
    two_stages(project, 'output "ttl" { value = var.ttl }')
    project.tfstage("plan", "-out=tfplan", "-var=ttl=5")
    project.tfstage(
        "apply", "-var=ttl=9", "tfplan", fails='The saved plan has another value for the variable "ttl"'
    )
    assert project.log("events") == []
    project.tfstage("apply", "-var=ttl=5", "tfplan")
    assert outputs(project) == {"ttl": "5"}


def test_a_replacement_is_shown_whole_and_keeps_its_consent(project):
    use_folder(project)
    project.deploy()
    forget_events(project)
    project.tfstage("plan", "-out=bare", ELSEWHERE)
    project.tfstage("plan", "-out=allowed", ELSEWHERE, ALLOW_STAND_IN)

    shown = project.tfstage("show", "-no-color", "bare")
    assert all(word in shown for word in (STAND_IN, FILE, BOOTSTRAP, "Stage 2"))
    assert lines_starting(shown, "Plan:") == ["Plan: 3 to add, 0 to change, 3 to destroy."]
    document = json.loads(project.tfstage("show", "-json", "bare"))
    assert {"format_version", "terraform_version", "planned_values", "configuration"} <= set(document)
    changes = {one["address"]: one for one in document["resource_changes"]}
    assert len(changes) == len(document["resource_changes"])
    assert {address: one["change"]["actions"] for address, one in changes.items()} == {
        address: ["delete", "create"] for address in (STAND_IN, FILE, BOOTSTRAP)
    }
    assert [changes[FILE][key] for key in ("mode", "type", "name")] == ["managed", "local_file", "settings"]

    assert ALLOW_STAND_IN in project.tfstage("apply", "bare", fails=UNASKED)
    assert project.log("events") == []
    project.tfstage("apply", "allowed")
    assert project.log("events") == ["destroy cluster", "create cluster"]
    assert contents(project) == FILLED


def test_a_token_that_expired_inside_a_plan_gets_one_new_plan_with_the_same_variables(project):
    project.deploy("stand_in")
    project.use("app")
    project.edit("app.tf", "local.access.token", "data.local_sensitive_file.token.content")
    project.write("token.tf", 'data "local_sensitive_file" "token" { filename = "../token" }\n')
    project.write("stages.yaml", "retry: {delay: 10ms}\n")
    project.write("word.tf", 'variable "word" { default = "unset" }\noutput "word" { value = var.word }\n')
    project.write("../token", "expired")
    project.init()
    project.tfstage("plan", "-out=tfplan", "-var=word=planned")
    assert (project.dir / "tfplan").read_bytes().startswith(b"PK")

    project.write("../token", project.cloud.stand_in_variables["credentials"]["nyc1"]["token"])
    output = project.tfstage("apply", "-no-color", "--report", "run.json", "tfplan")

    assert project.uid(SETTINGS)
    assert len(report(project)["retries"]) == 1
    assert project.terraform("output", "-raw", "word") == "planned"
    assert lines_starting(output, "Error: ") == []


@pytest.mark.parametrize("saved", [True, False])
def test_a_sensitive_variable_from_a_file_or_a_default_is_masked_in_a_provisioners_output(project, saved):
    script = 'provisioner "local-exec" { command = "cat secret.tfvars" }'
    project.write(
        "main.tf", f'variable "key" {{ sensitive = true }}\nresource "terraform_data" "a" {{\n{script}\n}}'
    )
    project.write("secret.tfvars", 'key = "hunter2-Zq81xk" # or hunter3-default\n')
    project.write("other.tf", 'variable "other" {\nsensitive = true\ndefault = "hunter3-default"\n}')
    project.init()
    project.terraform("plan", "-out=saved", "-var-file=secret.tfvars")

    shown = project.tfstage("apply", *(["saved"] if saved else ["-auto-approve", "-var-file=secret.tfvars"]))

    assert 'key = "(sensitive value)"' in shown and "hunter" not in shown


@pytest.mark.parametrize("saved", [True, False])
def test_a_secret_variable_is_masked_whatever_its_shape_and_source(project, saved):
    declared = {
        "map": 'default = { key = ["hunter-map"] }',
        "number": "default = 918273645",
        "heredoc": "default = <<-END\n  hunter-first\n  hunter-second\n  END",
        "given_null": 'default = "hunter-fallback"\nnullable = false',
        "fleeting": "ephemeral = true",
    }
    blocks = (f'variable "{name}" {{\nsensitive = true\n{body}\n}}\n' for name, body in declared.items())
    script = 'provisioner "local-exec" { command = "cat variables.tf terraform.tfvars" }'
    project.write("variables.tf", "".join(blocks))
    project.write("main.tf", f'resource "terraform_data" "a" {{\n{script}\n}}')
    project.write("terraform.tfvars", 'given_null = null\nfleeting = "hunter-file"\n')
    project.init()
    project.terraform("plan", "-out=saved")

    shown = project.tfstage("apply", "saved" if saved else "-auto-approve")

    assert 'fleeting = "(sensitive value)"' in shown and "hunter" not in shown and "918273645" not in shown

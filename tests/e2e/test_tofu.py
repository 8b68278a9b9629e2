"""What OpenTofu has and Terraform has not."""

import json

from tests.lab.engines import on_engine
from tests.lab.folder import folder, use_folder
from tests.lab.names import ALLOW_STAND_IN, ELSEWHERE, SETTINGS, STAND_IN
from tests.lab.observe import files_under, ids, unpacked
from tests.lab.reasons import UNASKED
from tests.lab.staged import (
    ENCRYPTION,
    KEYS,
    NEW_ZONE,
    RECORD,
    WWW,
    ZONE,
    deploy_two_stages,
    logged,
    private_tmp,
    two_stages,
)

pytestmark = on_engine("tofu")

SECRET = "planted-in-the-state"
HOLDER = 'variable "secret" { sensitive = true }' + logged("holder", "triggers_replace = var.secret")


def plaintext_copies(project):
    return [path for path in files_under(project.scratch) if SECRET.encode() in unpacked(path.read_bytes())]


def test_a_tofu_file_hides_the_tf_file_of_its_name(project):
    project.write("main.tf", logged("hidden"))
    project.write("main.tofu", KEYS)
    project.init()
    layers = project.tfstage("layers", "--format=json")
    assert ZONE in layers
    assert "hidden" not in layers

    project.tfstage("plan", "-detailed-exitcode", expect=2)
    project.apply()
    assert set(ids(project)) == {ZONE, WWW}
    project.tfstage("plan", "-detailed-exitcode")


def test_a_provider_with_for_each_waits_for_its_cluster(project):
    project.use("stand_in", "app")
    project.edit("app.tf", '"kubernetes" {', '"kubernetes" {\n  alias = "each"\n  for_each = toset(["main"])')
    project.edit("app.tf", "  metadata {", '  provider = kubernetes.each["main"]\n  metadata {')
    project.init()
    (root,) = json.loads(project.tfstage("layers", "--format=json"))["roots"]
    assert [host["address"] for host in root["hosts"]] == [STAND_IN]

    project.apply()
    uid = project.uid(SETTINGS)
    project.apply(ELSEWHERE, ALLOW_STAND_IN)
    assert project.uid(SETTINGS) != uid


def test_an_unknown_enabled_waits(project):
    two_stages(project, logged("optional", f'lifecycle {{ enabled = {ZONE}.output == "www" }}'))
    project.apply()
    assert set(ids(project)) == {ZONE, WWW, "terraform_data.optional"}
    project.converged()


def test_a_host_that_is_disabled_meets_the_guard_and_is_drained(project):
    use_folder(project)
    project.write("switch.tf", 'variable "on" { default = true }\n')
    for name, line in [("folder.tf", "triggers_replace"), ("files.tf", "depends_on")]:
        project.edit(name, f"  {line}", f"  lifecycle {{ enabled = var.on }}\n  {line}")
    project.deploy()

    assert ALLOW_STAND_IN in project.apply("-var=on=false", fails=UNASKED)
    assert folder(project).exists()
    project.apply("-var=on=false", ALLOW_STAND_IN)
    assert ids(project) == {}
    assert project.log("leaks") == []


def test_a_move_in_an_encrypted_state_leaves_no_plaintext(project):
    project.env["TF_VAR_secret"] = SECRET
    private_tmp(project)
    deploy_two_stages(project, HOLDER, f"terraform {{\nencryption {{{ENCRYPTION}}}\n}}")
    project.edit("keys.tf", '"terraform_data" "record"', '"terraform_data" "entry"')
    project.write("moved.tf", f"moved {{\n  from = {RECORD}\n  to = terraform_data.entry\n}}\n")

    project.apply(NEW_ZONE)

    assert project.log("events") == ["destroy zone", "create zone"]
    assert plaintext_copies(project) == []
    assert SECRET in project.terraform("state", "pull")


def test_a_staged_plan_is_as_secret_as_an_encrypted_one(project):
    project.env |= {"TF_ENCRYPTION": ENCRYPTION, "TF_VAR_secret": SECRET}
    private_tmp(project)
    two_stages(project, HOLDER, 'resource "terraform_data" "open" { input = upper("not-sensitive") }')
    project.tfstage("plan", "-out=tfplan")
    del project.env["TF_VAR_secret"]
    assert b"NOT-SENSITIVE" not in unpacked((project.dir / "tfplan").read_bytes())
    assert '"NOT-SENSITIVE"' in project.tfstage("show", "tfplan")

    project.tfstage("apply", "tfplan")

    assert sorted(project.log("events")) == ["create holder", "create record", "create zone"]
    assert plaintext_copies(project) == []

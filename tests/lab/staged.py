"""Cheap configurations that need two stages. Their provisioners write to `project.log("events")`."""

import json
from pathlib import Path

from tests.lab.project import Project

ZONE, RECORD, WWW = "terraform_data.zone", "terraform_data.record", 'terraform_data.record["www"]'
# Replaces the zone, so that the keys of the records are unknown again.
NEW_ZONE = "-var=generation=2"

# Shell commands for a provisioner. AT_GATE goes on after `open_gate`, or after two minutes.
AT_GATE = (
    "echo waiting >> $LAB_LOGS/gate; "
    "i=0; until [ -e $LAB_LOGS/open ] || [ $((i+=1)) -gt 2400 ]; do sleep 0.05; done"
)
FLAKY = "echo tried >> $LAB_LOGS/tries; [ -e $LAB_LOGS/mended ] || { echo our proxy timed out; exit 1; }"
FLAKY_ONCE = FLAKY.replace("exit 1", "touch $LAB_LOGS/mended; exit 1")


def logged(name: str, *lines: str, run: str = "true") -> str:
    """A terraform_data that logs "create NAME" once `run` has passed, and "destroy NAME"."""
    body = "".join(f"  {line}\n" for line in lines)
    create = json.dumps(f"{run} && echo create {name} >> $LAB_LOGS/events")
    return f"""
resource "terraform_data" "{name}" {{
{body}  provisioner "local-exec" {{ command = {create} }}
  provisioner "local-exec" {{
    when    = destroy
    command = "echo destroy {name} >> $LAB_LOGS/events"
  }}
}}
"""


KEYS = f"""
variable "generation" {{ default = "1" }}
variable "records" {{ default = "www" }}
variable "ttl" {{ default = "60" }}
variable "kind" {{ default = "A" }}
{logged("zone", "input = var.records", "triggers_replace = var.generation")}
locals {{ names = toset(split(",", {ZONE}.output)) }}
{logged("record", "for_each = local.names", "input = var.ttl", "triggers_replace = var.kind")}
"""


def two_stages(project: Project, *extra: str) -> None:
    """A zone in keys.tf, records whose keys wait for it, and `extra` in extra.tf. Initialised."""
    project.write("keys.tf", KEYS)
    project.write("extra.tf", "\n".join(extra))
    project.init()


def deploy_two_stages(project: Project, *extra: str, args: tuple[str, ...] = ()) -> None:
    """The same, applied by the engine alone, with an empty event log."""
    two_stages(project, *extra)
    project.terraform("apply", "-auto-approve", "-no-color", f"-target={ZONE}", *args)
    project.terraform("apply", "-auto-approve", "-no-color", *args)
    forget_events(project)


def forget_events(project: Project) -> None:
    (project.scratch / "events").unlink(missing_ok=True)


def open_gate(project: Project) -> None:
    (project.scratch / "open").touch()


def retry_settings(attempts: int = 3, delay: str = "10ms") -> str:
    """A line for stages.yaml that retries FLAKY."""
    return f"retry: {{attempts: {attempts}, delay: {delay}, transient: [our proxy timed out]}}\n"


def private_tmp(project: Project) -> Path:
    """Give the project an empty TMPDIR of its own."""
    folder = project.scratch / "tmp"
    folder.mkdir()
    project.env["TMPDIR"] = str(folder)
    return folder


# For OpenTofu's `encryption` block, or TF_ENCRYPTION.
ENCRYPTION = """
key_provider "pbkdf2" "main" {
  passphrase = "a passphrase for tests only"
  iterations = 200000
}
method "aes_gcm" "main" { keys = key_provider.pbkdf2.main }
state { method = method.aes_gcm.main }
plan { method = method.aes_gcm.main }
"""

"""Where a backup goes, and how it comes back."""

import json
import re
from pathlib import Path

from tests.lab.advice import paste, printed
from tests.lab.plain import OLD, RENAMED, TWO_STAGES, deploy


def back_up(project, *flags):
    """Apply a change that needs an edit of the state, and return the output."""
    project.write("main.tf", TWO_STAGES + RENAMED)
    return project.apply("-no-color", *flags)


def test_the_printed_command_restores_its_own_workspace_with_a_later_serial(project):
    deploy(project, OLD)
    default, file = project.read("terraform.tfstate"), "terraform.tfstate.d/prod/terraform.tfstate"
    project.terraform("workspace", "new", "prod")
    project.terraform("apply", "-auto-approve")
    before = json.loads(project.read(file))
    command = printed(back_up(project), "restore")
    latest, backup = json.loads(project.read(file)), command.split()[-1]

    project.tfstage("restore", backup, stdin="no\n", fails="Restore cancelled")
    project.terraform("workspace", "new", "empty")
    project.tfstage("restore", "-auto-approve", backup, fails="This workspace has no state")
    project.terraform("workspace", "select", "default")
    project.tfstage("restore", "-auto-approve", backup, fails="This is a backup of another state")
    project.tfstage("restore", "main.tf", fails="main.tf holds no state")
    output = paste(project, command)

    restored = json.loads(project.read(file))
    assert restored["resources"] == before["resources"]
    assert restored["serial"] > latest["serial"]
    assert project.read("terraform.tfstate") == default
    assert re.search(r"come back into the state:\s+terraform_data.old", output)
    undo = printed(output, "restore").split()[-1]
    assert json.loads(project.read(undo))["resources"] == latest["resources"]


def test_a_backup_goes_elsewhere_where_its_folder_cannot_be_written(project):
    project.init()
    project.write("main.tf", OLD)
    project.terraform("apply", "-auto-approve", "-state=other.json")
    project.write(".tfstage", "a file is in the way")
    project.env["XDG_STATE_HOME"] = str(project.dir / ".tfstage")
    project.write("main.tf", TWO_STAGES + RENAMED)
    project.apply("-state=other.json", fails="Cannot back up the state")
    project.env["XDG_STATE_HOME"] = str(project.scratch / "state")

    command = printed(back_up(project, "-state=other.json"), "restore")
    paste(project, command)

    backup = Path(command.split()[-1])
    assert (backup.parent, backup.stat().st_mode & 0o777) == (
        project.scratch / "state/tfstage/backups",
        0o600,
    )
    assert project.terraform("state", "list", "-state=other.json").split() == ["terraform_data.old"]

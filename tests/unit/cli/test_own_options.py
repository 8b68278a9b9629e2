"""tfstage's own options are taken out before typer loads."""

import pytest
import typer
from typer.testing import CliRunner

from tfstage.cli.app import app
from tfstage.cli.commands import ALWAYS_OURS
from tfstage.cli.flags import OWN_OPTIONS, split_own


def test_the_table_has_exactly_the_options_that_typer_declares():
    declared = typer.main.get_command(app).commands["apply"].params

    assert {option.opts[0]: not option.is_flag for option in declared} == OWN_OPTIONS


def test_they_are_taken_from_anywhere_but_a_flags_value():
    words = ["--report", "a.md", "-var", "--adopt", "--var=x=1", "saved", "--allow-replace=t.a", "--adopt"]

    assert split_own(words) == (
        ["--report", "a.md", "--allow-replace=t.a", "--adopt"],
        ["-var", "--adopt", "--var=x=1", "saved"],
    )


def test_the_table_of_commands_has_those_that_typer_declares():
    assert set(typer.main.get_command(app).commands) == {*ALWAYS_OURS, "init", "show"}


@pytest.mark.parametrize(
    ("command", "named", "absent"),
    [
        ("plan", ["-out=", "-replace=", "-var-file=", "-target="], "-auto-approve"),
        ("apply", ["-auto-approve", "-replace=", "-var-file=", "-target="], "-out="),
        ("destroy", ["-auto-approve", "-var-file=", "-target="], " -replace="),
    ],
)
def test_help_names_the_terraform_flags_that_the_command_takes(command, named, absent):
    _, flags = CliRunner().invoke(app, [command, "--help"]).output.split("Common Terraform flags")

    assert [flag for flag in named if flag not in flags] == []
    assert absent not in flags

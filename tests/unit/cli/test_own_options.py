"""tfstage's own options are taken out before typer loads."""

import typer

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

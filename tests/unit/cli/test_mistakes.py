"""Mistakes that tfstage finds by itself get one clear message and exit 1, never the 2 of "changes"."""

import os
from pathlib import Path

import pytest

from tests.lab.wrappers import script

MODULE = """
resource "terraform_data" "cluster" {}
resource "terraform_data" "bootstrap" { depends_on = [terraform_data.cluster] }
resource "local_file" "settings" {}
"""
ONLY_A_VERSION = """#!/bin/sh
case $1 in -chdir=*) shift; esac
[ "$1" != version ] || { echo Terraform v1.15.5; exit; }
echo "$1" >> "$HOME/calls"
exit 1
"""


@pytest.fixture
def root(tmp_path):
    """A module, and an engine that can do nothing. It may be asked for an early plan, but for no more."""
    (tmp_path / "main.tf").write_text(MODULE)
    script(tmp_path / "bin/terraform", ONLY_A_VERSION)
    (calls := tmp_path / "calls").touch()
    yield tmp_path
    assert set(calls.read_text().split()) <= {"plan"}


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("apply -auto-approve --on-replace=explode", "'explode' is not one of"),
        ("apply -auto-approve --max-duration soon", "'soon' is not a duration"),
        ("apply -auto-approve --jobs none", "Invalid value for '--jobs'"),
        ("apply -auto-approve --report", "'--report' requires an argument"),
        ("apply -auto-approve --report run.xyz", "Cannot tell the format of the report 'run.xyz'"),
        ("apply -auto-approve --stages missing.yaml", "Cannot read missing.yaml"),
        ("apply -auto-approve --root missing", 'Unknown root "missing"'),
        ("apply -auto-approve -detailed-exitcode", "flag provided but not defined: -detailed-exitcode"),
        ("apply missing.plan", "There is no saved plan missing.plan"),
        ("-chdir=missing apply -auto-approve", "There is no folder missing"),
        ("layers --format=poem", "'poem' is not one of"),
        ("adopt", "adopt needs an address"),
        ("completion teletype", "'teletype' is not one of"),
        ("pipeline abacus", "'abacus' is not one of"),
    ],
)
def test_a_usage_error(tfstage, root, line, reason):
    tfstage(*line.split(), fails=reason)


def test_no_engine_on_path(tfstage):
    Path("main.tf").write_text(MODULE)

    tfstage("plan", fails="Cannot find terraform or tofu on PATH")


def test_a_named_engine_that_is_missing_is_not_replaced_by_another(tfstage, root):
    os.environ["TFSTAGE_BINARY"] = "no-such-engine"

    tfstage("apply", "-auto-approve", fails="Cannot find the engine no-such-engine")

    assert (root / "calls").read_text() == ""


@pytest.mark.parametrize("command", ["plan", "layers"])
def test_no_configuration_files(tfstage, root, command):
    (root / "main.tf").unlink()

    tfstage(command, fails="No configuration files")


@pytest.mark.parametrize("command", ["plan", "layers"])
def test_a_file_whose_lines_end_in_cr_alone_is_named(tfstage, root, command):
    (root / "main.tf").write_text(f"# The engine takes all of this for one comment.{MODULE}", newline="\r")

    tfstage(command, fails="A line of main.tf ends in CR alone")


@pytest.mark.parametrize(
    ("host", "setting", "line", "nearest"),
    [
        ("terraform_data.clutser", "providers: [local]", 2, "terraform_data.cluster"),
        ("terraform_data.cluster", "providers: [locla]", 3, "local"),
        ("terraform_data.cluster", "rerun: [terraform_data.bootsrap]", 3, "terraform_data.bootstrap"),
        ("terraform_data.cluster", "on_replce: drain", 3, "on_replace"),
    ],
    ids=["host", "provider", "rerun", "key"],
)
def test_a_name_in_the_settings_that_matches_nothing(tfstage, root, host, setting, line, nearest):
    (root / "stages.yaml").write_text(f"hosts:\n  {host}:\n    {setting}\n")

    output = tfstage("apply", "-auto-approve", "-no-color", fails=f'Did you mean "{nearest}"?')

    assert f"stages.yaml line {line}" in output

"""A temporary folder that is full, or that fills up during the run."""

import os
import subprocess

import pytest

from tests.lab.plain import OLD, RENAMED, TWO_STAGES, deploy, stored_ids
from tests.lab.staged import private_tmp
from tests.lab.wrappers import wrap_engine

FILL = 'cat /dev/zero > "$TMPDIR/filling" 2>/dev/null'


def on_small_disk(project, *args, before="true", **ending):
    """tfstage with a TMPDIR of 4 MiB, in a mount namespace of its own."""
    if subprocess.run(["unshare", "-rm", "true"]).returncode and not os.environ.get("CI"):
        pytest.skip("This system allows no mount namespace.")
    script = f'mount -t tmpfs -o size=4m small "$TMPDIR" || exit 9; {before}; exec "$@"'
    return project.run(["unshare", "-rm", "sh", "-c", script, "-", project.tools.tfstage, *args], **ending)


def test_a_full_folder_is_named_and_nothing_starts(project):
    before, folder = deploy(project, OLD), private_tmp(project)

    on_small_disk(
        project,
        "destroy",
        "-auto-approve",
        before=FILL,
        fails=f"Cannot write to the temporary folder {folder}",
    )

    assert stored_ids(project) == before


@pytest.mark.exhaustive
def test_a_folder_that_fills_at_any_engine_call_is_named_and_nothing_is_lost(project):
    before, folder = deploy(project, OLD), private_tmp(project)
    state = project.read("terraform.tfstate")
    project.write("main.tf", RENAMED + TWO_STAGES)
    wrap_engine(project)
    on_small_disk(project, "apply", "-auto-approve")

    for call in range(1, project.runs("calls") + 1):
        project.write("terraform.tfstate", state)
        (project.scratch / "calls").unlink()
        wrap_engine(project, before=f"((call != {call})) || {FILL}")

        output = on_small_disk(project, "apply", "-auto-approve", expect=None)

        assert f"temporary folder {folder}" in output or "Apply complete!" in output
        assert before["old"] in stored_ids(project).values()

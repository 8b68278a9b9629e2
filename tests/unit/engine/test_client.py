"""The exact command lines that the engine is given. No process is started."""

from pathlib import Path
from unittest.mock import Mock

import pytest

from tfstage.engine import client, launcher, writing
from tfstage.engine.request import Flags, Request
from tfstage.engine.version import Version

SHARED = Flags(
    variables=("-var=a=secret", "-var-file=b"),
    locking=("-lock-timeout=5s",),
    walking=("-parallelism=2",),
    planning=("-future",),
)
PLAN = "plan -json -input=false -detailed-exitcode -out=FILE"


@pytest.fixture
def child(monkeypatch):
    made = Mock(**{"return_value.wait.return_value": 0, "return_value.stdout.return_value": b""})
    monkeypatch.setattr(launcher, "Child", made)
    return made


@pytest.fixture
def connect(child, tmp_path):
    def connect(flags=SHARED, product="Terraform", env=None, listener=None):
        version = Version(product, "1.11.0")
        return client.Engine("tf", lambda: version, tmp_path, env or {}, flags, tmp_path, listener or Mock())

    return connect


def words(child):
    binary, *rest = child.call_args.args[0]
    assert binary == "tf"
    return rest


@pytest.mark.parametrize(
    ("asked", "expected"),
    [
        (Request(), ""),
        (Request(targets=("t.a", "t.b"), replaces=("t.a",)), "-target=t.a -target=t.b -replace=t.a"),
        (Request("destroy", excludes=("t.a",), refresh=False), "-destroy -refresh=false -exclude=t.a"),
        (Request("refresh-only"), "-refresh-only"),
    ],
)
def test_plan(connect, child, asked, expected):
    planned = connect().start_plan(asked, "-lock=false")

    shared = "-var=a=secret -var-file=b -lock-timeout=5s -parallelism=2 -future -lock=false"
    found = [word.replace(str(planned.file), "FILE") for word in words(child)]
    assert found == f"{PLAN} {expected} {shared}".split()
    assert planned.file.stat().st_mode & 0o077 == 0


def test_apply_takes_no_planning_flags_and_ends_with_its_file(connect, child):
    writing.start_apply(connect(), Path("p"), ["-var=ephemeral=1"], {})

    assert (
        " ".join(words(child))
        == "apply -json -input=false -var=ephemeral=1 -lock-timeout=5s -parallelism=2 p"
    )


def test_the_stage_after_an_apply_reads_the_state_that_it_wrote(connect, child):
    engine = connect(Flags(state="in", state_out="out", backup="-"))

    writing.start_apply(engine, Path("p"), [], {})
    assert " ".join(words(child)) == "apply -json -input=false -state=in -state-out=out -backup=- p"

    writing.finish_apply(engine, Mock(**{"follow.return_value": [], "wait.return_value": 0}))
    engine.start_plan(Request())
    assert words(child)[-1] == "-state=out"


@pytest.mark.parametrize(("product", "variables"), [("Terraform", ()), ("OpenTofu", SHARED.variables)])
def test_only_opentofu_gets_variables_in_other_commands(connect, child, product, variables):
    engine = connect(product=product)

    engine.show(Path("p"), json=True, made_in_this_run=True)
    assert words(child) == ["show", "-json", *variables, "p"]
    engine.show(Path("p"), json=False, made_in_this_run=False)
    assert words(child) == ["show", "-no-color", *variables, "p"]
    engine.start_pull()
    assert words(child) == ["state", "pull", *variables]
    writing.push_state(engine, b"{}", Mock())
    assert words(child) == ["state", "push", "-lock-timeout=5s", "-lock-timeout=0s", *variables, "-"]
    assert child.call_args.kwargs["umask"] == 0o077


def test_a_state_is_pushed_through_stdin(connect, child):
    writing.push_state(connect(Flags()), b"{}", Mock())

    assert (words(child), child.call_args.kwargs["stdin"]) == (
        ["state", "push", "-lock-timeout=0s", "-"],
        b"{}",
    )


def test_chdir_is_passed_on_before_the_command(connect, child):
    connect(Flags(chdir="infra")).start_pull()

    assert (words(child), child.call_args.args[1]) == (["-chdir=infra", "state", "pull"], Path())


def test_flags_from_the_environment_do_not_reach_the_engine_twice(connect, child):
    connect(env={"TF_CLI_ARGS": "-x", "TF_CLI_ARGS_plan": "-y", "TF_WORKSPACE": "prod"}).start_pull()

    assert [name for name in child.call_args.args[2] if name.startswith("TF_")] == ["TF_WORKSPACE"]


def test_the_listener_sees_only_the_redacted_command(connect):
    listener = Mock()

    connect(listener=listener).start_plan(Request())

    (shown,) = listener.command.call_args.args
    assert "-var=a=REDACTED -var-file=b" in shown


def test_a_plan_whose_events_end_early_fails(connect, child):
    child.return_value.follow.return_value = [b'{"type": "version"}']

    with pytest.raises(client.EngineFailed, match="cut short"):
        connect().plan(Request()).checked()

"""Terraform's flags and variables mean what they mean to the engine."""

import json
import shlex
import shutil
import subprocess

import pytest

from tests.lab.observe import ids, instances, outputs
from tests.lab.reasons import SCRIPT_FAILED, assert_exit
from tests.lab.staged import NEW_ZONE, RECORD, WWW, ZONE, deploy_two_stages, logged, two_stages
from tests.lab.wrappers import calls, wrap_engine

MODULE = """
    variable "word" { default = "old" }
    variable "sizes" {
      type    = map(number)
      default = {}
    }
    resource "terraform_data" "a" { input = var.word }
    resource "terraform_data" "b" {
      for_each = toset(["x", "y z"])
      input    = [var.word, var.sizes]
    }
    output "word" { value = var.word }
"""
APPLY = "apply -auto-approve"

# An exit code or the words of a failure, then a command line that may start with variables, as in a shell.
# Spellings, and mistakes that tfstage finds by itself, are in tests/unit/cli.
COMMON = [
    (0, "plan -detailed-exitcode"),
    (2, "plan -detailed-exitcode -var word=new -compact-warnings -no-color"),
    ("Value for undeclared variable", "plan -var=undeclared=1"),
    ("flag provided but not defined: -no-such-flag", "plan -no-such-flag"),
    (0, f"{APPLY} -var=word=first -var-file new.tfvars"),
    (0, f"{APPLY} -var=word=new -target terraform_data.a '--target=terraform_data.b[\"y z\"]'"),
    (0, f"{APPLY} -replace terraform_data.a '-replace=terraform_data.b[\"x\"]'"),
    (0, f"{APPLY} -destroy -target=terraform_data.b"),
    (0, f"{APPLY} -state-out other.tfstate -backup=- -var=word=new"),
    (0, f"TF_CLI_ARGS_plan=-target=terraform_data.a TF_CLI_ARGS_show=-bad {APPLY} -var=word=new"),
    (0, f"TF_LOG=trace {APPLY} -var=word=new"),
]
VARIANTS = [
    (2, "plan --detailed-exitcode -destroy"),
    ('invalid value "many" for flag -parallelism', "plan -parallelism=many"),
    ("for approval", "apply -auto-approve=false -var=word=new"),
    (0, "apply --auto-approve=true --var 'word=a b=c \"d\" $e' -var 'sizes={s = 1}'"),
    (0, f"{APPLY} -var word=--verbose -lock=false -lock-timeout 5s -parallelism 1"),
    (0, f"{APPLY} -var-file=new.tfvars -var=word=last -var=word="),
    (0, f"{APPLY} -var=word=new -target=terraform_data.nothing"),
    (0, f"{APPLY} -refresh-only -var=word=new"),
    (0, f"{APPLY} -state=other.tfstate -var=word=new"),
    (0, "destroy -auto-approve -refresh=false"),
    (0, f"TF_VAR_word=new 'TF_VAR_sizes={{s = 1}}' {APPLY}"),
    (0, f"TF_CLI_ARGS_apply=-var=word=first {APPLY} -var=word=typed"),
    (0, "TF_CLI_ARGS_apply=-target=terraform_data.a TF_CLI_ARGS_destroy=-auto-approve destroy"),
    (0, f"TF_WORKSPACE=blue {APPLY} -var=word=new"),
]
COMMON_ON_TOFU = [(0, f"{APPLY} -var=word=new -exclude terraform_data.a")]
VARIANTS_ON_TOFU = [
    (0, f"{APPLY} -var=word=new -target-file=addresses.txt"),
    (0, f"{APPLY} -var=word=new -exclude-file addresses.txt -concise -show-sensitive"),
    ("mutually-exclusive", f"{APPLY} -var=word=new -exclude=terraform_data.a -target=terraform_data.b"),
]
MATRIX = [
    *(("terraform", *case) for case in COMMON),
    *(("tofu", *case) for case in COMMON_ON_TOFU),
    *(pytest.param("terraform", *case, marks=pytest.mark.exhaustive) for case in VARIANTS),
    *(
        pytest.param("tofu", *case, marks=pytest.mark.exhaustive)
        for case in COMMON + VARIANTS + VARIANTS_ON_TOFU
    ),
]


def states(folder, old_ids):
    """Each state file's outputs and inputs, and which of its objects are the old ones."""
    found = {}
    for path in folder.rglob("*.tfstate"):
        if path.stat().st_size and ".tfstage" not in path.parts:
            state = json.loads(path.read_text())
            objects = {address: one["attributes"] for address, one in instances(state).items()}
            kept = {address: (one.get("input"), one["id"] in old_ids) for address, one in objects.items()}
            found[path.relative_to(folder)] = state["outputs"], kept
    return found


def assert_same_as_the_engine(project, ending, line):
    old_ids = set(ids(project).values())
    outcome = {"fails": ending} if isinstance(ending, str) else {"expect": ending}
    words = shlex.split(line)
    while words[0].startswith("TF_"):
        name, _, value = words.pop(0).partition("=")
        project.env[name] = value
    ours, twin = project.dir, shutil.copytree(project.dir, project.scratch / "twin", symlinks=True)

    project.dir = twin
    project.terraform(*words, **outcome)
    project.dir = ours
    project.tfstage(*words, **outcome)

    assert states(ours, old_ids) == states(twin, old_ids)


@pytest.mark.parametrize(("engine", "ending", "line"), MATRIX)
def test_exit_code_and_state_are_the_engines(project, ending, line):
    project.write("main.tf", MODULE)
    project.write("new.tfvars", 'word = "from a file"\n')
    project.write("addresses.txt", "terraform_data.a\n")
    project.terraform("apply", "-auto-approve")
    assert_same_as_the_engine(project, ending, line)


@pytest.mark.parametrize(
    ("ending", "line"), [(0, "plan -detailed-exitcode -refresh=false"), (0, f"{APPLY} -refresh-only")]
)
def test_drift_is_treated_as_the_engine_treats_it(project, ending, line):
    project.write("main.tf", 'resource "local_file" "a" {\n  filename = "a.txt"\n  content = "a"\n}\n')
    project.deploy()
    project.remove("a.txt")
    assert_same_as_the_engine(project, ending, line)
    assert not (project.dir / "a.txt").exists()


def test_a_change_of_outputs_alone_is_a_change(project):
    project.write("main.tf", 'output "word" { value = "new" }\n')
    project.tfstage("plan", "-detailed-exitcode", expect=2)
    project.apply()
    assert outputs(project) == {"word": "new"}


def test_flags_reach_every_stage(project):
    two_stages(project, 'output "ttl" { value = var.ttl }')
    project.write("short.tfvars", 'ttl = "5"\n')
    project.env["TF_CLI_ARGS_apply"] = "-var-file=short.tfvars -var=records=lost"
    wrap_engine(project, before='env | grep ^TF_CLI_ARGS >> "$LAB_LOGS/leaked"')

    project.apply("-var", "records=api", "-parallelism=3", "-lock-timeout=7s", "-state=other.tfstate")

    state = json.loads(project.read("other.tfstate"))
    assert set(instances(state)) == {ZONE, f'{RECORD}["api"]'}
    assert state["outputs"]["ttl"]["value"] == "5"
    assert ids(project) == {}
    assert project.log("leaked") == []
    assert len(calls(project, "apply")) == 2
    for args in calls(project, "plan") + calls(project, "apply"):
        assert "-parallelism=3" in args
        assert "-lock-timeout=7s" in args


def test_chdir_a_data_dir_and_a_workspace_hold_in_every_stage(project):
    project.write("child/main.tf", logged("inner"))
    project.env["TF_DATA_DIR"] = "data"
    two_stages(project, 'module "each" {\n  source = "./child"\n  for_each = local.names\n}')
    project.write("short.tfvars", 'records = "api"\n')
    project.env["TF_WORKSPACE"] = "blue"
    root, project.dir = project.dir, project.scratch

    project.tfstage("-chdir=root", "plan", "-var-file=short.tfvars", "-out=tfplan")
    assert (root / "tfplan").exists()
    project.tfstage("-chdir=root", "apply", "tfplan")

    assert 'module.each["api"].terraform_data.inner' in ids(project, "root/terraform.tfstate.d/blue")
    assert ids(project, "root") == {}
    assert not (root / ".terraform").exists()


def test_tf_input_turns_questions_off(project):
    two_stages(project, 'variable "owner" {}')
    project.env["TF_INPUT"] = "0"
    project.tfstage("apply", "-auto-approve", stdin="Ada\n", fails='variable "owner" is not set')
    assert ids(project) == {}


def test_tf_log_is_written(project):
    two_stages(project)
    project.env |= {"TF_LOG": "debug", "TF_LOG_PATH": str(project.scratch / "debug.log")}
    project.apply()
    assert any("[DEBUG]" in line for line in project.log("debug.log"))
    assert WWW in ids(project)


@pytest.mark.parametrize(
    ("args", "env"),
    [
        pytest.param(["-no-color"], {}, id="flag"),
        pytest.param([], {"NO_COLOR": "1"}, id="variable", marks=pytest.mark.exhaustive),
    ],
)
def test_colour_can_be_turned_off(project, args, env):
    two_stages(project, logged("failing", f"depends_on = [{RECORD}]", run="false"))
    project.env |= env
    output = project.apply(*args, fails=SCRIPT_FAILED)
    assert "terraform_data.failing" in output
    assert "\x1b" not in output


def events(project, *args, fails=None):
    """Standard output, of which every line must be an event."""
    argv = [project.tools.tfstage, *args, "-json"]
    done = subprocess.run(argv, cwd=project.dir, env=project.env, input="", capture_output=True, text=True)
    print(done.stdout, done.stderr)
    assert_exit("tfstage", done.returncode, done.stdout, fails=fails)
    stream = [json.loads(line) for line in done.stdout.splitlines()]
    assert all({"@level", "@message", "type"} <= set(event) for event in stream)
    assert [index for index, event in enumerate(stream) if event["type"] == "version"] == [0]
    return stream


def of_type(stream, name):
    return [event for event in stream if event["type"] == name]


@pytest.mark.parametrize("staged", [True, False], ids=["staged", "one-stage"])
def test_json_is_one_stream_with_one_closing_summary(project, staged):
    two_stages(project, 'output "ttl" { value = var.ttl }')
    if not staged:
        project.edit("keys.tf", f"{ZONE}.output", "var.records")

    stream = events(project, "plan")
    (summary,) = of_type(stream, "change_summary")
    assert summary["changes"]["operation"] == "plan"
    assert ZONE in [event["change"]["resource"]["addr"] for event in of_type(stream, "planned_change")]
    assert [event for event in stream if event["@level"] != "info"] == []

    stream = events(project, "apply", "-auto-approve")
    summaries = [event["changes"] for event in of_type(stream, "change_summary")]
    # The engine's own stream has the plan's summary before the apply's.
    assert [one["operation"] for one in summaries] in (["apply"], ["plan", "apply"])
    assert (summaries[-1]["add"], summaries[-1]["remove"]) == (2, 0)
    assert [event["type"] for event in stream[-2:]] == ["change_summary", "outputs"]
    assert stream[-1]["outputs"]["ttl"]["value"] == "60"
    assert {event["hook"]["resource"]["addr"] for event in of_type(stream, "apply_complete")} == {ZONE, WWW}
    assert [event for event in stream if event["@level"] != "info"] == []


def test_json_stays_valid_when_a_later_stage_fails(project):
    deploy_two_stages(project)
    project.write("extra.tf", logged("failing", f"depends_on = [{RECORD}]", run="false"))
    stream = events(project, "apply", "-auto-approve", NEW_ZONE, fails=SCRIPT_FAILED)
    failed = [event["diagnostic"].get("address") for event in of_type(stream, "diagnostic")]
    assert "terraform_data.failing" in failed

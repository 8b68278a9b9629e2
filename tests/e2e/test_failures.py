"""Which failures are tried again, which stop the run, and what the user is told."""

import json
import re
import shlex
from datetime import UTC, datetime, timedelta

import pytest

from tests.lab.folder import FILE, deploy_folder
from tests.lab.names import STAND_IN
from tests.lab.observe import ids, instances, lines_starting, report
from tests.lab.reasons import FOREIGN_WRITE, LOCKED, NOT_REVIEWED, PROXY_TIMED_OUT
from tests.lab.staged import (
    FLAKY,
    FLAKY_ONCE,
    NEW_ZONE,
    RECORD,
    WWW,
    ZONE,
    deploy_two_stages,
    logged,
    retry_settings,
    two_stages,
)
from tests.lab.wrappers import calls, diagnostic, wrap_engine

REPORT = ("-no-color", "--report", "run.json")
PANIC = """
Stack trace from the terraform-provider-azurerm_v1.35.0_x4 plugin:

panic: runtime error: index out of range [0] with length 0

goroutine 71 [running]:
example.com/azurerm.flattenProfile(0xc000a1)
\t/src/resource_arm_kubernetes_cluster.go:1042 +0x5d

Error: The terraform-provider-azurerm_v1.35.0_x4 plugin crashed!

This is always indicative of a bug within the plugin.
"""


@pytest.mark.parametrize(
    "summary", ["The `pod_cidr` field in the `network_profile` block can not be specified", "Invalid profile"]
)
def test_a_validation_error_on_a_cluster_changes_nothing_and_shows_the_taint_route(project, summary):
    deploy_folder(project)
    before = ids(project)
    wrap_engine(
        project, after=f"if [[ $command == plan ]]; then {diagnostic(summary, '', STAND_IN)}; exit 1; fi"
    )

    output = project.apply("-no-color", fails=summary)

    assert f"tfstage taint {STAND_IN}" in output
    assert FILE in output.partition("tfstage taint")[2]
    assert "Nothing was changed" in output
    assert len(calls(project, "plan")) == 1
    assert ids(project) == before


def test_a_provider_crash_is_summed_up_and_tried_only_once_more(project):
    two_stages(project)
    project.write("stages.yaml", retry_settings(attempts=5))
    error = diagnostic(
        "Plugin did not respond",
        "The plugin encountered an error, and failed to respond to the "
        "plugin.(*GRPCProvider).ApplyResourceChange call. The plugin logs may contain more details.",
        ZONE,
    )
    wrap_engine(
        project, f"if [[ $command == apply ]]; then {error}; echo {shlex.quote(PANIC)} >&2; exit 1; fi"
    )

    output = project.apply(*REPORT, fails="index out of range")

    assert all(word in output for word in ("azurerm", "1.35.0", "index out of range"))
    assert "flattenProfile" not in output
    assert len(calls(project, "apply")) == 2


def hold_the_lock(project):
    project.remote_state()
    two_stages(project)
    project.write("stages.yaml", retry_settings())
    since = datetime.now(UTC) - timedelta(hours=3, minutes=5)
    lock = {
        "ID": "held-1",
        "Operation": "OperationTypeApply",
        "Who": "ada@laptop",
        "Created": since.isoformat(),
    }
    project.cloud.locks["main"] = lock
    return lock


def test_a_held_lock_is_named_and_never_broken(project):
    lock = hold_the_lock(project)
    output = project.apply(*REPORT, fails=LOCKED)
    assert "ada@laptop" in output
    assert re.search(r"\b3 ?h", output)
    assert project.cloud.locks == {"main": lock}
    assert project.log("events") == []
    assert (report(project)["outcome"], len(report(project)["retries"])) == ("retries_exhausted", 2)


def test_a_lock_that_is_taken_between_stages_is_waited_for_once_in_each_attempt(project):
    project.remote_state()
    project.use("stand_in", "app", "operator")
    project.write("stages.yaml", retry_settings(attempts=1))
    project.init()
    wrap_engine(project, after="[[ $command != apply ]] || lab-cloud LOCK /state/main")

    project.apply(fails="Error acquiring the state lock")

    commands = [line.partition(":")[0] for line in project.log("calls")]
    assert commands[commands.index("apply") :].count("plan") == 1


def test_the_run_goes_on_once_the_lock_is_released(project):
    hold_the_lock(project)
    wrap_engine(project, after="[[ $command$nth != plan1 ]] || lab-cloud UNLOCK /state/main")
    output = project.apply(*REPORT)
    assert project.log("events") == ["create zone", "create record"]
    assert len(report(project)["retries"]) == 1
    assert lines_starting(output, "Error: ") == []


def test_a_state_that_was_not_saved_stops_everything(project, monkeypatch):
    project.remote_state()
    two_stages(project)
    project.write("stages.yaml", "retry: {delay: 10ms, transient: [state]}\n")
    route = project.cloud.backend.route
    with monkeypatch.context() as patch:
        patch.setattr(
            project.cloud.backend, "route", lambda *call: (403, None) if call[0] == "POST" else route(*call)
        )
        output = project.apply(*REPORT, fails="Failed to persist state")

    run = report(project)
    assert "errored.tfstate" in output
    assert (run["outcome"], run["state_saved"], run["retries"]) == ("needs_person", False, [])
    assert "state push" in run["next_command"]
    assert set(instances(json.loads(project.read("errored.tfstate")))) == {ZONE}

    project.tfstage(*shlex.split(run["next_command"])[1:])
    project.apply()
    assert project.log("events") == ["create zone", "create record"]


def test_a_listed_error_is_retried_and_replacing_the_failed_object_is_asked_for(project):
    two_stages(project, logged("flaky", run=FLAKY_ONCE))
    project.write("stages.yaml", retry_settings())

    # The failed object is tainted, and its replacement was not shown.
    output = project.tfstage("apply", *REPORT, stdin="yes\nyes\n")
    assert output.count("Enter a value") == 2

    assert project.runs("tries") == 2
    assert sorted(project.log("events")) == ["create flaky", "create record", "create zone"]
    assert [retry["attempt"] for retry in report(project)["retries"]] == [1]
    assert "retry" in output.lower()
    assert lines_starting(output, "Error: ") == []
    assert len(lines_starting(output, "Plan:")) == len(lines_starting(output, "Apply complete!")) == 1


@pytest.mark.parametrize(
    ("settings", "other", "tries", "outcomes"),
    [
        (retry_settings(), "true", 3, ["retries_exhausted"]),
        ("retry: {delay: 10ms}", "true", 1, ["failed"]),
        (
            "retry: {delay: 10ms, transient: [our proxy], permanent: [change freeze]}",
            "echo change freeze && false",
            1,
            ["failed", "needs_person"],
        ),
    ],
    ids=["exhausted", "unknown", "vetoed"],
)
def test_retries_end(project, settings, other, tries, outcomes):
    two_stages(project, logged("flaky", run=FLAKY), logged("other", run=other))
    project.write("stages.yaml", settings)
    output = project.apply(*REPORT, fails=PROXY_TIMED_OUT)
    assert project.runs("tries") == tries
    assert report(project)["outcome"] in outcomes
    assert lines_starting(output, "Error: ")
    assert WWW not in ids(project)


def test_a_retry_of_a_saved_plan_replaces_nothing_that_was_not_shown(project):
    project.write("../name", "first")
    project.write("main.tf", logged("kept", 'triggers_replace = file("../name")'))
    project.deploy()
    project.write("flaky.tf", logged("flaky", run=f"echo second > $LAB_LOGS/name; {FLAKY_ONCE}"))
    project.write("stages.yaml", retry_settings())
    project.tfstage("plan", "-out=tfplan")
    assert "terraform_data.kept" in project.tfstage("apply", "tfplan", fails=NOT_REVIEWED)
    assert "destroy kept" not in project.log("events")


def test_the_next_command_finishes_the_run_and_drops_a_replace_that_is_done(project):
    deploy_two_stages(project)
    project.write("extra.tf", logged("flaky", f"depends_on = [{RECORD}]", run=FLAKY_ONCE))
    output = project.apply(*REPORT, f"-replace={ZONE}", fails=PROXY_TIMED_OUT)

    command = report(project)["next_command"]
    assert command in output
    assert "-replace" not in command
    project.tfstage(*shlex.split(command)[1:], stdin="yes\n")
    assert project.log("events") == ["destroy zone", "create zone", "create flaky"]


def test_a_write_by_someone_else_between_stages_stops_the_run(project):
    deploy_two_stages(project, logged("other"))
    wrap_engine(
        project,
        before="""
        if [[ $command == plan ]] && grep -q ^apply: "$LAB_LOGS/calls" && mkdir "$LAB_LOGS/once"; then
          sleep 1  # so that a read of the state which started with this plan comes first
          "$LAB_ENGINE" taint terraform_data.other
        fi >/dev/null 2>&1""",
    )
    project.apply(NEW_ZONE, "-var=records=www,api", fails=FOREIGN_WRITE)
    assert project.log("events") == ["destroy zone", "create zone"]

"""Several root modules as one run."""

import json
import os
import re
import shutil
import signal
from pathlib import Path

import pytest
import yaml

from tests.lab.folder import BOOTSTRAP, FILE, FILLED, contents
from tests.lab.names import ALLOW_STAND_IN, ELSEWHERE, STAND_IN
from tests.lab.observe import (
    PATIENCE_SECONDS,
    ids,
    instances,
    lines_starting,
    local_state,
    outputs,
    report,
    wait_until,
)
from tests.lab.reasons import INTERRUPTED, SCRIPT_FAILED, STALE_STATE, UNASKED
from tests.lab.roots import roots
from tests.lab.staged import AT_GATE, KEYS, WWW, logged, open_gate
from tests.lab.wrappers import calls, hold_applies, wrap_engine

EXAMPLE = Path(__file__).parents[2] / "examples/roots"
REPORT = ("-no-color", "--report", "run.json")
NETWORK = f"""
variable "name" {{ default = "blue" }}
{logged("network", "input = var.name")}
output "name" {{ value = terraform_data.network.output }}
"""
APPS = f"""
variable "network" {{}}
{logged("apps", "input = var.network")}
output "network" {{ value = var.network }}
"""


def network_and_apps(project):
    roots(project, {"apps": APPS, "network": NETWORK}, apps={"inputs": {"network": "network.name"}})


def by_name(run):
    return {root["name"]: root for root in run["roots"]}


def test_the_example(project):
    shutil.copytree(
        EXAMPLE, project.dir, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".t*", "*.tfstate*")
    )
    project.tfstage("init")
    names = {root["name"] for root in json.loads(project.tfstage("layers", "--format=json"))["roots"]}
    assert names == {"network", "platform", "apps", "monitoring"}
    project.tfstage("plan", "-detailed-exitcode", expect=2)

    output = project.tfstage("apply", "-no-color", stdin="yes\n")
    assert outputs(project, "apps") == {
        "urls": ["https://shop.eu.example.com", "https://wiki.eu.example.com"]
    }
    assert all(name in output for name in names)
    assert len(lines_starting(output, "Plan:")) == len(lines_starting(output, "Apply complete!")) == 1
    project.tfstage("plan", "-detailed-exitcode")

    project.destroy()
    assert [ids(project, name) for name in names] == [{}] * 4


def test_needs_and_remote_state_give_the_order_and_destroy_reverses_it(project):
    reader = """
        data "terraform_remote_state" "middle" {
          backend = "local"
          config  = { path = "../middle/terraform.tfstate" }
        }
    """ + logged("top", "input = data.terraform_remote_state.middle.outputs.id")
    middle = logged("middle") + 'output "id" { value = terraform_data.middle.id }'
    roots(project, {"top": reader, "middle": middle, "base": KEYS}, middle={"needs": ["base"]})
    project.tfstage("init")
    project.apply()
    planned = project.tfstage("plan", "-destroy", "-out=saved", "--report=plan.md")
    for preview in (planned, project.tfstage("show", "saved"), project.read("plan.md")):
        assert re.findall(r"\[(\w+)\] infrastructure", preview) == ["top", "middle", "base"]
    project.destroy()
    order = ["zone", "record", "middle", "top"]
    assert project.log("events") == [f"create {n}" for n in order] + [f"destroy {n}" for n in order[::-1]]


def test_inputs_keep_their_types_and_secrets_stay_off_command_lines(project):
    values = {
        "text": 'a "b" ${c} é\n',
        "digits": "007",
        "number": 1.5,
        "flag": True,
        "tree": {"a": [1, "2", None]},
    }
    source = {name: {"value": f'${{jsondecode(file("values.json")).{name}}}'} for name in values}
    source["secret"] = {"value": "planted-7391", "sensitive": True}
    user = "".join(f'variable "{name}" {{}}\noutput "{name}" {{ value = var.{name} }}\n' for name in values)
    user += (
        'variable "secret" { sensitive = true }\noutput "secret" {\n value = var.secret\n sensitive = true\n}'
    )
    roots(project, {"source": "", "user": user}, user={"inputs": {name: f"source.{name}" for name in source}})
    project.write("source/values.json", json.dumps(values))
    project.write("source/outputs.tf.json", json.dumps({"output": source}))
    wrap_engine(project)

    output = project.apply("--verbose", *REPORT)

    assert outputs(project, "user") == values | {"secret": "planted-7391"}
    assert "planted" not in output + project.read("run.json") + "".join(project.log("calls"))


def test_a_var_goes_to_each_root_that_declares_it(project):
    declares = 'variable "word" {}\noutput "word" { value = var.word }\n'
    roots(project, {"one": declares, "two": declares, "other": logged("other")})
    project.apply("-var=word=a", "-var=wrod=b", fails='No root declares the variable "wrod"')
    assert project.log("events") == []
    project.apply("-var", "word=hello")
    assert outputs(project, "one") == outputs(project, "two") == {"word": "hello"}
    assert project.log("events") == ["create other"]


def test_a_root_waits_for_real_inputs(project):
    network_and_apps(project)
    wrap_engine(project, before='[[ $command != plan ]] || echo "$PWD $*" >> "$LAB_LOGS/planned"')

    def assert_apps_wait(*args):
        (project.scratch / "planned").unlink(missing_ok=True)
        project.tfstage("plan", "-detailed-exitcode", *REPORT, *args, expect=2)
        assert by_name(report(project))["apps"]["status"] == "waiting"
        assert [line for line in project.log("planned") if re.search(r"[/=]apps\b", line)] == []

    assert_apps_wait()
    project.apply()
    assert_apps_wait("-var=name=green")
    project.apply("-var=name=green")
    assert outputs(project, "apps") == {"network": "green"}


def test_root_selects_some(project):
    network_and_apps(project)
    assert "network" in project.apply("--root", "apps", fails="does not exist yet")
    project.apply("--root", "network")
    assert project.log("events") == ["create network"]
    project.apply("--root=apps")
    assert outputs(project, "apps") == {"network": "blue"}
    project.destroy("--root=apps")
    assert project.log("events") == ["create network", "create apps", "destroy apps"]
    assert '"network"' in project.apply("--root=netwrok", fails='Unknown root "netwrok"')


def test_a_root_has_its_own_var_files_workspace_backend_and_environment(project):
    module = """
        variable "filed" { default = "" }
        variable "exported" { default = "" }
        output "all" { value = [var.filed, var.exported, terraform.workspace] }
    """
    roots(
        project,
        {"one": module, "two": module + 'terraform {\n  backend "local" {}\n}\n'},
        one={"var_files": ["prod.tfvars"], "workspace": "prod", "env": {"TF_VAR_exported": "b"}},
        two={"backend_config": {"path": "kept/terraform.tfstate"}},
    )
    project.write("one/prod.tfvars", 'filed = "a"\n')
    project.tfstage("init")
    project.apply()
    assert outputs(project, "one/terraform.tfstate.d/prod") == {"all": ["a", "b", "prod"]}
    assert outputs(project, "two/kept") == {"all": ["", "", "default"]}


def test_a_saved_plan_covers_all_roots(project):
    network_and_apps(project)
    project.tfstage("plan", "-out=tfplan", "-var=name=green")
    shown = project.tfstage("show", "tfplan")
    assert "terraform_data.network" in shown
    assert "apps" in shown
    project.tfstage("apply", "tfplan")
    assert outputs(project, "apps") == {"network": "green"}
    project.tfstage("apply", "tfplan", fails=STALE_STATE)
    assert project.log("events") == ["create network", "create apps"]


def test_a_saved_plan_that_is_stale_in_a_later_root_changes_no_root(project):
    roots(project, {"first": NETWORK, "second": logged("second")}, second={"needs": ["first"]})
    project.terraform("-chdir=second", "apply", "-auto-approve")
    project.tfstage("plan", "-out=tfplan")
    project.terraform("-chdir=second", "taint", "terraform_data.second")
    project.tfstage("apply", "tfplan", fails=STALE_STATE)
    assert project.log("events") == ["create second"]


# A root that lives in another's cluster


@pytest.mark.usefixtures("platform")
def test_losing_a_cluster_reaches_the_roots_that_live_in_it(project):
    output = project.apply(ELSEWHERE, fails=UNASKED)
    assert all(word in output for word in (FILE, BOOTSTRAP, "--allow-replace"))
    project.apply(ELSEWHERE, f"--allow-replace=apps:{STAND_IN}", fails=UNASKED)
    assert project.log("events") == []

    project.apply(ELSEWHERE, f"--allow-replace=platform:{STAND_IN}")
    assert project.log("events") == ["destroy cluster", "create cluster"]
    assert contents(project) == FILLED
    assert project.runs("bootstrap") == 2


@pytest.mark.usefixtures("platform")
def test_the_guard_and_the_taints_hold_when_only_the_clusters_root_is_selected(project):
    assert "--allow-replace" in project.apply("--root=platform", ELSEWHERE, fails=UNASKED)
    project.apply("--root=platform", ELSEWHERE, ALLOW_STAND_IN)
    assert contents(project) == set()
    assert instances(local_state(project, "apps"))[BOOTSTRAP].get("status") == "tainted"

    project.apply("--root=apps")
    assert contents(project) == FILLED


@pytest.mark.usefixtures("platform")
def test_a_drain_empties_the_other_roots_first(project):
    project.apply(ELSEWHERE, ALLOW_STAND_IN, "--on-replace=drain")
    assert project.log("events") == ["destroy cluster", "create cluster"]
    assert project.log("leaks") == []
    assert contents(project) == FILLED


# In parallel


def test_independent_roots_run_together_under_one_approval(project):
    # Each passes only if the other starts before it has finished.
    meet = f"mkdir $LAB_LOGS/first || touch $LAB_LOGS/open; {AT_GATE}; [ -e $LAB_LOGS/open ]"
    roots(project, {name: logged(name, run=meet) for name in ("east", "west")})
    output = project.tfstage("apply", "--jobs", "2", *REPORT, stdin="yes\n")
    assert sorted(project.log("events")) == ["create east", "create west"]
    assert lines_starting(output, "Plan:") == ["Plan: 2 to add, 0 to change, 0 to destroy."]
    assert (set(by_name(report(project))), report(project)["applied"]["add"]) == ({"east", "west"}, 2)


def test_one_job_runs_one_root_at_a_time(project):
    alone = "mkdir $LAB_LOGS/busy && sleep 0.5 && rmdir $LAB_LOGS/busy"
    roots(project, {name: logged(name, run=alone) for name in ("east", "west")})
    project.apply("--jobs=1")
    assert project.runs("events") == 2


def test_a_failed_root_stops_only_its_dependents(project):
    modules = {"broken": logged("broken", run="false"), "above": logged("above"), "beside": logged("beside")}
    roots(project, modules, above={"needs": ["broken"]})
    project.apply("--jobs=1", *REPORT, fails=SCRIPT_FAILED)
    assert project.log("events") == ["create beside"]
    assert by_name(report(project))["broken"]["status"] == "failed"
    assert "broken" in [problem["root"] for problem in report(project)["problems"]]


def test_fail_fast_starts_no_other_root(project):
    roots(
        project,
        {name: logged(name, run="echo tried >> $LAB_LOGS/tries && false") for name in ("east", "west")},
    )
    project.apply("--jobs=1", "--fail-fast", fails=SCRIPT_FAILED)
    assert project.runs("tries") == 1


def test_inits_that_share_a_plugin_cache_do_not_overlap(project):
    names = ("east", "west", "north")
    roots(project, dict.fromkeys(names, 'resource "random_id" "a" { byte_length = 1 }\n'))
    (project.scratch / "cache").mkdir()
    project.env["TF_PLUGIN_CACHE_DIR"] = str(project.scratch / "cache")
    wrap_engine(
        project,
        before='[[ $command != init ]] || mkdir "$LAB_LOGS/busy" || echo "$*" >> "$LAB_LOGS/overlaps"',
        after='[[ $command != init ]] || rmdir "$LAB_LOGS/busy"',
    )
    project.tfstage("init", "--jobs=3")
    assert project.log("overlaps") == []
    for name in names:
        project.terraform(f"-chdir={name}", "validate")


def test_an_interrupt_reaches_every_running_engine_once(project):
    roots(project, {name: logged(name) for name in ("east", "west", "later")}, later={"needs": ["east"]})
    hold_applies(project)
    running = project.start("apply", "-auto-approve", "--jobs=2")
    try:
        wait_until(lambda: project.runs("gate") == 2 or running.poll() is not None)
        os.killpg(running.pid, signal.SIGINT)
        wait_until(lambda: project.runs("signals") >= 2)
    finally:
        open_gate(project)
    project.wait_for_failure(running, INTERRUPTED, PATIENCE_SECONDS)
    assert sorted(project.log("signals")) == sorted(project.log("finished")) == sorted(project.log("gate"))
    assert len(calls(project, "apply")) == 2


# On a CI system


def pipeline_jobs(project, system):
    """Each job's needs and tfstage commands."""
    document = yaml.safe_load(project.tfstage("pipeline", system))
    if system == "gitlab":
        return {
            name: (job["needs"], job["script"]) for name, job in document.items() if name.startswith("apply-")
        }
    return {
        name: (
            job.get("needs", []),
            [step["run"] for step in job["steps"] if step.get("name") in ("Init", "Apply")],
        )
        for name, job in document["jobs"].items()
    }


@pytest.mark.parametrize("system", ["github", "gitlab"])
def test_each_job_of_a_pipeline_runs_in_a_checkout_of_its_own(project, system):
    network_and_apps(project)
    project.write("apps/keys.tf", KEYS)
    for name in ("network", "apps"):
        project.remote_state(name, into=name)
    jobs, source = pipeline_jobs(project, system), project.dir
    assert {name: needs for name, (needs, _) in jobs.items()} == {
        "apply-network": [],
        "apply-apps": ["apply-network"],
    }

    for name in ("apply-network", "apply-apps"):
        project.dir = shutil.copytree(source, project.scratch / name)
        for command in jobs[name][1]:
            project.run(["sh", "-c", command])

    state = project.cloud.states["apps"]
    assert state["outputs"]["network"]["value"] == "blue"
    assert WWW in instances(state)
    assert project.log("events").count("create network") == 1


def test_the_workflow_of_the_example_passes_actionlint(project):
    project.write("workflow.yml", project.tfstage(f"-chdir={EXAMPLE}", "pipeline", "github"))
    assert project.run([project.tools.actionlint, "workflow.yml"]) == ""


# Mistakes


@pytest.mark.parametrize(
    ("settings", "reason", "pattern"),
    [
        (
            {"network": {"needs": ["apps"]}},
            "The roots form a cycle",
            r"(apps|network) (->|→) (apps|network) (->|→) \1",
        ),
        ({"network": {"path": "nowhere"}}, 'The folder of root "network" does not exist', "nowhere"),
        ({"apps": {"needs": ["netwrok"]}}, 'Unknown root "netwrok"', 'netwrok.*"network"'),
        ({"apps": {"inputs": {"network": "network.nmae"}}}, 'Unknown output "nmae"', 'nmae.*"name"'),
        (
            {"apps": {"inputs": {"netwrok": "network.name"}}},
            'Unknown variable "netwrok"',
            'netwrok.*"network"',
        ),
        (
            {"apps": {"lives_in": "network:terraform_data.netwrok"}},
            'Unknown resource "terraform_data.netwrok"',
            "netwrok.*terraform_data.network",
        ),
    ],
    ids=["cycle", "folder", "root", "output", "variable", "host"],
)
def test_a_mistake_in_the_roots_stops_the_run_before_it_starts(project, settings, reason, pattern):
    settings = {"apps": {"inputs": {"network": "network.name"}}} | settings
    roots(project, {"apps": APPS, "network": NETWORK, "other": logged("other")}, **settings)
    output = project.apply("-no-color", fails=reason)
    assert re.search(pattern, output, re.DOTALL)
    assert "stages.yaml" in output
    assert project.log("events") == []


@pytest.mark.parametrize("shared", ["folder", "backend"])
def test_two_roots_on_one_state_are_refused(project, shared):
    modules = {name: logged(name) for name in ("east", "west")}
    roots(project, modules, west={"path": "east"} if shared == "folder" else {})
    for name in modules if shared == "backend" else ():
        project.remote_state("shared", into=name)
        project.terraform(f"-chdir={name}", "init")
    output = project.apply(fails="use one state")
    assert all(word in output for word in ("east", "west", "state"))
    assert project.log("events") == []

"""Reports of real runs, and what must never get into them or into the log."""

import json
import re
from pathlib import Path

import jsonschema
from markdown_it import MarkdownIt

from tests.lab.folder import BOOTSTRAP, FILE, use_folder
from tests.lab.names import ALLOW_STAND_IN, ELSEWHERE, STAND_IN
from tests.lab.observe import files_under, ids, lines_starting, mode, outputs, report, unpacked
from tests.lab.reasons import SCRIPT_FAILED, UNASKED
from tests.lab.staged import NEW_ZONE, RECORD, WWW, ZONE, logged, private_tmp, two_stages

SCHEMA = Path(__file__).parents[2] / "schemas/report.schema.json"
REPORTS = ("--report", "run.json", "--report=out/run.md", "--report", "gitlab.json")
FAILING = logged("failing", f"depends_on = [{RECORD}]", run="false")


def valid_report(project):
    jsonschema.validate(report(project), json.loads(SCHEMA.read_text()))
    return report(project)


def actions(stages):
    return [{item["address"]: item["action"] for item in stage["items"]} for stage in stages]


def in_github(project):
    summary = project.scratch / "summary.md"
    summary.write_text("An earlier step\n")
    project.env |= {
        "GITHUB_ACTIONS": "true",
        "GITHUB_STEP_SUMMARY": str(summary),
        "GITHUB_WORKSPACE": str(project.scratch),
    }
    return summary


def test_a_plan_an_apply_and_a_run_without_changes(project):
    two_stages(project)
    project.tfstage("plan", *REPORTS)
    run = valid_report(project)
    assert (run["command"], run["outcome"], run["applied"]["add"]) == ("plan", "planned", 0)
    assert actions(run["roots"][0]["preview"]) == [{ZONE: "create"}, {RECORD: "unknown"}]
    assert json.loads(project.read("gitlab.json")) == {"create": 1, "update": 0, "delete": 0}

    project.apply(*REPORTS)
    run = valid_report(project)
    assert (run["outcome"], run["applied"]["add"], run["state_saved"]) == ("applied", 2, True)
    assert actions(run["roots"][0]["stages"]) == [{ZONE: "create"}, {WWW: "create"}]
    assert run["problems"] == run["retries"] == []
    assert run["engine"].startswith("Terraform 1.")
    assert WWW in project.read("out/run.md")

    project.apply(*REPORTS)
    assert valid_report(project)["outcome"] == "no_changes"


def test_a_refused_replacement(project):
    use_folder(project)
    project.deploy()
    project.apply(ELSEWHERE, *REPORTS, fails=UNASKED)
    run = valid_report(project)
    assert run["outcome"] == "refused"
    assert ALLOW_STAND_IN in run["next_command"]
    assert actions(run["roots"][0]["preview"]) == [
        {STAND_IN: "replace"},
        {FILE: "recreate", BOOTSTRAP: "rerun"},
    ]
    assert json.loads(project.read("gitlab.json")) == {"create": 3, "update": 0, "delete": 3}
    assert FILE in project.read("out/run.md")


def test_a_failure_in_a_later_stage(project):
    two_stages(project, FAILING)
    project.apply(*REPORTS, fails=SCRIPT_FAILED)
    run = valid_report(project)
    assert (run["outcome"], run["applied"]["add"], run["state_saved"]) == ("failed", 2, True)
    assert run["next_command"].startswith("tfstage apply")
    assert ("terraform_data.failing", "extra.tf") in [
        (one["address"], one["file"]) for one in run["problems"]
    ]
    assert "terraform_data.failing" in project.read("out/run.md")


def test_a_failure_before_any_engine_call(project):
    two_stages(project)
    project.write("stages.yaml", "retries: {}\n")
    project.apply(*REPORTS, fails='Unknown key "retries"')
    (problem,) = valid_report(project)["problems"]
    assert (Path(problem["file"]).name, problem["line"]) == ("stages.yaml", 1)


def test_a_report_that_cannot_be_written_does_not_stop_the_others(project):
    two_stages(project)
    assert "keys.tf/run.md" in project.tfstage("plan", "--report", "keys.tf/run.md", *REPORTS, expect=None)
    assert valid_report(project)["roots"][0]["preview"]


def test_github_gets_a_summary_groups_and_annotations(project):
    two_stages(project, FAILING)
    summary = in_github(project)
    output = project.apply("-no-color", fails=SCRIPT_FAILED)

    marks = re.findall(r"^::(group|endgroup)::", output, re.MULTILINE)
    assert len(marks) >= 4
    assert marks == ["group", "endgroup"] * (len(marks) // 2)
    assert any(re.search(r"file=root/extra\.tf,line=\d", line) for line in lines_starting(output, "::error "))
    assert summary.read_text().startswith("An earlier step\n")
    assert "terraform_data.failing" in summary.read_text()


def test_names_and_messages_stay_text(project):
    keys = ["[/nothing][bold]", "<script>", "a|b`c", "x\n::add-mask::x", "##[error]x", "\x1b]0;title\x07"]
    shout = r"printf 'x\n::stop-commands::x\n'; false"
    two_stages(
        project,
        logged("early", f"for_each = toset({json.dumps(keys)})"),
        logged("failing", f"depends_on = [{RECORD}]", run=shout),
    )
    summary = in_github(project)
    output = project.apply(*REPORTS, fails=SCRIPT_FAILED)

    assert len(ids(project)) == len(keys) + 3
    assert "[/nothing][bold]" in output
    assert "\x1b]0;" not in output
    assert "##[" not in output
    assert set(re.findall(r"^\s*::([\w-]+)", output, re.MULTILINE)) <= {
        "group",
        "endgroup",
        "error",
        "warning",
    }
    for markdown in (summary.read_text(), project.read("out/run.md")):
        html = MarkdownIt("commonmark").enable("table").render(markdown)
        assert "&lt;script&gt;" in html
        assert "<script>" not in html
    assert 'terraform_data.early["<script>"]' in actions(valid_report(project)["roots"][0]["stages"])[0]


def test_planted_secrets_are_in_no_output_report_or_leftover_file(project):
    secrets = {name: f"planted-{name}-7391" for name in ("flag", "file", "env")}
    two_stages(
        project,
        *(f'variable "{name}" {{ sensitive = true }}' for name in secrets),
        "locals { all = [var.flag, var.file, var.env, random_password.made.result] }",
        'resource "random_password" "made" {\n  length = 24\n  special = false\n}',
        logged("early", "triggers_replace = [var.generation, local.all]"),
        logged("late", f"depends_on = [{RECORD}]", "triggers_replace = [var.generation, local.all]"),
        logged("failing", 'count = var.generation == "2" ? 1 : 0', "depends_on = [terraform_data.late]",
               run="false"),
        'output "all" {\n  value = local.all\n  sensitive = true\n}',
    )  # fmt: skip
    project.write("secret.tfvars", f'file = "{secrets["file"]}"\n')
    project.env["TF_VAR_env"] = secrets["env"]
    tmp = private_tmp(project)
    in_github(project)
    given = ("-var", f"flag={secrets['flag']}", "-var-file=secret.tfvars", "--verbose")

    seen = []
    for fails, *args in [
        (None, "plan", "-out=tfplan", *given, *REPORTS),
        (None, "show", "tfplan"),
        (None, "apply", "--verbose", *REPORTS, "tfplan"),
        (SCRIPT_FAILED, "apply", "-auto-approve", NEW_ZONE, *given, *REPORTS),
    ]:
        seen += [project.tfstage(*args, fails=fails), project.read("run.json"), project.read("out/run.md")]
    planted = outputs(project)["all"]
    assert planted[:3] == list(secrets.values())
    seen.append(project.destroy("-json", NEW_ZONE, *given, *REPORTS))

    assert [secret for secret in planted if secret in "".join(seen)] == []
    assert list(tmp.iterdir()) == []
    holders = {
        path.name: mode(path)
        for path in files_under(project.scratch)
        if not path.name.startswith(("terraform.tfstate", "secret.tfvars"))
        and any(secret.encode() in unpacked(path.read_bytes()) for secret in planted)
    }
    assert holders == {"tfplan": 0o600}


def test_a_secret_that_the_engine_quotes_in_an_error_is_masked(project):
    # The engine hides such a provisioner's output while it runs, but quotes its command when it fails.
    failing = logged("failing", run="echo ${var.password} && false")
    two_stages(project, 'variable "password" { sensitive = true }', failing)
    output = project.apply("-var=password=planted-7391", *REPORTS, fails=SCRIPT_FAILED)
    assert "terraform_data.failing" in output
    assert "planted" not in output + project.read("run.json") + project.read("out/run.md")


def test_json_hides_a_sensitive_output_when_nothing_changes(project):
    project.write(
        "main.tf",
        'output "key" {\n value = "hunter2-${terraform_data.a.id}"\n sensitive = true\n}\n' + logged("a"),
    )
    project.init()
    project.apply()
    assert "hunter2" not in project.apply("-json")


def test_a_secret_from_a_file_is_masked_in_a_failed_plan(project):
    project.write(
        "main.tf",
        """
        variable "key" { sensitive = true }
        data "external" "check" { program = ["sh", "-c", "echo bad key ${var.key} >&2; exit 1"] }
    """,
    )
    project.write("terraform.tfvars", 'key = "hunter2-secret"')
    project.init()
    assert "hunter2" not in project.apply(fails="bad key (sensitive value)")

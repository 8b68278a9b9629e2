import json
from pathlib import Path

from jsonschema import Draft202012Validator

from tfstage.changes import Problem
from tfstage.report.formats.json_report import render_gitlab, render_json, report_schema
from tfstage.report.record import RunRecord

PUBLISHED = json.loads((Path(__file__).parents[4] / "schemas/report.schema.json").read_text())
SAMPLE = json.loads(Path(__file__).with_name("report-1.0.json").read_text())  # frozen: never write it again


def holds(new, old):
    """Whether `new` is `old`, apart from added keys."""
    if isinstance(old, dict):
        return all(key in new and holds(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


def test_the_published_schema_is_current():
    assert report_schema() == PUBLISHED, (
        "python -m tfstage.report.formats.json_report > schemas/report.schema.json"
    )
    Draft202012Validator.check_schema(PUBLISHED)


def test_a_report_of_format_1_stays_valid():
    validator = Draft202012Validator(PUBLISHED)
    validator.validate(SAMPLE)
    validator.validate(json.loads(Path(__file__).with_name("report-1.1.json").read_text()))
    assert not validator.is_valid({**SAMPLE, "outcome": "fine"})
    assert not validator.is_valid({**SAMPLE, "format_version": "2.0"})


def test_a_reader_of_format_1_still_finds_everything(failed_rebuild):
    report = json.loads(render_json(failed_rebuild))
    Draft202012Validator(PUBLISHED).validate(report)
    assert holds(report, {**SAMPLE, "format_version": report["format_version"]})


def test_a_file_name_that_is_not_utf8():
    record = RunRecord("plan", problems=[Problem("error", "x", file="caf\udce9.tf")])
    assert json.loads(render_json(record).encode())["problems"][0]["file"] == "caf\udce9.tf"


def test_gitlab_counts_a_replacement_as_a_create_and_a_delete(failed_rebuild):
    assert json.loads(render_gitlab(failed_rebuild)) == {"create": 3, "update": 1, "delete": 2}


def test_the_gitlab_report_of_a_plan_that_failed_does_not_read_as_no_changes():
    assert json.loads(render_gitlab(RunRecord("plan", outcome="failed"))) == {}
    assert json.loads(render_gitlab(RunRecord("plan", outcome="no_changes")))["delete"] == 0

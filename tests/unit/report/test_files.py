import json
from pathlib import Path

import pytest

from tfstage.errors import TfstageError
from tfstage.report.files import STEP_SUMMARY_BYTES, ReportTarget, parse_report_target, write_reports
from tfstage.report.formats.markdown import render_markdown
from tfstage.report.formats.markup import CUT_NOTE


@pytest.mark.parametrize(
    ("text", "kind", "file"),
    [
        ("plan.MD", "markdown", "plan.MD"),
        ("gitlab-comment.md", "markdown", "gitlab-comment.md"),
        ("gitlab/run.json", "json", "gitlab/run.json"),
        ("out/GitLab.json", "gitlab", "out/GitLab.json"),
        ("gitlab:plan.json", "gitlab", "plan.json"),
        ("json:a:b", "json", "a:b"),
        ("prod:plan.md", "markdown", "prod:plan.md"),
    ],
)
def test_targets(text, kind, file):
    assert parse_report_target(text) == ReportTarget(kind, Path.cwd() / file)


@pytest.mark.parametrize("text", ["", "json:", "plan.txt", "json", "markdown:out/"])
def test_an_unclear_target_is_refused(text):
    with pytest.raises(TfstageError, match="report"):
        parse_report_target(text)


def test_one_failure_does_not_stop_the_other_reports(failed_rebuild, tmp_path):
    (tmp_path / "file").touch()
    names = ["file/a.md", "new/folder/run.json", "gitlab.json", "run.md"]
    targets = [parse_report_target(str(tmp_path / name)) for name in names]
    with pytest.raises(TfstageError, match="2 reports") as raised:
        write_reports(failed_rebuild, targets, {"GITHUB_STEP_SUMMARY": str(tmp_path)})
    assert "file/a.md" in raised.value.detail
    assert json.loads(targets[1].path.read_text())["outcome"] == "retries_exhausted"
    assert json.loads(targets[2].path.read_text())["delete"] == 2
    assert targets[3].path.read_text() == render_markdown(failed_rebuild)


@pytest.mark.parametrize(("room", "ending"), [(10_000, "1.15.5`.\n"), (500, CUT_NOTE), (1, "x")])
def test_the_step_summary_is_appended_within_its_limit(failed_rebuild, tmp_path, room, ending):
    summary, earlier = tmp_path / "summary", "x" * (STEP_SUMMARY_BYTES - room)
    summary.write_text(earlier)
    write_reports(failed_rebuild, [], {"GITHUB_STEP_SUMMARY": str(summary)})
    assert summary.stat().st_size <= STEP_SUMMARY_BYTES
    assert summary.read_text().startswith(earlier)
    assert summary.read_text().endswith(ending)

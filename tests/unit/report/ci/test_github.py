import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tfstage.changes import Problem
from tfstage.report.ci.github import annotation, defuse, group

SEEDED = settings(derandomize=True, deadline=None, max_examples=300)
PIECES = [
    ":",
    "::",
    "#",
    "##[",
    "[",
    "\n",
    "\r",
    " ",
    "\t",
    "\u00a0",
    "\u200b",
    "error",
    "set-env",
    "%0A",
    ",",
    "a",
]
HOSTILE = st.lists(st.sampled_from(PIECES), max_size=10).map("".join)


def commands(log):
    """The lines that the runner would take for commands."""
    lines = re.split(r"[\r\n]", log.replace("\u200b", ""))
    return [line for line in lines if line.strip().startswith("::") or "##[" in line]


def test_an_annotation_names_the_file_as_the_repository_does(tmp_path, monkeypatch):
    (tmp_path / "infra").mkdir()
    monkeypatch.chdir(tmp_path / "infra")
    problem = Problem("error", "Bad: 100%", "One\nTwo", "a.b", "../modules/a,b.tf", 7)
    assert annotation(problem, {"GITHUB_WORKSPACE": str(tmp_path)}) == (
        "::error file=modules/a%2Cb.tf,line=7,title=Bad%3A 100%25::a.b: Bad: 100%25%0A%0AOne%0ATwo"
    )


def test_a_file_outside_the_repository_goes_in_the_message(tmp_path):
    problem = Problem("warning", "Old", file="/elsewhere/main.tf", line=7, root="apps")
    line = annotation(problem, {"GITHUB_WORKSPACE": str(tmp_path)})
    assert line == "::warning title=Old::apps: /elsewhere/main.tf: Old"


@SEEDED
@given(HOSTILE)
def test_defused_text_holds_no_command_and_loses_nothing(text):
    defused = defuse(text)
    assert commands(defused) == []
    assert defused.replace(" ", "") == text.replace(" ", "")
    assert defuse(defused) == defused


@SEEDED
@given(HOSTILE)
def test_foreign_text_stays_inside_its_one_command(text):
    line = annotation(Problem("error", f"a{text}", text, text, f"a{text}", 1, text), {})
    assert re.fullmatch(r"::error file=[^:,\r\n]+,line=1,title=[^:,\r\n]+::[^\r\n]+", line)
    assert re.fullmatch(r"::group::[^\r\n]*", group(text))
    assert "##[" not in line + group(text)


@pytest.mark.parametrize(
    "text", ["dial tcp [::1]:80", "arn:aws:iam::1:role/a", "provider::aws::arn_parse(x)"]
)
def test_ordinary_text_is_left_alone(text):
    assert defuse(text) == text


def test_a_command_in_mid_line_is_defused_too():
    assert defuse('a.b["::add-mask::x"]') == 'a.b[": :add-mask::x"]'

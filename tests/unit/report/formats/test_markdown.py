"""The Markdown report, judged by what a CommonMark parser with tables makes of it."""

import re

from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from tfstage.changes import Item, Problem, Stage
from tfstage.report.formats.markdown import render_markdown
from tfstage.report.formats.markup import CUT_NOTE, code, table_row
from tfstage.report.record import Retry, RootRecord, RunRecord

PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
SEEDED = settings(derandomize=True, deadline=None, max_examples=150)
MARKUP = [
    "`",
    "```",
    "~~~",
    "|",
    "\\",
    "\n",
    "\n\n",
    "\r",
    " ",
    "\t",
    "</details>",
    "<b>",
    "<!--",
    "[a](b)",
    "**",
]
PIECES = st.sampled_from(
    [*MARKUP, "@everyone", "#1", "&amp;", "# ", "\x1b[1m", "\u202e", "\udc80", "😀", "é"]
)
HOSTILE = st.lists(PIECES, max_size=8).map("".join)


def record_of(text):
    """Every field that foreign text can reach holds `text`."""
    stage = Stage(
        text, "waiting", [Item(text, "delete", text), Item(text, "create")] * 6, text, f"{text}\n" * 12
    )
    return RunRecord(
        command="plan",
        engine=text,
        roots=[RootRecord(text, [stage, stage], backups=[text])],
        retries=[Retry(text, 1, text, 1.0)],
        problems=[Problem("error", text, text, text, text, 1, text)],
        next_command=text,
    )


def outside_code(markdown):
    """All that a renderer would interpret: the document without what is in its code spans and fences."""
    return re.sub(r"(?s)<code[^>]*>.*?</code>", "<code/>", PARSER.render(markdown))


def test_a_failed_apply(failed_rebuild):
    text = render_markdown(failed_rebuild)
    landmarks = [
        "## tfstage apply: retries exhausted",
        "**Plan:** 3 to add, 1 to change, 2 to destroy.",
        "**Applied:** 0 added, 1 changed, 1 destroyed.",
        "```text\ntfstage apply\n```",
        "### Destructive changes (2)",
        "| **replace** | `aws_eks_cluster.main` | `name forces replacement` |",
        '| **re-create** | `kubernetes_namespace.team["a\\|b"]` |',
        "**Error:** `503 Service Unavailable` (`aws_eks_cluster.main`, `main.tf:3`)",
        "**Warning:** `Deprecated argument`",
        "### Stage 1 of 2: `infrastructure` (failed)",
        "<details><summary>Stage 1 of 2: diff</summary>",
        "### Stage 2 of 2: `in-cluster` (not started)",
        "| 1 | `the service is unavailable` | 5s |",
        ".tfstage/backup.tfstate",
        "Ran for 1m15s with `Terraform 1.15.5`.",
    ]
    assert sorted(landmarks, key=text.index) == landmarks
    assert CUT_NOTE not in text


def test_a_plan_says_what_is_not_planned_yet(failed_rebuild):
    text = render_markdown(
        RunRecord("plan", outcome="planned", roots=[RootRecord(".", failed_rebuild.roots[0].preview)])
    )
    assert "`in-cluster` (not planned yet)" in text
    assert 'Why it waits:\n\n- `provider "helm" needs the new cluster`' in text
    assert "Applied" not in text


def test_the_workspace_the_moves_and_the_drift_are_named():
    stage = Stage("infrastructure", "planned", [Item("t.new", "update"), Item("t.coded", "update")])
    root = RootRecord(
        ".",
        [stage],
        workspace="prod",
        moves={"t.old": "t.new"},
        drift={"t.new": "size changed outside Terraform"},
    )

    text = render_markdown(RunRecord("plan", outcome="planned", roots=[root]))

    assert "Workspace: `prod`" in text
    assert "| `t.old` | `t.new` |" in text
    assert "| update | `t.new` | `size changed outside Terraform` |\n| update | `t.coded` |  |" in text


def test_a_block_whose_instances_were_reached_is_not_listed_again():
    preview = [Stage("in-cluster", "waiting", [Item("a.b", "unknown")])]
    done = [Stage("in-cluster", "failed", [Item('a.b["x"]', "create")])]
    assert "not started" not in render_markdown(
        RunRecord("apply", roots=[RootRecord(".", preview, done, "failed")])
    )


def test_a_run_that_failed_before_planning_claims_no_totals():
    text = render_markdown(RunRecord("apply", state_saved=False))
    assert "The state was not saved" in text
    assert "Plan:" not in text


@SEEDED
@given(HOSTILE, st.sampled_from(["x{}", "{}x"]))
def test_foreign_text_never_changes_the_structure(text, form):
    assert outside_code(render_markdown(record_of(form.format(text)))) == outside_code(
        render_markdown(record_of("x"))
    )


@SEEDED
@given(HOSTILE.filter(lambda text: text.isprintable() and text.strip()))
def test_a_name_in_a_table_reads_as_it_was(text):
    tokens = PARSER.parse(f"| a |\n|---|\n{table_row(code(text))}")
    cell = [token for token in tokens if token.type == "inline"][-1]
    assert [(child.type, child.content) for child in cell.children] == [("code_inline", text)]


@SEEDED
@given(HOSTILE, st.integers(0, 3000))
def test_a_cut_keeps_the_limit_and_leaves_nothing_open(text, limit):
    record = record_of(f"foreign{text}")
    whole, cut = render_markdown(record), render_markdown(record, limit)
    assert len(cut.encode()) <= limit
    if len(whole.encode()) <= limit:
        assert cut == whole
    elif limit >= len(CUT_NOTE):
        html = outside_code(cut)
        assert html.endswith("<p><em>Cut to fit. The log has the rest.</em></p>\n")
        assert html.count("<details>") == html.count("</details>")
        assert "foreign" not in html


def test_a_large_plan_loses_its_diff_and_its_creations_before_its_deletions():
    items = [Item(f"a.new[{n}]", "create") for n in range(10_000)]
    items += [Item(f"a.old[{n}]", "delete") for n in range(500)]
    stages = [
        Stage("first", "planned", items, diff="+ line\n" * 100_000),
        Stage("last", "waiting", items[:1]),
    ]
    record = RunRecord(
        "plan", roots=[RootRecord(".", stages)], problems=[Problem("error", "Last", "x\n" * 50_000)]
    )
    text = render_markdown(record)
    assert 65_000 < len(text.encode()) <= 65_536
    assert all(f"`a.old[{n}]`" in text for n in range(500))
    assert "**Error:** `Last`" in text
    assert "Stage 2 of 2" in text
    assert "+ line" not in text

from typing import get_args

from tfstage.changes import Action, Counts, Item, Stage
from tfstage.engine.events import Diagnostic, Position, Range, Snippet, SnippetValue
from tfstage.report.record import RunRecord
from tfstage.report.terminal import text

LINE_3 = Range("main.tf", Position(3))


def test_a_waiting_stage_has_a_short_heading_and_a_line_for_each_reason():
    stage = Stage("in-cluster", "waiting", [], "it needs the cluster; it needs a CRD")

    assert text.stage_heading(2, 3, stage) == "Stage 2 of 3: in-cluster (not planned yet)"
    assert text.stage_reasons(stage) == "  Waits: it needs the cluster\n  Waits: it needs a CRD"


def test_a_stage_that_was_planned_against_its_host_is_not_called_unplanned():
    stage = Stage("in-cluster", "waiting", [], "it needs the cluster", exact=True)

    assert text.stage_heading(2, 2, stage) == "Stage 2 of 2: in-cluster"


def test_items_are_grouped_with_the_gravest_first():
    items = [
        Item("t.new", "create"),
        Item("t.a", "recreate", "goes with the database"),
        Item("t.old", "delete", "count leaves it out"),
        Item("t.b", "recreate", "goes with the database"),
    ]

    assert text.item_list(items).split("\n\n") == [
        "  # 2 resources will be destroyed with the database, then created again\n-/+ t.a\n-/+ t.b",
        "  # 1 resource will be destroyed\n  - t.old (count leaves it out)",
        "  # 1 resource will be created\n  + t.new",
    ]


def test_every_action_has_words():
    shown = text.item_list([Item(f"t.{action}", action) for action in get_args(Action)])

    assert shown.count("  # 1 resource ") == len(get_args(Action))


def test_totals_read_as_the_engines_do():
    counts = Counts(1, 2, 3, imported=4, forgotten=5)

    assert text.plan_line(Counts()) == "Plan: 0 to add, 0 to change, 0 to destroy."
    assert text.plan_line(counts) == "Plan: 4 to import, 1 to add, 2 to change, 3 to destroy, 5 to forget."
    assert text.result_line(RunRecord("apply", applied=Counts(1, 2, 3))) == (
        "Apply complete! Resources: 1 added, 2 changed, 3 destroyed."
    )
    assert text.result_line(RunRecord("destroy", applied=counts)) == (
        "Destroy complete! Resources: 3 destroyed, 5 forgotten."
    )


def test_a_diagnostic_keeps_its_place_and_snippet():
    snippet = Snippet('resource "t" "a"', "  n = var.n", 3, values=(SnippetValue("var.n", "is 0"),))

    assert text.diagnostic_body(Diagnostic("error", "Bad", "Too few.", "t.a", LINE_3, snippet)).split(
        "\n"
    ) == [
        "  with t.a,",
        '  on main.tf line 3, in resource "t" "a":',
        "   3:   n = var.n",
        "    ├────────────────",
        "    │ var.n is 0",
        "",
        "Too few.",
    ]
    assert text.diagnostic_body(Diagnostic("error", "Bad", address="t.a")) == "  with t.a"


def test_compact_warnings_count_their_repeats():
    warning = Diagnostic("warning", "Deprecated", "At length.", range=LINE_3)

    assert "\n- Deprecated\n  on main.tf line 3 (and 2 more)\n" in text.compact_warnings([[warning] * 3])


def test_each_lost_host_is_named_by_its_own_noun():
    items = [
        Item("t.a", "recreate", "goes with the cluster"),
        Item("t.b", "recreate", "goes with the database"),
    ]

    assert "with the database" in text.item_list(items)

from typing import get_args

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tfstage.changes import DESTRUCTIVE, Action, Item
from tfstage.graph.address import parse_address
from tfstage.planner.approval import Approval

SEEDED = settings(derandomize=True, deadline=None, max_examples=200, database=None)
ADDRESSES = ["t.a", "t.a[0]", "t.a[1]", 't.a["x)"]', "module.m.t.a", "t.a (deposed object 01)"]
ITEMS = st.lists(st.builds(Item, st.sampled_from(ADDRESSES), st.sampled_from(get_args(Action))), max_size=6)


def approved(manner, *shown, replanning=False):
    approval = Approval(manner)
    approval.replanning = replanning
    approval.grant(shown)
    return approval


@SEEDED
@given(st.sampled_from(["prompt", "saved"]), ITEMS, ITEMS, st.booleans(), st.booleans())
def test_nothing_is_destroyed_that_was_not_shown_as_destroyed(manner, shown, planned, retrying, half_made):
    approval = approved(manner, *shown, replanning=retrying)
    approval.note_half_made([parse_address("t.a")] if half_made else [])
    doomed = {item.address for item in shown if item.action in DESTRUCTIVE}
    # A deposed object is the old half of a replacement, and deletion is all that can be shown for it.
    if "t.a" in doomed or any(item.address == ADDRESSES[-1] for item in shown):
        doomed.add(ADDRESSES[-1])

    passed = set(planned) - set(approval.excess(planned))

    assert {item.address for item in passed if item.action in DESTRUCTIVE} <= doomed


@SEEDED
@given(st.sampled_from(["prompt", "saved", "auto"]), ITEMS, st.booleans())
def test_what_was_shown_is_never_asked_about_again(manner, shown, retrying):
    assert approved(manner, *shown, replanning=retrying).excess(shown) == []


@pytest.mark.parametrize(
    ("manner", "shown", "planned", "asks"),
    [
        ("prompt", Item("t.a", "recreate"), Item("t.a", "create"), False),
        ("prompt", Item("t.a", "unknown"), Item("t.a[0]", "create"), False),
        ("prompt", Item("t.a", "unknown"), Item("t.a[0]", "update"), True),
        ("prompt", Item("t.a", "update"), Item("t.a", "forget"), True),
        ("saved", Item("t.a", "unknown"), Item("t.a[0]", "update"), False),
        ("saved", Item("t.a", "unknown"), Item("t.b", "create"), True),
        ("saved", Item("t.a", "delete"), Item("t.a", "create"), True),
    ],
)
def test_which_later_changes_need_a_new_approval(manner, shown, planned, asks):
    assert bool(approved(manner, shown).excess([planned])) is asks


def test_auto_approve_covers_a_first_plan_but_not_what_a_retry_adds():
    approval, planned = approved("auto"), [Item("t.a", "replace"), Item("t.b", "update")]

    approval.replanning = False
    assert approval.excess(planned) == []
    approval.replanning = True
    assert approval.excess(planned) == planned[:1]


def test_a_half_made_object_is_replaced_unasked_until_it_is_adopted():
    approval, planned = approved("auto", Item("t.a", "create")), [Item("t.a", "replace")]

    approval.note_half_made([parse_address("t.a")])
    approval.replanning = True
    assert approval.excess(planned) == []

    approval.note_adopted(parse_address("t.a"))
    approval.replanning = False
    assert approval.excess(planned) == planned


@pytest.mark.parametrize("manner", ["prompt", "saved"])
def test_an_approved_replacement_is_no_approval_of_a_plain_deletion(manner):
    approval = Approval(manner)
    approval.grant([Item("t.a", "recreate")])

    assert approval.excess([Item("t.a", "delete")])


def test_nothing_passes_at_the_prompt_before_its_first_answer():
    assert Approval("prompt").excess([Item("t.a", "create")]) == [Item("t.a", "create")]

from collections import Counter
from typing import get_args

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tfstage.changes import DESTRUCTIVE, Action, Item
from tfstage.engine.events import Diagnostic, Log
from tfstage.engine.request import Request
from tfstage.engine.state_edit import StateEdit
from tfstage.graph.address import parse_address
from tfstage.planner.gate.approval import Approval
from tfstage.planner.history import Adopted, Applied, Approved, Edited, StageMended
from tfstage.planner.schedule.steps import PlanStep

SEEDED = settings(derandomize=True, deadline=None, max_examples=200, database=None)
ADDRESSES = ["t.a", "t.a[0]", "t.a[1]", 't.a["x)"]', "module.m.t.a", "t.a (deposed object 01)"]
ITEMS = st.lists(st.builds(Item, st.sampled_from(ADDRESSES), st.sampled_from(get_args(Action))), max_size=6)


def failed(*begun):
    """An apply that failed after it had begun to create these."""
    log = Log(errors=[Diagnostic("error", "It failed")], unfinished=Counter((a, "create") for a in begun))
    return Applied(PlanStep(".", "stage", Request(), []), [], log)


def approved(manner, *shown, then=()):
    return Approval(manner, [Approved(shown), *then])


@SEEDED
@given(st.sampled_from(["prompt", "saved"]), ITEMS, ITEMS, st.booleans(), st.booleans())
def test_nothing_is_destroyed_that_was_not_shown_as_destroyed(manner, shown, planned, retrying, half_made):
    approval = approved(manner, *shown, then=[failed(*["t.a"] * half_made)] * retrying)
    doomed = {item.address for item in shown if item.action in DESTRUCTIVE}
    # A deposed object is the old half of a replacement, and deletion is all that can be shown for it.
    if "t.a" in doomed or any(item.address == ADDRESSES[-1] for item in shown):
        doomed.add(ADDRESSES[-1])

    passed = set(planned) - set(approval.excess(planned))

    assert {item.address for item in passed if item.action in DESTRUCTIVE} <= doomed


@SEEDED
@given(st.sampled_from(["prompt", "saved", "auto"]), ITEMS, st.booleans())
def test_what_was_shown_is_never_asked_about_again(manner, shown, retrying):
    assert approved(manner, *shown, then=[failed()] * retrying).excess(shown) == []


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


@pytest.mark.parametrize(
    ("events", "is_covered"),
    [
        ([], True),
        ([failed()], False),
        ([failed(), Adopted({parse_address("t.other")}), StageMended()], False),
        ([failed(), failed()._replace(log=Log())], True),
        ([Edited(StateEdit(parks=[parse_address("t.other")]), "prepare")], False),
    ],
    ids=["first plan", "retry", "retry after an adoption", "next stage", "after parking"],
)
def test_auto_approve_covers_a_stages_first_plan_but_not_what_a_retry_adds(events, is_covered):
    planned = [Item("t.a", "replace"), Item("t.b", "update")]

    assert approved("auto", then=events).excess(planned) == ([] if is_covered else planned[:1])


def test_a_half_made_object_is_replaced_unasked_until_it_is_adopted():
    shown, planned, adopted = Item("t.a", "create"), [Item("t.a", "replace")], {parse_address("t.a")}

    assert approved("auto", shown, then=[failed("t.a")]).excess(planned) == []
    assert approved("auto", shown, then=[failed("t.a"), Adopted(adopted)]).excess(planned) == planned
    assert (
        approved("saved", shown, then=[failed("t.a"), Adopted(adopted, is_own_work=True)]).excess(planned)
        == []
    )


@pytest.mark.parametrize("manner", ["prompt", "saved"])
def test_an_approved_replacement_is_no_approval_of_a_plain_deletion(manner):
    assert approved(manner, Item("t.a", "recreate")).excess([Item("t.a", "delete")])


def test_nothing_passes_at_the_prompt_before_its_first_answer():
    assert Approval("prompt", []).excess([Item("t.a", "create")]) == [Item("t.a", "create")]

"""Telling the run's own write from one that someone else made just after it."""

import json

import pytest

from tfstage.changes import Item, deposed_item
from tfstage.engine.events import Diagnostic, Log, Output, Resource, Subject
from tfstage.engine.plan import parse_plan
from tfstage.engine.state import parse_state
from tfstage.planner.gate.read_back import unexplained_by_apply, unexplained_by_edit

BEFORE = {"kept": {"id": "1", "size": 1}, "old": {"id": "2"}}
AFTER = {"kept": {"id": "1", "size": 1}, "new": {"id": "3"}}
ITEMS = [Item("t.old", "delete"), Item("t.new", "create")]
CREATED = Subject(Resource("t.new"), action="create", id_key="id", id_value="3")


def state(objects, tainted="", deposed="", outputs=None):
    resources = [
        {
            "mode": "data" if name == "lookup" else "managed",
            "type": "t",
            "name": name,
            "instances": [
                {"attributes": attributes, "status": "tainted" * (name == tainted)},
                *([{"deposed": "01", "attributes": {}}] if name == deposed else []),
            ],
        }
        for name, attributes in objects.items()
    ]
    return parse_state(json.dumps({"resources": resources, "outputs": outputs or {}}).encode())


def unexplained(after, before=None, items=ITEMS, **log):
    return unexplained_by_apply(
        (before or state(BEFORE)).objects(), items, Log(completed=[CREATED], **log), after
    )


def test_the_plans_own_changes_and_data_sources_are_explained():
    assert unexplained(state(AFTER | {"lookup": {"id": "now"}})) == []


@pytest.mark.parametrize(
    ("after", "foreign"),
    [
        (state(AFTER | {"theirs": {}}), "t.theirs"),
        (state({"new": AFTER["new"]}), "t.kept"),
        (state(AFTER | {"kept": {"id": "1", "size": 2}}), "t.kept"),
        (state(AFTER, tainted="kept"), "t.kept"),
        (state(AFTER, deposed="kept"), "t.kept"),
        (state({"kept": AFTER["kept"]}), "t.new"),
        (state(AFTER | {"new": {"id": "4"}}), "t.new"),
        (state(AFTER, tainted="new"), "t.new"),
        (state(BEFORE | AFTER), "t.old"),
    ],
)
def test_any_other_difference_is_someone_elses(after, foreign):
    assert unexplained(after) == [foreign]


def test_a_failed_apply_explains_anything_about_its_own_objects_and_nothing_else():
    failed = {"errors": [Diagnostic("error", "It broke")]}

    assert unexplained(state(BEFORE | AFTER, tainted="new", deposed="new"), **failed) == []
    assert unexplained(state(BEFORE | {"theirs": {}}), **failed) == ["t.theirs"]


def test_deleting_a_deposed_object_does_not_explain_a_change_to_the_current_one():
    before, items = state(BEFORE, deposed="kept"), [deposed_item("t.kept", "01")]

    assert unexplained(state(BEFORE), before, items) == []
    assert unexplained(state(BEFORE | {"kept": {"id": "9"}}), before, items) == ["t.kept"]


def test_an_output_counts_too():
    stored = {"password": {"value": "secret", "sensitive": True}}
    told = {"password": Output(sensitive=True)}

    assert unexplained(state(AFTER, outputs=stored), outputs=told) == []
    assert unexplained(state(AFTER, outputs=stored | {"more": {"value": 1}}), outputs=told) == ["output.more"]


@pytest.mark.parametrize(("stored", "foreign"), [("low", []), ("high", ["t.kept"])])
def test_plan_json_stands_in_for_the_state_of_an_encrypted_plan(stored, foreign):
    shown = {"address": "t.kept", "values": {"input": "low", "added_by_an_upgrade": None}}
    plan = parse_plan(
        json.dumps({"prior_state": {"values": {"root_module": {"resources": [shown]}}}}).encode()
    )
    after = state({"kept": {"input": {"value": stored, "type": "string"}}})

    assert unexplained_by_apply(plan.prior_objects(), [], Log(), after) == foreign


def test_after_an_edit_the_state_must_be_what_was_pushed():
    pushed = state(BEFORE, tainted="kept")

    assert unexplained_by_edit(pushed, state(BEFORE, tainted="kept")) == []
    assert unexplained_by_edit(pushed, state(BEFORE | {"theirs": {}})) == ["t.kept", "t.theirs"]

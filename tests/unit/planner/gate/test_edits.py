"""An edit of the state holds only what the rule for its purpose names."""

import re
from dataclasses import fields, replace
from typing import get_args

import pytest
from msgspec import Raw

from tests.unit.planner.rounds import CREATE_FIRST, REPLACE, made_up
from tests.unit.planner.world import World
from tfstage.changes import Item
from tfstage.engine.events import Log
from tfstage.engine.journal import PARKED, Mark
from tfstage.engine.plan import Delta
from tfstage.engine.request import Request
from tfstage.engine.state_edit import StateEdit
from tfstage.errors import NeedsPerson, Refused
from tfstage.graph.address import parse_address
from tfstage.planner.gate.writes import Edit, Expected, NotApproved, Permit, Question
from tfstage.planner.history import Applied, Approved
from tfstage.planner.schedule.owed import edit_before
from tfstage.planner.schedule.steps import EditStep, Owed, PlanStep, Purpose

ROOT = """
resource "aws_eks_cluster" "main" {}
provider "helm" { kubernetes = { host = aws_eks_cluster.main.endpoint } }
resource "helm_release" "app" {}
provider "keycloak" { url = helm_release.app.name }
resource "keycloak_realm" "shop" {}
resource "null_resource" "script" {
  depends_on = [helm_release.app]
  provisioner "local-exec" { command = "true" }
}
"""
NAMES = ["aws_eks_cluster.main", "helm_release.app", "keycloak_realm.shop", "null_resource.script"]
MAIN, APP, REALM, SCRIPT = map(parse_address, NAMES)
EVERY_PART = {
    "moves": {APP: APP._replace(key=0)},
    "imported_from": b"{}",
    "outdates": [APP],
    "outputs": {"name": Raw(b'{"value": 1}')},
    "marks": {APP: [Mark("replace")]},
    "unmarks": [PARKED],
    "stop": "lift",
    "backup": b'{"lineage": "other"}',
    "created_first": {MAIN: True},
    "restores": [MAIN.parked],
    "returns": [APP],
    "clears": [MAIN],
    "providers": {MAIN: 'provider["aws"]'},
    "parks_deposed": {MAIN: "00000001"},
    **{name: [MAIN] for name in ("taints", "untaints", "forgets", "imports", "parks", "discards")},
}


@pytest.fixture
def world(topology):
    def build(action="no-op", *more, stored=NAMES, **consent):
        return World(made_up(topology(ROOT), stored, {str(MAIN): action}), *more, **consent)

    return build


def preparation(world):
    """The edit that the round's one step needs, with the permit of that step."""
    (step,) = world.round.schedule.steps
    stage = Permit(Expected(".", step.items, step), step.items)
    return Edit(".", "prepare", edit_before(step, world.facts.stored), stage)


def test_this_file_knows_every_part_of_an_edit():
    assert EVERY_PART.keys() == {part.name for part in fields(StateEdit)}


@pytest.mark.parametrize("part", EVERY_PART)
@pytest.mark.parametrize("purpose", get_args(Purpose))
def test_no_part_of_an_edit_passes_without_grounds(world, purpose, part):
    verdict = world().verdict(Edit(".", purpose, StateEdit(**{part: EVERY_PART[part]})))

    assert isinstance(verdict, Refused | NeedsPerson)
    assert re.match("No |Nothing |Only |This repair|An adoption", verdict.summary)


@pytest.mark.parametrize(
    ("manner", "answer"), [("prompt", Question), ("saved", NotApproved), ("auto", Permit)]
)
def test_a_taint_needs_the_approval_of_a_replacement(world, manner, answer):
    found = world(REPLACE, manner)
    found.history.add(Approved([Item(str(SCRIPT), "update")]))
    assert preparation(found).change.taints == [SCRIPT]

    assert isinstance(found.verdict(preparation(found)), answer)
    found.history.add(Approved([Item(str(SCRIPT), "rerun")]))
    assert isinstance(found.verdict(preparation(found)), Permit)


def test_a_permit_prepares_only_its_own_step_and_only_with_the_edit_that_this_needs(world):
    found = world(CREATE_FIRST)
    edit = preparation(found)
    assert (edit.change.parks, type(found.verdict(edit))) == ([MAIN], Permit)

    for wrong in (
        replace(edit, stage=None),
        replace(edit, stage=Permit(Expected(".", []))),
        replace(edit, stage=preparation(world(CREATE_FIRST)).stage),
        replace(edit, change=replace(edit.change, parks=[MAIN, APP])),
    ):
        assert found.verdict(wrong).summary == "No approved stage needs this edit of the state"


@pytest.mark.parametrize(
    ("change", "refusal"),
    [
        (StateEdit(parks=[MAIN]), 'No rule lets a "repair" edit of the state hold parks'),
        (StateEdit(untaints=[SCRIPT]), "This repair takes back more than tfstage did"),
        (
            StateEdit(restores=[MAIN.parked], discards=[MAIN]),
            "Only `rollback` gives up a successor that is sound",
        ),
    ],
)
def test_a_repair_takes_back_only_what_tfstage_did(world, change, refusal):
    found = world(stored=[*NAMES, str(MAIN.parked)])

    assert found.verdict(Edit(".", "repair", change)).summary == refusal


@pytest.mark.parametrize(("value", "is_planned"), [(b'{"value":1}', True), (b'{"value":2}', False)])
def test_an_output_is_set_only_to_what_the_probe_has_planned(world, value, is_planned):
    step = EditStep(".", "outputs", "outputs", StateEdit(outputs={"name": Raw(value)}))
    found = world().with_steps(step)
    found.facts.probe.plan.output_changes = {"name": Delta(("update",))}
    found.facts.probe.plan.planned_values = Raw(b'{"outputs":{"name":{"value":1}}}')

    verdict = found.verdict(Edit(".", "outputs", step.change))

    assert isinstance(verdict, Permit) if is_planned else "No plan has given these outputs" in verdict.summary


@pytest.mark.parametrize(
    ("consent", "refusal"),
    [
        ({}, "Nothing is adopted unasked"),
        ({"adopt": True}, "Only a person may taint a host"),
        ({"adopt": True, "adopt_tainted": True}, ""),
    ],
)
def test_adopt_with_taint_is_the_one_way_to_taint_a_host(world, consent, refusal):
    edit = Edit(".", "adopt", StateEdit(taints=[MAIN], imports=[MAIN]))

    verdict = world("create", stored=[], **consent).verdict(edit)

    assert verdict.summary == refusal if refusal else isinstance(verdict, Permit)


@pytest.mark.parametrize(("address", "is_certain"), [(APP, True), (REALM, False)])
def test_contents_are_forgotten_only_once_their_certain_host_is_deleted(world, address, is_certain):
    found, edit = world(REPLACE), Edit(".", "forget", StateEdit(forgets=[address]))
    assert found.verdict(edit).summary == "Nothing proves that these are gone"

    found.history.add(Applied(found.round.schedule.steps[0], [Item(str(MAIN), "delete")], Log()))

    verdict = found.verdict(edit)
    assert (
        isinstance(verdict, Permit) if is_certain else verdict.summary == "Nothing proves that these are gone"
    )


@pytest.mark.parametrize(("by_taint", "stop"), [(True, ""), (False, "lift")])
def test_the_last_stage_lifts_the_stop_only_if_there_would_be_one(world, by_taint, stop):
    step = PlanStep(".", "last", Request(), [], owed={".": [Owed(SCRIPT, MAIN, by_taint)]})

    assert edit_before(step, world().facts.stored).stop == stop

"""The gate asks for its own evidence, so that no caller can leave any out."""

import json

import pytest

from tests.unit.planner.rounds import REPLACE, made_up, replacement
from tests.unit.planner.world import World, plan_with
from tfstage.changes import Item
from tfstage.engine.events import Diagnostic, Log, parse_event
from tfstage.engine.journal import Mark
from tfstage.errors import HostUnreachable
from tfstage.planner.gate.writes import Apply, NotApproved, Permit, PlanAgain, Question
from tfstage.planner.history import Applied, Approved
from tfstage.planner.hosts.fingerprint import fingerprint
from tfstage.planner.hosts.questions import Sighting
from tfstage.planner.needs import (
    AskCluster,
    HasWaited,
    HostAnswers,
    PolicyOn,
    PolicyVerdict,
    ReviewedValues,
    ValuesOf,
)
from tfstage.planner.review.holding import Reviewed

MAIN, APP, SCRIPT = "aws_eks_cluster.main", "helm_release.app", "null_resource.script"
ROOT = """
resource "aws_eks_cluster" "main" {}
provider "helm" { kubernetes = { host = aws_eks_cluster.main.endpoint, token = "t" } }
resource "helm_release" "app" {}
resource "null_resource" "script" { triggers = "a" }
"""
STORED = {MAIN: {"endpoint": "https://main"}, APP: {"name": "app", "namespace": "shop"}, SCRIPT: {}}
THERE = fingerprint("the provider", ["https://main"], "")


@pytest.fixture
def world(topology):
    def build(planned=None, *more, **consent):
        return World(made_up(topology(ROOT), STORED, planned or {}), *more, **consent)

    return build


@pytest.mark.parametrize(
    ("sighting", "answers", "refusal"),
    [
        (Sighting(THERE, "let in"), False, ""),
        (Sighting(THERE, "let in", there={APP}), True, "are still there"),
        (Sighting(THERE, "rejected"), True, "are rejected"),
        (Sighting(None, "let in"), False, ""),
        (Sighting(None, "silent"), True, "No answer"),
    ],
)
def test_a_plan_that_drops_a_release_needs_its_clusters_word(world, sighting, answers, refusal):
    """The round's probe saw nothing amiss, so only the gate can notice."""
    found = world()
    found.answers |= {AskCluster: sighting, HostAnswers: answers}

    verdict = found.verdict_on_plan(Item(APP, "create"), vanished=[APP])

    assert AskCluster in map(type, found.asked)
    assert refusal in verdict.summary if refusal else isinstance(verdict, Permit)


def test_a_plan_that_destroys_nothing_inside_costs_no_question(world):
    found = world({SCRIPT: REPLACE})

    assert isinstance(found.verdict_on_plan(Item(SCRIPT, "replace")), Permit)
    assert {AskCluster, HostAnswers, PolicyOn, ValuesOf}.isdisjoint(map(type, found.asked))


@pytest.mark.parametrize(("answer", "verdict"), [("let in", PlanAgain), ("silent", HostUnreachable)])
def test_an_uninstall_that_has_waited_is_proved_and_planned_again(world, answer, verdict):
    found = world({APP: "delete"})
    assert isinstance(found.verdict_on_plan(Item(APP, "delete")), Permit)

    found.answers |= {HasWaited: True, AskCluster: Sighting(THERE, answer)}

    assert isinstance(found.verdict_on_plan(Item(APP, "delete")), verdict)


@pytest.mark.parametrize(
    ("manner", "value", "verdict"),
    [("saved", "b", Permit), ("saved", "c", NotApproved), ("prompt", "c", Question)],
)
def test_a_plan_is_held_to_the_reviewed_values_although_no_caller_brings_any(world, manner, value, verdict):
    found, item = world({SCRIPT: REPLACE}, manner), Item(SCRIPT, "replace")
    found.history.add(Approved([item]))
    shown, real = (replacement(SCRIPT, {"triggers": "a"}, triggers=new) for new in ("b", value))
    found.answers[ReviewedValues] = Reviewed({SCRIPT: shown})

    assert isinstance(found.verdict_on_plan(item, changes=[real]), verdict)


@pytest.mark.parametrize("objection", ["", "No scripts."])
def test_the_policy_is_asked_about_the_very_plan(world, objection):
    found, plan = world({SCRIPT: REPLACE}, policy=True), plan_with(Item(SCRIPT, "replace"))
    found.answers[PolicyOn] = lambda need: PolicyVerdict(
        need.subject, objection if need.plan is plan else "other"
    )

    verdict = found.verdict(Apply(found.round.schedule.steps[0], plan))

    assert verdict.detail == objection if objection else isinstance(verdict, Permit)


def test_a_plan_that_met_the_journals_stop_is_not_applied(world):
    found, plan = world(), plan_with()
    plan.log.met_the_stop = True

    assert "has failed" in found.verdict(Apply(found.round.schedule.steps[0], plan)).summary


def test_an_action_that_ran_before_a_failed_create_is_not_invoked_again(world):
    found, plan, failed = (
        world(),
        plan_with(Item(SCRIPT, "create")),
        Log(errors=[Diagnostic("error", "Busy")]),
    )
    trigger = {"triggering_resource_address": SCRIPT, "action_trigger_event": "BeforeCreate"}
    plan.seen.plan.action_invocations = [{"address": "action.a.charge", "lifecycle_action_trigger": trigger}]
    hook = {
        "action": {"addr": "action.a.charge"},
        "lifecycle": {"resource": {"addr": SCRIPT}, "trigger_event": "BeforeCreate"},
    }
    failed.add(parse_event(json.dumps({"type": "action_complete", "hook": hook}).encode()))
    write = Apply(found.round.schedule.steps[0], plan)
    assert isinstance(found.verdict(write), Permit)

    found.history.add(Applied(write.step, [Item(SCRIPT, "create")], failed))

    assert found.verdict(write).summary == "A retry would invoke an action again"


def test_the_approval_of_a_rollback_applies_no_plan(world):
    assert (
        world(rollback=True).verdict_on_plan(Item(SCRIPT, "create")).summary == "A rollback applies no plan"
    )


@pytest.mark.parametrize(("action", "is_lost"), [("update", True), ("replace", False)])
def test_a_plan_that_holds_an_owed_object_must_replace_it(topology, action, is_lost):
    facts = made_up(topology(ROOT), STORED, {})
    facts.state.resources[-1].instances[0].dependencies = (str(Mark("replace")),)
    found, plan = World(facts), plan_with(Item(SCRIPT, action))

    verdict = found.verdict(Apply(found.round.schedule.steps[0], plan))

    assert "leaves out replacements" in verdict.summary if is_lost else isinstance(verdict, Permit)

"""The gate. No write is made without its permit, and it fails closed.

A caller hands in only the write. The gate asks by itself for all that it needs to judge that: the plan's
contents, the hosts' answers, the reviewed values and the policy's verdict.

The other public functions here put some of the same rules early, so that a run stops before its first step.
They give no permit.
"""

from collections.abc import Callable, Sequence
from typing import cast

from tfstage.catalog.hosts import is_routing
from tfstage.changes import Invocation, Item, address_of
from tfstage.engine.plan import Change
from tfstage.engine.plan_file import PlanFile
from tfstage.errors import Refused, TfstageError
from tfstage.planner.facts.inventory import Inventory
from tfstage.planner.facts.phase import Phase
from tfstage.planner.gate.approval import Approval
from tfstage.planner.gate.edits import items_of_edit, objections_to_edit
from tfstage.planner.gate.guards import Objections, Stakes, guards
from tfstage.planner.gate.plans import (
    PlanContents,
    contents_of,
    due_hooks,
    invocations_of,
    objections_to_actions,
    objections_to_plan,
)
from tfstage.planner.gate.proofs import prove_afresh, prove_edit, prove_plan
from tfstage.planner.gate.writes import (
    Apply,
    Edit,
    Expected,
    Freeing,
    NotApproved,
    Permit,
    PlanAgain,
    Question,
    Write,
)
from tfstage.planner.hosts.inside_wording import KEEP
from tfstage.planner.hosts.questions import rests_on_a_token
from tfstage.planner.needs import HasWaited, PolicyOn, PolicyVerdict, ReviewedValues, Rule, StateOf, ValuesOf
from tfstage.planner.review.holding import SETS_VALUES, Reviewed, compare
from tfstage.planner.review.wording import Departures, described, ignore_lines
from tfstage.planner.roots import AllRoots, RootModule
from tfstage.planner.round import Round, stored_rests
from tfstage.planner.schedule.resting import earliest, moving_early
from tfstage.planner.schedule.teardown import progress_of_emptying
from tfstage.remains import FRONTS
from tfstage.words import listed

Verdict = Permit[Write] | Question | PlanAgain

# These edits only keep the journal, or bring back what a state had.
_NEED_NO_APPROVAL = ("repair", "convert", "put back", "restore", "rest")


def authorize(write: Write, run: AllRoots, round_: Round | None) -> Rule[Verdict[Write]]:
    """Give a permit, or say what must happen first. Raise if the write is refused.

    `round_` is the one that the write belongs to. An adoption, and a repair after a failure, have none.
    """
    rules = {
        Expected: _authorize_expected,
        Apply: _authorize_apply,
        Edit: _authorize_edit,
        Freeing: _authorize_freeing,
    }
    rule = cast(Callable[..., Rule[Verdict[Write]]], rules[type(write)])
    return (yield from rule(write, run, round_))


def _authorize_expected(write: Expected, run: AllRoots, round_: Round | None) -> Rule[Verdict[Expected]]:
    stakes = yield from _stakes(run, write.root, round_)
    _raise_first(guards(stakes, write.items))
    approval = yield from _approval(run.roots[write.root], write.items, None)
    tears_down = bool(write.step and write.step.tears_down)
    question = _question_about_excess(
        approval, write.items, write.changes, stakes.stored, tearing_down=tears_down
    )
    return question or Permit(write, write.items)


def _authorize_apply(write: Apply, run: AllRoots, round_: Round | None) -> Rule[Verdict[Apply]]:
    root, step = run.roots[write.root], write.step
    contents, stakes = yield from require_sound_plan(write, run, round_)
    items = contents.items
    if stakes.consent.policy and items:
        _require_passed((yield from PolicyOn(write.root, write.plan, f"the plan of the {step.name} stage")))
    approval, changes = (yield from _approval(root, items, write.plan)), list[Change]()
    if approval.reviewed:
        changes = (yield from ValuesOf(write.root, write.plan)).plan.resource_changes
    if question := _question_about_excess(
        approval, items, changes, stakes.stored, tearing_down=step.tears_down
    ):
        return question
    if (yield from HasWaited(write.root, write.plan)):
        yield from prove_afresh(run, stakes.stored, items)
        if rests_on_a_token(stakes.stored, items):
            return PlanAgain()
    return Permit(write, items, due_hooks(write, items, stakes, approval))


def require_sound_plan(
    write: Apply, run: AllRoots, round_: Round | None
) -> Rule[tuple[PlanContents, Stakes]]:
    """Raise unless a plan passes every rule that no approval can waive. This gives no permit."""
    contents = yield from contents_of(write)
    stakes = yield from _stakes(run, write.root, round_)
    probed = list[Invocation]()
    if round_ and round_.root == write.root:
        probed = yield from invocations_of(write.root, round_.probe)
    _raise_first(objections_to_plan(write, contents, stakes))
    _raise_first(objections_to_actions(contents, probed, run.roots[write.root].history))
    _raise_first(guards(stakes, contents.items))
    yield from _require_no_early_switch(run, run.roots[write.root], contents.items)
    yield from prove_plan(run, round_, write, contents)
    return contents, stakes


def _require_no_early_switch(run: AllRoots, root: RootModule, items: Sequence[Item]) -> Rule[None]:
    """Raise if a root would move a DNS record or the like while one that it needs rests after fill."""
    moving = [
        item.address
        for item in items
        if item.action in ("update", "replace") and is_routing(address_of(item).type)
    ]
    for name in sorted(root.relations.after) if moving else ():
        if earliest((yield from stored_rests(run, run.roots[name]))) < Phase.SWITCH:
            raise moving_early(moving)


def _authorize_edit(edit: Edit, run: AllRoots, round_: Round | None) -> Rule[Verdict[Edit]]:
    root, stored = run.roots[edit.root], (yield from StateOf(edit.root))
    stakes = _stakes_in(stored, run, round_)
    _raise_first(objections_to_edit(edit, stakes, root.history, round_))
    if edit.purpose in _NEED_NO_APPROVAL:
        return Permit(edit)
    items = items_of_edit(edit, stored)
    # A parked object has its lifecycle only at its own address.
    replaced = [Item(str(address), "replace") for address in edit.change.parks]
    _raise_first(guards(stakes, (), [*items, *replaced]))
    if round_:
        yield from prove_edit(run, round_, edit.root, edit.change)
    if edit.stage and round_:  # What another run is to delete or rerun needs no approval in this one.
        left = {item.address for stage in round_.schedule.left for item in stage.items}
        items = [item for item in items if item.address not in left]
    approval = Approval(root.manner, root.history)
    shown = {str(address.parked) for address in edit.change.parks if approval.shows_the_end_of(address)}
    question = _question_about_excess(
        approval, [item for item in items if item.address not in shown], (), stored
    )
    return question or Permit(edit, items)


def _authorize_freeing(write: Freeing, run: AllRoots, round_: Round | None) -> Rule[Verdict[Freeing]]:
    root, stage = run.roots[write.root], write.stage
    scan = root.history.scans.get(str(write.host))
    going = round_.going if round_ else ()
    lost = [loss for loss in going if (loss.root, loss.host) == (write.root, write.host)]
    is_emptied = any(progress_of_emptying(loss, stage.write.root, stage.items) != "none" for loss in lost)
    if not (scan and scan.remains.deletes_load_balancers and is_emptied):
        raise Refused(f"This run does not empty {write.host}", "Nothing in it was deleted.")
    if write.external_dns and write.host not in (yield from StateOf(write.root)).parked:
        raise Refused("tfstage stops external-dns only in a parked cluster", "Nothing in it was changed.")
    if others := [str(live.identity) for live in write.objects if live.identity.kind not in FRONTS]:
        raise Refused("tfstage deletes only load balancers, ingresses and gateways", listed(others))
    # The preview shows the managed ones as contents of the cluster.
    objects = [live.identity for live in scan.cluster.unmanaged(write.objects)]
    if not (excess := Approval(root.manner, root.history).excess_objects(objects)):
        return Permit(write)
    if root.manner == "prompt":
        return Question([], objects=excess)
    raise NotApproved(
        f"{write.host} has load balancers that the preview did not list",
        f"{listed(map(str, excess))}\n\nNone of them was deleted. Review a new plan, or add {KEEP}.",
    )


def objection_to_round(run: AllRoots, round_: Round) -> TfstageError | None:
    """The guards' first objection to a whole schedule, if they have one.

    So no step is taken towards one that they will refuse.
    """
    schedule = round_.schedule
    expected = {round_.root: [item for stage in (*schedule.later, *schedule.left) for item in stage.items]}
    for step in schedule.steps:
        expected.setdefault(step.root, []).extend(step.items)
    for name, items in expected.items():
        if found := next(guards(_stakes_in(round_.stored_in(name), run, round_), items), None):
            return found
    return None


def require_passed_preview(root: RootModule) -> Rule[None]:
    """Raise if the policy objects to a root's preview."""
    if root.consent.policy:
        _require_passed((yield from PolicyOn(root.name)))


def _require_passed(verdict: PolicyVerdict) -> None:
    if verdict.objection:
        raise Refused(f"The policy does not pass {verdict.subject}", verdict.objection)


def _stakes(run: AllRoots, name: str, round_: Round | None) -> Rule[Stakes]:
    """The stakes of a write in a root. A plan is judged against the state as its round has seen it."""
    return _stakes_in(round_.stored_in(name) if round_ else (yield from StateOf(name)), run, round_)


def _stakes_in(stored: Inventory, run: AllRoots, round_: Round | None) -> Stakes:
    """The stakes of a write to this state.

    The consent is that of the round's root, also for a write in one of its tenants.
    """
    root, losses = run.roots[round_.root if round_ else stored.root], round_.losses if round_ else []
    facts = round_.facts if round_ and round_.root == stored.root else None
    return Stakes(stored, root.consent, losses, root.history, run.roots[stored.root].commands, facts)


def _approval(root: RootModule, items: Sequence[Item], plan: PlanFile | None) -> Rule[Approval]:
    """A root's approval, with the reviewed values if these changes are held to them."""
    is_held = root.manner != "auto" and any(item.engine_action in SETS_VALUES for item in items)
    return Approval(
        root.manner, root.history, (yield from ReviewedValues(root.name, plan)) if is_held else None
    )


def _question_about_excess(
    approval: Approval,
    items: Sequence[Item],
    changes: Sequence[Change],
    stored: Inventory,
    *,
    tearing_down: bool = False,
) -> Question | None:
    """The question about what goes beyond the approval, if anything does. Raise if nobody is there to ask."""
    departures, excused = compare(approval.reviewed or Reviewed(), changes, stored.topology)
    excess = [
        item for item in approval.excess(items, tearing_down=tearing_down) if item.address not in excused
    ]
    if not (excess or departures):
        return None
    if approval.manner != "prompt":
        raise _not_approved(excess, departures, stored.root, approval)
    return Question(excess, described(departures), changes=changes)


def _not_approved(
    excess: Sequence[Item], departures: Departures, root: str, approval: Approval
) -> NotApproved:
    what = "the saved plan" if approval.manner == "saved" else "the plan that was approved"
    lines = listed(f"{item.address}: {item.action}" for item in excess if item.address not in departures)
    if not departures:
        return NotApproved(
            f"This stage does more than {what} shows", f"{lines}\n\nIt was not applied. Review a new plan."
        )
    return NotApproved(
        f"A stage would set values that {what} does not show",
        f"{described(departures)}\n{lines}".rstrip()
        + "\n\nIt was not applied. Review a new plan. If a value differs in every plan, exempt it in "
        f"stages.yaml:\n\n{ignore_lines(departures, root)}",
    )


def _raise_first(objections: Objections) -> None:
    for found in objections:
        raise found

"""Makes the edits of a state: those before a plan, those that are a step of their own, and repairs."""

import time
from collections.abc import Iterable, Iterator
from dataclasses import replace

from tfstage.catalog.signatures import Cause
from tfstage.changes import Stage, address_of
from tfstage.engine.events import Output
from tfstage.engine.plan_file import EngineFailed
from tfstage.engine.state_edit import StateEdit
from tfstage.errors import ForeignWrite, TfstageError
from tfstage.graph.address import RETIRED
from tfstage.planner.facts.inventory import Inventory
from tfstage.planner.facts.phase import rest_from
from tfstage.planner.gate.writes import Edit, Permit
from tfstage.planner.history import Edited, OutputsKnown, StageEnded
from tfstage.planner.needs import Rule
from tfstage.planner.round import Round
from tfstage.planner.rounds.failures import moves_back, repair_now
from tfstage.planner.schedule.owed import edit_before, missing_journal, token_of
from tfstage.planner.schedule.resting import arrival
from tfstage.planner.schedule.steps import EditStep, PlanStep
from tfstage.run.execution.announce import announce
from tfstage.run.execution.permits import permit_for
from tfstage.run.roots.root import Root
from tfstage.run.run import Run
from tfstage.words import counted, listed


def take_edit_step(run: Run, round_: Round, step: EditStep) -> None:
    root, change, started = run.roots[step.root], step.change, time.monotonic()
    if change.forgets:  # An earlier step of the round may have moved them.
        change = replace(change, forgets=root.stored().as_stored(change.forgets))
    run.session.flush_preview()
    permit = permit_for(run, Edit(step.root, step.purpose, change), round_) if change else None
    stage = Stage(step.name, "failed", list(step.items))
    announce(run, round_, step, stage)
    try:
        if permit:
            write_edit(run, permit)
        stage.status, stage.seconds = "applied", time.monotonic() - started
    finally:
        if stage.has_work:
            root.history.add(StageEnded(stage))
    if step.purpose == "outputs":
        stored = root.state.outputs().items()
        root.history.add(OutputsKnown({n: Output(sensitive=True) if o.sensitive else o for n, o in stored}))


def edits_before(run: Run, round_: Round, step: PlanStep) -> list[Edit]:
    """The edits that a step needs first, in its own root and in the tenants that it makes work for."""
    names = list(step.owed)
    if (
        step.plans_after_an_edit
        or round_.stored_in(step.root).journal
        or run.roots[step.root].history.of(Edited)
    ):
        names.append(step.root)
    edits = (
        Edit(name, "prepare", edit_before(step, run.roots[name].stored())) for name in dict.fromkeys(names)
    )
    return [edit for edit in edits if edit.change]


def write_edit(run: Run, permit: Permit[Edit]) -> None:
    """Push an edit, note it in the history, and say what it did."""
    edit, root = permit.write, run.roots[permit.write.root]
    event = Edited(edit.change, edit.purpose)
    if edit.purpose == "prepare" and edit.stage and (step := edit.stage.write.step):
        stored, created = root.stored(), {address_of(item) for item in step.items if item.action != "delete"}
        distant = (loss for loss in step.lost if loss.root != root.name or not loss.live)
        event = event._replace(
            renamed={stored.moves.get(old, old): new for old, new in edit.change.moves.items()},
            set_aside=set(edit.change.parks) - created,
            distant_causes={token_of(loss.host, stored): loss for loss in distant},
        )
    run.writer.edit(permit)
    root.history.add(event)
    if edit.purpose != "rollback":  # That command has listed it all in its preview.
        for text in _described(edit):
            root.view.note(text)


def _described(edit: Edit) -> Iterator[str]:
    change = edit.change
    moved = "Moved back in the state" if edit.purpose == "repair" else "Moved in the state"
    sections: dict[str, Iterable[object]] = {
        "Tainted, so that they run again": change.taints,
        "Noted in the state, so that they are replaced even after a failure": change.replacements,
        moved: [f"{old} to {new}" for old, new in change.moves.items()],
        f"Parked in the state, under {RETIRED}": [*change.parks, *change.parks_deposed],
        "Put back in the state, since no successor is there": [old.unparked for old in change.restores],
        "Untainted again, since their host is still there": change.untaints,
        "Marked for an upgrade, which brings their load balancers back if the cluster stays": change.outdates,
        f"Removed {counted(len(change.forgets), 'resource')} from the state": change.forgets,
    }
    for title, entries in sections.items():
        if lines := listed(map(str, entries)):
            yield f"{title}:\n{lines}"
    if edit.purpose == "rest":
        rest = min(rest_from(mark.token) for marks in change.marks.values() for mark in marks)
        standing = "rests after" if rest.reached == rest.until else "may go as far as"
        yield f"Noted in the state that the upgrade {standing} {rest.until.word}."
    if change.stop == "lift":
        yield "Only the last stage is left, so the state no longer stops plain runs."


def convert_state(run: Run, root: Root, stored: Inventory) -> None:
    """Write the journal for objects that cef065a has parked. No other edit then needs to know of those."""
    if stored.journal.is_inferred:
        write_edit(run, permit_for(run, Edit(root.name, "convert", missing_journal(root.stored()))))


def note_arrival(run: Run, root: Root) -> None:
    """Write into the journal that a root's upgrades have come to their rest."""
    if change := arrival(root.stored()):
        write_edit(run, permit_for(run, Edit(root.name, "rest", change)))


def repair_state(run: Run, root: Root) -> None:
    """Leave a state as the next run would first make it: with nothing parked, tainted or owed in vain."""
    convert_state(run, root, root.stored())
    _repair(run, root, repair_now(run, root))


def repair_after(run: Run, root: Root, failure: TfstageError) -> None:
    """Repair each state that a failed round may have written to. If that fails too, the next run does it."""
    if isinstance(failure, ForeignWrite):
        return
    for written in (root, *run.tenants_of(root.name)):
        if not written.history.wrote or written.history.is_unsaved:
            continue
        try:
            repair_state(run, written)
            if isinstance(failure, EngineFailed) and Cause.INVALID_MOVE in failure.causes:
                _repair(run, written, moves_back(written))
        except TfstageError as error:
            if written.history.of(Edited):
                written.view.note(
                    f"tfstage could not take back its edits of the state ({error.summary}). Its next apply "
                    "does that for what it has parked or tainted. The backup is from before them."
                )


def _repair(run: Run, root: Root, rule: Rule[StateEdit]) -> None:
    if change := run.decide(rule):
        write_edit(run, permit_for(run, Edit(root.name, "repair", change)))

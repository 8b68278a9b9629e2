"""The outcome of a run, its reports and its exit code."""

import time
from collections.abc import Iterator
from pathlib import Path

from msgspec import structs

from tfstage.changes import Action, Counts, Item, Stage, address_of, is_deposed
from tfstage.engine.process import interrupted
from tfstage.errors import Interrupted, TfstageError
from tfstage.planner.facts.invocations import completed_invocations
from tfstage.planner.history import Adopted, Applied, Edited, History
from tfstage.planner.hosts.losses import Loss
from tfstage.report.files import write_reports
from tfstage.report.record import masked
from tfstage.run.ending.explain import explain
from tfstage.run.roots.side_by_side import Failures
from tfstage.run.run import Run
from tfstage.run.session import diagnostic_of
from tfstage.run.standing import tell_upgrades, update_upgrades


def conclude(run: Run, failures: Failures) -> int:
    session = run.session
    options, record = session.options, session.record
    session.flush_preview()
    record_history(run)
    written = update_upgrades(run)
    changes = run.has_changes or any(root.stages for root in record.roots)
    if failures:
        if (
            interrupted()
            and record.state_saved
            and not any(isinstance(e, Interrupted) for e in failures.values())
        ):
            failures[""] = Interrupted()
        for root in record.roots:
            root.status = "failed" if root.name in failures else root.status
        explain(run, failures)
    else:
        if changes:
            record.outcome = "planned" if options.command == "plan" else "applied"
        else:
            record.outcome = "no_changes"
        for changed in written if options.command != "rollback" else ():
            tell_upgrades(changed)
        applied = (root for root in run.roots.values() if root.record.status == "applied")
        session.view.finish(record, {root.name: root.history.outputs for root in applied})
    record.seconds = time.monotonic() - session.started
    if failures:
        code = 1
    elif changes and options.detailed_exitcode:
        code = 2
    else:
        code = 0
    mask = session.secrets.mask
    try:
        write_reports(
            masked(record, mask) if session.secrets else record, options.own.reports, session.environ
        )
    except TfstageError as error:
        session.tell("", Path(), [diagnostic_of(error)])
        code = 1
    session.view.annotate(masked(record, mask) if session.secrets else record)
    return code


def record_history(run: Run) -> None:
    """Add each root's stages and what went with its hosts, and the totals of all that was applied."""
    totals = [Counts()]
    for root in run.roots.values():
        history = root.history
        root.record.stages = history.stages
        totals += map(_counts, history.of(Applied))
        totals += (Counts(imported=len(event.addresses)) for event in history.of(Adopted))
        totals += (Counts(forgotten=len(event.change.forgets)) for event in history.of(Edited))
        for loss in _swept(history):
            totals.append(Counts(destroy=loss.population))
            action: Action = "recreate" if loss.returns else "delete"
            for part in loss.parts:
                gone = (Item(str(i.address), action, f"goes with the {loss.noun}") for i in part.contents)
                run.roots[part.root].record.swept += gone
    run.session.record.applied = Counts(*map(sum, zip(*map(structs.astuple, totals), strict=True)))


def _counts(applied: Applied) -> Counts:
    # The engine also reports a deletion where deletion_policy has only abandoned the object.
    log, spared = applied.log, {item.address for item in applied.items if item.action in ("create", "forget")}
    spared -= {
        str(address_of(item)) for item in applied.items if is_deposed(item) and item.action == "delete"
    }
    actions = [d.action for d in log.completed if d.action != "delete" or d.resource.addr not in spared]
    whole = Counts() if log.errors else Counts.of(Stage("", "applied", list(applied.items)))
    return Counts(
        actions.count("create"),
        actions.count("update"),
        actions.count("delete"),
        whole.imported,
        whole.forgotten,
        len(completed_invocations(log)),
    )


def _swept(history: History) -> Iterator[Loss]:
    """The hosts that the run has deleted with their contents still in them."""
    waiting: dict[str, Loss] = {}  # by the address whose deletion takes the contents
    for applied in history.of(Applied):
        waiting |= {loss.deleted_at: loss for loss in applied.step.swept}
        for address in sorted(applied.completed("delete") & waiting.keys()):
            yield waiting.pop(address)

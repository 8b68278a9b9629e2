"""Fills the record of a run from its history."""

from collections.abc import Iterator

from msgspec import structs

from tfstage.changes import Action, Counts, Item, Stage
from tfstage.planner.facts.invocations import completed_invocations
from tfstage.planner.history import Adopted, Applied, Edited, History
from tfstage.planner.hosts.losses import Loss
from tfstage.run.run import Run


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
        waiting |= {str(loss.host.parked if loss.parked else loss.host): loss for loss in applied.step.swept}
        for address in sorted(applied.completed("delete") & waiting.keys()):
            yield waiting.pop(address)

"""Where a failed run has left things."""

from collections.abc import Iterator
from contextlib import suppress

from tfstage.errors import TfstageError
from tfstage.graph.address import Address, parse_address
from tfstage.planner.history import Applied
from tfstage.planner.hosts.losses import Loss
from tfstage.planner.hosts.parked import noun_of_hosts, parked_hosts
from tfstage.run.roots.root import Root
from tfstage.run.run import Run
from tfstage.words import counted, listed


def situation(run: Run) -> Iterator[str]:
    for root in run.roots.values():
        only_refused = run.session.record.outcome == "refused" and not root.history.wrote
        if (
            root.view.probed
            and root.request.mode == "normal"
            and not (root.history.is_unsaved or only_refused)
        ):
            with suppress(TfstageError):
                yield from _parked(root)
                yield from _owed(root)
    yield from _stages(run)


def _parked(root: Root) -> Iterator[str]:
    stored = root.stored()
    if not any(new in stored.objects for new in stored.parked.values()):
        return
    hosts = parked_hosts(stored)
    noun = noun_of_hosts(stored, hosts)
    parked = listed(map(str, stored.parked))
    applies = (applied for applied in root.history.of(Applied) if applied.step.limit is None)
    deleting = {text for applied in applies for text, action in applied.log.unfinished if action == "delete"}
    if any(str(old) in deleting for old, new in stored.parked.items() if new in stored.objects):
        yield f"These old objects are not deleted yet. An apply tries again:\n{parked}\n"
        return
    yield (
        f"The old {noun} still serves all that has not moved to its successor."
        if hosts
        else "The old objects still serve all that has not moved to their successors."
    )
    yield f"Parked in the state:\n{parked}"
    yield "To finish, apply again."
    if stored.journal.has_stop:
        yield "Until then, plain `terraform apply` stops with `Error: Cycle`."
    yield "To go back to what is parked, run this, then apply the configuration that made it:"
    yield f"  {root.commands.for_the_root('rollback')}\n"


def _owed(root: Root) -> Iterator[str]:
    if root.history.wrote and (owed := root.stored().journal.owed()):
        yield f"These are still to be replaced, which tfstage's next apply does:\n{listed(map(str, owed))}\n"


def _emptied_hosts(run: Run) -> list[Loss]:
    """The hosts that the run has emptied or replaced, and into which it has put nothing since."""
    found: dict[tuple[str, Address], Loss] = {}
    for name, applied in run.events:
        if not (isinstance(applied, Applied) and applied.touched):
            continue
        root, step = run.roots[name], applied.step
        created = [parse_address(text) for text in applied.completed("create")]
        filled = [name] if any(root.topology.depths.get(address.block) for address in created) else []
        if created and root.relations.home:
            filled.append(root.relations.home.root)
        found = {key: loss for key, loss in found.items() if loss.root not in filled}
        for loss in step.lost:
            is_emptied = step.tears_down or (loss.returns and str(loss.host) in applied.touched)
            if loss.population and not loss.parked and is_emptied:
                found[loss.root, loss.host] = loss
    return list(found.values())


def _stages(run: Run) -> Iterator[str]:
    session, roots = run.session, run.roots.values()
    if not any(root.history.wrote for root in roots):
        yield "Nothing was changed."
        return
    finished, failed, waiting = [], [], []
    for root in roots:
        prefix = "" if root.name == "." else f"{root.name}: "
        stages = root.history.stages
        finished += [
            f"{prefix}{s.name} ({counted(len(s.items), 'change')})" for s in stages if s.status == "applied"
        ]
        failed += [prefix + stage.name for stage in stages[-1:] if stage.status == "failed"]
        begun = {(item.address, item.action == "delete") for stage in stages for item in stage.items}
        if root.record.status == "applied":
            continue
        for stage in root.record.preview:
            if not any((item.address, item.action == "delete") in begun for item in stage.items):
                waiting.append(prefix + stage.name)
    yield f"Finished: {', '.join(finished) or 'no stage'}."
    if failed:
        yield f"Stopped partway: {', '.join(failed)}."
    yield f"Never started: {', '.join(waiting) or 'nothing'}."
    for loss in _emptied_hosts(run):
        yield f"The {loss.noun} {loss.host} has lost its contents. An apply creates them again."
    yield (
        "The state was saved."
        if session.record.state_saved
        else "The state was NOT saved. It is in errored.tfstate."
    )

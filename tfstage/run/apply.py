"""Applies one plan, and keeps the books on what it did, also when it fails."""

import time
from collections.abc import Callable
from contextlib import suppress

from tfstage.catalog.signatures import Cause, classify
from tfstage.changes import Counts, Stage
from tfstage.engine.client import EngineFailed, Planned
from tfstage.engine.events import Log
from tfstage.engine.process import raise_if_interrupted
from tfstage.engine.state import State
from tfstage.errors import TfstageError
from tfstage.graph.address import parse_address
from tfstage.planner.checks import foreign_changes, touched_by
from tfstage.planner.facts.host_search import noun_of
from tfstage.planner.stages.round import Step
from tfstage.run.probe import observation
from tfstage.run.root import Root, foreign_write
from tfstage.words import listed


def apply_plan(
    root: Root, step: Step, planned: Planned, stage: Stage, announce: Callable[[], object], *, last: bool
) -> None:
    """`announce` renders the plan while the engine starts on it."""
    session, embedded = root.session, planned.embedded
    idle = planned.child and not planned.log.applyable and not root.engine.flags.state_out
    if idle and embedded and embedded.unchanged:  # the engine would write nothing
        announce()
        root.warn(planned.log.warnings)
        root.outputs = embedded.outputs
        return
    started, before = time.monotonic(), root.known
    child = root.engine.start_apply(planned.file, root.apply_variables(planned))
    wrote, root.progress.wrote = root.progress.wrote, True
    try:
        announce()
        root.warn(planned.log.warnings)
    finally:
        log = root.engine.follow(child)
    root.warn(log.warnings)
    stage.status, stage.seconds = "failed" if log.errors else "applied", time.monotonic() - started
    if stage.items:
        root.record.stages.append(stage)
    session.count(_counts(step, stage, log))
    _keep_books(root, step, stage, log, last=last)
    if log.errors:
        root.progress.wrote = wrote or bool(log.unfinished)
        _fail(root, planned, log)
    root.outputs = log.outputs

    def check(after: State) -> None:
        if before and (changed := foreign_changes(before, after, explained)):
            raise foreign_write(f"No stage of this run touched these:\n{listed(changed)}")

    explained = touched_by(planned.log if planned.child or last else planned.json)
    root.written(check, again=not last)


def _fail(root: Root, planned: Planned, log: Log) -> None:
    failure = EngineFailed(log.errors, applying=True)
    root.failed_plan = planned
    if any(classify(error.summary, error.detail).cause is Cause.STATE_NOT_SAVED for error in log.errors):
        root.session.record.state_saved, root.progress.wrote = False, True
        with suppress(OSError):
            (root.folder / "errored.tfstate").chmod(0o600)
        raise failure
    raise_if_interrupted()
    wrote = root.progress.wrote
    with suppress(TfstageError):
        observation(root, planned)  # learns the sensitive variables, which an error may quote
    root.written()
    root.progress.wrote = wrote
    raise failure


def _counts(step: Step, stage: Stage, log: Log) -> Counts:
    actions = [done.action for done in log.completed]
    whole = Counts() if log.errors else Counts.of(stage.items)
    deleted = {done.resource.addr for done in log.completed if done.action == "delete"}
    with_hosts = sum(count for host, count in step.swept.items() if host in deleted)
    return Counts(
        actions.count("create"),
        actions.count("update"),
        actions.count("delete") + with_hosts,
        whole.imported,
        whole.forgotten,
    )


def _keep_books(root: Root, step: Step, stage: Stage, log: Log, *, last: bool) -> None:
    progress, topology = root.progress, root.topology
    created = {done.resource.addr for done in log.completed if done.action == "create"}
    touched = {done.resource.addr for done in log.completed}
    progress.done |= {
        (item.address, "replace" if item.action == "rerun" else item.action)
        for item in stage.items
        if not log.errors or (item.address in (created if item.action == "replace" else touched))
    }
    progress.replaces = [address for address in progress.replaces if address not in touched]
    for name, addresses in step.carried.items() if touched else ():
        other = root.peers[name or root.name]
        other.progress.replaces += [
            a
            for a in addresses
            if other.selected and a not in other.progress.replaces and not (not name and a in created)
        ]
    half_made = {
        parse_address(a) for (a, action), open_ in log.unfinished.items() if open_ > 0 and action == "create"
    }
    progress.half_made = {
        address for address in progress.half_made | half_made if str(address) not in created
    }
    existing = {e.address for e in log.errors if classify(e.summary, e.detail).cause is Cause.EXISTS}
    progress.abandoned |= {address for address in half_made if str(address) not in existing}
    root.approval.note_half_made(half_made)
    progress.new_hosts |= {address for address in created if topology.is_host(parse_address(address))}
    progress.host_changed |= bool(touched) and not last
    if any(topology.depths.get(parse_address(address).block) for address in created):
        progress.empty_hosts.clear()
    if root.home and created:
        root.peers[root.home[0]].progress.empty_hosts.clear()
    progress.empty_hosts |= {
        str(loss.host): loss.noun
        for loss in step.lost
        if loss.population and loss.returns and str(loss.host) in touched
    }
    progress.empty_hosts |= {str(host): noun_of(host) for host in step.emptied if touched}
    progress.retrying = bool(log.errors)
    if not log.errors and stage.items:
        progress.retries.clear()

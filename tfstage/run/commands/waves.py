"""The order in which a run takes its roots. Only an upgrade with no gap needs more than one wave."""

from functools import partial

from tfstage.changes import Problem
from tfstage.engine.plan import decode
from tfstage.planner.facts.phase import Phase
from tfstage.planner.history import Began, OutputsKnown
from tfstage.planner.hosts.warnings import still_parked
from tfstage.planner.rounds.first_rounds import upgrade_waited_for
from tfstage.run.execution.edits import note_arrival
from tfstage.run.loop import converge
from tfstage.run.roots.root import Root
from tfstage.run.roots.side_by_side import Failures, run_all
from tfstage.run.run import Run


def apply_all(run: Run) -> Failures:
    """Fill the new hosts, then move all that points at them, and then delete the old ones."""
    for root in run.roots.values():
        root.record.status = "not_started"
    if any(root.request.mode == "destroy" for root in run.selected):
        return run_all(run.session, run.selected, partial(_converge, run, Phase.RETIRE), "needed last")
    return _fill(run) or _switch_over(run) or _retire(run)


def _converge(run: Run, until: Phase, root: Root) -> None:
    """Run the loop in one root, up to the end of a phase."""
    if leave_out_if_waiting(run, root):
        return
    destroying = root.request.mode == "destroy"
    earlier = [root.name] if destroying else [root.name, *root.relations.after]
    is_outdated = bool(root.history.of(Began)) or any(run.roots[name].history.wrote for name in earlier)
    around = run.first.losses_around(root.name) if destroying else ()
    root.record.status = "failed"
    aim = run.aim(until, around=around)
    converge(run, root, aim, None if is_outdated else run.first.rounds.get(root.name))
    root.record.status = "waiting" if _has_stopped_early(root) else "applied"


def _fill(run: Run) -> Failures:
    """Apply each root as far as it may go now.

    A root that follows an upgraded host, such as one for DNS, waits for the switch-over.
    """
    filling = {name for root in run.tenants_of(*run.roots) for name in (root.name, *root.relations.after)}
    upgraded = {r.name for r in run.selected if run.tenants_of(r.name) and run.first.may_have_parked(r)}
    roots = [root for root in run.selected if root.name in filling or not upgraded & root.relations.after]
    return run_all(run.session, roots, lambda root: _converge(run, run.until_now(root.name), root))


def _switch_over(run: Run) -> Failures:
    """Move on the roots whose hosts are filled, and apply each root that may have read an output too soon."""
    before = {name: root.history.last(OutputsKnown) for name, root in run.roots.items()}
    filled = {
        root.name
        for root in run.selected
        if _has_stopped_early(root)
        and run.tenants_of(root.name)
        and min(run.run_until(root.name), root.history.rest) >= Phase.SWITCH
    }

    def has_news(name: str) -> bool:
        old, new = before[name], run.roots[name].history.last(OutputsKnown)
        is_unseen = bool(new and any(output.sensitive for output in new.outputs.values()))
        return new is not old and (is_unseen or _values(new) != _values(old))

    def if_due(root: Root) -> None:
        if root.name in filled:
            _converge(run, Phase.SWITCH, root)
        elif not root.history.of(Began) or any(map(has_news, root.relations.after)):
            _converge(run, run.until_now(root.name), root)

    return run_all(run.session, run.selected, if_due) if len(run.roots) > 1 else {}


def _retire(run: Run) -> Failures:
    """Delete the old hosts, or else note that their upgrade has come to its rest."""
    return run_all(
        run.session, list(filter(_has_stopped_early, run.selected)), partial(_end, run), "needed last"
    )


def _end(run: Run, root: Root) -> None:
    last, rest = run.run_until(root.name), root.history.rest
    if min(last, rest) is Phase.RETIRE:
        return _converge(run, Phase.RETIRE, root)
    root.record.status = "applied"
    if rest is Phase.RETIRE:
        later = [other.name for other in run.roots_after(root.name)]
        root.view.warn_of([still_parked(root.stored(), later, root.commands)])
    elif last > rest and not root.request.narrowed:
        note_arrival(run, root)
    return None


def _has_stopped_early(root: Root) -> bool:
    return root.history.finished_phase not in (None, Phase.RETIRE)


def _values(known: OutputsKnown | None) -> dict[str, object]:
    return {name: decode(output.value) for name, output in known.outputs.items()} if known else {}


def leave_out_if_waiting(run: Run, root: Root) -> bool:
    """Leave a root out of the run if it waits for another's switch-over, and tell whether it does."""
    if owner := run.decide(upgrade_waited_for(run, root, run.first)):
        run.left_out.add(root.name)
        detail = "It may send users to the new host, so it waits for a run of all roots with --until=switch."
        root.view.warn_of(
            [
                Problem(
                    "warning",
                    f'This root is left out until the upgrade in "{owner}" may switch',
                    detail,
                )
            ]
        )
    return bool(owner)

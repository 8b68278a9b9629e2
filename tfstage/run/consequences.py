"""Adds to a preview what no plan's own diff shows: the objects behind Helm changes, and what is lost."""

from collections.abc import Sequence

from tfstage.changes import Item, Stage, address_of
from tfstage.engine.plan_file import PlanFile
from tfstage.engine.process import raise_if_interrupted
from tfstage.errors import TfstageError
from tfstage.planner.gate.plans import contents_of
from tfstage.planner.gate.writes import Apply
from tfstage.planner.history import Applied
from tfstage.planner.round import Round
from tfstage.planner.rounds.rendering import NOT_YET, changed_releases, charts_of, not_rendered
from tfstage.planner.schedule.lost import lost_hosts, lost_objects
from tfstage.remains import Charts
from tfstage.report.terminal.summary import chart_changes
from tfstage.run.chart_inputs import files_to_come, fingerprints
from tfstage.run.roots.root import Root
from tfstage.run.run import Run


def add_consequences(run: Run, root: Root, *, reviewed: bool) -> None:
    record, round_ = root.record, run.first.rounds.get(root.name)
    if reviewed:
        _render_preview(run, root)
    record.losses = [
        *(lost_hosts(round_.schedule, record.remains) if round_ else ()),
        *lost_objects(record.charts),
    ]


def render_again(run: Run, root: Root) -> None:
    """Give a policy more than the public part of each object, which is all that a saved plan has."""
    _render_preview(run, root)
    root.view.warn_of(not_rendered({a: why for a, why in root.record.incomplete.items() if why != NOT_YET}))


def _render_preview(run: Run, root: Root) -> None:
    items = [item for stage in root.record.preview for item in stage.items]
    _render(run, root, run.first.rounds.get(root.name), None, items)


def show_late_charts(run: Run, round_: Round, write: Apply) -> None:
    """Render the releases of a stage that the preview could not reach, if anyone reads or judges that.

    A policy or a second question is about the stage's own plan. So a release is also rendered for those
    if its change is no longer the one that was rendered.
    """
    root = run.roots[write.root]
    is_read = root.manner == "prompt" or root.consent.policy or run.session.wants_reports
    if not is_read or write.root != round_.root:
        return
    record, items = root.record, changed_releases(run.decide(contents_of(write)).items)
    now = fingerprints(run, root, round_, write.plan, items)
    outdated = {address for address, then in record.fingerprints.items() if now.get(address, then) != then}
    if outdated:
        run.observer.forget_renderings(root, write.plan)
    unreached = {address for address, why in record.incomplete.items() if why == NOT_YET}
    current = {*record.charts, *record.incomplete} - unreached - outdated
    items, earlier = [item for item in items if item.address not in current], record.charts
    charts, reasons = _render(run, root, round_, write.plan, items)
    if text := chart_changes(record, Stage("", "planned", [i for i in items if i.address in charts])):
        run.session.flush_preview()
        root.view.note(text)
    root.view.warn_of(not_rendered(reasons))
    _update_losses(root, earlier, charts)


def _update_losses(root: Root, earlier: Charts, charts: Charts) -> None:
    """Put the losses of new renderings in place of the earlier ones. What a stage has lost stays lost."""
    record = root.record
    applied = {item.address for stage in root.history.of(Applied) for item in stage.items}
    for address in applied.intersection(earlier, charts):
        again = {str(one) for one in charts[address] if one.is_lost}
        lost = [one for one in earlier[address] if one.is_lost and str(one) not in again]
        record.charts = {**record.charts, address: [*lost, *charts[address]]}
    averted = set(lost_objects(earlier)).difference(lost_objects(record.charts))
    record.losses = [loss for loss in record.losses if loss not in averted]
    record.losses += [loss for loss in lost_objects(charts) if loss not in record.losses]


def _render(
    run: Run, root: Root, round_: Round | None, plan: PlanFile | None, items: Sequence[Item]
) -> tuple[Charts, dict[str, str]]:
    """Render the releases among these items into the root's record.

    One that goes with its host is left out, since the host's own warning lists what is inside.
    """
    losses = [*(round_.losses if round_ else ()), *run.first.losses_around(root.name)]
    lost = {address for loss in losses for address in loss.takes(root.name)}
    wanted = [item for item in changed_releases(items) if address_of(item) not in lost]
    if not (wanted and run.session.settings.review.charts):
        return {}, {}
    charts: Charts = {}
    reasons = {item.address: NOT_YET for item in wanted}
    try:
        if round_:
            charts, reasons = run.decide(charts_of(round_, plan, wanted, root.record.charts.keys()))
            reasons = files_to_come(run, root, round_, plan, wanted) | reasons
            root.record.fingerprints |= fingerprints(run, root, round_, plan, wanted)
    except TfstageError as error:  # A stage meets whatever that is by itself.
        raise_if_interrupted()
        reasons = dict.fromkeys(reasons, error.summary)
    root.record.charts = {**root.record.charts, **charts}
    still = {address: why for address, why in root.record.incomplete.items() if address not in charts}
    root.record.incomplete = still | reasons
    return charts, reasons

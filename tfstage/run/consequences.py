"""Adds to a preview what no plan's own diff shows: the objects behind Helm changes, and what is lost."""

from collections.abc import Sequence

from tfstage.changes import Item, Stage, address_of
from tfstage.engine.plan_file import PlanFile
from tfstage.engine.process import raise_if_interrupted
from tfstage.errors import Refused, TfstageError
from tfstage.planner.gate.writes import Apply
from tfstage.planner.round import Round
from tfstage.planner.rounds.rendering import NOT_YET, changed_releases, charts_of, not_rendered
from tfstage.planner.schedule.lost import lost_hosts, lost_objects
from tfstage.remains import Charts
from tfstage.report.terminal.summary import chart_changes
from tfstage.run.roots.root import Root
from tfstage.run.run import Run
from tfstage.words import listed


def add_consequences(run: Run, root: Root, *, reviewed: bool) -> None:
    record, round_ = root.record, run.first.rounds.get(root.name)
    if reviewed:
        _render_preview(run, root, round_.probe if round_ else None)
    record.losses = [
        *(lost_hosts(round_.schedule, record.remains) if round_ else ()),
        *lost_objects(record.charts),
    ]


def render_again(run: Run, root: Root, saved: Charts) -> None:
    """Render a saved plan's releases for a policy. Raise if that would now lack objects that the plan had."""
    round_, record = run.first.rounds.get(root.name), root.record
    # A plan of one stage is applied as it was saved. With more, today's values are held to the saved ones.
    as_saved = round_.first_plan if round_ and round_.schedule.single else None
    _render_preview(run, root, as_saved or (round_.probe if round_ else None))
    lacking = {address: why for address, why in record.unrendered.items() if why != NOT_YET}
    if gone := sorted(saved.keys() & lacking.keys() - record.charts.keys()):
        reasons = listed(f"{address}: {lacking[address]}" for address in gone)
        detail = f"{reasons}\n\nNothing was applied. Make and review a new plan."
        raise Refused("The saved plan's releases cannot be rendered again for the policy", detail)
    root.view.warn_of(not_rendered(lacking))


def _render_preview(run: Run, root: Root, plan: PlanFile | None) -> None:
    items = [item for stage in root.record.preview for item in stage.items]
    _render(run, root, run.first.rounds.get(root.name), plan, items)


def show_late_charts(run: Run, round_: Round, write: Apply) -> None:
    """Render the releases of a stage that the preview could not reach, if anyone reads or judges that."""
    root = run.roots[write.root]
    is_read = root.manner == "prompt" or root.consent.policy or run.session.wants_reports
    if not is_read or write.root != round_.root:
        return
    record = root.record
    items = (item for item in write.step.items if item.address not in record.charts)
    items_left = [item for item in items if record.unrendered.get(item.address, NOT_YET) == NOT_YET]
    charts, reasons = _render(run, root, round_, write.plan, items_left)
    record.losses += [loss for loss in lost_objects(charts) if loss not in record.losses]
    if text := chart_changes(record, Stage("", "planned", items_left)):
        run.session.flush_preview()
        root.view.note(text)
    root.view.warn_of(not_rendered(reasons))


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
        if round_ and plan:
            charts, reasons = run.decide(charts_of(round_, plan, wanted))
    except TfstageError as error:  # A stage meets whatever that is by itself.
        raise_if_interrupted()
        reasons = dict.fromkeys(reasons, error.summary)
    root.record.charts = {**root.record.charts, **charts}
    root.record.unrendered |= reasons
    return charts, reasons

"""Adds to a preview what no plan's own diff shows: the objects behind Helm changes, and what is lost."""

from tfstage.planner.rounds.rendering import charts_of
from tfstage.planner.schedule.lost import lost_hosts, lost_objects
from tfstage.run.roots.root import Root
from tfstage.run.run import Run


def add_consequences(run: Run, root: Root, *, reviewed: bool) -> None:
    record, round_ = root.record, run.first.rounds.get(root.name)
    losses = [*(round_.losses if round_ else ()), *run.first.losses_around(root.name)]
    if reviewed and run.session.settings.review.charts:
        items = [item for stage in record.preview for item in stage.items]
        lost = {address for loss in losses for address in loss.takes(root.name)}
        record.charts, run.warnings[root.name] = run.decide(charts_of(root.name, round_, items, lost))
    record.losses = [
        *(lost_hosts(round_.schedule, record.remains) if round_ else ()),
        *lost_objects(record.charts),
    ]

"""A run as JSON: tfstage's versioned report, and GitLab's totals.

Within format 1.x keys are only added. Removing one, or changing its meaning, needs format 2.0.
`python -m tfstage.report.formats.json_report` prints schemas/report.schema.json.
"""

import json
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from tfstage.changes import DELETED_OUTSIDE, Counts, Invocation, Item, Problem, Stage, Status
from tfstage.remains import Remains
from tfstage.report.record import Outcome, Retry, RootRecord, RunRecord
from tfstage.upgrades import Upgrade

FORMAT_VERSION = "1.1"

_GITLAB_MOST = 999_999


class ObjectReport(Struct):
    """An object in a cluster that the change of a Helm release creates, changes or deletes."""

    kind: str
    namespace: str
    name: str
    action: Literal["create", "update", "replace", "delete"]
    size: str
    destructive: bool


class ItemReport(Item, frozen=True):
    """What happens to one resource. `objects` is null unless it is a release that was rendered."""

    objects: list[ObjectReport] | None = None


class Drift(Struct):
    """An object that was changed or deleted outside Terraform."""

    address: str
    action: Literal["update", "delete"]


class StageReport(Struct):
    """One plan and apply."""

    name: str
    status: Status
    waits_for: str
    counts: Counts
    items: list[ItemReport]
    seconds: float
    invokes: list[Invocation] = []


class RootReport(Struct):
    """One root module. `preview` is the whole run as first shown; `stages` is what was carried out."""

    name: str
    status: Status
    preview: list[StageReport]
    stages: list[StageReport]
    backups: list[str]
    clusters: list[Remains] = []
    upgrades: list[Upgrade] = []
    drift: list[Drift] = []


class Report(Struct):
    """One run of tfstage. Readers should ignore keys that they do not know."""

    format_version: Annotated[str, Meta(pattern=r"^1\.[0-9]+$")]
    command: Literal["plan", "apply", "destroy", "adopt", "rollback"]
    engine: str
    outcome: Outcome
    planned: Counts
    applied: Counts
    state_saved: bool
    next_command: str
    seconds: float
    roots: list[RootReport]
    retries: list[Retry]
    problems: list[Problem]
    next_step: str = ""


def render_json(record: RunRecord) -> str:
    report = Report(
        format_version=FORMAT_VERSION,
        command=record.command,
        engine=record.engine,
        outcome=record.outcome,
        planned=record.planned,
        applied=record.applied,
        state_saved=record.state_saved,
        next_command=record.next_command,
        seconds=round(record.seconds, 3),
        roots=[
            RootReport(
                root.name,
                root.status,
                _stages(root.preview, root),
                _stages(root.stages, root),
                root.backups,
                root.remains,
                root.upgrades,
                [
                    Drift(a, "delete" if what == DELETED_OUTSIDE else "update")
                    for a, what in sorted(root.drift.items())
                ],
            )
            for root in record.roots
        ],
        retries=record.retries,
        problems=record.problems,
        next_step=record.next_step,
    )
    # msgspec's encoder rejects the surrogates that stand for undecodable bytes in a file name.
    return json.dumps(msgspec.to_builtins(report), indent=2) + "\n"


def render_gitlab(record: RunRecord) -> str:
    """Render the three totals that GitLab's merge request widget reads from `artifacts:reports:terraform`."""
    if record.outcome not in ("no_changes", "planned", "applied") and not any(
        r.preview for r in record.roots
    ):
        return "{}\n"  # GitLab shows that as a failure. Three zeros would read as no changes.
    planned = record.planned
    totals = {"create": planned.add, "update": planned.change, "delete": planned.destroy}
    return json.dumps({name: min(total, _GITLAB_MOST) for name, total in totals.items()}) + "\n"


def report_schema() -> dict[str, Any]:
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **msgspec.json.schema(Report)}


def _item(item: Item, root: RootRecord) -> ItemReport:
    found = root.objects_of(item)
    objects = [ObjectReport(o.kind, o.namespace, o.name, o.action, o.size, o.is_lost) for o in found or ()]
    return ItemReport(
        item.address, item.action, item.reason, item.imported, None if found is None else objects
    )


def _stages(stages: list[Stage], root: RootRecord) -> list[StageReport]:
    return [
        StageReport(
            name=stage.name,
            status=stage.status,
            waits_for=stage.waits_for,
            counts=Counts.of(stage),
            items=[_item(item, root) for item in stage.items],
            seconds=round(stage.seconds, 3),
            invokes=stage.invokes,
        )
        for stage in stages
    ]


if __name__ == "__main__":
    print(json.dumps(report_schema(), indent=2))

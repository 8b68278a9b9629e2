"""A run as Markdown, for a pull request comment or a job summary."""

import re
from collections.abc import Iterator
from enum import IntEnum, auto

from tfstage.changes import DESTRUCTIVE, Counts, Item, Problem, Stage
from tfstage.report.formats.markup import Passage, code, fenced, fit, table
from tfstage.report.record import RootRecord, RunRecord
from tfstage.report.terminal.summary import VERBS, chart_changes, opening

_OUTCOMES = {
    "planned": "changes planned",
    "applied": "complete",
    "needs_person": "needs a person",
    "timed_out": "out of time",
}
_STATUSES = {"waiting": "not planned yet", "not_started": "not started"}
_INSTANCE_KEY = re.compile(r'\[(?:\d+|"(?:[^"\\]|\\.)*")\]')
_ERRORS_BEFORE_DESTRUCTION = 3


class _Rank(IntEnum):
    """What survives a cut, most important first."""

    HEADLINE = 0
    FIRST_ERRORS = auto()
    DESTRUCTION = auto()
    PROBLEMS = auto()
    STAGES = auto()
    REST = auto()
    DIFFS = auto()


def render_markdown(record: RunRecord, limit: int = 65_536) -> str:
    shown = [(root, _stages(root)) for root in record.roots]
    blocks = [*_headline(record), *_destruction(shown), *_problems(record.problems)]
    blocks += _drift_and_moves(record.roots)
    for root, stages in shown:
        if root.name != ".":
            title = f"### Root {code(root.name)}: {_status(root.status)}"
            blocks.append(Passage(f"{title}\n\n{_workspace(root)}".rstrip(), rank=_Rank.STAGES))
        for number, stage in enumerate(stages, 1):
            blocks += _stage(root, stage, f"Stage {number} of {len(stages)}")
    blocks += _footnotes(record)
    return fit([block._replace(rest_rank=max(block.rank, block.rest_rank)) for block in blocks], limit)


def _stages(root: RootRecord) -> list[Stage]:
    """Return the stages that were carried out, then the part of the preview that the run never reached."""
    if not root.stages or root.status == "applied":
        return root.stages or root.preview
    items = [item for stage in root.stages for item in stage.items]
    reached = {(item.address, item.action == "delete") for item in items}
    reached |= {(_INSTANCE_KEY.sub("", address), deleted) for address, deleted in reached}
    later = []
    for stage in root.preview:
        left = [item for item in stage.items if (item.address, item.action == "delete") not in reached]
        if left:
            later.append(Stage(stage.name, "not_started", left))
    return [*root.stages, *later]


def _headline(record: RunRecord) -> Iterator[Passage]:
    yield Passage(
        f"## tfstage {record.command}: {_OUTCOMES.get(record.outcome, record.outcome.replace('_', ' '))}"
    )
    yield from (
        fenced("An upgrade is unfinished:", one.line) for root in record.roots for one in root.upgrades
    )
    yield from (Passage(_workspace(root)) for root in record.roots if root.name == "." and root.workspace)
    if not record.state_saved:
        yield Passage("> [!CAUTION]\n> The state was not saved. Do not apply again until it is restored.")
    if any(root.preview for root in record.roots) and record.outcome != "no_changes":
        verbs = "to import, to add, to change, to destroy, to forget, to invoke"
        yield Passage(f"**Plan:** {_totals(record.planned, verbs)}.")
    if lines := opening(record.roots):
        yield fenced("In short:", lines)._replace(rank=_Rank.PROBLEMS, rest_rank=_Rank.PROBLEMS)
    if any(_is_unplanned(stage) for root in record.roots for stage in root.stages or root.preview):
        yield Passage("Some stages are not planned yet, so the totals may change.")
    if any(root.stages for root in record.roots) and record.outcome != "no_changes":
        verbs = "imported, added, changed, destroyed, forgotten, invoked"
        yield Passage(f"**Applied:** {_totals(record.applied, verbs)}.")
    if record.next_command:
        step = f"# First {record.next_step}.\n" if record.next_step else ""
        yield fenced("Run this next:", step + record.next_command)


def _workspace(root: RootRecord) -> str:
    return f"Workspace: {code(root.workspace)}" if root.workspace else ""


def _is_unplanned(stage: Stage) -> bool:
    return stage.status == "waiting" and not stage.exact


def _totals(counts: Counts, verbs: str) -> str:
    rare = (counts.forgotten or None, counts.invoked or None)
    numbers = (counts.imported or None, counts.add, counts.change, counts.destroy, *rare)
    pairs = zip(numbers, verbs.split(", "), strict=True)
    return ", ".join(f"{number} {verb}" for number, verb in pairs if number is not None)


def _destruction(shown: list[tuple[RootRecord, list[Stage]]]) -> Iterator[Passage]:
    named = any(root.name != "." for root, _ in shown)
    rows = {}
    for root, stages in shown:
        root_cell = [code(root.name)] if named else []
        items = [item for stage in stages for item in stage.items]
        for item in (*items, *root.swept):
            if item.action in DESTRUCTIVE:
                rows[root.name, item.address] = (*root_cell, *_cells(root, item))
            for one in (one for one in root.objects_of(item) or () if one.is_lost):
                action = (
                    "its load balancer goes" if one.action == "update" else VERBS.get(one.action, one.action)
                )
                why = f"with the change of {code(item.address)}"
                rows[root.name, f"{item.address} {one}"] = (*root_cell, f"**{action}**", code(str(one)), why)
    if rows:
        columns = [*(["Root"] if named else []), "Action", "Resource", "Why"]
        block = table(f"### Destructive changes ({len(rows)})", columns, list(rows.values()))
        yield block._replace(rank=_Rank.HEADLINE, rest_rank=_Rank.DESTRUCTION)


def _problems(problems: list[Problem]) -> Iterator[Passage]:
    for at, problem in enumerate(sorted(problems, key=lambda problem: problem.severity != "error")):
        file = f"{problem.file}:{problem.line}" if problem.file and problem.line else problem.file
        places = [code(place) for place in (problem.root, problem.address, file) if place not in ("", ".")]
        title = f"**{problem.severity.capitalize()}:** {code(problem.summary)}"
        title += f" ({', '.join(places)})" if places else ""
        block = fenced(title, problem.detail) if problem.detail.strip() else Passage(title)
        first = problem.severity == "error" and at < _ERRORS_BEFORE_DESTRUCTION
        yield block._replace(rank=_Rank.FIRST_ERRORS if first else _Rank.PROBLEMS, rest_rank=_Rank.REST)


def _drift_and_moves(roots: list[RootRecord]) -> Iterator[Passage]:
    named = any(root.name != "." for root in roots)
    for title, columns, pairs in (
        ("Changed outside the code", ["Resource", "What happened"], [root.drift for root in roots]),
        ("Moves", ["From", "To"], [root.moves for root in roots]),
    ):
        rows = []
        for root, own in zip(roots, pairs, strict=True):
            root_cell = [code(root.name)] if named else []
            rows += [[*root_cell, *map(code, pair)] for pair in sorted(own.items())]
        if rows:
            block = table(f"### {title} ({len(rows)})", [*(["Root"] if named else []), *columns], rows)
            yield block._replace(rank=_Rank.STAGES, rest_rank=_Rank.REST)


def _stage(root: RootRecord, stage: Stage, title: str) -> Iterator[Passage]:
    took = f" in {_duration(stage.seconds)}" if stage.status == "applied" and stage.seconds else ""
    status = "planned" if stage.status == "waiting" and stage.exact else _status(stage.status)
    caption = f"{'###' if root.name == '.' else '####'} {title}: {code(stage.name)} ({status}{took})"
    if stage.waits_for:
        caption += "\n\nWhy it waits:\n" + "".join(f"\n- {code(why)}" for why in stage.waits_for.split("; "))
    items = sorted(stage.items, key=lambda item: item.action not in DESTRUCTIVE)
    rows = [_cells(root, item) for item in items]
    rows += [("invoke", code(one.address), code(one.occasion)) for one in stage.invokes]
    block = table(caption, ["Action", "Resource", "Why"], rows) if rows else Passage(caption)
    yield block._replace(rank=_Rank.STAGES, rest_rank=_Rank.REST)
    if objects := chart_changes(root, stage):
        yield fenced(f"{title}: inside the Helm releases", objects)._replace(
            rank=_Rank.REST, rest_rank=_Rank.DIFFS
        )
    if stage.diff.strip():
        diff = fenced(f"<details><summary>{title}: diff</summary>", stage.diff, "</details>")
        yield diff._replace(rank=_Rank.DIFFS)


def _cells(root: RootRecord, item: Item) -> tuple[str, str, str]:
    action = VERBS.get(item.action, item.action)
    if item.imported and item.action != "import":
        action = f"import, {action}"
    why = "; ".join(filter(None, [item.reason, root.drift.get(item.address)]))
    return f"**{action}**" if item.action in DESTRUCTIVE else action, code(item.address), code(why)


def _footnotes(record: RunRecord) -> Iterator[Passage]:
    if record.retries:
        rows = [
            (code(retry.root), str(retry.attempt), code(retry.reason), _duration(retry.delay_seconds))
            for retry in record.retries
        ]
        yield table("### Retries", ["Root", "Failed attempt", "Why", "Waited"], rows)._replace(
            rank=_Rank.REST
        )
    if backups := [path for root in record.roots for path in root.backups]:
        yield fenced("State backups:", "\n".join(backups))._replace(rank=_Rank.PROBLEMS)
    engine = f" with {code(record.engine)}" if record.engine else ""
    yield Passage(f"Ran for {_duration(record.seconds)}{engine}.", rank=_Rank.REST)


def _status(status: str) -> str:
    return _STATUSES.get(status, status)


def _duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes}m{rest}s" if minutes else f"{rest}s"

"""What matters most in a preview: its stages, what it loses, and what Helm changes inside a cluster."""

from collections import Counter
from collections.abc import Sequence

from tfstage.changes import Stage
from tfstage.report.record import RootRecord
from tfstage.words import counted, first_of

VERBS = {"recreate": "re-create", "rerun": "run again", "delete": "destroy", "unknown": "not planned yet"}
_SIGNS = {"create": "  +", "update": "  ~", "replace": "-/+", "delete": "  -"}
_MOST_IN_A_LINE = 3


def opening(roots: Sequence[RootRecord]) -> str:
    """The lines that open a preview. A run of one stage that loses nothing has none, as with the engine.

    They avoid the words of the `Plan:` line, which summary tools look for.
    """
    stages = [(root, stage) for root in roots for stage in root.preview]
    lines = []
    if len(stages) > 1:
        lines.append(f"This run has {len(stages)} stages:")
        lines += (f"  {_prefix(root)}{stage.name}: {_counts(stage)}" for root, stage in stages)
    if losses := _losses(roots):
        lines += ["It loses:" if lines else "This run loses:", *(f"  {one}" for one in first_of(losses))]
    return "\n".join(lines)


def _losses(roots: Sequence[RootRecord]) -> list[str]:
    return [_prefix(root) + one for root in roots for one in root.losses]


def losses_in_one_line(roots: Sequence[RootRecord]) -> str:
    losses = first_of(_losses(roots), _MOST_IN_A_LINE)
    return f"This run loses {'; '.join(losses)}." if losses else ""


def chart_changes(root: RootRecord, stage: Stage) -> str:
    """The objects behind each release of a stage, each with its diff."""
    parts = []
    for item in stage.items:
        if (objects := root.objects_of(item)) is None:
            continue
        lines = [
            f"  # {item.address} changes {counted(len(objects), 'object') if objects else 'no object'} in "
            "the cluster"
        ]
        for one in objects:
            lines += [f"{_SIGNS[one.action]} {one}", *(f"      {line}" for line in one.diff)]
        parts.append("\n".join(lines))
    return "\n\n".join(parts)


def _prefix(root: RootRecord) -> str:
    return "" if root.name == "." else f"[{root.name}] "


def _counts(stage: Stage) -> str:
    numbers = Counter(VERBS.get(item.action, item.action) for item in stage.items) + Counter(
        invoke=len(stage.invokes)
    )
    return ", ".join(f"{number} {verb}" for verb, number in numbers.items()) or "no resource changes"

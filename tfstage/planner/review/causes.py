"""Why an object changes: because of its code, or because of what was done to it outside."""

from tfstage.engine.plan import Change
from tfstage.graph.address import parse_address
from tfstage.graph.model import Graph
from tfstage.planner.review.differences import UNKNOWN, Difference, after, before, differences


def code_changes(change: Change, graph: Graph) -> list[Difference]:
    """The arguments that get another known value."""
    arguments = graph.arguments(parse_address(change.address).block)
    return list(
        differences(before(change), after(change), lambda d: d.new is not UNKNOWN and d.touches(arguments))
    )


def changed_arguments(change: Change, graph: Graph) -> list[str]:
    """The names of the top-level arguments whose value changes or is left unknown."""
    names = {path.partition(".")[0] for path in graph.arguments(parse_address(change.address).block)}
    return sorted(name for name in names if change.alters([name]))


def drift_behind(change: Change, drift: Change, graph: Graph) -> str:
    """What a plan puts right, or "" if it has nothing to do with the drift. Map keys may be sensitive."""
    if drift.action == "delete":
        return "deleted outside Terraform"
    outside = {str(found.path[0]) for found in differences(before(drift), after(drift)) if found.path}
    planned = differences(before(change), after(change), lambda found: found.new is not UNKNOWN)
    undone = sorted({str(found.path[0]) for found in planned if found.path} & outside)
    if not undone or change.action not in ("update", "replace"):
        return ""
    arguments = graph.arguments(parse_address(change.address).block)
    changing = {found.path for found in code_changes(change, graph)}
    since_applied = differences(
        before(drift), after(change), lambda d: d.path in changing and d.touches(arguments)
    )
    coded = sorted({str(found.path[0]) for found in since_applied})
    return f"{', '.join(undone)} changed outside Terraform" + (
        f", and the code changes {', '.join(coded)}" if coded else ""
    )

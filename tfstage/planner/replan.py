"""How to make an engine's saved plan again, when a token in it has expired."""

from collections.abc import Set

from tfstage.engine.plan import Plan
from tfstage.engine.request import Request
from tfstage.graph.address import Address, parse_address
from tfstage.planner.targets import batches


def request_behind(plan: Plan, stored: Set[Address]) -> Request:
    """A plan does not record its flags. One that left objects out is held to those that it changes."""
    pending = [change for change in plan.resource_changes if change.pending]
    covered = {
        parse_address(c.previous_address or c.address) for c in (*plan.resource_changes, *plan.resource_drift)
    }
    whole = stored <= covered if plan.complete is None else plan.complete
    ends = [address for change in pending for address in (change.address, change.previous_address) if address]
    fitting = list(batches(dict.fromkeys(ends)))
    only_deletes = bool(pending) and all(
        change.action == "delete" and not change.deposed for change in pending
    )
    everything = stored <= {parse_address(address) for address in ends}
    return Request(
        "destroy" if only_deletes else "normal",
        fitting[0] if len(fitting) == 1 and not (everything if only_deletes else whole) else (),
        replaces=tuple(change.address for change in pending if change.action_reason == "replace_by_request"),
    )

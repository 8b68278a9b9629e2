"""How to make an engine's saved plan again, when a token in it has expired."""

from collections.abc import Set

from tfstage.engine.plan import Plan
from tfstage.engine.request import Request
from tfstage.graph.address import Address, parse_address
from tfstage.planner.configuration.topology import Topology
from tfstage.planner.schedule.targets import batches


def request_behind(plan: Plan, stored: Set[Address], topology: Topology) -> Request:
    """Work out the request that an engine's saved plan was made with.

    Plan JSON does not give a plan's flags. One that left objects out is held to those that it changes.
    """
    if stored and not plan.resource_changes:
        return Request("refresh-only")
    pending = [change for change in plan.resource_changes if change.pending]
    covered = {
        parse_address(c.previous_address or c.address) for c in (*plan.resource_changes, *plan.resource_drift)
    }
    certain = {parse_address(name) for name in topology.resources if topology.graph.is_single(name)}
    whole = (
        stored <= covered and certain <= {parse_address(c.address) for c in plan.resource_changes}
        if plan.complete is None
        else plan.complete
    )
    ends = [address for change in pending for address in (change.address, change.previous_address) if address]
    fitting = list(batches(dict.fromkeys(ends or (change.address for change in plan.resource_changes))))
    # A normal plan gives a reason for each deletion.
    destroying = bool(pending) and all(
        change.action == "delete" and not (change.deposed or change.action_reason) for change in pending
    )
    everything = stored <= {parse_address(address) for address in ends}
    return Request(
        "destroy" if destroying else "normal",
        fitting[0] if len(fitting) == 1 and not (everything if destroying else whole) else (),
        replaces=tuple(change.address for change in pending if change.action_reason == "replace_by_request"),
    )

"""Where an engine call can be saved, because the event stream or the last round already has the answer."""

from collections.abc import Mapping
from typing import NamedTuple

from tfstage.catalog.hosts import host_type
from tfstage.changes import address_of
from tfstage.engine.events import Log, Subject
from tfstage.engine.plan import Change, Delta, Plan
from tfstage.graph.address import parse_address
from tfstage.planner.facts.items import only_builds
from tfstage.planner.facts.topology import Topology
from tfstage.planner.stages.round import RoundPlan
from tfstage.planner.stages.targets import batches

_ACTIONS = {"create": ("create",), "read": ("read",), "replace": ("delete", "create")}
_REASONS = {"tainted": "replace_because_tainted", "requested": "replace_by_request"}


class Forecast(NamedTuple):
    """The next stage, as the last round expected it."""

    targets: tuple[str, ...]
    waiting: Mapping[str, str]  # the blocks of the stages after it, with the reason


def is_routine(topology: Topology, log: Log) -> bool:
    """Whether a probe's events alone show that it can be applied as it is."""
    if log.errors or log.vanished or not only_builds(log):
        return False
    if not log.changes:
        return True
    feeding = topology.graph.upstream(topology.links) | {host.block for host in topology.exported}
    return not any(parse_address(change.resource.addr).block in feeding for change in log.changes)


def plan_from_events(topology: Topology, log: Log, *, reasons: bool) -> Plan | None:
    """A plan without values, made from its events. None if a decision could depend on a value.

    `reasons` asks for the attributes that force a replacement.
    """
    nodes, changed = topology.graph.nodes.values(), {change.resource.addr for change in log.changes}
    replaced = [change for change in log.changes if change.action == "replace"]
    if not all(map(_is_plain, log.changes)) or any(
        topology.is_host(parse_address(a)) for a in log.vanished - changed
    ):
        return None
    if replaced and any(node.create_before_destroy or node.triggers for node in nodes):
        return None
    for change in replaced:
        address = parse_address(change.resource.addr)
        known = host_type(address.type)
        one_of_several = len(topology.hosts) > 1 or bool(address.keys)
        if (
            (known and known.protection)
            or (one_of_several and topology.is_host(address))
            or (reasons and change.reason not in _REASONS)
        ):
            return None
    unchanged = log.refreshed - changed - log.vanished - {error.address for error in log.errors}
    return Plan(
        resource_changes=[
            *map(_change, log.changes),
            *(Change(a, Delta(("no-op",))) for a in sorted(unchanged)),
        ],
        resource_drift=[Change(address, Delta(("delete",))) for address in sorted(log.vanished)],
    )


def forecast(topology: Topology, course: RoundPlan) -> Forecast | None:
    """Where two stages are still to come, an untargeted probe would only fail on the second."""
    if len(course.later) < 2 or any(node.triggers for node in topology.graph.nodes.values()):
        return None
    coming, *rest = course.later
    if not all(item.action in ("create", "recreate", "rerun") for item in coming.items):
        return None
    targets, *overflow = batches(dict.fromkeys(item.address for item in coming.items))
    waiting = {address_of(item).block: stage.waits_for for stage in rest for item in stage.items}
    return None if overflow else Forecast(targets, waiting)


def _is_plain(change: Subject) -> bool:
    return change.action in _ACTIONS and change.importing is None and change.previous_resource is None


def _change(change: Subject) -> Change:
    mode = "data" if change.action == "read" else "managed"
    return Change(
        change.resource.addr,
        Delta(_ACTIONS[change.action]),
        mode,
        action_reason=_REASONS.get(change.reason, ""),
    )

"""The runs of `action` blocks, as the files foresee them, a plan holds them and an apply tells of them."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from typing import Any

import msgspec
from msgspec.structs import replace

from tfstage.changes import REPLACING, Invocation, Item, address_of, is_deposed
from tfstage.engine.events import Log
from tfstage.engine.plan import Plan, dig
from tfstage.graph.address import Address
from tfstage.graph.model import Graph
from tfstage.words import listed

_OCCASIONS = {
    "create": ("create",),
    "update": ("update",),
    "delete": ("destroy",),
    "unknown": ("create", "update"),
    **dict.fromkeys(REPLACING, ("create", "destroy")),
    "recreate": ("create",),  # its host takes it along
}
# Where each source has the action, its trigger and the event.
_IN_PLAN_JSON = (
    "address",
    "lifecycle_action_trigger.triggering_resource_address",
    "lifecycle_action_trigger.action_trigger_event",
)
_IN_A_HOOK = ("hook.action.addr", "hook.lifecycle.resource.addr", "hook.lifecycle.trigger_event")


def foreseen_invocations(graph: Graph, items: Iterable[Item]) -> list[Invocation]:
    """The invocations that the files show for these changes, where no plan tells them yet."""
    found = []
    for item in items:
        if is_deposed(item):
            continue
        address = address_of(item)
        node = graph.nodes.get(address.block)
        if not node:
            continue
        for trigger in node.invokes:
            if trigger.event.partition("_")[2] in _OCCASIONS.get(item.action, ()):
                action = Address(address.module, ".".join(trigger.action.split(".")[-3:]))
                certain = not trigger.conditional and item.action != "unknown"
                found.append(Invocation(str(action), item.address, trigger.event, certain))
    return found


def dropped_invocations(
    probed: Iterable[Invocation], planned: Collection[Invocation], items: Iterable[Item]
) -> list[Invocation]:
    """The invocations that a plan lacks, although these changes would have had them in one pass.

    A destroy plan invokes none.
    """
    due = {(item.address, occasion) for item in items for occasion in _OCCASIONS.get(item.action, ())}
    lost = (one for one in probed if one not in planned and not one.event.endswith("destroy"))
    return [one for one in lost if (one.trigger, one.event.partition("_")[2]) in due]


def invocations_in(plan: Plan) -> list[Invocation]:
    return [_invocation(entry, _IN_PLAN_JSON) for entry in plan.action_invocations]


def completed_invocations(log: Log) -> list[Invocation]:
    return [_invocation(msgspec.json.decode(event.line), _IN_A_HOOK) for event in log.completed_actions]


def missed_invocations(planned: Sequence[Invocation], log: Log) -> list[Invocation]:
    """The invocations that an apply left undone, and that no later plan holds if their trigger is done.

    That is not certain of an update that failed. A create that failed is made again, with its actions.
    """
    done = {(subject.resource.addr, subject.action) for subject in log.completed}
    occasions = {"after_create": "create", "after_update": "update", "after_destroy": "delete"}
    missed = []
    for one in Counter(planned) - Counter(completed_invocations(log)):
        trigger = (one.trigger, occasions.get(one.event))
        if trigger in done or (trigger in log.unfinished and one.event != "after_create"):
            missed.append(replace(one, certain=trigger in done))
    return missed


def _invocation(document: Any, paths: Sequence[str]) -> Invocation:
    address, trigger, event = (str(dig(document, path.split(".")) or "") for path in paths)
    return Invocation(address, trigger, re.sub(r"\B([A-Z])", r"_\1", event).lower())


def listed_invocations(invocations: Iterable[Invocation]) -> str:
    """The lines of a message that name these actions, each with its occasion."""
    return listed(f"{one.address} ({one.occasion})" for one in invocations)

"""The engine's changes as the items that previews, approvals and reports are made of."""

from collections.abc import Iterable

from tfstage.changes import Action, Item, deposed_item
from tfstage.engine.events import Log, Subject
from tfstage.engine.plan import Change, Plan
from tfstage.graph.address import parse_address

_ACTIONS: dict[str, Action] = {
    "create": "create",
    "update": "update",
    "replace": "replace",
    "delete": "delete",
    "forget": "forget",
    "remove": "forget",
    "move": "move",
    "import": "import",
}
BEFORE_ITS_HOST = "delete_before_its_host"  # the one reason that is not the engine's
_REASONS = {
    BEFORE_ITS_HOST: "it must go before what it stands on",
    "replace_because_tainted": "it is tainted",
    "replace_by_request": "-replace asks for it",
    "replace_by_triggers": "replace_triggered_by asks for it",
    "delete_because_no_resource_config": "it is not in the configuration",
    "delete_because_no_module": "its module is not in the configuration",
    "delete_because_count_index": "count leaves it out",
    "delete_because_each_key": "for_each leaves it out",
}


def item_of(change: Change) -> Item:
    imported = change.change.importing is not None
    action = _ACTIONS.get(change.action) or ("import" if imported else "move")
    address = deposed_item(change.address, change.deposed).address if change.deposed else change.address
    return Item(address, action, reason_of(change), imported)


def items_of_plan(plan: Plan) -> list[Item]:
    return [item_of(change) for change in plan.resource_changes if change.pending]


def items_of_events(changes: Iterable[Subject]) -> list[Item]:
    return [
        Item(change.resource.addr, action, imported=change.importing is not None)
        for change in changes
        if (action := _ACTIONS.get(change.action)) and parse_address(change.resource.addr).managed
    ]


def only_builds(log: Log) -> bool:
    """Whether a plan's events show only creates, updates, reads, moves and imports.

    Only then do they say enough: they tell neither what forces a replacement nor what is deposed.
    """
    return all(change.action in ("create", "update", "read", "move", "import") for change in log.changes)


def all_known(log: Log) -> bool:
    """Whether tfstage knows the action of every change in a log.

    Terraform's events call an action that they have no word for "noop".
    """
    return all(change.action in (*_ACTIONS, "read") for change in log.changes)


def reason_of(change: Change) -> str:
    if change.action == "create" and change.forgets:
        return "the old one leaves the state, and is not destroyed"
    if names := forcing(change):
        return f"{names} force{'' if ',' in names else 's'} replacement"
    if change.previous_address and change.action == "no-op":
        return f"from {change.previous_address}"
    return _REASONS.get(change.action_reason, "")


def forcing(change: Change) -> str:
    """The attributes that force a replacement. Map keys are left out, since they may be sensitive."""
    names = []
    for path in change.change.replace_paths or ():
        nested = [step for before, step in zip([0, *path], path, strict=False) if isinstance(before, int)]
        names.append(".".join(step for step in nested if isinstance(step, str)))
    return ", ".join(dict.fromkeys(filter(None, names)))

"""What one plan says: by address, and as the items that previews, approvals and reports are made of."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from msgspec.structs import replace

from tfstage.changes import Action, Item, deposed_item
from tfstage.engine.events import Diagnostic, Log
from tfstage.engine.plan import Change, Delta, Plan
from tfstage.graph.address import Address, parse_address

_IDENTITIES = (
    ("metadata", 0, "uid"),
    ("metadata", "first_deployed"),
    ("metadata", 0, "first_deployed"),
    ("live_uid",),
)
_ACTIONS: dict[str, Action] = {  # those that are spelt alike in a plan and in an item
    "create": "create",
    "update": "update",
    "replace": "replace",
    "delete": "delete",
    "forget": "forget",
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


@dataclass
class Observation:
    """One plan. What a failed one omits is unknown, not unchanged."""

    plan: Plan
    errors: Sequence[Diagnostic] = ()
    refreshed: Iterable[str] = ()

    @cached_property
    def changes(self) -> dict[Address, Change]:
        """The changes of current objects and of data sources that are read at apply, no-ops included."""
        return {parse_address(c.address): c for c in self.plan.resource_changes if not c.deposed}

    @cached_property
    def pending(self) -> list[tuple[Address, Change]]:
        return [(parse_address(c.address), c) for c in self.plan.resource_changes if c.pending]

    @cached_property
    def vanished(self) -> set[Address]:
        return {
            parse_address(c.address)
            for c in self.plan.resource_drift
            if c.action == "delete" and not c.deposed
        }

    @cached_property
    def drifted(self) -> set[Address]:
        """The objects that were changed or deleted outside the engine."""
        return {
            parse_address(c.address) for c in self.plan.resource_drift if c.action in ("update", "delete")
        }

    @cached_property
    def impostors(self) -> set[Address]:
        """The addresses where a refresh found another object of the same name, as in another cluster."""
        drifted = (c for c in self.plan.resource_drift if c.action == "update")
        return {parse_address(c.address) for c in drifted if any(map(c.alters, _IDENTITIES))}

    @cached_property
    def answered(self) -> set[Address]:
        """Objects that a refresh found, and that are the ones that the state knows."""
        return set(map(parse_address, self.refreshed)) - self.vanished - self.impostors

    def action(self, address: Address) -> str:
        """The planned action, or "" if the plan omits it."""
        change = self.changes.get(address)
        return change.action if change else ""

    def in_block(self, block: str) -> Sequence[tuple[Address, Change]]:
        return self._by_block.get(block, ())

    def matching(self, pattern: Address) -> list[tuple[Address, Change]]:
        return [entry for entry in self.in_block(pattern.block) if pattern.matches(entry[0])]

    @cached_property
    def _by_block(self) -> Mapping[str, list[tuple[Address, Change]]]:
        blocks = defaultdict(list)
        for entry in self.changes.items():
            blocks[entry[0].block].append(entry)
        return blocks


def observe(plan: Plan, log: Log) -> Observation:
    return Observation(plan, log.errors, log.refreshed)


def with_the_undestroyed(seen: Observation, stored: Iterable[Address]) -> Observation:
    """Add to a destroy plan the objects that have vanished.

    A destroy plan reports no drift. What it has looked at and does not destroy has vanished.
    """
    looked_at = {*stored, *map(parse_address, seen.refreshed)}
    moved = {parse_address(change.previous_address) for _, change in seen.pending if change.previous_address}
    missing = sorted(str(address) for address in looked_at - moved - seen.changes.keys() if address.managed)
    drift = [Change(text, Delta(("delete",))) for text in missing]
    return Observation(replace(seen.plan, resource_drift=drift), seen.errors, seen.refreshed)


def item_of(change: Change) -> Item:
    imported = change.change.importing is not None
    action = _ACTIONS.get(change.action) or ("import" if imported else "move")
    address = deposed_item(change.address, change.deposed).address if change.deposed else change.address
    return Item(address, action, reason_of(change), imported)


def items_of_plan(plan: Plan) -> list[Item]:
    return [item_of(change) for change in plan.resource_changes if change.pending]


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

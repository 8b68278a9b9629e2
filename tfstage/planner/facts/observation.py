"""What one plan says, by address."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from msgspec.structs import replace

from tfstage.engine.events import Diagnostic, Log
from tfstage.engine.plan import Change, Delta, Plan
from tfstage.graph.address import Address, parse_address

_IDENTITIES = (
    ("metadata", 0, "uid"),
    ("metadata", "first_deployed"),
    ("metadata", 0, "first_deployed"),
    ("live_uid",),
)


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

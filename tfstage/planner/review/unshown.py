"""Where a preview has no value to compare, a saved plan is held to what the value comes from.

That is files of the checkout, and what the plan read from data sources.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence, Set
from typing import Any, NamedTuple

from tfstage.changes import REPLACING, Item, address_of
from tfstage.engine.plan import Change, Plan, dig
from tfstage.graph.address import Address, parse_address
from tfstage.graph.model import DataRead, FileRead
from tfstage.planner.configuration.topology import Topology
from tfstage.planner.facts.invocations import foreseen_invocations
from tfstage.planner.review.differences import (
    UNKNOWN,
    Difference,
    Masked,
    after,
    differences,
    invoked,
    looked_up,
)
from tfstage.planner.review.holding import HeldValues, Reviewed
from tfstage.planner.review.variation import only_varies


class _Reader(NamedTuple):
    """An object that a run may set, or an action that it triggers."""

    address: Address
    shown: Change | None  # None if the preview only names the object
    action: Address | None = None

    def named(self, argument: str) -> str:
        return f"{self.action.resource}.{argument}" if self.action else argument

    @property
    def values(self) -> list[Any]:
        """What the preview has of it: nothing, the object, or each instance of the action."""
        if not (self.shown and self.action):
            return [after(self.shown)] if self.shown else []
        return [config for action, config in invoked(self.shown).items() if self.action.matches(action)]

    def lacks(self, argument: str, reviewed: Reviewed, topology: Topology, *, masked_too: bool) -> bool:
        """Whether the preview has no value that holds this argument."""
        held, values = HeldValues(self.address, reviewed, topology, self.action), self.values

        def counts(found: Difference) -> bool:
            hidden = found.new is UNKNOWN or (masked_too and isinstance(found.new, Masked))
            return found.touches([self.named(argument)]) and (hidden or held.is_loose(found))

        return not values or any(any(differences(None, one, counts, held.path)) for one in values)


def files_to_hold(
    items: Sequence[Item], reviewed: Reviewed, topology: Topology, variables: Mapping[str, Any]
) -> Iterator[tuple[Address, FileRead]]:
    """The files behind values that the preview lacks, each with an object that reads it.

    A secret that a plan sets may be a short-lived one, read from a file. A document is not that.
    """
    for block, readers in _readers(items, reviewed, topology).items():
        for read in sorted(topology.graph.files(block, variables)):
            for reader in readers:
                if read.content == "secret" and not reader.values:
                    continue
                is_unchanged = bool(reader.shown and reader.shown.action == "no-op")
                if reader.lacks(
                    read.argument, reviewed, topology, masked_too=is_unchanged or read.content == "document"
                ):
                    yield reader.address, read._replace(argument=reader.named(read.argument))


def data_to_hold(
    items: Sequence[Item], reviewed: Reviewed, topology: Topology, deferred: Set[str]
) -> Iterator[tuple[Address, DataRead]]:
    """The data behind values of later stages that the preview lacks, each with an object that reads it.

    A data source that waits for a stage has no value yet that could be held.
    """
    for block, readers in _readers(items, reviewed, topology).items():
        if waiting := [reader for reader in readers if reader.address.block in deferred]:
            for read in (read for read in topology.graph.data_reads(block) if read.block not in deferred):
                for reader in waiting:
                    if reader.lacks(read.argument, reviewed, topology, masked_too=False):
                        yield reader.address, read._replace(argument=reader.named(read.argument))


def changed_data(
    reads: Set[DataRead], then: Plan, now: Plan, reviewed: Reviewed, topology: Topology
) -> Iterator[DataRead]:
    """The reads that give another value in one plan than in the other. A sensitive one may be a token."""
    old, new = looked_up(then), looked_up(now)
    for address in old.keys() & new.keys():

        def counts(found: Difference, block: str = address.block) -> bool:
            if isinstance(found.old, Masked) or isinstance(found.new, Masked):
                return False
            return not only_varies(
                found.old, found.new, topology.graph.origins(block, found.path), reviewed.moves
            )

        for read in (r for r in reads if r.block == address.block and r.key in (None, address.key)):
            if any(
                differences(dig(old[address], read.path), dig(new[address], read.path), counts, read.path)
            ):
                yield read


def _readers(items: Sequence[Item], reviewed: Reviewed, topology: Topology) -> dict[str, list[_Reader]]:
    """All that a run may set or invoke, by its block."""
    changes: dict[Address, Change | None] = {parse_address(a): one for a, one in reviewed.changes.items()}
    for item in items:
        if item.action not in ("delete", "forget"):
            shown = changes.setdefault(address_of(item), None)
            if shown and shown.action in ("no-op", "update") and item.action in ("create", *REPLACING):
                changes[address_of(item)] = None  # It is made anew, and the plan had the old one's values.
    found = defaultdict[str, list[_Reader]](list)
    for address, shown in changes.items():
        found[address.block].append(_Reader(address, shown))
    for one in foreseen_invocations(topology.graph, items):
        action = parse_address(one.address)
        found[action.block].append(
            _Reader(parse_address(one.trigger), reviewed.changes.get(one.trigger), action)
        )
    return found

"""Holds a real plan to the values that were reviewed, and a saved one to the files behind the others."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from tfstage.catalog.hosts import is_attached
from tfstage.changes import Item, address_of
from tfstage.engine.plan import Change, dig
from tfstage.graph.address import Address, parse_address
from tfstage.graph.model import FileRead
from tfstage.planner.configuration.topology import Topology
from tfstage.planner.review.differences import UNKNOWN, Difference, Masked, after, before, differences, plain

SETS_VALUES = ("create", "update", "replace")


class Reviewed(NamedTuple):
    """The objects of a preview with their values, those that it leaves unchanged included."""

    changes: Mapping[str, Change] = {}  # by address
    unsure: Mapping[str, Sequence[str]] = {}  # by block: those that it read with values from a lost host


class Comparison(NamedTuple):
    """A plan against the review."""

    departures: dict[str, list[Difference]]  # by address
    excused: set[str]  # shown as unchanged, and updated only where that was bound to happen


def compare(reviewed: Reviewed, changes: Iterable[Change], topology: Topology) -> Comparison:
    found = Comparison({}, set())
    for change in changes:
        if change.mode != "managed" or change.action not in SETS_VALUES:
            continue
        shown, address = reviewed.changes.get(change.address), parse_address(change.address)
        if not shown or address.block not in topology.graph.nodes:
            continue
        held = HeldValues(address, reviewed, topology)
        if shown.action in SETS_VALUES:
            departures = _other_values(shown, change, held)
        elif (shown.action, change.action) == ("no-op", "update"):
            departures, excused = _unshown_update(change, held)
            if excused:
                found.excused.add(change.address)
        else:
            continue
        if departures:
            found.departures[change.address] = departures
    return found


class HeldValues:
    """Which values of one object must be as they were reviewed."""

    def __init__(self, address: Address, reviewed: Reviewed, topology: Topology) -> None:
        self._origins = partial(topology.graph.origins, address.block)
        self._unsure = reviewed.unsure.get(address.block, ())
        self.arguments = topology.graph.arguments(address.block)
        self.ignored = topology.ignored(address)

    def may_differ(self, found: Difference) -> bool:
        origins = self._origins(found.path)
        return origins.varies or not origins.blocks.isdisjoint(self._unsure) or found.is_under(self.ignored)

    def is_token(self, found: Difference) -> bool:
        return isinstance(found.new, Masked) and bool(self._origins(found.path).blocks)


def _other_values(shown: Change, real: Change, held: HeldValues) -> list[Difference]:
    """The held values that a real change sets otherwise than the shown one.

    An update that leaves an attribute as it is sets nothing there.
    """
    existing = before(real) if real.action == "update" else None
    # A node pool that is rebuilt with its host was planned as an update. Its other values were the old one's.
    is_rebuilt = (shown.action, real.action) == ("update", "create") and is_attached(
        parse_address(real.address).type
    )

    def is_held(found: Difference) -> bool:
        was_shown = found.old is not UNKNOWN and not isinstance(found.old, Masked)
        if is_rebuilt and not shown.alters(found.path):
            return False
        return was_shown and found.touches(held.arguments) and not held.may_differ(found)

    return [
        found
        for found in differences(after(shown), after(real), is_held)
        if existing is None or plain(dig(existing, found.path)) != plain(found.new)
    ]


def _unshown_update(real: Change, held: HeldValues) -> tuple[list[Difference], bool]:
    """The attributes to name for an update that was shown as no change, and whether it is excused.

    What a provider derives goes along.
    """

    def is_held(found: Difference) -> bool:
        return not (held.is_token(found) or held.may_differ(found))

    old, new = before(real), after(real)
    if configured := list(differences(old, new, lambda d: d.touches(held.arguments) and is_held(d))):
        return configured, False
    changed = list(differences(old, new))
    if "" in held.ignored or not all(map(is_held, changed)):
        return [], True
    return [found for found in changed if found.new is not UNKNOWN] or changed, False


def files_to_hold(
    items: Iterable[Item], reviewed: Reviewed, topology: Topology, variables: Mapping[str, Any]
) -> Iterator[tuple[Address, FileRead]]:
    objects = defaultdict[str, dict[Address, Change | None]](dict)
    for name, change in reviewed.changes.items():
        address = parse_address(name)
        objects[address.block][address] = change
    for item in items:
        if item.action in ("delete", "forget"):
            continue
        address = address_of(item)
        objects[address.block].setdefault(address, None)
    for block, changes in objects.items():
        for read in sorted(topology.graph.files(block, variables)):
            for address, shown in changes.items():
                if _is_unheld(read, shown, HeldValues(address, reviewed, topology)):
                    yield address, read


def _is_unheld(read: FileRead, shown: Change | None, held: HeldValues) -> bool:
    """Whether the reviewed values fail to hold what an object takes from a file.

    A secret that a plan sets may be a short-lived one, read from a file. A document is not that.
    """
    if not shown:
        return read.content != "secret"

    def counts(found: Difference) -> bool:
        hidden = isinstance(found.new, Masked) and (read.content == "document" or shown.action == "no-op")
        return found.touches([read.argument]) and (found.new is UNKNOWN or hidden or held.may_differ(found))

    return any(differences(None, after(shown), counts))

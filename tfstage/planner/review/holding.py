"""Holds a real plan to the values that were reviewed."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from tfstage.engine.plan import Change, dig
from tfstage.graph.address import Address, parse_address
from tfstage.planner.facts.topology import Topology
from tfstage.planner.review.differences import UNKNOWN, Difference, Masked, after, before, differences, plain

SETS_VALUES = ("create", "update", "replace")


class Reviewed(NamedTuple):
    """The objects of a preview with their values, those that it leaves unchanged included."""

    changes: Mapping[str, Change] = {}  # by address
    unsure: Mapping[str, Sequence[str]] = {}  # by block: arguments that had their value from a lost host


class Comparison(NamedTuple):
    """A plan against the review."""

    departures: dict[str, list[Difference]]  # by address
    excused: set[str]  # shown as unchanged, and updated only where that was bound to happen


def compare(reviewed: Reviewed, changes: Iterable[Change], topology: Topology) -> Comparison:
    found = Comparison({}, set())
    for change in (change for change in changes if change.mode == "managed" and change.action in SETS_VALUES):
        shown, address = reviewed.changes.get(change.address), parse_address(change.address)
        if not shown or address.block not in topology.graph.nodes:
            continue
        exempt = [
            *topology.graph.varying(address.block),
            *reviewed.unsure.get(address.block, ()),
            *(attribute for pattern, attribute in topology.exempt if pattern.matches(address)),
        ]
        if shown.action in SETS_VALUES:
            departures = _other_values(shown, change, topology.graph.arguments(address.block), exempt)
        elif (shown.action, change.action) == ("no-op", "update"):
            departures, excused = _unshown_update(change, address, topology, exempt)
            found.excused.update([change.address] if excused else [])
        else:
            continue
        if departures:
            found.departures[change.address] = departures
    return found


def _other_values(
    shown: Change, real: Change, arguments: Sequence[str], exempt: Sequence[str]
) -> list[Difference]:
    """An update that leaves an attribute as it is sets nothing there."""
    existing = before(real) if real.action == "update" else None

    def is_held(found: Difference) -> bool:
        was_shown = found.old is not UNKNOWN and not isinstance(found.old, Masked)
        return was_shown and found.touches(arguments) and not found.is_under(exempt)

    return [
        found
        for found in differences(after(shown), after(real), is_held)
        if existing is None or plain(dig(existing, found.path)) != plain(found.new)
    ]


def _unshown_update(
    real: Change, address: Address, topology: Topology, exempt: Sequence[str]
) -> tuple[list[Difference], bool]:
    """The attributes to name, and whether the update is excused. What a provider derives goes along."""
    arguments = topology.graph.arguments(address.block)
    fetched = [read.argument for read in topology.graph.reads(address.block)]

    def is_held(found: Difference) -> bool:
        is_token = isinstance(found.new, Masked) and found.touches(fetched)
        return not (is_token or found.is_under(exempt))

    old, new = before(real), after(real)
    if configured := list(differences(old, new, lambda found: found.touches(arguments) and is_held(found))):
        return configured, False
    changed = list(differences(old, new))
    if "" in exempt or not all(map(is_held, changed)):
        return [], True
    return [found for found in changed if found.new is not UNKNOWN] or changed, False

"""Holds a real plan to the values that were reviewed."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from tfstage.catalog.hosts import is_attached
from tfstage.engine.plan import Change, dig
from tfstage.graph.address import Address, parse_address
from tfstage.graph.model import Origins
from tfstage.planner.configuration.topology import Topology
from tfstage.planner.review.differences import (
    UNKNOWN,
    Difference,
    Masked,
    Steps,
    after,
    before,
    differences,
    invoked,
    plain,
)
from tfstage.planner.review.variation import Moves, only_varies

SETS_VALUES = ("create", "update", "replace")


class Reviewed(NamedTuple):
    """The objects of a preview with their values, those that it leaves unchanged included."""

    changes: Mapping[str, Change] = {}  # by address
    unsure: Mapping[str, Sequence[str]] = {}  # by block: those that it read with values from a lost host
    moves: Moves | None = None  # from the preview's checkout to this one, if that is known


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
            departures += _other_actions(shown, change, reviewed, topology)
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
    """Which values of one object, or of an action that it triggers, must be as they were reviewed.

    An action's arguments count as attributes of its trigger, below `action.TYPE.NAME.config`.
    """

    def __init__(
        self, address: Address, reviewed: Reviewed, topology: Topology, action: Address | None = None
    ) -> None:
        self._graph, self._block, self._moves = topology.graph, (action or address).block, reviewed.moves
        self._unsure = reviewed.unsure.get(address.block, ())
        self.path: Steps = (action.resource, "config") if action else ()
        prefix = f"{action.resource}." if action else ""
        self.arguments = [prefix + path for path in topology.graph.arguments(self._block)]
        self.ignored = topology.ignored(address)

    def may_differ(self, found: Difference) -> bool:
        origins = self._origins(found)
        return self._is_exempt(found, origins) or only_varies(
            plain(found.old), plain(found.new), origins, self._moves
        )

    def is_loose(self, found: Difference) -> bool:
        """Whether some other value than the reviewed one may pass here."""
        origins = self._origins(found)
        return self._is_exempt(found, origins) or origins.timed or origins.placed

    def is_held(self, found: Difference) -> bool:
        was_shown = found.old is not UNKNOWN and not isinstance(found.old, Masked)
        return was_shown and found.touches(self.arguments) and not self.may_differ(found)

    def is_token(self, found: Difference) -> bool:
        return isinstance(found.new, Masked) and bool(self._origins(found).blocks)

    def _origins(self, found: Difference) -> Origins:
        return self._graph.origins(self._block, found.path[1:] if self.path else found.path)

    def _is_exempt(self, found: Difference, origins: Origins) -> bool:
        return not origins.blocks.isdisjoint(self._unsure) or found.is_under(self.ignored)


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
        return (not is_rebuilt or shown.alters(found.path)) and held.is_held(found)

    return [
        found
        for found in differences(after(shown), after(real), is_held)
        if existing is None or plain(dig(existing, found.path)) != plain(found.new)
    ]


def _other_actions(
    shown: Change, real: Change, reviewed: Reviewed, topology: Topology
) -> Iterator[Difference]:
    """The held arguments that a real change's actions have otherwise than the shown one's."""
    then = invoked(shown)
    for action, now in invoked(real).items():
        if action in then:
            held = HeldValues(parse_address(real.address), reviewed, topology, action)
            yield from differences(then[action], now, held.is_held, held.path)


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

"""Whether a state that is read back after a write is what that write alone would leave."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

from tfstage.changes import DESTRUCTIVE, Item, address_of, deposed_key
from tfstage.engine.events import Log, Output
from tfstage.engine.plan import decode, dig, untyped
from tfstage.engine.state import Objects, State, StoredObject
from tfstage.graph.address import Address, parse_address

_BUILDS = ("create", "update", "replace", "recreate", "rerun")


def unexplained_by_edit(pushed: State, after: State, imported: Collection[Address] = ()) -> list[str]:
    """The objects and outputs in which a state differs from the one that was pushed.

    `imported` is what the engine was to add by itself.
    """
    changed = [
        address for address, _ in _differing(pushed.objects(), after.objects()) if address not in imported
    ]
    return _named(changed, [] if imported else _differing_outputs(pushed.outputs, after))


def unexplained_by_apply(prior: Objects, items: Sequence[Item], log: Log, after: State) -> list[str]:
    """The objects and outputs of a state that an apply does not explain.

    `prior` is what the plan's refresh found. Only the plan's own objects may differ from it.
    """
    found = after.objects()
    own = {(address_of(i), deposed_key(i)) for i in items if i.action in (*_BUILDS, *DESTRUCTIVE, "forget")}
    changed = [
        address
        for address, key in _differing(prior, found)
        if (address, key) not in own
        and not (key and (address, "") in own)  # a replacement deposes its object
    ]
    if log.errors:
        return _named(changed, [])
    return _named([*changed, *_undone(items, log, found)], _differing_outputs(log.outputs, after))


def _undone(items: Sequence[Item], log: Log, found: Objects) -> Iterator[Address]:
    """The plan's own objects that are not as a successful apply left them."""
    named = (done for done in log.completed if done.id_key == "id" and done.id_value != "<sensitive>")
    ids = {parse_address(done.resource.addr): done for done in named}
    for item in items:
        if deposed_key(item):
            continue
        address = address_of(item)
        stored = found.get((address, ""))
        if item.action in ("delete", "forget") and stored:
            yield address
        elif item.action in _BUILDS:
            stored_id = dig(decode(stored.attributes), ["id"]) if stored and address in ids else None
            if (
                not stored
                or stored.tainted
                or (isinstance(stored_id, str) and stored_id != ids[address].id_value)
            ):
                yield address


def _differing(expected: Objects, found: Objects) -> list[tuple[Address, str]]:
    return [slot for slot in expected.keys() | found.keys() if not _same(expected.get(slot), found.get(slot))]


def _same(one: StoredObject | None, other: StoredObject | None) -> bool:
    if not (one and other):
        return False
    return one == other or (
        one.tainted == other.tainted and untyped(decode(one.attributes)) == untyped(decode(other.attributes))
    )


def _differing_outputs(expected: dict[str, Output] | None, after: State) -> list[str]:
    """The names of the outputs that are not as expected.

    Events leave out sensitive values, and the apply of some destroy plans gives no outputs at all.
    """
    if expected is None:
        return []

    def values(outputs: dict[str, Output]) -> dict[str, Any]:
        return {name: None if one.sensitive else decode(one.value) for name, one in outputs.items()}

    old, new = values(expected), values(after.outputs)
    return [name for name in old.keys() | new.keys() if old.get(name) != new.get(name)]


def _named(addresses: Sequence[Address], outputs: Sequence[str]) -> list[str]:
    return sorted({*map(str, addresses), *(f"output.{name}" for name in outputs)})

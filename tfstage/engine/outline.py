"""Reads a plan's outline from its file: what it does to each object, without any value.

That takes milliseconds, where `show -json` must start every provider. The file's `tfplan` entry is a protobuf
message in a private format. So a plan with a version, a top-level field or a kind of change that is not known
here has no outline, and its JSON is read instead.
"""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from tfstage.catalog.hosts import has_deletion_policy
from tfstage.engine.archive import opened, read_entry
from tfstage.engine.journal import is_stop
from tfstage.engine.plan import Change, Delta, Plan
from tfstage.errors import TfstageError
from tfstage.graph.address import parse_address

Message = defaultdict[int, list[Any]]  # the values of each field, by its number

# These numbers are those of planfile.proto in both engines.
_FORMAT = 3
_VERSION, _VARIABLES, _CHANGES, _TARGETS, _EXCLUDES, _DRIFT = 1, 2, 3, 5, 6, 18
# The other known fields of a plan hold no change of an object, and no invocation of an action.
_KNOWN = {_VERSION, _VARIABLES, _CHANGES, _TARGETS, _EXCLUDES, _DRIFT, 4, *range(13, 23), 25, 26, 28}
_DEPOSED, _DELTA, _REASON, _ADDRESS, _PREVIOUS_ADDRESS = 7, 9, 12, 13, 14
_ACTION, _IMPORTING = 1, 5
_NAME, _VALUE, _PACKED = 1, 2, 1
_ACTIONS = {
    0: ("no-op",),
    1: ("create",),
    2: ("read",),
    3: ("update",),
    5: ("delete",),
    6: ("delete", "create"),
    7: ("create", "delete"),
    8: ("forget",),
}
_REASONS = {
    1: "replace_because_tainted",
    2: "replace_by_request",
    3: "replace_because_cannot_update",
    4: "delete_because_no_resource_config",
    5: "delete_because_wrong_repetition",
    6: "delete_because_count_index",
    7: "delete_because_each_key",
    8: "delete_because_no_module",
    9: "replace_by_triggers",
    10: "read_because_config_unknown",
    11: "read_because_dependency_pending",
    12: "delete_because_no_move_target",
    13: "read_because_check_nested",
}
_NUMBER, _BYTES = 0, 2  # the only two of protobuf's wire types that the format uses


class Outline(NamedTuple):
    """What a plan's file tells without the providers' schemas."""

    plan: Plan
    variables: dict[str, Any]  # those that were given, only for masking: a number may have become a text


def read_outline(plan_file: Path) -> Outline | None:
    """None if only the plan's JSON can tell, as when the file is encrypted."""
    try:
        with opened(plan_file) as archive:
            plan = _message(memoryview(read_entry(archive, "tfplan")))
        if plan[_VERSION] != [_FORMAT] or not _KNOWN.issuperset(plan):
            return None
        changes, drift = list(_changes(plan[_CHANGES])), list(_changes(plan[_DRIFT]))
        variables = dict(map(_variable, plan[_VARIABLES]))
    except (TfstageError, LookupError, TypeError, ValueError, msgspec.DecodeError):
        return None
    if any(change.destroys and has_deletion_policy(change.type) for change in changes):
        return None  # A value decides whether that deletes the object or only forgets it.
    found = Plan(
        resource_changes=sorted(changes, key=lambda change: change.address),
        resource_drift=[change for change in drift if change.action != "no-op"],
        complete=not (plan[_TARGETS] or plan[_EXCLUDES]),
    )
    return Outline(found, variables)


def _variable(data: memoryview) -> tuple[str, Any]:
    """A variable's name and value. That is in MessagePack, with its type in front unless it is null."""
    entry = _message(data)
    typed = msgspec.msgpack.decode(_message(entry[_VALUE][-1])[_PACKED][-1])
    return _text(entry, _NAME), typed and typed[1]


def _changes(entries: list[memoryview]) -> Iterator[Change]:
    for entry in map(_message, entries):
        text, delta = _text(entry, _ADDRESS), _message(entry[_DELTA][-1])
        address = parse_address(text)
        if is_stop(text) or address.resource.startswith("ephemeral."):
            continue
        actions = _ACTIONS[_number(delta, _ACTION)]
        if not address.managed and actions != ("read",):  # A data source's old result is dropped.
            continue
        previous, reason = _text(entry, _PREVIOUS_ADDRESS), _number(entry, _REASON)
        yield Change(
            text,
            Delta(actions, importing={} if delta[_IMPORTING] else None),
            "managed" if address.managed else "data",
            address.type,
            "" if previous == text else previous,
            _text(entry, _DEPOSED),
            _REASONS[reason] if reason else "",
        )


def _text(message: Message, field: int) -> str:
    return str(message[field][-1], "utf-8") if message[field] else ""


def _number(message: Message, field: int) -> int:
    return int(message[field][-1]) if message[field] else 0


def _message(data: memoryview) -> Message:
    found: Message = defaultdict(list)
    at, end = 0, len(data)
    while at < end:
        key, at = _varint(data, at)
        field, wire_type = key >> 3, key & 7
        number, at = _varint(data, at)
        if wire_type == _NUMBER:
            found[field].append(number)
        elif wire_type == _BYTES and at + number <= end:
            found[field].append(data[at : at + number])
            at += number
        else:
            raise ValueError(wire_type)
    return found


def _varint(data: memoryview, at: int) -> tuple[int, int]:
    """The number at a place, and the place after it. Each byte has seven of its bits, the lowest first."""
    if data[at] < 0x80:  # Nearly all are that short.
        return data[at], at + 1
    number = 0
    for shift in range(0, 70, 7):
        byte, at = data[at], at + 1
        number |= (byte & 0x7F) << shift
        if byte < 0x80:
            return number, at
    raise ValueError(number)

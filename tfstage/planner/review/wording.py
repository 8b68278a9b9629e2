"""Says how a plan departs from the review."""

import json
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

from tfstage.graph.address import parse_address
from tfstage.planner.review.differences import UNKNOWN, Difference, Masked

_MOST_ATTRIBUTES = 20
_MOST_LINES = 12
_LONGEST_VALUE = 200

Departures = Mapping[str, Sequence[Difference]]  # by address


def described(departures: Departures) -> str:
    """Each attribute, with the value that was reviewed and the one that it would get."""
    every = [(address, found) for address in sorted(departures) for found in departures[address]]
    lines = [line for address, found in every[:_MOST_ATTRIBUTES] for line in _lines(address, found)]
    more = [f"and {len(every) - _MOST_ATTRIBUTES} more"] if len(every) > _MOST_ATTRIBUTES else []
    return "\n".join(f"  {line}" for line in (*lines, *more))


def ignore_lines(departures: Departures, root: str) -> str:
    """The part of stages.yaml that exempts these departures."""
    prefix = "" if root == "." else f"{root}:"
    entries = {
        f"{prefix}{parse_address(address).block}.{found.attribute}"
        for address, some in departures.items()
        for found in some
    }
    listed = (
        f"      - {json.dumps(entry, ensure_ascii=False)}" for entry in sorted(entries)[:_MOST_ATTRIBUTES]
    )
    return "\n".join(["  review:", "    ignore:", *listed])


def _lines(address: str, found: Difference) -> Iterator[str]:
    from difflib import unified_diff

    old, new = found.old, found.new
    if not (isinstance(old, str) and isinstance(new, str) and "\n" in old.strip() + new.strip()):
        hidden = isinstance(old, Masked) or isinstance(new, Masked)
        values = "(sensitive value)" if hidden else f"{_text(old)} -> {_text(new)}"
        yield f"{address}.{found.attribute}: {values}"
        return
    yield f"{address}.{found.attribute}:"
    diff = islice(unified_diff(old.splitlines(), new.splitlines(), n=0), 2, None)
    changed = [f"  {line[0]} {line[1:]}" for line in diff if not line.startswith("@@")]
    yield from changed[:_MOST_LINES]
    if len(changed) > _MOST_LINES:
        yield f"  and {len(changed) - _MOST_LINES} more lines"


def _text(value: Any) -> str:
    """A value as a message shows it. A structure is not spelt out, since a part of it may be sensitive."""
    if value is UNKNOWN:
        return "(known after apply)"
    if isinstance(value, dict | list):
        return "{...}" if isinstance(value, dict) else "[...]"
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= _LONGEST_VALUE else "(a long value)"

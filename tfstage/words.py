"""Phrases that many messages share."""

import shlex
from collections.abc import Iterable

_MOST_LISTED = 20


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def listed(lines: Iterable[str]) -> str:
    """Sorted and indented, and cut short if there are many."""
    every = sorted(lines)
    more = [f"and {len(every) - _MOST_LISTED} more"] if len(every) > _MOST_LISTED else []
    return "\n".join(f"  {line}" for line in (*every[:_MOST_LISTED], *more))


def state_rm(addresses: Iterable[str], program: str = "tfstage") -> str:
    return f"{program} state rm {shlex.join(sorted(addresses))}"


def duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}h{minutes}m" if hours else f"{minutes}m{rest}s" if minutes else f"{rest}s"

"""Tells whether two values differ only in the time of their plans and the places of their checkouts."""

import os
import re
from collections.abc import Sequence
from typing import Any

from tfstage.graph.model import Origins

Moves = Sequence[tuple[str, str]]  # folders as the review had them, each with where it is now

_TIME = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ"


def moves_between(then: Sequence[str], now: Sequence[str]) -> Moves | None:
    """Pair the folders of two checkouts, and those above them. None says that the first are not known."""
    if not then:
        return None
    moves = []
    for old, new in zip(then, now, strict=False):
        while old.strip("/"):
            moves.append((old, new.rstrip("/")))
            old, new = os.path.dirname(old), os.path.dirname(new)  # noqa: PTH120
    return moves if any(old != new for old, new in moves) else []


def only_varies(old: Any, new: Any, origins: Origins, moves: Moves | None) -> bool:
    """Whether `new` is `old` at another time or in another checkout.

    A time or a path that a function has made unrecognisable, as a hash does, excuses the whole value.
    """
    if origins.placed and moves is None:
        return True
    moves, text = moves or (), old if isinstance(old, str) else ""
    hides_time = origins.timed and not re.search(_TIME, text)
    hides_place = origins.placed and bool(moves) and not any(place in text for place, _ in moves)
    if origins.reshaped and (hides_time or hides_place):
        return True
    parts = [re.escape(place) for place in sorted({place for place, _ in moves}, key=len, reverse=True)]
    parts += [_TIME] if origins.timed else []
    if not (parts and text and isinstance(new, str)):
        return False
    pieces = re.split(f"({'|'.join(parts)})", text)
    pattern = (_now(piece, moves) if at % 2 else re.escape(piece) for at, piece in enumerate(pieces))
    return bool(re.fullmatch("".join(pattern), new))


def _now(piece: str, moves: Moves) -> str:
    """A pattern for what may now stand for a time or a path. A path may also have been a literal one."""
    if not piece.startswith("/"):
        return _TIME
    paths = {piece, *(new + piece.removeprefix(old) for old, new in moves if piece.startswith(old))}
    return f"(?:{'|'.join(map(re.escape, sorted(paths)))})"

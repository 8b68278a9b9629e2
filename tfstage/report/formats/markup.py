"""Markdown pieces that keep foreign text literal, and a way to cut a document without breaking them.

Foreign text always goes in a code span or a fence: backslashes would not stop mentions, issue links or emoji.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

CUT_NOTE = "_Cut to fit. The log has the rest._\n"
_LONGEST_SPAN = 500
_FIRST_ROWS = 10


class Passage(NamedTuple):
    """A part of a document that stays well formed with only its first rows. Lower ranks get room first."""

    head: str
    rows: Sequence[str] = ()
    tail: str = ""
    rank: int = 0  # of the head, the tail and the first few rows
    rest_rank: int = 0  # of the other rows


def code(text: str) -> str:
    """Format one line of text as a code span. A very long line loses its middle."""
    text = _visible(text)
    if len(text) > _LONGEST_SPAN:
        text = f"{text[: _LONGEST_SPAN // 2]}…{text[-_LONGEST_SPAN // 2 :]}"
    if not text.strip():
        return ""
    ticks = "`" * (_longest_ticks(text) + 1)
    pad = " " if text[0] in "` " or text[-1] in "` " else ""
    return f"{ticks}{pad}{text}{pad}{ticks}"


def table_row(*cells: str) -> str:
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def table(caption: str, columns: Sequence[str], rows: Sequence[Sequence[str]]) -> Passage:
    head = f"{caption}\n\n{table_row(*columns)}\n{'|---' * len(columns)}|"
    return Passage(head, [table_row(*row) for row in rows])


def fenced(before: str, text: str, after: str = "") -> Passage:
    """Put `text` in a code fence that none of its lines can close."""
    lines = [_visible(line.expandtabs(4)) for line in re.split(r"\r?\n", text.strip("\r\n"))]
    fence = "`" * max(3, _longest_ticks(text) + 1)
    return Passage(f"{before}\n\n{fence}text", lines, f"{fence}\n\n{after}" if after else fence)


def fit(blocks: Sequence[Passage], limit: int) -> str:
    """Join the blocks in order, cut to at most `limit` bytes of UTF-8.

    The result so has at most as many characters of any kind.
    """
    whole = "".join(_text(block, len(block.rows)) for block in blocks).removesuffix("\n")
    if _size(whole) <= limit:
        return whole
    room = limit - _size(CUT_NOTE)
    if room < 0:
        return ""
    shown: dict[int, int] = {}
    claims = [(block.rank, at, _FIRST_ROWS) for at, block in enumerate(blocks)]
    claims += [(block.rest_rank, at, len(block.rows)) for at, block in enumerate(blocks)]
    for _, at, wanted in sorted(claims):
        block = blocks[at]
        count = shown.get(at, 0)
        cost = 0 if at in shown else _size(_text(block, 0))
        for row in block.rows[count:wanted]:
            if cost + _size(row) + 1 > room:
                break
            cost, count = cost + _size(row) + 1, count + 1
        if cost <= room and (count or not block.rows):
            shown[at], room = count, room - cost
    return "".join(_text(blocks[at], shown[at]) for at in sorted(shown)) + CUT_NOTE


def _text(block: Passage, count: int) -> str:
    text = "\n".join([block.head, *block.rows[:count], *([block.tail] if block.tail else [])])
    rest = len(block.rows) - count
    return f"{text}\n\n_… and {rest} more._\n\n" if rest else f"{text}\n\n"


def _size(text: str) -> int:
    return len(text.encode())


def _longest_ticks(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)


def _visible(text: str) -> str:
    """Spell out line breaks, terminal escapes and direction overrides, as in `\\x1b`."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)

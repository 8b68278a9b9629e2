"""A short diff of one Kubernetes object, with one line for each value that changes."""

import json
import re
from collections.abc import Iterator
from difflib import unified_diff
from itertools import zip_longest
from typing import Any, NamedTuple

from tfstage.engine.plan import dig
from tfstage.planner.charts.lookups import NOT_SHOWN, LookupFilter
from tfstage.planner.charts.manifests import IDENTITY_PATHS, Manifest
from tfstage.planner.charts.secrecy import Secrecy, Steps, is_secret_data
from tfstage.words import HIDDEN, counted

_MOST_LINES = 12
_LONGEST_VALUE = 100
_VERSION_LABELS = ("helm.sh/chart", "app.kubernetes.io/version", "chart")


class _Leaf(NamedTuple):
    value: Any
    is_secret: bool


def diff_of(
    before: Manifest | None, after: Manifest, secrecy: Secrecy, lookups: LookupFilter
) -> tuple[str, ...]:
    """The lines for a new or changed object. Images come first, and metadata last."""
    old, new = dict(_leaves(before, ())) if before else {}, dict(_leaves(after, ()))
    changed = [
        steps
        for steps in old | new
        if old.get(steps) != new.get(steps) and (before or steps not in IDENTITY_PATHS)
    ]
    notable = [steps for steps in changed if not ("labels" in steps and steps[-1] in _VERSION_LABELS)]
    if before and changed and not notable:
        return ("# only its version labels",)
    notable.sort(key=lambda steps: (steps[-1] != "image", "metadata" in steps))
    lines = [
        line
        for steps in notable[:_MOST_LINES]
        for line in _lines(steps, old.get(steps), new.get(steps), secrecy, lookups)
    ]
    is_cut = len(lines) > _MOST_LINES or len(notable) > _MOST_LINES
    return (
        *lines[:_MOST_LINES],
        *([f"# cut short: {counted(len(notable), 'value')} in all"] if is_cut else []),
    )


def _leaves(
    value: Any, steps: tuple[str | int, ...], *, is_secret: bool = False
) -> Iterator[tuple[tuple[str | int, ...], _Leaf]]:
    """Each value with its path. The items of a list go by their names, where each has its own."""
    if isinstance(value, dict) and value:
        for key, inner in value.items():
            yield from _leaves(inner, (*steps, key), is_secret=is_secret or is_secret_data(value, key))
    elif isinstance(value, list) and value:
        names = [dig(item, ["name"]) for item in value]
        is_named = len({name for name in names if isinstance(name, str)}) == len(value)
        for at, item in enumerate(value):
            rest = {key: inner for key, inner in item.items() if key != "name"} if is_named else item
            yield from _leaves(rest, (*steps, names[at] if is_named else at), is_secret=is_secret)
    elif value is not None:
        yield steps, _Leaf(value, is_secret)


def _lines(
    steps: Steps, old: _Leaf | None, new: _Leaf | None, secrecy: Secrecy, lookups: LookupFilter
) -> list[str]:
    sign, path = "~" if old and new else "+" if new else "-", _path(steps, secrecy)
    sides = [leaf for leaf in (old, new) if leaf]
    if any(leaf.is_secret for leaf in sides) or not secrecy.may_show(steps):
        return [f"{sign} {path} = {HIDDEN}"]
    texts = [leaf.value if isinstance(leaf.value, str) else json.dumps(leaf.value) for leaf in sides]
    if any("\n" in text for text in texts):
        before, after = (
            leaf.value.splitlines() if leaf and isinstance(leaf.value, str) else [] for leaf in (old, new)
        )
        rows = [row for row in list(unified_diff(before, after, n=0, lineterm=""))[2:] if row[0] != "@"]

        def shown_row(row: str) -> str:
            is_shown = lookups.may_show(steps, row[1:])
            return f"    {row[0]} {_row(row[1:], secrecy) if is_shown else NOT_SHOWN}"

        return [f"{sign} {path}:", *map(shown_row, rows[:_MOST_LINES])]
    masked = list(map(secrecy.value, texts))
    start = next((at for at, pair in enumerate(zip_longest(*masked)) if len(set(pair)) > 1), 0)
    texts = [
        one if lookups.may_show(steps, text) else NOT_SHOWN for text, one in zip(texts, masked, strict=True)
    ]
    shown = (
        _short(text, start) if isinstance(leaf.value, str) and text not in (HIDDEN, NOT_SHOWN) else text
        for leaf, text in zip(sides, texts, strict=True)
    )
    return [f"{sign} {path} = {' -> '.join(shown)}"]


def _row(text: str, secrecy: Secrecy) -> str:
    """One line of a text that has several, such as a file in a config map."""
    return _short(secrecy.value(text), 0) if secrecy.may_show([re.split("[:=]", text)[0].strip()]) else HIDDEN


def _path(steps: Steps, secrecy: Secrecy) -> str:
    def spelt(step: str | int) -> str:
        text = step if isinstance(step, int) else secrecy.name(step)
        return f".{text}" if re.fullmatch(r"[A-Za-z_][\w-]*", str(text)) else f"[{json.dumps(text)}]"

    return "".join(map(spelt, steps)).removeprefix(".")


def _short(text: str, start: int) -> str:
    """A text in quotes. Of a long one, that is the part around `start`."""
    start = max(0, min(start - _LONGEST_VALUE // 2, len(text) - _LONGEST_VALUE))
    end = start + _LONGEST_VALUE
    return (
        f"{'...' * bool(start)}{json.dumps(text[start:end], ensure_ascii=False)}{'...' * (end < len(text))}"
    )

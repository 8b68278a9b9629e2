"""A short diff of one Kubernetes object, with one line for each value that changes."""

import json
import re
from collections.abc import Iterator
from difflib import unified_diff
from itertools import zip_longest
from typing import Any, NamedTuple

from tfstage.planner.charts.manifests import IDENTITY_PATHS, Manifest, Steps, as_text, children
from tfstage.planner.charts.public import NOT_SHOWN, Public
from tfstage.planner.charts.secrecy import Secrecy, is_a_credential, is_secret_data
from tfstage.words import HIDDEN, counted

_MOST_LINES = 12
_LONGEST_VALUE = 100
_VERSION_LABELS = ("helm.sh/chart", "app.kubernetes.io/version", "chart")


class _Leaf(NamedTuple):
    value: Any
    is_secret: bool


def diff_of(before: Manifest | None, after: Manifest, secrecy: Secrecy, public: Public) -> tuple[str, ...]:
    """The lines for a new or changed object. Images come first, and metadata last."""
    if not public:
        return ("# no diff, since its chart could not be rendered without secrets",)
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
    lines = list[str]()
    for steps in notable:
        group = _lines(steps, old.get(steps), new.get(steps), secrecy, public)
        lines += () if group[0] in lines else group  # Keys that are not shown read alike.
        if len(lines) > _MOST_LINES:
            return (*lines[:_MOST_LINES], f"# cut short: {counted(len(notable), 'value')} in all")
    return tuple(lines)


def _leaves(value: Any, steps: Steps, *, is_secret: bool = False) -> Iterator[tuple[Steps, _Leaf]]:
    """Each value with its path."""
    inner = list(children(value))
    if not inner and value is not None:
        yield steps, _Leaf(value, is_secret)
    for step, one in inner:
        if isinstance(value, dict):
            yield from _leaves(one, (*steps, step), is_secret=is_secret or is_secret_data(value, str(step)))
        else:  # The path has an item's name.
            rest = one if isinstance(step, int) else {key: one[key] for key in one if key != "name"}
            yield from _leaves(rest, (*steps, step), is_secret=is_secret)


def _lines(
    steps: Steps, old: _Leaf | None, new: _Leaf | None, secrecy: Secrecy, public: Public
) -> tuple[str, ...]:
    sign = "~" if old and new else "+" if new else "-"
    public_steps = tuple(step for at, step in enumerate(steps, 1) if public.has_place(steps[:at]))
    if public_steps != steps:
        return (f"{sign} {_path(public_steps, secrecy)}{'.' * bool(public_steps)}{NOT_SHOWN}",)
    head, sides = f"{sign} {_path(steps, secrecy)}", [leaf.value for leaf in (old, new) if leaf]
    if any(leaf and leaf.is_secret for leaf in (old, new)) or is_a_credential(steps):
        return (f"{head} = {HIDDEN}",)

    def masked(text: str) -> str:
        return secrecy.value(text) if public.has_text(steps, text) else NOT_SHOWN

    def row(text: str) -> str:
        """One line of a text that has several, such as a file in a config map."""
        return HIDDEN if is_a_credential((re.split("[:=]", text)[0].strip(),)) else _short(masked(text), 0)

    if any("\n" in as_text(value) for value in sides):
        before, after = (as_text(leaf.value).splitlines() if leaf else [] for leaf in (old, new))
        rows = [one for one in list(unified_diff(before, after, n=0, lineterm=""))[2:] if one[0] != "@"]
        return (f"{head}:", *(f"    {one[0]} {row(one[1:])}" for one in rows[:_MOST_LINES]))
    texts = [masked(as_text(value)) for value in sides]
    start = next((at for at, pair in enumerate(zip_longest(*texts)) if len(set(pair)) > 1), 0)
    shown = (
        _short(text, start) if isinstance(one, str) else text for one, text in zip(sides, texts, strict=True)
    )
    return (f"{head} = {' -> '.join(shown)}",)


def _path(steps: Steps, secrecy: Secrecy) -> str:
    def part(step: str | int) -> str:
        text = step if isinstance(step, int) else secrecy.name(step)
        return f".{text}" if re.fullmatch(r"[A-Za-z_][\w-]*", str(text)) else f"[{json.dumps(text)}]"

    return "".join(map(part, steps)).removeprefix(".")


def _short(text: str, start: int) -> str:
    """A text in quotes. Of a long one, that is the part around `start`."""
    if text in (HIDDEN, NOT_SHOWN):
        return text
    start = max(0, min(start - _LONGEST_VALUE // 2, len(text) - _LONGEST_VALUE))
    end = start + _LONGEST_VALUE
    return (
        f"{'...' * bool(start)}{json.dumps(text[start:end], ensure_ascii=False)}{'...' * (end < len(text))}"
    )

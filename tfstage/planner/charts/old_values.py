"""Decides which of a release's present values may be shown.

A dry run answers no `lookup`, but the installed release was rendered against the cluster. So any of its texts
may hold the data of any Secret there, and nothing tells which. Such a text is shown only if each of its words
is also in the dry run or in the release's inputs.
"""

import re
from collections.abc import Sequence
from typing import Any

from tfstage.engine.plan import leaves
from tfstage.planner.charts.manifests import IDENTITY, INPUTS, Manifest, Revision
from tfstage.planner.charts.secrecy import Steps, is_plain
from tfstage.words import HIDDEN

NOT_SHOWN = "(not shown)"

_SELECTED_BY = {*IDENTITY, ("metadata", "labels")}
_WORD = re.compile(r"""[^\s:/=,;"'\[\]{}]+""")
_TELLS_NOTHING = re.compile(r"true|false|\d{1,5}")  # The numbers are counts and ports.


class OldValues:
    """What may be shown of the objects that a release has before a change."""

    def __init__(self, sides: Sequence[Revision], rendered: Sequence[Manifest]) -> None:
        inputs = [side.attributes.get(key) for side in sides for key in INPUTS]
        self._known = {word for text in leaves([inputs, [*rendered], HIDDEN]) for word in _WORD.findall(text)}

    def may_show(self, steps: Steps, text: str) -> bool:
        words = _WORD.findall(text)
        return is_plain(steps) or all(word in self._known or _TELLS_NOTHING.fullmatch(word) for word in words)

    def for_a_policy(self, value: Any, steps: Steps = ()) -> Any:
        """A copy of an object with only those values, and with the names and labels that rules select by."""
        if steps in _SELECTED_BY:
            return value
        if isinstance(value, dict):
            return {key: self.for_a_policy(inner, (*steps, key)) for key, inner in value.items()}
        if isinstance(value, list):
            return [self.for_a_policy(inner, (*steps, at)) for at, inner in enumerate(value)]
        is_shown = value is None or isinstance(value, bool) or self.may_show(steps, str(value))
        return value if is_shown else NOT_SHOWN

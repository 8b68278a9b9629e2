"""Keeps out of what is shown the values that a chart may have looked up in the cluster.

A template's `lookup` can copy any Secret there to any place, and nothing tells where it has. So a text is
shown only if each of its words is also in the release's inputs, in an object's name, or in a dry run that
answered no `lookup`.
"""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from tfstage.engine.plan import leaves
from tfstage.planner.charts.manifests import IDENTITY_PATHS, RELEASE_INPUTS, Manifest, Revision
from tfstage.planner.charts.secrecy import Steps, is_plain

NOT_SHOWN = "(not shown)"

_WORD = re.compile(r"""[^\s:/=,;"'\[\]{}]+""")
_TELLS_NOTHING = re.compile(r"true|false|\d{0,5}")  # Such a number is a count or a port.


class LookupFilter:
    """Tells which values of one release's objects no `lookup` can have given."""

    def __init__(self, before: Revision, after: Revision, rendered: Sequence[Manifest]) -> None:
        inputs = [side.attributes.get(key) for side in (before, after) for key in RELEASE_INPUTS]
        # The dry run of provider 2, where `metadata` is a list, does ask the cluster.
        is_offline = isinstance(before.attributes.get("metadata"), dict)
        identities = [list(one) for side in (before, after) for one in side.objects or ()]
        texts = leaves([inputs, identities, [*rendered] if is_offline else []])
        self._known = {word for text in texts for word in _WORD.findall(text)}

    def may_show(self, steps: Steps, text: str) -> bool:
        unknown = " ".join(word for word in _WORD.findall(text) if word not in self._known)
        return is_plain(steps) or bool(_TELLS_NOTHING.fullmatch(unknown))

    def unshown(self, value: Any, steps: Steps = ()) -> Iterator[str]:
        """The texts in an object that may not be shown."""
        if isinstance(value, dict | list):
            for step, inner in value.items() if isinstance(value, dict) else enumerate(value):
                yield from self.unshown(inner, (*steps, step))
        elif (
            type(value) in (str, int) and steps not in IDENTITY_PATHS and not self.may_show(steps, str(value))
        ):
            yield str(value)

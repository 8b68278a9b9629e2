"""Tells which keys and values of a release's objects are public, and so may be shown.

A chart can put a sensitive value, or a Secret that it has looked up, at any place and in any form. So only
what the chart also has at the same place, when it is rendered without its secrets, counts as public.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from tfstage.engine.plan import dig
from tfstage.planner.charts.manifests import IDENTITY_PATHS, Manifest, Revision, Steps, as_text, children

NOT_SHOWN = "(not shown)"

_VERSION = re.compile(r"\d+(?:\.\d+)+")
_ANY_VERSION = "\n"  # No line has that.


class Public:
    """What one release's chart renders without secrets, before and after a change."""

    def __init__(self, templated: Iterable[Manifest], installed: Revision) -> None:
        self._lines = defaultdict[Steps, set[str]](set)  # by place
        for manifest in templated:
            self._learn(manifest, ())
        # A local chart has only its new files left to render. The state still tells its old versions.
        metadata = installed.attributes.get("metadata")
        metadata = metadata[0] if metadata and isinstance(metadata, list) else metadata
        versions = _VERSION.findall(f"{dig(metadata, ['version'])} {dig(metadata, ['app_version'])}")
        self._old_versions = {*versions, *(".".join(one.split(".")[:2]) for one in versions)}

    def __bool__(self) -> bool:
        return bool(self._lines)

    def has_place(self, steps: Steps) -> bool:
        return _place(steps) in self._lines or any(steps == path[: len(steps)] for path in IDENTITY_PATHS)

    def has_text(self, steps: Steps, text: str) -> bool:
        known = self._lines.get(_place(steps), set())
        lines = text.splitlines()
        return steps in IDENTITY_PATHS or all(not known.isdisjoint(self._forms(line)) for line in lines)

    def part_of(self, value: Any, steps: Steps = ()) -> Any:
        """A copy of an object, in which each key and value that is not public is replaced."""
        if not (inner := list(children(value))):
            return value if self.has_text(steps, as_text(value)) else NOT_SHOWN
        parts = [
            (step, self.part_of(one, (*steps, step))) if self.has_place((*steps, step)) else (NOT_SHOWN,) * 2
            for step, one in inner
        ]
        return dict(parts) if isinstance(value, dict) else [part for _, part in parts]

    def _learn(self, value: Any, steps: Steps) -> None:
        known, inner = self._lines[_place(steps)], list(children(value))
        for line in () if inner else as_text(value).splitlines():
            known |= {line, _VERSION.sub(_ANY_VERSION, line)}
        for step, one in inner:
            self._learn(one, (*steps, step))

    def _forms(self, line: str) -> Iterator[str]:
        """A line as it is, and with any version in place of the installed chart's own."""
        yield line
        yield _VERSION.sub(lambda found: _ANY_VERSION if found[0] in self._old_versions else found[0], line)


def _place(steps: Steps) -> Steps:
    """A path without the positions in its lists, which shift when an item needs a secret."""
    return tuple(step if isinstance(step, str) else 0 for step in steps)

"""Keeps secrets out of what is shown of a release's objects.

A chart can put a sensitive value anywhere, and in any form. So where a release has one, a diff has only the
paths that change, and the few values that a reviewer most needs, unless a secret occurs in those.
"""

import base64
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from contextlib import suppress
from typing import Any
from urllib.parse import quote_plus

import yaml

from tfstage.engine.plan import dig, leaves, marked
from tfstage.planner.charts.manifests import Manifest, Release, hashed

HIDDEN = "(sensitive value)"
_INPUTS = ("name", "namespace", "chart", "version", "values", "set", "set_list", "postrender")
_PLAIN = ("image", "replicas", "storage", "storageClassName", "cpu", "memory", "type")
_SECRET_KEYS = ("data", "stringData")
_WHOLE_WORD = 6  # A shorter secret is found only where it stands by itself.
# The pieces of a text that may be a secret by themselves, widest first.
_WORDS = [
    re.compile(pattern, re.S)
    for pattern in (r".{6,}", r"[^\s\"']{6,}", r"[^\s\"':@,;&?]{6,}", r"[\w+/-]{6,}=*", r"[\w-]{6,}")
]

Steps = Sequence[str | int]


class Secrecy:
    """What may be shown of one release, given that release and its objects before and after a change."""

    def __init__(self, sides: Sequence[Release], objects: Iterable[Manifest]) -> None:
        given = {text for side in sides for text in _sensitive_inputs(side)}
        # No plan has a write-only value, nor one that Helm has kept from an earlier revision.
        self._has_unknown_ones = any(
            side.attributes.get("set_wo_revision")
            or side.attributes.get("reuse_values")
            or side.attributes.get("status") not in (None, "deployed")
            for side in sides
        )
        self._has_any = bool(given) or self._has_unknown_ones
        # The provider leaves `stringData` as it is, and has only a hash of each value in `data`.
        self._stored = {text for one in objects for text in _secret_data(one)}
        inputs = {part for side in sides for text in leaves(_inputs(side)) for part in _parts(text)}
        stored = {
            text for text in (*self._stored, *filter(self._is_stored, inputs)) if len(text) >= _WHOLE_WORD
        }
        self._given, self._all = _pattern(given), _pattern(given | stored)

    def name(self, text: str) -> str:
        """Mask a name or a key. That a chart also stores it in a Secret does not make it one."""
        return self._given.sub(HIDDEN, text)

    def value(self, text: str) -> str:
        text = self._all.sub(HIDDEN, text)
        for words in _WORDS if self._stored else ():
            text = words.sub(lambda found: HIDDEN if self._is_stored(found[0]) else found[0], text)
        return text

    def _is_stored(self, text: str) -> bool:
        """Whether a text is a value in a Secret's `data`, in plain or in base64."""
        forms = [text]
        with suppress(ValueError):
            forms.append(base64.b64decode(text, validate=True).decode())
        return any(base64.b64encode(hashed(form).encode()).decode() in self._stored for form in forms)

    def may_show(self, steps: Steps) -> bool:
        """Whether the value at this place in an object may be shown, once it has been masked."""
        is_plain = (
            steps[0] == "spec" and steps[-1] in _PLAIN and not {"annotations", "labels"}.intersection(steps)
        )
        return not self._has_any or (is_plain and not self._has_unknown_ones)

    def whole(self, value: Any) -> Any:
        """A copy of an object for a policy, without a Secret's data or any secret that can be found in it."""
        if isinstance(value, list):
            return list(map(self.whole, value))
        if not isinstance(value, dict):
            return self.value(value) if isinstance(value, str) else value
        return {
            self.name(key): dict.fromkeys(map(self.name, inner), HIDDEN)
            if is_secret_data(value, key)
            else self.whole(inner)
            for key, inner in value.items()
        }


def is_secret_data(parent: Mapping[str, Any], key: str) -> bool:
    """Whether a key holds the data of a Secret, which may stand inside another object."""
    return parent.get("kind") == "Secret" and key in _SECRET_KEYS and isinstance(parent[key], dict)


def _secret_data(value: Any) -> Iterator[str]:
    if isinstance(value, list):
        yield from (text for inner in value for text in _secret_data(inner))
    elif isinstance(value, dict):
        for key, inner in value.items():
            yield from leaves(inner) if is_secret_data(value, key) else _secret_data(inner)


def _inputs(side: Release) -> list[Any]:
    return [side.attributes.get(key) for key in ("values", "set", "set_list")]


def _sensitive_inputs(side: Release) -> set[str]:
    found = [part for key in _INPUTS for part in marked(side.attributes.get(key), dig(side.sensitive, [key]))]
    texts = leaves(_without_names([*found, side.attributes.get("set_sensitive")]))
    return {part for text in texts for part in _parts(text)}


def _parts(text: str) -> Iterator[str]:
    """A text, each of its lines without Helm's escapes and, if it is YAML, each of its values."""
    yield text
    yield from (line.strip() for line in re.sub(r"\\(.)", r"\1", text).splitlines())
    with suppress(yaml.YAMLError, ValueError, RecursionError):
        yield from leaves(yaml.load(text, yaml.BaseLoader)) - {"true", "false", "null"}


def _without_names(part: Any) -> Any:
    """The values of `set` entries, where the whole entries are marked."""
    if isinstance(part, list):
        return list(map(_without_names, part))
    return part["value"] if isinstance(part, dict) and "value" in part else part


def _pattern(secrets: Set[str]) -> re.Pattern[str]:
    forms = sorted({form for text in secrets for form in _forms(text) if form.strip()}, key=len, reverse=True)
    spelt = (
        re.escape(f) if len(f) >= _WHOLE_WORD else rf"(?<![^\W_]){re.escape(f)}(?![^\W_])" for f in forms
    )
    return re.compile("|".join(spelt) or "(?!)", re.I)


def _forms(text: str) -> Iterator[str]:
    """A text as it is, in a URL, in JSON, and in base64 by itself or at any place in a longer one."""
    data = text.encode(errors="replace")
    yield from (
        text,
        quote_plus(data),
        json.dumps(text, ensure_ascii=False)[1:-1],
        base64.b64encode(data).decode(),
    )
    for offset in range(3) if len(text) >= _WHOLE_WORD else ():
        yield base64.b64encode(bytes(offset) + data).decode()[
            (offset * 4 + 2) // 3 : (offset + len(data)) * 4 // 3
        ]

"""Finds the secrets that tfstage knows in a release's objects: its sensitive values, and its Secrets' data.

That is all that guards an object's name. A diff must also be public (`public.py`).
"""

import base64
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import groupby
from typing import Any

import yaml

from tfstage.engine.plan import dig, leaves, marked
from tfstage.planner.charts.manifests import Manifest, Revision, Steps
from tfstage.words import HIDDEN

_NAMES = ("name", "namespace", "chart", "version")
_CREDENTIAL = re.compile(
    r"pass(w|ph|$)|secret(?!s|name|(key)?ref)|token|credential|authoriz|(api|access|private)_?key", re.I
)
_RUN = 8  # So many letters and digits in a row give a secret away, however the chart has cut or joined it.
_SHORT = 4  # A shorter secret is found only where it stands by itself.


class _Finder:
    """Finds secrets in a text, whatever their case and punctuation, and also in base64."""

    def __init__(self, secrets: Iterable[str], run: int) -> None:
        self._pieces = defaultdict[int, set[str]](set)  # by length
        for form in {_letters(form) for secret in secrets for form in _forms(secret)} - {""}:
            size = min(len(form), run)
            self._pieces[size].update(form[at : at + size] for at in range(len(form) - size + 1))

    def masked(self, text: str) -> str:
        if not self._pieces:
            return text
        places = [at for at, sign in enumerate(text) if sign.isalnum()]
        letters, hidden = _letters(text), set[int]()
        for size, pieces in self._pieces.items():
            for at in (at for at in range(len(letters) - size + 1) if letters[at : at + size] in pieces):
                start, end = places[at], places[at + size - 1] + 1
                if size >= _SHORT or not (text[start - 1 : start].isalnum() or text[end : end + 1].isalnum()):
                    hidden.update(range(start, end))
        parts = groupby(enumerate(text), lambda pair: pair[0] in hidden) if hidden else ()
        return (
            "".join(HIDDEN if is_hidden else "".join(sign for _, sign in part) for is_hidden, part in parts)
            or text
        )


class Secrecy:
    """Masks the secrets of one release, given that release and its objects before and after a change."""

    def __init__(self, sides: Sequence[Revision], objects: Iterable[Manifest]) -> None:
        given = {text for side in sides for text in sensitive_inputs(side)}
        # A release has only a hash of each value in `data`. The output of `helm_template` has the value.
        stored = long_enough(text for one in objects for text in _secret_data(one))
        stored |= {word for text in stored for word in words_in(text) if len(word) >= _RUN}  # as in a URL
        self._in_names = _Finder(given, _RUN)
        self._given, self._in_secrets = _Finder(long_enough(given), _RUN), _Finder(stored, 2 * _RUN)

    def name(self, text: str) -> str:
        """Mask a name or a key. That a chart also stores it in a Secret does not make it one."""
        return self._in_names.masked(text)

    def value(self, text: str) -> str:
        """Mask a public value. A very short secret is in that only by chance."""
        return HIDDEN.join(map(self._in_secrets.masked, self._given.masked(text).split(HIDDEN)))

    def masked_object(self, value: Any) -> Any:
        if isinstance(value, list):
            return list(map(self.masked_object, value))
        if isinstance(value, dict):
            return {self.name(key): self.masked_object(inner) for key, inner in value.items()}
        text = self.value(str(value))
        return value if text == str(value) or value is None or isinstance(value, bool) else text


def without_secret_data(value: Any) -> Any:
    """A copy of an object in which each Secret has only its keys."""
    if not isinstance(value, dict):
        return list(map(without_secret_data, value)) if isinstance(value, list) else value
    return {
        key: dict.fromkeys(inner, HIDDEN) if is_secret_data(value, key) else without_secret_data(inner)
        for key, inner in value.items()
    }


def long_enough(secrets: Iterable[str]) -> set[str]:
    """The secrets that can be told from other text."""
    return {text for text in secrets if len(text) >= _SHORT}


def words_in(text: str) -> list[str]:
    """The parts between the signs that join a URL or a setting, and between any signs."""
    return [*re.split(r"""[\s:/@=,;&<>"']""", text), *re.findall(r"\w+", text)]


def is_a_credential(steps: Steps) -> bool:
    """Whether a place is named like one. A chart may repeat only a part of one of its Secrets there."""
    return any(_CREDENTIAL.search(str(step)) for step in steps[-2:])


def is_secret_data(parent: Mapping[str, Any], key: str) -> bool:
    """Whether a key holds the data of a Secret, which may stand inside another object."""
    return parent.get("kind") == "Secret" and key in ("data", "stringData") and isinstance(parent[key], dict)


def _secret_data(value: Any) -> Iterator[str]:
    if isinstance(value, list):
        yield from (text for inner in value for text in _secret_data(inner))
    elif isinstance(value, dict):
        for key, inner in value.items():
            if not is_secret_data(value, key):
                yield from _secret_data(inner)
            else:
                yield from leaves(inner) if key == "stringData" else _decoded(leaves(inner))


def _decoded(texts: Iterable[str]) -> Iterator[str]:
    for text in texts:
        with suppress(ValueError):
            yield base64.b64decode(text).decode()


def sensitive_inputs(side: Revision) -> set[str]:
    """Each sensitive text that a release is given. Those that the plan shows as its names are none."""

    def sensitive(*keys: str) -> list[Any]:
        return [part for key in keys for part in marked(side.attributes.get(key), dig(side.sensitive, [key]))]

    entries = _values_of([*sensitive("set", "set_list"), side.attributes.get("set_sensitive")])
    found = {part for text in leaves(entries) for part in (text, *re.split(r"[{},]", text))}
    for document in leaves(sensitive("values")):
        try:
            found |= long_enough(leaves(yaml.load(document, yaml.BaseLoader)))
        except (yaml.YAMLError, RecursionError):
            found.add(document)
    shown = {str(side.attributes.get(key)) for key in _NAMES}
    return (found - shown - {"true", "false", "null"}) | leaves(sensitive(*_NAMES, "postrender"))


def _values_of(part: Any) -> Any:
    """The values of `set` entries, where the whole entries are marked."""
    if isinstance(part, list):
        return list(map(_values_of, part))
    return part["value"] if isinstance(part, dict) and "value" in part else part


def _letters(text: str) -> str:
    return "".join(sign.lower()[0] for sign in text if sign.isalnum())


def _forms(text: str) -> Iterator[str]:
    """A text as it is, and in base64 by itself or at any place in a longer one."""
    data = text.encode(errors="replace")
    yield text
    yield from [base64.b64encode(data).decode()] if _letters(text) else ()
    for offset in range(3) if len(text) > _SHORT else ():
        yield base64.b64encode(bytes(offset) + data).decode()[
            (offset * 4 + 2) // 3 : (offset + len(data)) * 4 // 3
        ]

"""Keeps sensitive values out of text."""

import json
import re
import shlex
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from typing import Any

from tfstage.graph.address import quote

_HIDDEN = "(sensitive value)"
_SHORTEST = 6  # masking shorter values would mangle ordinary words
_INSTANCE_KEYS = ("index", "resource_key")  # where plan JSON and events repeat an address's key


class Secrets:
    """Sensitive values that pass through tfstage, and that an engine may not know to be sensitive."""

    def __init__(self) -> None:
        self._texts: frozenset[str] = frozenset()
        self._keys: frozenset[str] = frozenset()  # hidden only as instance keys, but at any length
        self._compiled: tuple[frozenset[str], frozenset[str], re.Pattern[str]] | None = None

    def __bool__(self) -> bool:
        return bool(self._texts or self._keys)

    def add(self, value: object) -> None:
        parts = {part.strip() for text in _texts_in(value) for part in (text, *text.splitlines())}
        self._texts |= {part for part in parts if len(part) >= _SHORTEST}

    def add_input(self, value: object) -> None:
        """One that the engine takes for an ordinary value, and so also lets be a for_each key."""
        self.add(value)
        self._keys |= set(_texts_in(value, keys=True))

    def mask(self, text: str) -> str:
        return self._pattern().sub(_HIDDEN, text) if self else text

    def mask_json(self, value: Any, keep: Collection[str] = ()) -> Any:
        """Every string, except under the keys in `keep`."""
        if isinstance(value, list):
            return [self.mask_json(inner, keep) for inner in value]
        if not isinstance(value, dict):
            return self.mask(value) if isinstance(value, str) else value
        hidden = {
            key for key in _INSTANCE_KEYS if isinstance(value.get(key), str) and value[key] in self._keys
        }
        return {
            key: inner if key in keep else _HIDDEN if key in hidden else self.mask_json(inner, keep)
            for key, inner in value.items()
        }

    def found_in(self, addresses: Iterable[str]) -> list[str]:
        """Those that these addresses give away."""
        text = "\n".join(addresses) if self else ""
        keys = {key for key in self._keys if f"[{quote(key)}]" in text}
        return sorted(keys | {secret for secret in self._texts if quote(secret)[1:-1] in text})

    def _pattern(self) -> re.Pattern[str]:
        texts, keys, compiled = self._texts, self._keys, self._compiled
        if not compiled or compiled[:2] != (texts, keys):
            spelt = sorted({form for text in texts for form in _spellings(text)}, key=len, reverse=True)
            in_brackets = (rf'(?<=\["){re.escape(quote(key)[1:-1])}(?="\])' for key in keys)
            self._compiled = compiled = (
                texts,
                keys,
                re.compile("|".join([*in_brackets, *map(_secret, spelt)])),
            )
        return compiled[2]


def _texts_in(value: object, *, keys: bool = False) -> Iterator[str]:
    if isinstance(value, dict):
        value = [*(value if keys else ()), *value.values()]
    if isinstance(value, list):
        yield from (text for inner in value for text in _texts_in(inner, keys=keys))
    elif isinstance(value, str) or type(value) is int:
        yield str(value)
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):  # a diff takes JSON text apart
        with suppress(ValueError, RecursionError):
            yield from _texts_in(json.loads(value), keys=keys)


def _spellings(text: str) -> set[str]:
    """As it is, in HCL, in JSON, and in an address that a printed command quotes for the shell."""
    in_hcl = quote(text)[1:-1]
    return {
        text,
        in_hcl,
        json.dumps(text)[1:-1],
        json.dumps(text, ensure_ascii=False)[1:-1],
        shlex.quote(f"[{in_hcl}]")[2:-2],
    }


def _secret(text: str) -> str:
    """A plain word counts only by itself, so that a user named postgres does not hide postgresql_role."""
    return rf"(?<![\w.]){text}(?!\w|\.\w)" if text.isalpha() else re.escape(text)

"""Keeps sensitive values out of text."""

import json
import re
import shlex
import threading
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import Any

from tfstage.graph.address import quote
from tfstage.words import HIDDEN

_SHORTEST = 6  # masking shorter values would mangle ordinary words


class Secrets:
    """Sensitive values that pass through tfstage. An engine may quote one, as in a provisioner's error."""

    def __init__(self) -> None:
        self._texts: frozenset[str] = frozenset()
        self._compiled: tuple[frozenset[str], re.Pattern[str]] | None = None
        self._lock = threading.Lock()

    def __bool__(self) -> bool:
        return bool(self._texts)

    def add(self, value: object) -> None:
        """Remember a sensitive value, so that it is masked from now on."""
        parts = {part.strip() for text in _texts_in(value) for part in (text, *text.splitlines())}
        with self._lock:
            self._texts |= {part for part in parts if len(part) >= _SHORTEST}

    def mask(self, text: str) -> str:
        return self._pattern().sub(HIDDEN, text) if self._texts else text

    def mask_json(self, value: Any, keep: Collection[str] = (), *, keys: bool = False) -> Any:
        """Mask every string of a JSON value, except under the keys in `keep`."""
        if isinstance(value, list):
            return [self.mask_json(inner, keep, keys=keys) for inner in value]
        if not isinstance(value, dict):
            return self.mask(value) if isinstance(value, str) else value
        masked = {}
        for key, inner in value.items():
            holds_values = keys or key == "value"  # Below that, the keys are the configuration's own.
            shown = inner if key in keep and not keys else self.mask_json(inner, keep, keys=holds_values)
            masked[self.mask(key) if keys else key] = shown
        return masked

    def _pattern(self) -> re.Pattern[str]:
        texts, compiled = self._texts, self._compiled
        if not compiled or compiled[0] is not texts:
            spelt = sorted({form for text in texts for form in _spellings(text)}, key=len, reverse=True)
            self._compiled = compiled = texts, re.compile("|".join(map(_secret, spelt)))
        return compiled[1]


def _texts_in(value: object) -> Iterator[str]:
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        yield from (text for inner in value for text in _texts_in(inner))
    elif isinstance(value, str) or type(value) is int:
        yield str(value)
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):  # a diff takes JSON text apart
        with suppress(ValueError, RecursionError):
            yield from _texts_in(json.loads(value))


def _spellings(text: str) -> set[str]:
    """Return the ways in which a secret may be spelt in output.

    They are: as it is, in HCL, in Python's and Go's JSON, and in an address that is quoted for the shell.
    """
    in_hcl, in_json = quote(text)[1:-1], json.dumps(text, ensure_ascii=False)[1:-1]
    return {
        text,
        in_hcl,
        json.dumps(text)[1:-1],
        in_json,
        re.sub("[&<>\u2028\u2029]", lambda found: f"\\u{ord(found[0]):04x}", in_json),
        shlex.quote(f"[{in_hcl}]")[2:-2],
    }


def _secret(text: str) -> str:
    """Return the regular expression that finds one secret.

    A plain word counts only by itself, so that a user named postgres does not hide postgresql_role.
    """
    return rf"(?<![\w.]){text}(?!\w|\.\w)" if text.isalpha() else re.escape(text)

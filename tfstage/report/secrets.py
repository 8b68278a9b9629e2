"""Keeps sensitive values out of text."""

import re

_SHORTEST_SECRET = 6  # masking shorter values would mangle ordinary words


class Secrets:
    """Sensitive values that pass through tfstage, and that an engine may not know to be sensitive."""

    def __init__(self) -> None:
        self._texts: set[str] = set()
        self._pattern: re.Pattern[str] | None = None

    def add(self, value: object) -> None:
        if isinstance(value, str):
            fresh = {part.strip() for part in (value, *value.splitlines())}
            fresh |= {part.replace("\\", "\\\\").replace('"', '\\"') for part in fresh}
            self._texts = self._texts | {text for text in fresh if len(text) >= _SHORTEST_SECRET}
            self._pattern = None
        for inner in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
            self.add(inner)

    def __bool__(self) -> bool:
        return bool(self._texts)

    def mask(self, text: str) -> str:
        if not self._texts:
            return text
        pattern = self._pattern = self._pattern or re.compile(
            "|".join(map(_secret, sorted(self._texts, key=len, reverse=True)))
        )
        return pattern.sub("(sensitive value)", text)


def _secret(text: str) -> str:
    """A plain word counts only by itself, so that a user named postgres does not hide postgresql_role."""
    return rf"(?<![\w.]){text}(?!\w|\.\w)" if text.isalpha() else re.escape(text)

"""Durations as Terraform writes them: 500ms, 90s, 1h30m."""

import re

from tfstage.errors import TfstageError

_SECONDS = {"ms": 0.001, "s": 1.0, "m": 60.0, "h": 3600.0}
_PART = r"([0-9]{1,9}(?:\.[0-9]{1,9})?) ?(ms|s|m|h) ?"
_LONGEST = 365 * 24 * 3600

PATTERN = f"^(?:0|(?:{_PART})+)$"


def parse_duration(text: str) -> float:
    """Return a duration in seconds. A number other than 0 needs a unit."""
    if not re.fullmatch(PATTERN, text.strip()):
        raise TfstageError(
            f"{text!r} is not a duration", "Write a number and a unit (ms, s, m or h), such as 90s or 1h30m."
        )
    seconds = sum((float(number) * _SECONDS[unit] for number, unit in re.findall(_PART, text)), 0.0)
    if seconds > _LONGEST:
        raise TfstageError(f"{text!r} is too long a duration", "The limit is one year.")
    return seconds

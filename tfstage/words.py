"""Phrases that many messages share."""

from collections.abc import Iterable

HIDDEN = "(sensitive value)"
MOST_LISTED = 20
_MOST_NAMES_LISTED = 12


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def listed(lines: Iterable[str]) -> str:
    """Join lines into a sorted and indented list, which is cut short if it is long."""
    return "\n".join(f"  {line}" for line in first_of(sorted(lines)))


def first_of(lines: list[str], most: int = MOST_LISTED) -> list[str]:
    """The first lines, and one that counts the rest."""
    return [*lines[:most], f"and {len(lines) - most} more"] if len(lines) > most else lines


def duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    if hours:
        return f"{hours}h{minutes}m"
    if minutes:
        return f"{minutes}m{rest}s"
    return f"{rest}s"


def suggest(name: str, valid: Iterable[str]) -> str:
    """A sentence that offers the nearest valid name or, where none is near, lists them."""
    from difflib import get_close_matches

    names = {known.lower(): known for known in sorted(valid)}
    if not names:
        return "There is none to choose from."
    nested = [known for known in names if known.endswith(f".{name.lower()}")]  # its module was left out
    if near := nested or get_close_matches(name.lower(), names, n=1):
        return f'Did you mean "{names[near[0]]}"?'
    listed = ", ".join(list(names.values())[:_MOST_NAMES_LISTED])
    rest = len(names) - _MOST_NAMES_LISTED
    return f"Choose from: {listed}" + (f" and {rest} more." if rest > 0 else ".")

"""pydantic's findings, reworded for the person who edits the file. They never quote its input."""

from typing import get_args

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from tfstage.errors import TfstageError
from tfstage.settings.document import key_name
from tfstage.settings.model import Keys, OnReplace, Settings, Until, section_keys

_MOST_LISTED = 10
_MAPPING = "a mapping of `key: value` lines"
_EXPECTED = {
    "dict_type": _MAPPING,
    "dataclass_type": _MAPPING,
    "tuple_type": "a list, such as [a, b]",
    "string_type": "a single value",
}
_NEVER_TEXT = ("version", "attempts", "delay", "max_delay", "timeout")
_FOUND = {dict: "a mapping", list: "a list", str: "text", type(None): "nothing"}


def explain(invalid: ValidationError, source: Settings) -> TfstageError:
    """Make an error for the first fault in the file, with the next faults listed in its detail."""
    faults: dict[Keys, ErrorDetails] = {}
    for fault in invalid.errors(include_url=False):
        faults.setdefault(tuple(key for key in fault["loc"] if key != "[key]"), fault)
    places = sorted(faults, key=source.line)
    first, *others = (_fault(keys, faults[keys], source) for keys in places[: _MOST_LISTED + 1])
    if others:
        listed = [f"  line {other.line}: {other.summary}. {other.detail}" for other in others]
        if unlisted := len(places) - len(others) - 1:
            listed.append(f"  and {unlisted} more")
        first.detail += "\n\nAlso in this file:\n" + "\n".join(listed)
    return first


def _fault(keys: Keys, fault: ErrorDetails, source: Settings) -> TfstageError:
    kind = fault["type"]
    if kind == "unexpected_keyword_argument":
        return source.unknown(keys, "key", key_name(str(keys[-1])), section_keys(keys[:-1]))
    if kind == "literal_error":
        if isinstance(fault["input"], str):
            what, words = ("phase", Until) if keys[-1] == "until" else ("on_replace mode", OnReplace)
            return source.unknown(keys, what, fault["input"], get_args(words))
        return source.error(keys, f"Wrong type for {_place(keys)}", f"Expected {fault['ctx']['expected']}.")
    if kind in _EXPECTED:
        found = _FOUND[type(fault["input"])]
        if kind == "string_type" and fault["input"] is not None and keys[-1] not in _NEVER_TEXT:
            found += ". If it is meant as text, put it in quotes"
        return source.error(
            keys, f"Wrong type for {_place(keys)}", f"Expected {_EXPECTED[kind]}; found {found}."
        )
    reason = fault["ctx"]["error"] if kind == "value_error" else f"{fault['msg'].replace('Input', 'It', 1)}."
    return source.error(keys, f"Invalid {_place(keys)}", str(reason))


def _place(keys: Keys) -> str:
    """Spell a place in the file for a message, such as `retry.transient[1]`.

    A name under `env` or `backend_config` is left out, since it may be part of a secret.
    """
    if len(keys) == 4 and keys[2] in ("env", "backend_config"):
        return f"entry in {_place(keys[:3])}"
    text = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in keys)
    return text.removeprefix(".") or "the top level"

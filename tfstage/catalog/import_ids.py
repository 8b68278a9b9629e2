"""The import ID of an object that a create found already there. The formats are in import_ids.yaml."""

import re
from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import Any

from tfstage.catalog.data import load

_FIELD = re.compile(r"\{([\w.]+)(?:\|(\w+))?\}")
_NOTHING_TO_IMPORT = ("object is being deleted", "cannot be imported into the current release")


def import_id(resource_type: str, planned: Mapping[str, Any], message: str) -> str | None:
    """Work out an existing object's import ID from its planned values and the error, or return None.

    `planned` is the plan's `after`. An attribute that it lacks is unknown, and is never guessed.
    """
    message = " ".join(message.split())
    if any(text in message for text in _NOTHING_TO_IMPORT):
        return None
    rule = _rule_for(resource_type)
    found = re.search(rule.get("message", ""), message, re.IGNORECASE)
    named = {name: text for name, text in (found.groupdict() if found else {}).items() if text}
    values = {**planned, **{name: planned.get(name) or text for name, text in named.items()}}
    return next(filter(None, (_fill(template, values) for template in rule.get("formats", ()))), None)


def how_to_find(resource_type: str) -> str:
    lister = _rule_for(resource_type, having="find").get("find")
    where = f"`{lister}` lists such objects" if lister else "Look the object up in its own service"
    return f"{where}, and the provider's page for {resource_type} gives the ID's format, under Import."


def _rule_for(resource_type: str, having: str = "formats") -> Mapping[str, Any]:
    for rule in load("import_ids"):
        if having in rule and any(fnmatchcase(resource_type, pattern) for pattern in rule["types"]):
            return dict(rule)
    return {}


def _fill(template: str, values: Mapping[str, Any]) -> str | None:
    def field(found: re.Match[str]) -> str:
        value = _attribute(values, found[1]) or found[2]
        if not isinstance(value, str):
            raise LookupError(found[1])
        return value

    try:
        return _FIELD.sub(field, template)
    except LookupError:
        return None


def _attribute(value: Any, path: str) -> Any:
    for step in path.split("."):
        if isinstance(value, Mapping):
            value = value[step]
        elif isinstance(value, list) and step.isdigit():
            value = value[int(step)]
        else:
            raise LookupError(path)
    return value

"""Whether a replaced object can exist beside its successor, or has to give up its name first."""

import re
from collections.abc import Callable

from tfstage.catalog.hosts import host_type
from tfstage.engine.plan import Change, decode
from tfstage.graph.address import Address


def keeps_unique_name(host: Address, change: Change) -> bool:
    """Whether the plan shows that a host keeps a name, and its scope, which no two hosts can share."""
    known = host_type(host.type)
    if not (known and known.unique):
        return False
    has_a_name = bool((decode(change.change.before) or {}).get(known.unique[0]))
    return has_a_name and not any(change.alters([attribute]) for attribute in known.unique)


def can_exist_beside(change: Change, turns_out_new: Callable[[str], bool]) -> bool:
    """Whether the plan shows that a successor is another object, and does not need the old one's name.

    `turns_out_new` is asked of each attribute that forces the replacement and is unknown. If all of those
    come out as they were, deleting the old object would delete its successor too.
    """
    old = decode(change.change.before) or {}
    identifier = str(old.get("id") or "")
    changed = [
        old.get(attribute)
        for attribute in {path[0] for path in change.change.replace_paths or () if path}
        if not change.leaves_unknown([attribute]) or turns_out_new(attribute)
    ]
    # An ID such as ROLE:POLICY shows that the name is unique only within something that changes.
    if any(isinstance(value, str) and re.search(r"\w", value) and value in identifier for value in changed):
        return True
    names = [
        key for key, value in old.items() if value and key != "id" and (key == "name" or value == identifier)
    ]
    return bool(changed) and all(change.alters([name]) for name in names)

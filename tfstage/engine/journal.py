"""How the journal is stored in a state: as marks on objects, and as a stop for plain runs.

A mark is a made-up address among an object's stored `dependencies`. It moves with its object, and the engine
drops it in the very write that replaces or updates the object. So the journal cannot be out of date, wherever
a run dies.

The stop is two entries that depend on each other. An untargeted plan would delete both, and so ends with
`Error: Cycle:` and their addresses. Everything that reads the engine's output leaves them out. They also hold
a copy of the marks, because `state mv` erases all dependencies of each object that depends on the moved one.
"""

import hashlib
import json
from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple, cast, get_args

from tfstage.errors import TfstageError
from tfstage.graph.address import Address

VERSION = 1
STOP_MODULE = "module.tfstage_unfinished"
_STOP_NAMES = ("a_staged_run_has_not_finished", "run_tfstage_apply")
_MARK_START = "module.tfstage_journal_"

MarkKind = Literal[
    "parked",  # tfstage has parked this object
    "replace",  # this object is to be replaced, once its cause has changed
    "tainted",  # tfstage has tainted this object, because its cause was about to change
    "cause",  # others wait for this object to change, and it has not yet
    "rest",  # the upgrade of this host goes no further than the token says
    "abandoned",  # a rollback has given this host up, and the token has the rest that its upgrade had
]


class Mark(NamedTuple):
    """One entry of the journal. An object and its cause have marks with the same token."""

    kind: MarkKind
    token: str = ""

    def __str__(self) -> str:
        return f"{_MARK_START}{VERSION}.terraform_data.{self.kind}_{self.token}"


PARKED = Mark("parked")


def is_mark(dependency: str) -> bool:
    return dependency.startswith(_MARK_START)


def parse_mark(dependency: str) -> Mark:
    version, _, name = dependency.removeprefix(_MARK_START).partition(".terraform_data.")
    kind, _, token = name.partition("_")
    if version != str(VERSION) or kind not in get_args(MarkKind):
        raise TfstageError(
            "A newer tfstage has left an unfinished run in this state",
            f"This one reads version {VERSION} of the journal. Upgrade tfstage, and run the command again.",
        )
    return Mark(cast(MarkKind, kind), token)


def stops_plain_runs(mark: Mark, address: Address) -> bool:
    """Whether a plain run could do harm while an object has this mark.

    The engine itself handles a taint. A person may have moved a parked object back by hand.
    """
    return mark.kind == "replace" or (
        mark.kind in ("parked", "rest", "abandoned") and address != address.unparked
    )


def copy_key(address: Address, attributes: Any) -> str:
    """The name of one very object in the stop's copy of the marks. It does not give the object's ID away."""
    identifier = attributes.get("id") if isinstance(attributes, dict) else None
    return hashlib.sha256(f"{address} {identifier}".encode()).hexdigest()[:16]


def copied_marks(stop_attributes: Any) -> dict[str, list[str]]:
    """The marks that a stop has a copy of, by `copy_key`."""
    copy: dict[str, list[str]] = json.loads((stop_attributes.get("input") or {}).get("value") or "{}")
    return copy


def is_stop(address: str) -> bool:
    return address.startswith(f"{STOP_MODULE}.")


def is_stop_error(summary: str, detail: str) -> bool:
    return summary.startswith("Cycle") and STOP_MODULE in f"{summary} {detail}"


def mentions_journal(state: bytes) -> bool:
    """Whether a state may have a journal. This is much cheaper than decoding the state."""
    return _MARK_START.encode() in state or STOP_MODULE.encode() in state


def stop_resources(marks: Mapping[str, Sequence[str]]) -> list[dict[str, Any]]:
    """The two entries of the stop, as elements of a state's `resources`. `marks` are by `copy_key`."""
    attributes = {"id": f"journal-{VERSION}", "input": {"value": json.dumps(marks), "type": "string"}}
    return [
        {
            "module": STOP_MODULE,
            "mode": "managed",
            "type": "terraform_data",
            "name": name,
            "provider": 'provider["terraform.io/builtin/terraform"]',
            "instances": [
                {
                    "schema_version": 0,
                    "attributes": attributes,
                    "dependencies": [f"{STOP_MODULE}.terraform_data.{other}"],
                }
            ],
        }
        for name, other in (_STOP_NAMES, reversed(_STOP_NAMES))
    ]


def without_journal(value: Any) -> Any:
    """A copy of plan JSON that has neither the stop nor any mark."""
    if isinstance(value, dict):
        return {key: without_journal(inner) for key, inner in value.items()}
    if not isinstance(value, list):
        return value
    return [without_journal(inner) for inner in value if not _is_of_the_journal(inner)]


def _is_of_the_journal(element: Any) -> bool:
    if isinstance(element, dict):
        return is_stop(f"{element.get('address')}.")
    return isinstance(element, str) and is_mark(element)

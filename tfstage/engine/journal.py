"""How the journal is stored in a state: as marks on objects, and as a stop for plain runs.

A mark is a made-up address among an object's stored `dependencies`. It moves with its object, and the engine
drops it in the very write that replaces or updates the object. So the journal cannot be out of date, wherever
a run dies.

The stop is two entries that depend on each other. An untargeted plan would delete both, and so ends with
`Error: Cycle:` and their addresses. Everything that reads the engine's output leaves them out.
"""

from collections.abc import Iterable
from typing import Any, Literal, NamedTuple, cast, get_args

from tfstage.errors import TfstageError

VERSION = 1
STOP_MODULE = "module.tfstage_unfinished"
_STOP_NAMES = ("a_staged_run_has_not_finished", "run_tfstage_apply")
_MARK_START = "module.tfstage_journal_"

MarkKind = Literal[
    "parked",  # tfstage has parked this object
    "replace",  # this object is to be replaced, once its cause has changed
    "tainted",  # tfstage has tainted this object, because its cause was about to change
    "cause",  # others wait for this object to change, and it has not yet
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


def needs_stop(marks: Iterable[Mark]) -> bool:
    """Whether a plain run could do harm. The engine itself takes care of a taint."""
    return any(mark.kind in ("parked", "replace") for mark in marks)


def is_stop(address: str) -> bool:
    return address.startswith(f"{STOP_MODULE}.")


def is_stop_error(summary: str, detail: str) -> bool:
    return summary.startswith("Cycle") and STOP_MODULE in f"{summary} {detail}"


def mentions_journal(state: bytes) -> bool:
    """Whether a state may have a journal. This is much cheaper than decoding the state."""
    return _MARK_START.encode() in state or STOP_MODULE.encode() in state


def stop_resources() -> list[dict[str, Any]]:
    """The two entries of the stop, as elements of a state's `resources`."""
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
                    "attributes": {"id": f"journal-{VERSION}"},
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

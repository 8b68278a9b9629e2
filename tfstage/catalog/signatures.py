"""What one error diagnostic means. The rules are in signatures.yaml."""

import re
from collections.abc import Sequence
from enum import StrEnum, auto
from functools import cache
from typing import NamedTuple

from tfstage.catalog.data import load

_FLAGS = re.IGNORECASE | re.MULTILINE


class Cause(StrEnum):
    """The kinds of error that tfstage treats differently."""

    STATE_NOT_SAVED = auto()
    ACTION = auto()  # an `action` block failed or did not run; a new plan would no longer hold it
    UNINITIALIZED = auto()
    UNCONFIGURED = auto()  # a provider ran without its connection
    UNKNOWN_KEYS = auto()  # count, for_each or an import ID is not known until apply
    MISSING_CRD = auto()
    CONDITION = auto()  # a precondition, postcondition, variable validation or prevent_destroy
    INVALID_MOVE = auto()  # the engine rejects a `moved` block
    EXISTS = auto()
    UNAUTHORIZED = auto()  # a Kubernetes token has expired, or is not accepted yet
    CONNECTION = auto()  # worth a retry only after a host changed
    TRANSIENT = auto()
    CRASH = auto()
    LOCKED = auto()
    STALE_PLAN = auto()
    PERMANENT = auto()
    UNKNOWN = auto()


class Lack(StrEnum):
    """What an error says is not there. A pending change may provide it, and a finished one may need time."""

    ANSWER = auto()  # of a server
    ACCESS = auto()  # to a server that answers
    KIND = auto()  # of Kubernetes object
    WEBHOOK = auto()
    FILE = auto()
    NAMESPACE = auto()
    VALUE = auto()  # An expression has met an empty list or a null.
    EMPTY_NETWORK = auto()
    PROVIDER = auto()  # The state has objects of a provider block that has left the configuration.


class Signature(NamedTuple):
    """What a known error means, and what to do about it."""

    cause: Cause
    reason: str = ""  # follows "retrying because"
    help: str = ""  # the next step
    attempts: int | None = None  # a cap on attempts in all
    rejects: str = ""  # the path of the argument that it is about
    may_leave_an_object: bool = True  # if it ends a create
    lacks: Lack | None = None
    name: str = ""  # of what it lacks, if the error has that


# The user's lists decide only what is retried: they change no staging, and no stop that prevents a loss.
_FIXED = {
    Cause.STATE_NOT_SAVED,
    Cause.ACTION,
    Cause.INVALID_MOVE,
    Cause.UNCONFIGURED,
    Cause.UNKNOWN_KEYS,
    Cause.MISSING_CRD,
}
_NEVER_RETRIED = {Cause.CONDITION, Cause.EXISTS, Cause.PERMANENT}
_RETRIED_IN_ITS_OWN_WAY = {Cause.UNAUTHORIZED, Cause.CRASH, Cause.LOCKED, Cause.STALE_PLAN}


class _Rule(NamedTuple):
    signature: Signature
    summary: str
    any: Sequence[str]
    all: Sequence[str]
    unless: Sequence[str]

    def matches(self, text: str) -> bool:
        def occurs(pattern: str) -> bool:
            return re.search(pattern, text, _FLAGS) is not None

        return (
            re.match(self.summary, text, _FLAGS) is not None
            and (not self.any or any(map(occurs, self.any)))
            and all(map(occurs, self.all))
            and not any(map(occurs, self.unless))
        )

    def signature_of(self, text: str) -> Signature:
        found = (re.search(pattern, text, _FLAGS) for pattern in self.any if "(?P<name>" in pattern)
        return self.signature._replace(name=next((one["name"] for one in found if one), ""))


def classify(
    summary: str, detail: str, transient: Sequence[str] = (), permanent: Sequence[str] = ()
) -> Signature:
    """Return the signature that says what an error means.

    `transient` and `permanent` are the user's substrings. Case and line wrapping are ignored.
    """
    text = f"{_one_line(summary)}\n{_one_line(detail)}"
    known = next((rule.signature_of(text) for rule in _rules() if rule.matches(text)), None)
    known = known or Signature(Cause.UNKNOWN, "the error is not a known one")
    if known.cause in _FIXED:
        return known
    if listed := _first_in(text, permanent):
        if known.cause in _NEVER_RETRIED:
            return known
        return known._replace(
            cause=Cause.PERMANENT, reason=f'stages.yaml lists "{listed}" as permanent', lacks=None
        )
    if (listed := _first_in(text, transient)) and known.cause not in _RETRIED_IN_ITS_OWN_WAY:
        return Signature(
            Cause.TRANSIENT, f'stages.yaml lists "{listed}" as transient', known.help, lacks=known.lacks
        )
    return known


def _one_line(text: str) -> str:
    return " ".join(text.split())


def _first_in(text: str, substrings: Sequence[str]) -> str:
    text = _one_line(text).casefold()
    return next((part for part in map(_one_line, substrings) if part and part.casefold() in text), "")


@cache
def _rules() -> list[_Rule]:
    return [
        _Rule(
            Signature(
                Cause(rule["cause"]),
                rule["reason"],
                rule.get("help", ""),
                rule.get("attempts"),
                rule.get("rejects", ""),
                rule.get("may_leave_an_object", rule["cause"] != Cause.PERMANENT),
                Lack(rule["lacks"]) if "lacks" in rule else None,
            ),
            summary=rule.get("summary", ""),
            any=rule.get("any", ()),
            all=rule.get("all", ()),
            unless=rule.get("unless", ()),
        )
        for rule in load("signatures")
    ]

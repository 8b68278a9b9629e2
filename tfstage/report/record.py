"""The record of one run. Every report is a view of it, and it holds no sensitive value."""

from collections.abc import Iterable
from typing import Literal

from msgspec import Struct

Action = Literal[
    "create",
    "update",
    "replace",
    "recreate",  # goes with its cluster or database, and is created again
    "rerun",  # a blind resource, replaced so that its work is done again
    "delete",
    "forget",  # leaves the state without being destroyed
    "move",
    "import",
    "unknown",  # not planned yet
]
Status = Literal["planned", "waiting", "applied", "failed", "not_started"]
Outcome = Literal[
    "no_changes",
    "planned",
    "applied",
    "refused",
    "retries_exhausted",
    "needs_person",
    "interrupted",
    "timed_out",
    "failed",
]

REPLACING = ("replace", "recreate", "rerun")
DESTRUCTIVE = (*REPLACING, "delete")


class Item(Struct, frozen=True):
    """What happens to one resource instance, or to a whole block whose instances are not known yet."""

    address: str
    action: Action
    reason: str = ""  # such as "region forces replacement"
    imported: bool = False


class Counts(Struct, frozen=True):
    """Totals as Terraform counts them: a replacement is one to add and one to destroy."""

    add: int = 0
    change: int = 0
    destroy: int = 0
    imported: int = 0
    forgotten: int = 0

    @classmethod
    def of(cls, items: Iterable[Item]) -> "Counts":
        listed = list(items)
        return cls(
            add=sum(item.action in ("create", *REPLACING) for item in listed),
            change=sum(item.action == "update" for item in listed),
            destroy=sum(item.action in DESTRUCTIVE for item in listed),
            imported=sum(item.imported for item in listed),
            forgotten=sum(item.action == "forget" for item in listed),
        )


class Problem(Struct, frozen=True):
    """An error or a warning, from the engine or from tfstage."""

    severity: Literal["error", "warning"]
    summary: str
    detail: str = ""
    address: str = ""
    file: str = ""  # relative to the folder that the command was typed in
    line: int = 0
    root: str = "."


class Retry(Struct, frozen=True):
    root: str
    attempt: int  # the one that failed, from 1
    reason: str
    delay_seconds: float


class Stage(Struct):
    name: str  # such as "infrastructure", "in-cluster" or "tear-down"
    status: Status
    items: list[Item]
    waits_for: str = ""  # why it is not planned yet
    diff: str = ""  # the engine's own rendering, without colour or a `Plan:` line
    seconds: float = 0.0


class RootRecord(Struct):
    name: str  # "." without `roots:`
    preview: list[Stage] = []  # the whole run as first shown
    stages: list[Stage] = []  # what was then carried out, in order
    status: Status = "not_started"
    backups: list[str] = []


class RunRecord(Struct):
    command: Literal["plan", "apply", "destroy", "adopt"]
    engine: str = ""  # such as "Terraform 1.15.5"
    outcome: Outcome = "failed"
    roots: list[RootRecord] = []
    applied: Counts = Counts()
    retries: list[Retry] = []
    problems: list[Problem] = []
    state_saved: bool = True
    next_command: str = ""
    seconds: float = 0.0

    @property
    def planned(self) -> Counts:
        return Counts.of(item for root in self.roots for stage in root.preview for item in stage.items)

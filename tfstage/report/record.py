"""The record of one run. Every report is a view of it, and it holds no sensitive value."""

from typing import Literal

from msgspec import Struct

from tfstage.changes import Counts, Problem, Stage, Status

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


class Retry(Struct, frozen=True):
    root: str
    attempt: int  # the one that failed, from 1
    reason: str
    delay_seconds: float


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

"""What the deciding code may know of a plan file, and of an engine that has failed."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Protocol

from tfstage.catalog.signatures import Cause
from tfstage.engine.events import Diagnostic, Log
from tfstage.engine.plan import Plan
from tfstage.engine.request import Request
from tfstage.errors import TfstageError


class PlanFile(Protocol):
    """A finished plan. Nothing here starts the engine, so the plan's values must be asked for."""

    @property
    def file(self) -> Path: ...

    @property
    def request(self) -> Request: ...

    @property
    def log(self) -> Log: ...

    @property
    def outline(self) -> Plan | None:
        """What the plan does to each object, without values. None if only its JSON can tell."""

    @property
    def made_in_this_run(self) -> bool:
        """Whether this run has made the plan. A saved one's log is empty, so its refresh is not known."""

    @property
    def written(self) -> bool:
        """Whether the engine wrote the plan file.

        A failed plan is written too, unless the configuration or the command line is invalid.
        """

    @property
    def may_have_journal(self) -> bool:
        """Whether the state that the plan was made from may have a journal.

        False means that it surely has none.
        """


class EngineFailed(TfstageError):
    """The engine reported errors."""

    is_of_an_apply = False

    def __init__(self, errors: Sequence[Diagnostic], warnings: Sequence[Diagnostic] = ()) -> None:
        super().__init__(errors[0].summary, errors[0].detail)
        self.errors, self.warnings = list(errors), warnings
        self.advice: list[str] = []  # what the run knows about them
        self.refreshed: Collection[str] = ()  # objects that the failed plan could still read

    @property
    def causes(self) -> set[Cause]:
        return {error.cause for error in self.errors}


def require_success(plan: PlanFile) -> None:
    if plan.log.errors:
        raise EngineFailed(plan.log.errors)

"""The errors that end a run with a message instead of a traceback."""

from collections.abc import Sequence


class TfstageError(Exception):
    """An expected failure. `summary` names the cause; `detail` explains it and gives the next step."""

    outcome = "failed"

    def __init__(self, summary: str, detail: str = "", *, file: str = "", line: int = 0) -> None:
        super().__init__(summary)
        self.summary, self.detail, self.file, self.line = summary, detail, file, line


class Refused(TfstageError):
    """A guard, or the lack of approval, stopped the run."""

    outcome = "refused"


class Cancelled(Refused):
    """The person at the prompt has not said yes."""


class NeedsPerson(TfstageError):
    """Running the same command again will not help."""

    outcome = "needs_person"


class ForeignWrite(NeedsPerson):
    """The state is not the one that the run's decisions rest on."""

    def __init__(self, evidence: str) -> None:
        super().__init__(
            "Someone else changed the state during this run",
            f"{evidence}\nWait until no other run is active. Then review a new plan, which may undo that.",
        )


class Interrupted(TfstageError):
    """A signal asked the run to stop."""

    outcome = "interrupted"

    def __init__(self) -> None:
        super().__init__("Interrupted", "No further stage or retry was started.")


class OutOfTime(TfstageError):
    """--max-duration has passed."""

    outcome = "timed_out"


class HostUnreachable(NeedsPerson):
    """A host does not answer, or does not let a provider in."""

    at_risk: Sequence[str] = ()  # the addresses of objects in it, if the host may yet answer
    urls: Sequence[str] = ()  # where it is silent


class NotApplied(TfstageError):
    """A root needs an output or a host that another root has not made yet."""


class OutOfMemory(NeedsPerson):
    """The process has met its memory limit."""

    def __init__(self) -> None:
        super().__init__(
            "tfstage ran out of memory",
            "The configuration, the plan or the state is too large for the limit, such as `ulimit -v`. Raise "
            "that, or split the root module.",
        )

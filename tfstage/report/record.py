"""The record of one run. Every report is a view of it, once `masked` has taken the sensitive values out."""

from collections.abc import Callable, Sequence
from typing import Any, Literal, TypeVar

from msgspec import Struct, convert, to_builtins
from msgspec.structs import replace

from tfstage.changes import Counts, Item, Problem, Stage, Status
from tfstage.remains import ChartObject, Charts, Remains
from tfstage.upgrades import Upgrade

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

Part = TypeVar("Part", bound=Struct)


class Retry(Struct, frozen=True):
    root: str
    attempt: int  # the one that failed, from 1
    reason: str
    delay_seconds: float


class RootRecord(Struct):
    """What was shown and what was done in one root."""

    name: str  # "." without `roots:`
    preview: list[Stage] = []  # the whole run as first shown
    stages: list[Stage] = []  # what was then carried out, in order
    status: Status = "not_started"
    backups: list[str] = []
    workspace: str = ""
    moves: dict[str, str] = {}  # the new address of each object that moves
    drift: dict[str, str] = {}  # by address: what was done outside, where that is why it changes
    charts: Charts = {}
    incomplete: dict[str, str] = {}  # the releases whose objects may be incomplete, each with the reason
    fingerprints: dict[str, int] = {}  # of the change that each release was last rendered for
    losses: list[str] = []  # what the preview loses for good, each in a few words
    remains: list[Remains] = []  # of each live cluster that it loses
    swept: list[Item] = []  # what went with a host that the run destroyed
    upgrades: list[Upgrade] = []  # those that are unfinished when the run ends

    def objects_of(self, item: Item) -> Sequence[ChartObject] | None:
        """The objects behind an item, if it is a release that was rendered. An install never is."""
        return None if item.action == "create" else self.charts.get(item.address)


class RunRecord(Struct):
    """What one command planned and did, and how it ended."""

    command: Literal["plan", "apply", "destroy", "adopt", "rollback"]
    engine: str = ""  # such as "Terraform 1.15.5"
    outcome: Outcome = "failed"
    roots: list[RootRecord] = []
    applied: Counts = Counts()
    retries: list[Retry] = []
    problems: list[Problem] = []
    state_saved: bool = True
    next_command: str = ""
    next_step: str = ""  # what a person must do before that command
    seconds: float = 0.0

    @property
    def planned(self) -> Counts:
        return Counts.of(*(stage for root in self.roots for stage in root.preview))


def masked(record: RunRecord, mask: Callable[[str], str]) -> RunRecord:
    """A copy in which all text that comes from a configuration or an engine has passed through `mask`."""

    def texts(part: Part, *names: str) -> Part:
        return replace(part, **{name: mask(getattr(part, name)) for name in names})

    def items(some: list[Item]) -> list[Item]:
        return [texts(item, "address", "reason") for item in some]

    def stages(some: list[Stage]) -> list[Stage]:
        return [
            replace(
                texts(stage, "waits_for", "diff"),
                items=items(stage.items),
                invokes=[texts(one, "address", "trigger") for one in stage.invokes],
            )
            for stage in some
        ]

    def pairs(some: dict[str, str]) -> dict[str, str]:
        return {mask(key): mask(value) for key, value in some.items()}

    return replace(
        texts(record, "next_command", "next_step"),
        roots=[
            replace(
                root,
                preview=stages(root.preview),
                stages=stages(root.stages),
                moves=pairs(root.moves),
                drift=pairs(root.drift),
                charts={
                    mask(address): [one.masked(mask) for one in some] for address, some in root.charts.items()
                },
                losses=list(map(mask, root.losses)),
                swept=items(root.swept),
                remains=convert(_all_texts(to_builtins(root.remains), mask), list[Remains]),
                upgrades=convert(_all_texts(to_builtins(root.upgrades), mask), list[Upgrade]),
            )
            for root in record.roots
        ],
        problems=[texts(problem, "summary", "detail", "address") for problem in record.problems],
    )


def _all_texts(value: Any, mask: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {
            key: inner if key in ("fate", "until", "reached") else _all_texts(inner, mask)
            for key, inner in value.items()
        }
    if isinstance(value, list):
        return [_all_texts(inner, mask) for inner in value]
    return mask(value) if isinstance(value, str) else value

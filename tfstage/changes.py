"""The words that the planner and the reports share: action, item, stage and problem."""

from collections.abc import Iterable
from typing import Literal

from msgspec import Struct

from tfstage.graph.address import Address, parse_address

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


REPLACING = ("replace", "recreate", "rerun")


DESTRUCTIVE = (*REPLACING, "delete")
_DEPOSED = " (deposed object "


class Item(Struct, frozen=True):
    """What happens to one resource instance, or to a whole block whose instances are not known yet."""

    address: str
    action: Action
    reason: str = ""  # such as "region forces replacement"
    imported: bool = False

    @property
    def engine_action(self) -> Action:
        """As the engine's plan for it has it."""
        return "replace" if self.action == "rerun" else self.action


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


class Stage(Struct):
    """One plan and apply, as it is previewed or as it was carried out."""

    name: str  # such as "infrastructure", "in-cluster" or "tear-down"
    status: Status
    items: list[Item]
    waits_for: str = ""  # why its own plan comes later; "; " parts the reasons
    diff: str = ""  # the engine's own rendering, without colour or a `Plan:` line
    seconds: float = 0.0
    exact: bool = False  # it waits, but a plan against the live host has shown all that it does


def deposed_item(address: Address | str, key: str) -> Item:
    return Item(f"{address}{_DEPOSED}{key})", "delete")


def address_of(item: Item) -> Address:
    return parse_address(item.address.rpartition(_DEPOSED)[0] if is_deposed(item) else item.address)


def is_deposed(item: Item) -> bool:
    return item.address.endswith(")")


def deposed_key(item: Item) -> str:
    return item.address.rpartition(_DEPOSED)[2][:-1] if is_deposed(item) else ""

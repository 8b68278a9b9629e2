"""The words that the planner and the reports share: action, item, stage and problem."""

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
DELETED_OUTSIDE = "deleted outside Terraform"
_DEPOSED = " (deposed object "


class Item(Struct, frozen=True):
    """What happens to one resource instance, or to a whole block whose instances are not known yet."""

    address: str
    action: Action
    reason: str = ""  # such as "region forces replacement"
    imported: bool = False

    @property
    def engine_action(self) -> Action:
        """The action as the engine's plan has it, where a rerun is a replacement."""
        return "replace" if self.action == "rerun" else self.action


class Invocation(Struct, frozen=True):
    """One run of an `action` block."""

    address: str  # without keys, where no plan has told them
    trigger: str = ""  # the resource whose change causes it; empty for -invoke
    event: str = ""  # such as "after_create"
    certain: bool = True  # false if only a later plan can tell whether it runs

    @property
    def occasion(self) -> str:
        if not self.trigger:
            return "-invoke asks for it"
        return f"{self.event} of {self.trigger}{'' if self.certain else ', perhaps'}"


class Counts(Struct, frozen=True):
    """Totals as Terraform counts them: a replacement is one to add and one to destroy."""

    add: int = 0
    change: int = 0
    destroy: int = 0
    imported: int = 0
    forgotten: int = 0
    invoked: int = 0

    @classmethod
    def of(cls, *stages: "Stage") -> "Counts":
        listed = [item for stage in stages for item in stage.items]
        return cls(
            add=sum(item.action in ("create", *REPLACING) for item in listed),
            change=sum(item.action == "update" for item in listed),
            destroy=sum(item.action in DESTRUCTIVE for item in listed),
            imported=sum(item.imported for item in listed),
            forgotten=sum(item.action == "forget" for item in listed),
            invoked=sum(len(stage.invokes) for stage in stages),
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
    invokes: list[Invocation] = []

    @property
    def has_work(self) -> bool:
        return bool(self.items or self.invokes)


def deposed_item(address: Address | str, key: str) -> Item:
    return Item(f"{address}{_DEPOSED}{key})", "delete")


def address_of(item: Item) -> Address:
    return parse_address(item.address.rpartition(_DEPOSED)[0] if is_deposed(item) else item.address)


def is_deposed(item: Item) -> bool:
    return item.address.endswith(")")


def deposed_key(item: Item) -> str:
    return item.address.rpartition(_DEPOSED)[2][:-1] if is_deposed(item) else ""

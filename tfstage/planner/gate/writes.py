"""The things that `authorize` judges, and its answers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

from tfstage.changes import Item
from tfstage.engine.plan import Change
from tfstage.engine.plan_file import PlanFile
from tfstage.engine.state import Instance
from tfstage.engine.state_edit import StateEdit
from tfstage.errors import Refused
from tfstage.graph.address import Address
from tfstage.planner.schedule.steps import PlanStep, Purpose
from tfstage.remains import ClusterObject, Live
from tfstage.settings.model import Hook


@dataclass(frozen=True)
class Expected:
    """Changes that have no plan yet. Their permit writes nothing, but lets their step's edit be made."""

    root: str
    items: Sequence[Item]
    step: PlanStep | None = None
    changes: Sequence[Change] = ()  # with the values that a preview foresees for them


@dataclass(frozen=True)
class Apply:
    """A real plan, and the step that it was made for. The gate reads the plan by itself."""

    step: PlanStep
    plan: PlanFile

    @property
    def root(self) -> str:
        return self.step.root


@dataclass(frozen=True)
class Edit:
    """A change to a state that no plan makes."""

    root: str
    purpose: Purpose
    change: StateEdit
    stage: "Permit[Expected] | Permit[Apply] | None" = None  # of the step that it prepares
    import_ids: Sequence[tuple[Address, str]] = ()  # for the engine to import, where no plan can be read

    @property
    def adopted(self) -> frozenset[Address]:
        return frozenset([*self.change.imports, *(address for address, _ in self.import_ids)])


@dataclass(frozen=True)
class Freeing:
    """The deletion of the load balancers in a cluster that goes, and the fence that keeps them away."""

    root: str  # the host's
    host: Address
    objects: Sequence[Live]
    stage: "Permit[Apply]"  # which empties or deletes that cluster
    external_dns: Sequence[Live] = ()  # the deployments of external-dns to stop first


Write = TypeVar("Write", Expected, Apply, Edit, Freeing)


class DueHook(NamedTuple):
    """A host's before_destroy."""

    root: str
    host: Address  # as stages.yaml names it
    hook: Hook
    instance: Instance  # as the state has it


@dataclass(frozen=True)
class Permit(Generic[Write]):
    """Leave to make exactly this write. Only `authorize` makes one."""

    write: Write
    items: Sequence[Item] = ()  # the changes that it amounts to
    hooks: Sequence[DueHook] = ()  # to run first


class PlanAgain(NamedTuple):
    """A plan holds a token that may have expired while the run waited."""


class Question(NamedTuple):
    """Changes that a person must approve first."""

    items: Sequence[Item]  # that were not shown
    values: str = ""  # the attributes that differ from what was shown
    objects: Sequence[ClusterObject] = ()  # in a cluster, that were not shown
    changes: Sequence[Change] = ()  # whose values a yes approves


class NotApproved(Refused):
    """A write goes beyond what was approved, and nobody is there to ask."""


class RefusedForFlags(Refused):
    """A refusal that a change of the command's flags would lift."""

    def __init__(self, summary: str, detail: str, flags: Sequence[str]) -> None:
        super().__init__(summary, detail)
        self.flags = flags


class FlagsRefused(RefusedForFlags):
    """The run can go ahead without these flags."""


class NotAllowed(RefusedForFlags):
    """An unattended run would lose live hosts. It can go ahead with these flags."""

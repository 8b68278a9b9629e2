"""A run of one root, whose needs are answered from recorded or made-up facts."""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import count
from pathlib import Path

from tests.unit.planner.rounds import schedule_of, without_values
from tfstage.commands import Commands
from tfstage.engine.events import Log
from tfstage.engine.plan import Change, Delta, Plan
from tfstage.engine.request import Request
from tfstage.errors import TfstageError
from tfstage.planner.configuration.relations import Relations
from tfstage.planner.facts.observation import Observation
from tfstage.planner.gate.authorize import authorize
from tfstage.planner.gate.writes import Apply
from tfstage.planner.history import History
from tfstage.planner.hosts.consent import Consent
from tfstage.planner.needs import HasWaited, ReviewedValues, StateOf, ValuesOf, follow
from tfstage.planner.roots import RootModule, Roots
from tfstage.planner.round import Round
from tfstage.planner.schedule.schedule import assess
from tfstage.planner.schedule.steps import Schedule
from tfstage.settings.model import RootSettings

_numbers = count()
_ACTIONS = {"replace": ("delete", "create"), "rerun": ("delete", "create")}


@dataclass(eq=False)
class KnownPlan:
    """A plan file as a rule sees it, and the values that the observer would read from it."""

    seen: Observation
    log: Log = field(default_factory=Log)
    request: Request = field(default_factory=Request)
    made_in_this_run: bool = True
    written: bool = True
    may_have_journal: bool = False
    file: Path = field(default_factory=lambda: Path(f"{next(_numbers)}.tfplan"))

    @property
    def outline(self):
        return without_values(self.seen.plan)


def plan_with(*items, vanished=(), changes=()):
    """A plan that holds these items. `changes` gives some of them values."""
    bare = {i.address: Change(i.address, Delta(_ACTIONS.get(i.action, (i.action,)))) for i in items}
    drift = [Change(address, Delta(("delete",))) for address in vanished]
    planned = bare | {change.address: change for change in changes}
    return KnownPlan(Observation(Plan(resource_changes=[*planned.values()], resource_drift=drift)))


class World(Roots):
    """`answers` has an answer, or a function of the need, for each kind of need. `asked` lists the needs."""

    def __init__(self, facts, manner="auto", *, replaces=None, **consent):
        super().__init__()
        request = facts.request if replaces is None else facts.request._replace(replaces=replaces)
        self.facts, self.asked, self.history = facts, [], History()
        self.root = self.roots["."] = RootModule(
            RootSettings(Path()),
            facts.topology,
            Relations(),
            Consent(request, **consent),
            manner,
            Commands(),
            self.history,
        )
        self.answers = {
            StateOf: facts.stored,
            ValuesOf: lambda need: need.plan.seen,
            HasWaited: False,
            ReviewedValues: None,
        }

    @cached_property
    def round(self):
        return Round(self.facts, schedule_of(self.facts), {"probe": KnownPlan(self.facts.probe)})

    def with_steps(self, *steps):
        """Put these in place of the round's own schedule."""
        schedule = Schedule(steps, final=True, losses=assess(self.facts).losses)
        self.round = Round(self.facts, schedule, {"probe": KnownPlan(self.facts.probe)})
        return self

    def fetch(self, need):
        self.asked.append(need)
        answer = self.answers[type(need)]
        return answer(need) if callable(answer) else answer

    def decide(self, rule):
        return follow(rule, self.fetch)

    def verdict(self, write):
        """What the gate says of a write in the round. A refusal is returned too."""
        try:
            return self.decide(authorize(write, self, self.round))
        except TfstageError as refusal:
            return refusal

    def verdict_on_plan(self, *items, **more):
        """The same for a plan that was made for the round's last step, and turned out to hold these."""
        return self.verdict(Apply(self.round.schedule.steps[-1], plan_with(*items, **more)))

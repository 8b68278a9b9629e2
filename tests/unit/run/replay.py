"""A run whose observer answers from recorded engine output, and whose writer only takes notes."""

from dataclasses import replace
from itertools import count
from pathlib import Path

from msgspec import structs

from tests.unit.planner.rounds import recorded, recorded_log, recorded_state, without_values
from tfstage.commands import Commands
from tfstage.engine.client import Planned
from tfstage.engine.events import Diagnostic, Log, Resource, Subject
from tfstage.engine.request import Flags
from tfstage.engine.state import parse_state
from tfstage.engine.state_edit import edited
from tfstage.graph.address import parse_address
from tfstage.planner.configuration.relations import Relations
from tfstage.planner.facts.observation import observe
from tfstage.planner.facts.phase import Phase
from tfstage.planner.history import History, Wrote
from tfstage.planner.hosts.consent import Consent
from tfstage.planner.hosts.inside import ClusterContents
from tfstage.planner.needs import HasWaited, LookInside, PlanOf, Probe, StateOf, ValuesOf
from tfstage.report.record import RootRecord
from tfstage.run.loop import converge
from tfstage.run.options import Options
from tfstage.run.roots.root import Root, RootView
from tfstage.run.run import Run
from tfstage.run.session import Session
from tfstage.settings.model import RootSettings

_numbers = count()


class RecordedPlan(Planned):
    """What a recorded probe holds for the blocks that a request reaches."""

    made_in_this_run = written = True
    may_have_journal = does_nothing = False
    text, embedded, outline = "", None, None

    def __init__(self, case, request):
        super().__init__(None, Path(f"{next(_numbers)}.tfplan"), request)
        facts, log = recorded(case), recorded_log(case)
        blocks = facts.graph.upstream(parse_address(text).block for text in request.targets)

        def is_reached(address):
            return not request.targets or (address and parse_address(address).block in blocks)

        changes = [change for change in facts.probe.plan.resource_changes if is_reached(change.address)]
        self.json = structs.replace(facts.probe.plan, resource_changes=changes)
        self.outline = without_values(self.json)
        self.log = replace(
            log,
            errors=[error for error in log.errors if is_reached(error.address)],
            warnings=[],
        )


class Replay(Run):
    """`cases` are the recordings in their order. Each apply that succeeds moves on to the next one.

    `failures` has the error of each of the first applies. `writes` and `asked` tell what happened.
    """

    def __init__(self, folder, *cases, failures=(), **consent):
        (folder / "stages.yaml").write_text("retry: {delay: 1ms}")
        super().__init__(Session(Options("apply", flags=Flags(chdir=str(folder))), {}, folder))
        self.observer = self.writer = self
        self.cases, self.failures, self.writes, self.asked = list(cases), list(failures), [], []
        self.data = recorded_state(cases[0])
        self.root = self.roots["."] = Root(
            RootSettings(folder),
            recorded(cases[0]).topology,
            Relations(),
            Consent(unattended=True, **consent),
            "auto",
            Commands(),
            History(".", self.events),
            (),
            None,
            RootView(self.session, ".", folder, targeted=False),
            self,
            RootRecord("."),
        )

    def converge(self):
        converge(self, self.root, self.aim(Phase.RETIRE))

    # As the observer

    def fetch(self, need):
        self.asked.append(need)
        match need:
            case Probe(_, request) | PlanOf(_, request):
                return RecordedPlan(self.cases[0], request)
            case ValuesOf(_, plan):
                return self.values(self.root, plan)
            case StateOf():
                return self.root.stored()
            case LookInside():
                return ClusterContents()
            case HasWaited():
                return False
        raise AssertionError(f"nothing is recorded for {need}")

    def values(self, root, plan):
        return observe(plan.json, plan.log)

    def release_plans(self, root):
        pass

    # As the known state

    def current(self):
        return parse_state(self.data)

    def prefetch(self):
        pass

    # As the writer

    def edit(self, permit):
        self.writes.append(permit.write)
        self.data = edited(self.data, permit.write.change)
        self.root.history.add(Wrote())

    def apply(self, permit, meanwhile):
        self.writes.append(permit.write)
        self.root.history.add(Wrote())
        if self.failures:
            return Log(errors=[Diagnostic("error", self.failures.pop(0))])
        self.cases = self.cases[1:] or self.cases
        self.data = recorded_state(self.cases[0])
        return Log(completed=[Subject(Resource(item.address), action=item.action) for item in permit.items])

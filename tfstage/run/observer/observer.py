"""The one place that answers a rule's needs. It keeps each answer for as long as that holds."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Set
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import msgspec

from tfstage.engine.client import Planned, as_planned
from tfstage.engine.plan import Variable
from tfstage.engine.plan_file import EngineFailed, PlanFile
from tfstage.engine.request import Request
from tfstage.engine.scratch import imports_file
from tfstage.graph.address import Address, quote
from tfstage.planner.facts.inventory import Inventory
from tfstage.planner.facts.observation import Observation, observe
from tfstage.planner.needs import (
    Answer,
    AnswersNow,
    AskCluster,
    ChartPlan,
    HasWaited,
    HostAnswers,
    ImportPlan,
    KindsServed,
    LiveHostPlan,
    LookInside,
    Need,
    PlanOf,
    PolicyOn,
    PolicyVerdict,
    Probe,
    ReviewedValues,
    StateOf,
    ValuesOf,
)
from tfstage.planner.review.holding import Reviewed
from tfstage.report.formats.plan_json import with_objects
from tfstage.run.host_checks import answers, responds
from tfstage.run.observer.first_plans import hiding_for
from tfstage.run.observer.inputs import pass_inputs
from tfstage.run.observer.policy import ask_policy
from tfstage.run.observer.preview_plans import PreviewPlans
from tfstage.run.observer.probe import run_probe
from tfstage.run.observer.secret_variables import secret_values
from tfstage.run.observer.shadow import Pinned, pinned_connections, plan_against_live_hosts, plan_with_charts
from tfstage.run.roots.root import OpenRoots, Root

if TYPE_CHECKING:
    from tfstage.run.observer.clusters import Clusters
    from tfstage.run.observer.inside import Entrances


@dataclass
class _Plans:
    """The plans of one root since its last probe."""

    has_inputs: bool = False
    hiding: Mapping[str, str] = field(default_factory=dict)  # variables for the plans that are only read
    pinned: Pinned = field(default_factory=Pinned)  # as in the live-host plan
    with_charts: dict[object, Planned] = field(default_factory=dict)
    # A key has the request, whether the plan is to be applied, and the number of writes before it.
    by_request: dict[tuple[Request, bool, int], Planned] = field(default_factory=dict)


@dataclass
class _Answers:
    """What the hosts of one root have said. That holds until the run next probes, writes or waits."""

    moment: tuple[float, int]
    said: dict[object, Any] = field(default_factory=dict)
    clusters: "Clusters | None" = None


class Observer:
    """Makes every read of a run. Several roots may use it at once, each from its own thread."""

    def __init__(self, run: OpenRoots) -> None:
        self._run, self._session = run, run.session
        self.previews: dict[str, PreviewPlans] = {}  # by root, where someone reads or judges the preview
        # By root: what to do once before its next plan. The variables of a saved plan cost a `show -json`.
        self.before_planning: dict[str, Callable[[], None]] = {}
        self._plans, self._answers = defaultdict[str, _Plans](_Plans), dict[str, _Answers]()
        self._values, self._verdicts = dict[Path, Observation](), dict[Path, PolicyVerdict]()
        self._reviewed: dict[str, Reviewed | None] = {}
        self._variables: dict[str, Mapping[str, Variable]] = {}  # as each root's last plan JSON had them

    def fetch(self, need: Need[Any]) -> Any:
        root = self._run.roots[need.root]
        match need:
            case Probe(_, request):
                return self._probe(root, request)
            case PlanOf(_, request, to_apply):
                return self._plan(root, request, to_apply=to_apply)
            case ImportPlan(_, ids):
                return self._import_plan(root, ids)
            case LiveHostPlan():
                return self._live_host_plan(root, need)
            case ChartPlan():
                return self._chart_plan(root, need)
            case ValuesOf(_, plan):
                return self.values(root, as_planned(plan))
            case StateOf():
                variables = self._variables.get(root.name, {})
                return Inventory(root.topology, root.state.current(), variables=variables)
            case HostAnswers(_, check):
                key = check.endpoints, check.ready, check.guesses
                return self._once(root, key, partial(answers, check, root.folder, root.engine.env))
            case AskCluster(_, cluster):
                about = (
                    cluster.provider,
                    cluster.must_be_let_in,
                    *cluster.hosts,
                    *cluster.sample,
                    *cluster.sought,
                )
                return self._once(root, about, partial(self.clusters(root.name).sighting, cluster))
            case AnswersNow(_, url):
                return responds(url)
            case KindsServed(_, provider, group):
                return self.clusters(root.name).kinds_served(provider, group)
            case LookInside(_, scanned):
                return self.entrances.contents(scanned)
            case PolicyOn(_, judged, subject):
                return self._verdict(root, judged, subject)
            case ReviewedValues(_, held):
                return self._reviewed_values(root, held)
            case HasWaited(_, plan):
                return as_planned(plan).started < self._session.waited_until
        raise NotImplementedError(need)

    def remember(self, root: Root, plan: Planned, *, to_apply: bool = True) -> None:
        """Let a plan serve again until the root's next write, unless it has failed."""
        if any(variable.secret for variable in root.topology.variables.values()):  # Reading them takes time.
            self._session.secrets.add(secret_values(root, plan.given_variables()))
        if not (plan.log.errors or plan.log.met_the_stop):
            self._plans[root.name].by_request[plan.request, to_apply, root.state.writes] = plan

    def forget(self, root: Root) -> None:
        """Drop the plans and answers of a root and of its tenants."""
        for other in (root, *self._run.tenants_of(root.name)):
            self._plans.pop(other.name, None)
            self._answers.pop(other.name, None)

    def forget_renderings(self, root: Root, plan: PlanFile) -> None:
        """Drop a root's renderings, and the policy's verdict on a plan that came with one of them."""
        self._plans[root.name].with_charts.clear()
        self._verdicts.pop(plan.file, None)

    def release_plans(self, root: Root) -> None:
        """Let the tunnels of a root's plans close, so that the next plan can have their ports."""
        root.engine.release_plans()

    def values(self, root: Root, plan: Planned) -> Observation:
        """A plan with its values. A failed one has a part of them, unless the configuration was rejected."""
        if plan.file not in self._values:
            if not plan.written:
                plan.checked()
            try:
                self._variables[root.name] = plan.json.variables
            except EngineFailed:
                plan.checked()
                raise
            self._session.secrets.add(secret_values(root, plan.json.variable_values()))
            self._values[plan.file] = observe(plan.json, plan.log)
        return self._values[plan.file]

    def clusters(self, name: str) -> "Clusters":
        from tfstage.run.observer.clusters import Clusters

        root = self._with_inputs(self._run.roots[name])
        known = self._answers_of(root)
        known.clusters = known.clusters or Clusters(self._session, root)
        return known.clusters

    @cached_property
    def entrances(self) -> "Entrances":
        from tfstage.run.observer.inside import Entrances

        return Entrances(self.clusters, self._session.secrets)

    def _probe(self, root: Root, request: Request) -> Planned:
        self.forget(root)
        self.release_plans(root)
        self._plans[root.name].hiding = hiding_for(self._session, self._with_inputs(root), request)
        return self._kept(root, run_probe(self._session, self._for_reading(root), request))

    def _for_reading(self, root: Root) -> Root:
        """A root with its inputs, whose engine gives a waiting provider no other cluster to turn to."""
        hiding = self._plans[self._with_inputs(root).name].hiding
        return replace(root, engine=root.engine.with_env(hiding)) if hiding else root

    def _plan(self, root: Root, request: Request, *, to_apply: bool) -> Planned:
        if known := self._plans[root.name].by_request.get((request, to_apply, root.state.writes)):
            return known
        if to_apply:
            self._drop_plans_to_apply(root)
            return self._kept(root, self._with_inputs(root).engine.plan(request))
        plan = self._for_reading(root).engine.plan(request, "-lock=false").released()
        self.remember(root, plan, to_apply=False)
        return plan

    def _chart_plan(self, root: Root, need: ChartPlan) -> Planned:
        """The schedule and the preview share this plan. Its templates follow from its request."""
        plans, key = self._plans[root.name], (frozenset(need.providers), need.request, root.state.writes)
        if key not in plans.with_charts:
            made = plan_with_charts(self._for_reading(root), plans.pinned, need)
            plans.with_charts[key] = made.released()
        return plans.with_charts[key]

    def _drop_plans_to_apply(self, root: Root) -> None:
        """Drop the plans in whose place another is made, since a tunnel of that one may need their port.

        A refresh may have stored its tunnel's address for the plan after it.
        """
        plans = self._plans[root.name].by_request
        for key in [key for key in plans if key[1] and key[0].mode != "refresh-only"]:
            plans.pop(key).released()

    def _live_host_plan(self, root: Root, need: LiveHostPlan) -> tuple[Planned, Set[str]]:
        reading = self._for_reading(root)
        self._plans[root.name].pinned = pinned = pinned_connections(reading, need.providers, need.unblocked)
        plan = plan_against_live_hosts(reading, pinned, need.request)
        return plan.released(), pinned.incomplete

    def _kept(self, root: Root, plan: Planned) -> Planned:
        """Confirm that a plan was made from the known state, and remember it."""
        if plan.written:
            root.state.confirm(plan)
        self.remember(root, plan)
        return plan.released() if plan.log.errors else plan

    def _import_plan(self, root: Root, ids: Mapping[Address, str]) -> Planned:
        blocks = "".join(f"import {{\n  to = {to}\n  id = {quote(found)}\n}}\n" for to, found in ids.items())
        try:
            with imports_file(root.folder, blocks):
                return self._probe(root, Request(targets=tuple(map(str, ids))))
        finally:
            self.forget(root)  # That plan is not the one for its request without the file.

    def _verdict(self, root: Root, plan: PlanFile | None, subject: str) -> PolicyVerdict:
        """Ask the policy about a plan or, without one, about the root's preview.

        Each root's preview is judged by itself, with the addresses that its stages have.
        """
        preview = self.previews.get(root.name) or PreviewPlans({}, None)
        charts, incomplete = root.record.charts, root.record.incomplete
        if not plan and preview.whole:
            plan, subject = preview.plans["first"], "the plan"
        if not plan:
            whole = with_objects(preview.as_json(root.record.preview), charts, incomplete)
            return ask_policy(self._session, msgspec.json.encode(whole), charts, subject)
        if plan.file not in self._verdicts:
            document = as_planned(plan).document()
            if charts or incomplete:
                whole = with_objects(msgspec.json.decode(document), charts, incomplete)
                document = msgspec.json.encode(whole)
            self._verdicts[plan.file] = ask_policy(self._session, document, charts, subject)
        return self._verdicts[plan.file]

    def _reviewed_values(self, root: Root, plan: PlanFile | None) -> Reviewed | None:
        preview = self.previews.get(root.name)
        if not preview or (plan and plan is preview.plans.get("first")):
            return None
        if plan:
            as_planned(plan).prefetch(json=True)
        if root.name not in self._reviewed:
            self._reviewed[root.name] = preview.reviewed()
        return self._reviewed[root.name]

    def _with_inputs(self, root: Root) -> Root:
        if prepare := self.before_planning.get(root.name):
            prepare()
            del self.before_planning[root.name]
        if not self._plans[root.name].has_inputs:
            pass_inputs(self._run, root)
            self._plans[root.name].has_inputs = True
        return root

    def _once(self, root: Root, question: object, ask: Callable[[], Answer]) -> Answer:
        said = self._answers_of(root).said
        if question not in said:
            said[question] = ask()
        return cast(Answer, said[question])

    def _answers_of(self, root: Root) -> _Answers:
        moment, known = (self._session.waited_until, root.state.writes), self._answers.get(root.name)
        if not known or known.moment != moment:
            known = self._answers[root.name] = _Answers(moment)
        return known

"""The first round of each root, or the reason why it cannot be planned yet."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from tfstage.engine.plan_file import EngineFailed
from tfstage.errors import HostUnreachable, TfstageError
from tfstage.planner.facts.phase import Phase
from tfstage.planner.gate.authorize import require_sound_plan
from tfstage.planner.gate.plans import contents_of
from tfstage.planner.history import Began
from tfstage.planner.hosts.losses import Loss
from tfstage.planner.hosts.parked import parked_hosts
from tfstage.planner.needs import Rule
from tfstage.planner.roots import AllRoots, RootModule
from tfstage.planner.round import Round, stored_rests
from tfstage.planner.rounds.from_probe import Aim
from tfstage.planner.rounds.next_round import next_round, plan_for
from tfstage.planner.schedule.resting import earliest, rests_of
from tfstage.planner.schedule.steps import EditStep, PlanStep


@dataclass
class FirstRounds:
    """What the preview is made of. A root that was left out, or that failed, is in neither mapping."""

    rounds: dict[str, Round] = field(default_factory=dict)
    waiting: dict[str, str] = field(default_factory=dict)  # why a root cannot be planned yet
    gone: dict[str, list[Loss]] = field(default_factory=dict)  # found by asking a root that was left out

    def has_changes(self, name: str) -> bool:
        if not (round_ := self.rounds.get(name)):
            return name in self.waiting
        if round_.schedule.is_idle:
            return False
        applyable = (round_.first_plan or round_.probe).log.applyable
        return not round_.schedule.single or bool(round_.schedule.steps[0].items) or applyable

    def may_have_parked(self, root: RootModule) -> bool:
        """Whether an old host of a root may serve beside a new one during this run."""
        if not (round_ := self.rounds.get(root.name)):
            return any(node.create_before_destroy for node in root.topology.graph.nodes.values())
        repairs = any(
            isinstance(step, EditStep) and step.purpose == "repair" for step in round_.schedule.steps
        )
        parks = any(loss.parked for loss in round_.schedule.losses)
        return parks or repairs or bool(parked_hosts(round_.facts.stored))

    def losses_around(self, name: str) -> list[Loss]:
        """The lost hosts, in other roots, that this one lives in."""
        losses = [
            loss
            for other, round_ in list(self.rounds.items())
            if other != name
            for loss in round_.schedule.losses
        ]
        return [loss for loss in losses if loss.part_in(name)] or self.gone.get(name, [])

    def reason_to_wait(self, root: RootModule) -> str:
        """Why a root cannot be planned with real values yet, or "" if it can."""
        for loss in self.losses_around(root.name):
            return f"it lives in the {'new' if loss.returns else 'departing'} {loss.noun} {loss.host}"
        for variable, source in root.settings.inputs.items():
            if self._may_change(source.root, [source.output]):
                return f"var.{variable} needs {source.root}.{source.output}, which is known only after apply"
        for name in sorted(root.relations.reads_state_of):
            if self._may_change(name, None):
                return f"it reads the state of {name}, whose outputs are about to change"
        if (home := root.relations.home) and home.root in self.waiting:
            return f"it lives in {home.root}, which is not planned yet"
        return ""

    def _may_change(self, name: str, outputs: Sequence[str] | None) -> bool:
        if not (round_ := self.rounds.get(name)):
            return name in self.waiting
        if round_.schedule.is_idle:
            return False
        schedule, graph, planned = round_.schedule, round_.facts.graph, round_.probe.log.outputs or {}
        outputs = outputs or [
            node.removeprefix("output.") for node in graph.nodes if node.startswith("output.")
        ]
        steps = [step for step in schedule.steps if isinstance(step, PlanStep) and not schedule.final]
        unsure = graph.downstream(block for step in steps for block in step.deferred)
        return any(
            f"output.{output}" in unsure
            or (planned[output].action != "noop" if output in planned else not schedule.final)
            for output in outputs
        )


def upgrade_waited_for(run: AllRoots, root: RootModule, first: FirstRounds) -> Rule[str]:
    """The name of the root whose switch this root must wait for, or "".

    Any root that needs an upgraded one waits, except its tenants and the roots that those need.
    """
    for name in sorted(root.relations.after) if root.request.mode == "normal" else ():
        owner, round_ = run.roots[name], first.rounds.get(name)
        fills = any(root is tenant or root.name in tenant.relations.after for tenant in run.tenants_of(name))
        if fills or (round_ and not first.may_have_parked(owner)):
            continue
        if round_ and not owner.history.of(Began):
            parking = [loss.host for loss in round_.schedule.losses if loss.parked]
            stored = round_.facts.stored
            rests = rests_of(stored, owner.consent.until, [*parked_hosts(stored), *parking])
        else:
            rests = yield from stored_rests(run, owner)
        is_filled = all(rest.reached >= Phase.FILL for rest in rests.values())
        fills_now = (
            name not in run.left_out and not owner.request.narrowed and run.run_until(name) > Phase.FILL
        )
        if earliest(rests) < Phase.SWITCH or not (is_filled or fills_now):
            return name
    return ""


def first_round(run: AllRoots, root: RootModule, first: FirstRounds, aim: Aim) -> Rule[Round]:
    """The round that a preview shows. It has the first step's own plan, if someone is to see that."""
    if root.request.mode == "destroy":
        round_ = yield from _destroy_round(run, root, first, aim._replace(reviewed=False))
    else:
        round_ = yield from next_round(run, root, aim)
    step = round_.schedule.steps[0]
    if isinstance(step, EditStep) or step.plans_after_an_edit or step.root != root.name:
        return round_
    is_seen = aim.reviewed and root.manner != "saved"
    if not (is_seen or round_.refusal or step.request == round_.probe.request or len(run.roots) > 1):
        return round_
    try:
        write = yield from plan_for(step)
    except TfstageError:
        if round_.refusal:
            return round_
        raise
    round_ = replace(round_.with_first_plan(write.plan), first_items=(yield from contents_of(write)).items)
    if not round_.refusal:
        try:
            yield from require_sound_plan(write, run, round_)
        except (HostUnreachable, EngineFailed):
            raise  # These are worth a retry.
        except TfstageError as refusal:
            return replace(round_, refusal=refusal)
    return round_


def _destroy_round(run: AllRoots, root: RootModule, first: FirstRounds, aim: Aim) -> Rule[Round]:
    """Make a root's first round of a destroy.

    If a root's host is silent, the root that has that host tells whether it is gone, even one left out.
    """
    try:
        return (yield from next_round(run, root, aim._replace(around=first.losses_around(root.name))))
    except (EngineFailed, HostUnreachable):
        if root.name in first.gone:
            raise
        for owner in (run.roots[name] for name in run.roots if name in run.left_out):
            if root not in run.tenants_of(owner.name):
                continue
            with suppress(TfstageError):
                losses = (yield from next_round(run, owner, aim)).schedule.losses
                first.gone[root.name] = [loss for loss in losses if not loss.live and loss.part_in(root.name)]
            if first.gone.get(root.name):
                return (yield from next_round(run, root, aim._replace(around=first.gone[root.name])))
        raise

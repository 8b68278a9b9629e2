"""`tfstage apply FILE`. It plans again first, since the gate must judge the world as it is now."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from tfstage.changes import Stage
from tfstage.engine.archive import check_size
from tfstage.engine.client import Planned, as_planned
from tfstage.engine.plan import Change
from tfstage.engine.request import Request
from tfstage.errors import NeedsPerson, Refused, TfstageError
from tfstage.planner.facts.invocations import invocations_in
from tfstage.planner.facts.observation import items_of_plan
from tfstage.planner.facts.phase import Phase
from tfstage.planner.gate.authorize import authorize
from tfstage.planner.gate.proofs import prove_round
from tfstage.planner.gate.writes import Expected
from tfstage.planner.history import Approved
from tfstage.planner.round import Round
from tfstage.planner.rounds.from_probe import round_from
from tfstage.planner.rounds.rendering import not_rendered
from tfstage.planner.rounds.replan import request_behind
from tfstage.planner.rounds.scans import with_scans
from tfstage.planner.schedule.steps import PlanStep
from tfstage.run.commands.apply import judge_previews, plan_all, refusals
from tfstage.run.commands.waves import apply_all
from tfstage.run.consequences import add_consequences, render_again
from tfstage.run.ending.next_command import again
from tfstage.run.loop import observe_round
from tfstage.run.observer.preview_plans import PreviewPlans, plans_behind
from tfstage.run.observer.probe import check_local
from tfstage.run.planfile.format import AGAIN, SavedRoot, is_staged, unpack
from tfstage.run.planfile.held_files import require_same_data
from tfstage.run.planfile.load import open_staged
from tfstage.run.planfile.variables import unset_ephemeral, use_planned_variables
from tfstage.run.preview import Diffs
from tfstage.run.roots.open import open_roots
from tfstage.run.roots.side_by_side import Failures
from tfstage.run.run import Run


def apply_saved(run: Run) -> Failures:
    path = run.session.options.folder / run.session.options.plan_file
    return _apply_staged(run, path) if is_staged(path) else _apply_engines_own(run, path)


def _apply_staged(run: Run, path: Path) -> Failures:
    """Apply a staged plan. It is refused before anything is changed, in whichever root the cause is."""
    manifest, files = unpack(path)
    saved_plans, first = open_staged(run, manifest, files), run.first
    failures = plan_all(run, reviewed=any(root.sources for root in manifest.roots)) | refusals(first)
    for name in first.waiting:
        if unset := unset_ephemeral(run.roots[name]):
            detail = "A plan does not save it. Set it with -var or TF_VAR_."
            failures[name] = NeedsPerson(f'No value for the ephemeral variable "{unset}"', detail)
    for name, round_ in first.rounds.items():
        root, step, saved = run.roots[name], round_.schedule.steps[0], saved_plans.get(name)
        root.record.moves = round_.moves
        if saved and isinstance(step, PlanStep) and (step.root, step.request) == (name, saved.request):
            run.observer.remember(root, saved)
            first.rounds[name] = round_.with_first_plan(saved)
        try:
            _require_same_rest(round_, next(one for one in manifest.roots if one.name == name))
            for expected in _expected_now(first.rounds[name], run.observer.previews.get(name)):
                run.decide(authorize(expected, run, round_))
            require_same_data(root, run.observer.previews.get(name), as_planned(round_.probe))
        except TfstageError as refusal:
            failures.setdefault(name, refusal)
    run.has_changes = any(map(first.has_changes, run.roots))
    for root in run.selected:
        if root.consent.policy and not failures:
            render_again(run, root)
    return failures or judge_previews(run) or apply_all(run)


def _require_same_rest(round_: Round, saved: SavedRoot) -> None:
    if saved.plans and saved.rest != round_.schedule.rest:
        raise Refused(
            f"The saved plan ends after {saved.rest.word}, and not after {round_.schedule.rest.word}",
            f"Give --until to `plan`, or change `until` in stages.yaml before it. {AGAIN}",
        )


def _expected_now(round_: Round, saved: PreviewPlans | None) -> Iterator[Expected]:
    """What the run would do now: each step, and what a plan as good as the saved one shows of the rest."""
    schedule, changes = round_.schedule, dict[str, Change]()
    # Where the saved plan is the whole run, the gate judges its own values.
    saved = saved if saved and saved.sources and not (schedule.single and round_.first_plan) else None
    if saved:
        fresh = plans_behind(replace(round_, plans={r: p for r, p in round_.plans.items() if r != "first"}))
        for address, (role, change) in fresh.changes().items():
            if role == "pinned" or saved.trusts(role, address):
                changes[address] = change
    for step in schedule.steps:
        planned = step if isinstance(step, PlanStep) else None
        sets_values = step.root == round_.root and not (planned and planned.tears_down)
        own = [changes[item.address] for item in step.items if sets_values and item.address in changes]
        yield Expected(step.root, step.items, planned, own)
    if saved:
        later = [item for stage in schedule.later for item in stage.items]
        sure = [i for i in later if i.action == "create" or (i.action != "unknown" and i.address in changes)]
        yield Expected(round_.root, sure, changes=[changes[i.address] for i in sure if i.address in changes])


def _apply_engines_own(run: Run, path: Path) -> Failures:
    """Apply the engine's own file as it is, unless it was made through a provider that had to wait."""
    open_roots(run)
    if "." not in run.roots:
        raise TfstageError(
            f"{path} is not a plan for several roots", "Apply it in its own root's folder, with -chdir."
        )
    if not path.is_file():
        raise TfstageError(f"There is no saved plan {path}", f"To make one, run:\n\n  {again(run)}")
    check_size(path, path)
    root = run.roots["."]
    planned = Planned(root.engine, path.absolute(), Request())
    check_local(root, run.session.options, planned)
    root.state.prefetch()
    plan, state = planned.outline_or_json, root.state.current()
    if planned.embedded and planned.embedded.stamp != state.stamp:
        raise Refused("Saved plan is stale", f"The state has changed since it was made. {AGAIN}")
    stored = {instance.address for instance in state.instances() if instance.address.managed}
    planned.request = request = request_behind(plan, stored, root.topology)
    root.view.has_been_probed = True
    run.roots["."] = root = replace(root, consent=root.consent._replace(request=request))
    root.state.confirm(planned)
    run.observer.before_planning["."] = lambda: use_planned_variables(root, planned.json, check=False)
    round_ = run.decide(round_from(run, root, planned, run.aim(Phase.RETIRE)))
    if round_.refusal:
        raise round_.refusal
    if not round_.schedule.single:
        raise Refused(
            "This plan needs stages, but the engine made it in one",
            f"A provider in it was configured before its connection was known. {AGAIN}",
        )
    run.observer.remember(root, planned)
    run.decide(prove_round(run, round_))
    round_ = observe_round(run, root, with_scans(run, root, round_))
    if round_.refusal:
        raise round_.refusal
    run.first.rounds["."] = round_ = round_.with_first_plan(planned)
    plan = round_.facts.probe.plan  # That is the JSON, with its reasons, if anything is replaced.
    stage = Stage(round_.schedule.steps[0].name, "planned", items_of_plan(plan), invokes=invocations_in(plan))
    root.record.preview, root.record.moves = [stage] if stage.has_work else [], round_.moves
    root.history.add(Approved(stage.items))
    if run.session.wants_reports or root.consent.policy:
        add_consequences(run, root, reviewed=True)
        root.view.warn_of(not_rendered(root.record.incomplete))
        root.record.drift = Diffs(round_).drift(stage.items)
    run.observer.previews["."], run.has_changes = plans_behind(round_), stage.has_work
    return judge_previews(run) or apply_all(run)

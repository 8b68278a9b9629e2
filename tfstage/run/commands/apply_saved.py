"""`tfstage apply FILE`. It plans again first, since the gate must judge the world as it is now."""

from dataclasses import replace
from pathlib import Path

from tfstage.changes import Stage
from tfstage.engine.client import Planned
from tfstage.engine.request import Request
from tfstage.errors import NeedsPerson, Refused, TfstageError
from tfstage.planner.authorize import authorize
from tfstage.planner.facts.items import items_of_plan
from tfstage.planner.stages.replan import request_behind
from tfstage.planner.writes import Expected
from tfstage.run.commands.phases import apply_all, plan_all, refusals
from tfstage.run.planfile.format import is_staged, unpack
from tfstage.run.planfile.load import AGAIN, open_staged, unset_ephemeral, use_planned_variables
from tfstage.run.planning.first_rounds import FirstRounds
from tfstage.run.planning.reachability import require_reachable
from tfstage.run.planning.remote import check_local
from tfstage.run.planning.rounds import round_from
from tfstage.run.roots.open import open_roots
from tfstage.run.roots.root import Run
from tfstage.run.roots.schedule import Failures


def apply_saved(run: Run) -> Failures:
    path = run.session.options.folder / run.session.options.plan_file
    return _apply_staged(run, path) if is_staged(path) else _apply_engines_own(run, path)


def _apply_staged(run: Run, path: Path) -> Failures:
    """Refuses before anything is changed, in whichever root the cause is."""
    saved_plans = open_staged(run, *unpack(path))
    first, failures = plan_all(run, reviewed=False)
    failures |= refusals(first)
    for name in first.waiting:
        if unset := unset_ephemeral(run.roots[name]):
            detail = "A plan does not save it. Set it with -var or TF_VAR_."
            failures[name] = NeedsPerson(f'No value for the ephemeral variable "{unset}"', detail)
    for name, round_ in first.rounds.items():
        root, steps, saved = run.roots[name], round_.plan.steps, saved_plans.get(name)
        for step in steps:
            expected = Expected(step.root, step.items, tears_down=step.tears_down)
            verdict = authorize(
                expected, run.roots[step.root].approval, round_.hosts(step.root), root.consent
            )
            if isinstance(verdict, TfstageError):
                failures.setdefault(name, verdict)
        if saved and (steps[0].root, steps[0].request) == (name, saved.request):
            round_.plans[saved.request, root.state.writes] = round_.shown = saved
    run.has_changes = any(map(first.has_changes, run.roots))
    return failures or apply_all(run, first)


def _apply_engines_own(run: Run, path: Path) -> Failures:
    """The engine's own file is applied as it is, unless it was made through a provider that had to wait."""
    open_roots(run)
    if "." not in run.roots:
        raise TfstageError(
            f"{path} is not a plan for several roots", "Apply it in its own root's folder, with -chdir."
        )
    if not path.is_file():
        raise TfstageError(f"There is no saved plan {path}", "Make one with `tfstage plan -out`.")
    root = run.roots["."]
    planned = Planned(root.engine, path.absolute(), Request())
    check_local(root, run.session.options, planned)
    plan, state = planned.json, root.state.current()
    if planned.embedded and planned.embedded.stamp != state.stamp:
        raise Refused("Saved plan is stale", f"The state has changed since it was made. {AGAIN}")
    stored = {instance.address for instance in state.instances() if instance.address.managed}
    planned.request = request = request_behind(plan, stored, root.topology)
    root.progress.replaces, root.view.probed = list(request.replaces), True
    run.roots["."] = root = replace(root, consent=root.consent._replace(request=request))
    round_ = round_from(run, root, planned, one_pass=request.mode == "destroy")
    if round_.refusal:
        raise round_.refusal
    if not round_.plan.single:
        raise Refused(
            "This plan needs stages, but the engine made it in one",
            f"A provider in it was configured before its connection was known. {AGAIN}",
        )
    require_reachable(run, [check for check in round_.plan.checks if check.askable or plan.resource_drift])
    use_planned_variables(root, plan, check=False)
    round_.shown, items = planned, items_of_plan(plan)
    root.progress.record.preview = [Stage(round_.plan.steps[0].name, "planned", items)] if items else []
    root.approval.grant(items)
    run.has_changes = bool(items)
    return apply_all(run, FirstRounds({".": round_}))

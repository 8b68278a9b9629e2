"""`apply FILE`: what a saved plan approves, and whether it still holds."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import msgspec

from tfstage.changes import Stage
from tfstage.engine.client import Planned
from tfstage.engine.plan import Plan, decode
from tfstage.engine.request import Request, anchored
from tfstage.errors import NeedsPerson, Refused, TfstageError
from tfstage.planner.approval import Approval
from tfstage.planner.facts.items import items_of_plan
from tfstage.planner.stages.replan import request_behind
from tfstage.run.checks import require_reachable
from tfstage.run.look import judge_probe
from tfstage.run.look_destroy import plain_destroy
from tfstage.run.planfile import Manifest, SavedRoot
from tfstage.run.preview import first_look
from tfstage.run.remote import check_local
from tfstage.run.root import Root
from tfstage.run.saving import file_digest, variable_files
from tfstage.run.session import Session
from tfstage.run.workspace import ask_of
from tfstage.words import listed

_AGAIN = "Nothing in it was applied. Make a new one with `tfstage plan -out`."


def take_engine_plan(root: Root, path: Path) -> None:
    """The engine's own file is applied as it is, unless it was made through a provider that had to wait."""
    if not path.is_file():
        raise TfstageError(f"There is no saved plan {path}", "Make one with `tfstage plan -out`.")
    root.saved_probe = root.previewed = planned = Planned(root.engine, path.absolute(), Request())
    check_local(root, planned)
    plan, items = planned.json, items_of_plan(planned.json)
    if planned.embedded and planned.embedded.stamp != root.state().stamp:
        raise Refused("Saved plan is stale", f"The state has changed since it was made. {_AGAIN}")
    stored = {instance.address for instance in root.state().instances() if instance.address.managed}
    ask_of(root, request_behind(plan, stored, root.topology))
    if root.request.mode == "destroy":
        root.round = found = plain_destroy(root, planned)
    else:
        planned.request = root.request
        root.round = found = judge_probe(root, planned)
    if found.refusal:
        raise found.refusal
    if not found.single:
        raise Refused(
            "This plan needs stages, but the engine made it in one",
            f"A provider in it was configured before its connection was known. {_AGAIN}",
        )
    require_reachable(root, [check for check in found.course.checks if check.askable or plan.resource_drift])
    root.record.preview = [Stage(found.course.steps[0].name, "planned", items)] if items else []
    _use_planned_variables(root, plan, check=False)
    root.approval = Approval("saved")
    root.approval.grant(items)


def take_staged_plan(
    session: Session, roots: Sequence[Root], manifest: Manifest, files: Mapping[str, bytes]
) -> None:
    """Checks every root before any is changed."""
    saved = {root.name: root for root in manifest.roots}
    if manifest.engine != str(session.version()):
        raise Refused(f"The saved plan was made by {manifest.engine}, not {session.version()}", _AGAIN)
    if saved.keys() != {root.name for root in roots}:
        raise Refused("The saved plan was made for other roots", _AGAIN)
    for root in roots:
        given = saved[root.name]
        where = "" if root.name == "." else f' of root "{root.name}"'
        root.selected = given.selected
        if not (given.selected or given.preview):
            continue
        if given.stamp != root.state().stamp:
            raise Refused("Saved plan is stale", f"The state{where} has changed since it was made. {_AGAIN}")
        if given.workspace != root.workspace:
            raise Refused(f'The saved plan{where} was made for the workspace "{given.workspace}"', _AGAIN)
        if given.digest != root.topology.graph.digest:
            raise Refused(
                "Saved plan is stale", f"The configuration{where} has changed since it was made. {_AGAIN}"
            )
        ask_of(root, given.request)
        root.record.preview = given.preview
        root.approval = Approval("saved")
        root.approval.grant(item for stage in given.preview for item in stage.items)
        plans = unpacked_plans(root, given, files)
        if plans:
            _use_planned_variables(root, next(iter(plans.values())).json, check=True)
            root.saved_first = plans.get("first")
        else:
            _use_given_variables(root, given)


def check_against_saved(root: Root) -> None:
    """Look again, since the guards must judge the world as it is now. Refuse before anything is changed."""
    first_look(root, reviewed=False)
    if not root.round:
        unset = [
            n for n, v in root.variables.items() if v.ephemeral and v.required and not _is_given(root, n)
        ]
        if unset:
            raise NeedsPerson(
                f'No value for the ephemeral variable "{unset[0]}"',
                "A plan does not save it. Set it with -var or TF_VAR_.",
            )
        return
    for step in root.round.course.steps:
        owner = root.peers[step.root or root.name]
        if not root.round.refusal and (
            excess := owner.approval.excess(step.items, retrying=False, tearing_down=step.tears_down)
        ):
            lines = listed(f"{item.address}: {item.action}" for item in excess)
            raise Refused("The run would now do more than the saved plan shows", f"{lines}\n\n{_AGAIN}")
    first, step = root.saved_first, root.round.course.steps[0]
    if first and step.request == first.request and not step.root:
        root.round.plans[first.request] = root.previewed = first


def unpacked_plans(root: Root, saved: SavedRoot, files: Mapping[str, bytes]) -> dict[str, Planned]:
    return {
        role: Planned(
            root.engine, root.private_file(f"saved-{role}.tfplan", files[entry]), saved.first or Request()
        )
        for role in ("first", "lookahead", "probe")
        if (entry := saved.plans.get(role))
    }


def _is_given(root: Root, name: str) -> bool:
    """True also where only the engine can tell, as with a variable file."""
    words = root.engine.flags.variables
    files = [word for word in words if word.startswith("-var-file=") and str(root.scratch) not in word]
    named = f"TF_VAR_{name}" in root.engine.env or any(word.startswith(f"-var={name}=") for word in words)
    return bool(named or files or name in root.settings.inputs or any(root.folder.glob("*.tfvars*")))


def _use_planned_variables(root: Root, plan: Plan, *, check: bool) -> None:
    """They come last, and so win. Inputs from other roots are passed when they are real."""
    values = {
        name: variable.value
        for name, variable in plan.variables.items()
        if name in root.variables and not root.variables[name].ephemeral and name not in root.settings.inputs
    }
    for word in root.engine.flags.variables if check else ():
        name, _, text = word.removeprefix("-var=").partition("=")
        if (
            word.startswith("-var=")
            and name in values
            and isinstance(planned := decode(values[name]), str)
            and planned != text
        ):
            raise Refused(
                f'The saved plan has another value for the variable "{name}"',
                "Leave that -var out, or plan again.",
            )
    file = root.private_file("planned.tfvars.json", msgspec.json.encode(values))
    root.engine.flags = root.engine.flags._replace(
        variables=(*root.engine.flags.variables, f"-var-file={file}")
    )


def _use_given_variables(root: Root, saved: SavedRoot) -> None:
    folder = root.session.options.folder
    for name in {*saved.var_files, *variable_files(root)}:
        if file_digest(folder / name) != saved.var_files.get(name):
            raise Refused("Saved plan is stale", f"{name} has changed since it was made. {_AGAIN}")
    root.engine.env |= saved.environment
    words = (anchored(word, folder) for word in saved.variables)
    root.engine.flags = root.engine.flags._replace(variables=(*root.engine.flags.variables, *words))

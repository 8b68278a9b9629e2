"""Opens the roots as a saved plan has them, unless it no longer holds."""

from collections.abc import Mapping

from tfstage.engine.archive import check_size
from tfstage.engine.client import Engine, Planned
from tfstage.engine.scratch import private_file
from tfstage.errors import Refused
from tfstage.planner.history import Approved
from tfstage.planner.rounds.rendering import NOT_YET
from tfstage.planner.schedule.preview_table import ROLES
from tfstage.run.observer.preview_plans import PreviewPlans
from tfstage.run.planfile.format import AGAIN, Manifest, SavedRoot
from tfstage.run.planfile.held_files import require_unchanged
from tfstage.run.planfile.variables import use_planned_variables, use_saved_variables
from tfstage.run.roots.open import open_roots
from tfstage.run.roots.root import Root
from tfstage.run.run import Run
from tfstage.run.settings import workspace_of


def open_staged(run: Run, manifest: Manifest, files: Mapping[str, bytes]) -> dict[str, Planned]:
    """Open the roots of a saved plan, and return the plan of each root's first stage.

    Every root is checked before any is changed.
    """
    session, own, saved = run.session, run.session.options.own, {root.name: root for root in manifest.roots}
    own = own._replace(
        allow_replace=(*own.allow_replace, *manifest.allow_replace),
        on_replace=own.on_replace or manifest.on_replace,
        keep_load_balancers=own.keep_load_balancers or manifest.keep_load_balancers,
        until=own.until or manifest.until,
        stages=own.stages or manifest.stages,
    )
    session.options, session.planned_with = session.options._replace(own=own), manifest.command
    open_roots(run, {name: root.request for name, root in saved.items()})
    if manifest.engine != str(session.version()):
        raise Refused(f"The saved plan was made by {manifest.engine}, not {session.version()}", AGAIN)
    if saved.keys() != run.roots.keys():
        raise Refused("The saved plan was made for other roots", AGAIN)
    _select(run, saved)
    selected = [root.name for root in run.selected]
    needed = {name for root in run.selected for name in root.relations.after}
    concerned = {*selected, *needed, *(tenant.name for tenant in run.tenants_of(*selected))}
    firsts = {
        name: _restore(run, root, saved[name], files)
        for name, root in run.roots.items()
        if name in concerned and saved[name].involved
    }
    return {name: planned for name, planned in firsts.items() if planned}


def unpacked(engine: Engine, saved: SavedRoot, files: Mapping[str, bytes]) -> PreviewPlans:
    by_entry: dict[str, Planned] = {}
    for entry in dict.fromkeys(saved.plans.values()):
        file = private_file(engine.scratch / f"saved-{len(by_entry)}.tfplan", files[entry])
        check_size(file, "The saved plan")
        request = saved.first if entry == saved.plans.get("first") and saved.first else saved.request
        by_entry[entry] = Planned(engine, file, request)
    plans = {role: by_entry[saved.plans[role]] for role in ROLES if role in saved.plans}
    return PreviewPlans(plans, saved.sources, saved.whole)


def _select(run: Run, saved: Mapping[str, SavedRoot]) -> None:
    """Leave out the roots that the saved plan does not select, and check --root against the plan.

    --root applies a part of the plan, if that part does not count on the rest.
    """
    for name in run.session.options.own.roots:
        if not saved[name].selected:
            raise Refused(f'The saved plan leaves the root "{name}" out', AGAIN)
    run.left_out |= {name for name, root in saved.items() if not root.selected}
    for root in run.selected:
        needing = {name for name, other in run.roots.items() if root.name in other.relations.after}
        earlier = needing if root.request.mode == "destroy" else root.relations.after
        for name in sorted(earlier & run.left_out):
            if saved[name].selected and saved[name].preview:
                raise Refused(
                    f'The saved plan for "{root.name}" counts on its changes to "{name}"',
                    f"Nothing in it was applied. Add --root {name}, or plan again with --root {root.name}.",
                )


def _restore(run: Run, root: Root, saved: SavedRoot, files: Mapping[str, bytes]) -> Planned | None:
    """Take over one root's preview, approval and variables. Raise if that root has changed since."""
    where = "" if root.name == "." else f' of root "{root.name}"'
    if saved.stamp != root.state.current().stamp:
        raise Refused("Saved plan is stale", f"The state{where} has changed since it was made. {AGAIN}")
    if saved.workspace != workspace_of(root.folder, root.engine.env):
        raise Refused(f'The saved plan{where} was made for the workspace "{saved.workspace}"', AGAIN)
    if saved.digest != root.topology.graph.digest:
        raise Refused(
            "Saved plan is stale", f"The configuration{where} has changed since it was made. {AGAIN}"
        )
    if saved.holds_inputs and saved.inputs != root.settings.inputs:
        raise Refused("Saved plan is stale", f"The `inputs`{where} have changed since it was made. {AGAIN}")
    require_unchanged(root, saved.held_files)
    root.record.preview, root.record.charts = saved.preview, saved.charts
    if root.consent.policy:  # It needs more of each object than is saved.
        root.record.incomplete = dict.fromkeys([*saved.charts, *saved.incomplete], NOT_YET)
    root.record.losses, root.record.drift = saved.losses, saved.drift
    root.history.add(Approved([item for stage in saved.preview for item in stage.items], saved.deleted_first))
    preview_plans = unpacked(root.engine, saved, files)
    if preview_plans.plans:
        run.observer.previews[root.name] = preview_plans
        use_planned_variables(root, preview_plans.plans["probe"].json, check=True)
    else:
        use_saved_variables(root, saved, run.session.options.folder)
    return preview_plans.plans.get("first")

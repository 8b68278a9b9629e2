"""Saves a run's preview, with the plans and variables that it was made from."""

from pathlib import Path

from msgspec.structs import replace

from tfstage.engine.archive import check_size
from tfstage.engine.client import as_planned
from tfstage.engine.scratch import write_private
from tfstage.engine.state import Stamp
from tfstage.planner.facts.phase import Phase
from tfstage.planner.round import Round
from tfstage.remains import deleted_first
from tfstage.report.record import RunRecord, masked
from tfstage.run.ending.next_command import typed_words
from tfstage.run.observer.preview_plans import plans_behind
from tfstage.run.planfile.format import Manifest, SavedRoot, pack
from tfstage.run.planfile.held_files import held_files
from tfstage.run.planfile.variables import save_variables
from tfstage.run.roots.root import Root
from tfstage.run.run import Run
from tfstage.run.settings import workspace_of


def save_plan(run: Run) -> None:
    """Write the file that -out names. A run that is one plan is saved as the engine's own file."""
    first = run.first
    session, options, lone = run.session, run.session.options, first.rounds.get(".")
    path = options.folder / options.out
    if lone and lone.schedule.single and lone.first_plan and not deleted_first(run.roots["."].record.remains):
        check_size(lone.first_plan.file, "The plan")
        return write_private(path, lone.first_plan.file.read_bytes())
    files: dict[str, Path] = {}
    roots = [_saved(run, root, first.rounds.get(name), files) for name, root in run.roots.items()]
    manifest = Manifest(
        str(session.version()),
        roots,
        [problem for problem in session.record.problems if problem.severity == "warning"],
        options.own.allow_replace,
        options.own.on_replace,
        options.own.keep_load_balancers,
        options.own.stages,
        tuple(typed_words(run)),
        hides_inputs=True,
        until=options.own.until,
    )
    return write_private(path, pack(manifest, files))


def _saved(run: Run, root: Root, round_: Round | None, files: dict[str, Path]) -> SavedRoot:
    mask = run.session.secrets.mask
    shown = masked(RunRecord("plan", roots=[root.record]), mask).roots[0]
    saved = SavedRoot(
        root.name,
        root.name not in run.left_out,
        root.topology.graph.digest,
        Stamp(),
        root.consent.request,
        [replace(stage, diff="" if root.encrypted else mask(stage.diff)) for stage in root.record.preview],
        workspace_of(root.folder, root.engine.env),
        encrypted=root.encrypted,
        inputs=root.settings.inputs,
        deleted_first=deleted_first(root.record.remains),
        rest=round_.schedule.rest if round_ else Phase.RETIRE,
        upgrades=shown.upgrades,
        charts={  # As in the preview, an address is not masked.
            address: [one.masked(mask).to_store(with_values=not root.encrypted) for one in objects]
            for address, objects in root.record.charts.items()
        },
        incomplete=list(root.record.incomplete),
        losses=shown.losses,
        drift=shown.drift,
    )
    if saved.selected and saved.request.mode == "normal":
        saved.held_files = held_files(root, run.observer.previews.get(root.name))
    if round_:
        saved.first = round_.first_plan.request if round_.first_plan else None
        preview_plans = plans_behind(round_)
        saved.sources, saved.whole = preview_plans.sources, preview_plans.whole
        for role, planned in preview_plans.plans.items():
            known = (name for name, file in files.items() if file == planned.file)
            saved.plans[role] = next(known, f"{len(files)}.tfplan")
            files[saved.plans[role]] = planned.file
    elif saved.involved:
        save_variables(root, run.session.options.folder, saved)
    if saved.involved:
        embedded = as_planned(round_.probe).embedded if round_ else None
        saved.stamp = (embedded or root.state.current()).stamp
    return saved

"""`tfstage show` for a staged plan file."""

import re
from collections.abc import Mapping, Sequence

import msgspec
from msgspec.structs import replace

from tfstage.changes import Item, Problem, Stage
from tfstage.engine.events import Diagnostic
from tfstage.engine.process import watch_signals
from tfstage.engine.scratch import run_folder
from tfstage.errors import Refused, TfstageError
from tfstage.planner.configuration.relations import require_sensitive, secret_inputs
from tfstage.report.formats.plan_json import merged, with_objects
from tfstage.report.record import RootRecord
from tfstage.report.view import Preview, write
from tfstage.run.observer.preview_plans import PreviewPlans
from tfstage.run.options import Options
from tfstage.run.planfile.format import Manifest, unpack
from tfstage.run.planfile.load import unpacked
from tfstage.run.roots.open import open_roots
from tfstage.run.run import Run
from tfstage.run.session import Session
from tfstage.words import HIDDEN

_KEY = re.compile(r'\["(?:[^"\\]|\\.)*"\]')


def show_plan(options: Options, environ: Mapping[str, str], *, as_json: bool) -> None:
    manifest, files = unpack(options.folder / options.plan_file)
    options = options._replace(command="show", own=options.own._replace(stages=manifest.stages))
    watch_signals()
    with run_folder() as scratch:
        run = Run(Session(options, environ, scratch))
        if _may_hold_secret_inputs(run, manifest):
            return _show_without_values(run.session, manifest, as_json=as_json)
        encrypted = [] if as_json else [root for root in manifest.roots if root.encrypted]
        if (as_json or encrypted) and not run.roots:
            open_roots(run)
        for saved in encrypted:
            if saved.name in run.roots:
                _add_diffs(saved.preview, unpacked(run.roots[saved.name].engine, saved, files))
        return _show_json(run, manifest, files) if as_json else _show_text(run.session, manifest)


def _may_hold_secret_inputs(run: Run, manifest: Manifest) -> bool:
    """Whether a plan may be from a tfstage that passed a sensitive output to an ordinary variable.

    Only the configuration that it was made from can rule that out.
    """
    may_take_inputs = any(root.inputs or not root.holds_inputs for root in manifest.roots)
    if manifest.hides_inputs or len(manifest.roots) == 1 or not may_take_inputs:
        return False
    try:
        open_roots(run)
        topologies = {name: root.topology for name, root in run.roots.items()}
        for root in run.roots.values():
            require_sensitive(
                root.settings, root.topology, secret := secret_inputs(root.settings, topologies)
            )
            if secret and not manifest.roots[0].holds_inputs:  # Format 1 did not mask its diffs.
                return True
    except TfstageError:
        return True
    return not all(
        (now := run.roots.get(saved.name))
        and saved.digest == now.topology.graph.digest
        and (saved.inputs == now.settings.inputs or not saved.holds_inputs)
        for saved in manifest.roots
    )


def _show_without_values(session: Session, manifest: Manifest, *, as_json: bool) -> None:
    summary = "This plan may hold a sensitive input that the engine does not hide"
    if as_json:
        raise Refused(
            summary, "An older tfstage saved it. Leave -json out to see its actions, or plan again."
        )
    roots = [replace(root, preview=list(map(_actions_only, root.preview))) for root in manifest.roots]
    detail = (
        "An older tfstage saved it. So values, instance keys and its own warnings are left out. Plan again."
    )
    _show_text(
        session, replace(manifest, roots=roots, warnings=[Problem("warning", summary, detail, root="")])
    )


def _actions_only(stage: Stage) -> Stage:
    def hidden(address: str) -> str:
        return _KEY.sub(f'["{HIDDEN}"]', address)

    items = [Item(hidden(item.address), item.action, imported=item.imported) for item in stage.items]
    invokes = [
        replace(one, address=hidden(one.address), trigger=hidden(one.trigger)) for one in stage.invokes
    ]
    return Stage(stage.name, stage.status, items, invokes=invokes)


def _add_diffs(preview: Sequence[Stage], preview_plans: PreviewPlans) -> None:
    roles = {address: role for address, (role, _) in preview_plans.changes().items()}
    for stage in preview:
        parts = [preview_plans.diff(i, roles[i.address]) if i.address in roles else "" for i in stage.items]
        if stage.waits_for or all(parts):  # a first stage has either its diff or its list
            stage.diff = "\n\n".join(filter(None, parts))


def _show_text(session: Session, manifest: Manifest) -> None:
    for root in manifest.roots:
        for upgrade in root.upgrades:
            session.view.note(root.name, upgrade.line)
    records = [
        RootRecord(root.name, root.preview, charts=root.charts, losses=root.losses)
        for root in manifest.roots
        if root.involved
    ]
    if any(root.request.mode == "destroy" for root in manifest.roots):
        records.reverse()
    session.view.preview(Preview(records, any(record.preview for record in records)))
    for warning in manifest.warnings:
        session.view.diagnostics(warning.root, [Diagnostic("warning", warning.summary, warning.detail)])


def _show_json(run: Run, manifest: Manifest, files: Mapping[str, bytes]) -> None:
    plans = {}
    for saved in manifest.roots:
        if not (saved.involved and saved.name in run.roots):
            continue
        whole = unpacked(run.roots[saved.name].engine, saved, files).as_json(saved.preview)
        plans[saved.name] = with_objects(whole, saved.charts, saved.incomplete)
    write(1, msgspec.json.encode(merged(plans)).decode() + "\n")

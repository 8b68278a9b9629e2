"""`tfstage show` for a staged plan file, and `tfstage decrypt` for a backup of an encrypted state."""

from collections.abc import Mapping, Sequence

import msgspec

from tfstage.changes import Stage
from tfstage.engine.client import output_of
from tfstage.engine.events import Diagnostic
from tfstage.engine.plan import decode
from tfstage.engine.process import watch_signals
from tfstage.engine.scratch import private_file, run_folder
from tfstage.errors import TfstageError
from tfstage.report.formats.plan_json import merged
from tfstage.report.record import RootRecord
from tfstage.report.view import Preview, write
from tfstage.run.observer.inputs import secret_inputs
from tfstage.run.observer.preview_plans import PreviewPlans
from tfstage.run.options import Options
from tfstage.run.planfile.format import Manifest, unpack
from tfstage.run.planfile.load import unpacked
from tfstage.run.roots.open import open_roots
from tfstage.run.run import Run
from tfstage.run.session import Session
from tfstage.run.writing.backup import encrypting_engine


def show_plan(options: Options, environ: Mapping[str, str], *, as_json: bool) -> None:
    manifest, files = unpack(options.folder / options.plan_file)
    options = options._replace(own=options.own._replace(stages=manifest.stages))
    watch_signals()
    with run_folder() as scratch:
        run = Run(Session(options, environ, scratch))
        for block, key in manifest.secrets:
            run.session.secrets.add(key, [block])
        unmasked = not manifest.is_masked and any(root.inputs for root in run.session.settings.roots.values())
        encrypted = [] if as_json else [root for root in manifest.roots if root.encrypted]
        if as_json or unmasked or encrypted:
            open_roots(run)
            _learn_secret_inputs(run, manifest, files)
        for saved in encrypted:
            if saved.name in run.roots:
                _add_diffs(saved.preview, unpacked(run.roots[saved.name].engine, saved, files))
        if as_json:
            _show_json(run, manifest, files)
        else:
            _show_text(run.session, manifest)


def _add_diffs(preview: Sequence[Stage], preview_plans: PreviewPlans) -> None:
    roles = {address: role for address, (role, _) in preview_plans.changes().items()}
    for stage in preview:
        parts = [preview_plans.diff(i, roles[i.address]) if i.address in roles else "" for i in stage.items]
        if stage.waits_for or all(parts):  # a first stage has either its diff or its list
            stage.diff = "\n\n".join(filter(None, parts))


def _show_text(session: Session, manifest: Manifest) -> None:
    records = [RootRecord(root.name, root.preview) for root in manifest.roots if root.involved]
    session.view.preview(Preview(records, any(record.preview for record in records)))
    for warning in manifest.warnings:
        session.view.diagnostics(warning.root, [Diagnostic("warning", warning.summary, warning.detail)])


def _show_json(run: Run, manifest: Manifest, files: Mapping[str, bytes]) -> None:
    plans = {}
    for saved in manifest.roots:
        if not (saved.involved and saved.name in run.roots):
            continue
        plans[saved.name] = unpacked(run.roots[saved.name].engine, saved, files).as_json(saved.preview)
    write(1, msgspec.json.encode(run.session.secrets.mask_json(merged(plans))).decode() + "\n")


def _learn_secret_inputs(run: Run, manifest: Manifest, files: Mapping[str, bytes]) -> None:
    for saved in manifest.roots:
        root = run.roots.get(saved.name)
        if root and saved.plans and (names := secret_inputs(run, root)):
            variables = unpacked(root.engine, saved, files).plans["probe"].json.variables
            for name in variables.keys() & names:
                run.session.secrets.add(decode(variables[name].value), root.topology.keyed_by(name))


def decrypt(options: Options, environ: Mapping[str, str], file: str) -> bytes:
    try:
        content = (options.folder / file).read_bytes()
    except OSError as error:
        raise TfstageError(f"Cannot read {file}", f"{error.strerror}. Check the path.") from None
    watch_signals()
    with run_folder() as scratch:
        run = Run(Session(options, environ, scratch))
        open_roots(run)
        if len(run.selected) != 1:
            raise TfstageError("Several roots could have encrypted it", "Name one with --root.")
        engine = encrypting_engine(run.selected[0])
        private_file(engine.folder / "terraform.tfstate", content)
        if state := output_of(engine.start("state pull", *engine.flags.variables)).strip():
            return state
    raise TfstageError(f"{file} holds no state", "Name a file in .tfstage/backups, or errored.tfstate.")

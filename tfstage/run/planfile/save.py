"""Saves a run's preview, with the plans and variables that it was made from."""

import os
from pathlib import Path

from msgspec.structs import replace

from tfstage.engine.files import write_private
from tfstage.engine.request import assignment
from tfstage.engine.state import Stamp
from tfstage.run.ending.next_command import without_secrets
from tfstage.run.planfile.format import Manifest, SavedRoot, pack
from tfstage.run.planfile.held_files import file_digest, held_files
from tfstage.run.planning.first_rounds import FirstRounds
from tfstage.run.planning.round import Round
from tfstage.run.roots.root import Root, Run
from tfstage.run.settings import workspace_of


def save_plan(run: Run, first: FirstRounds) -> None:
    """A run that is one plan is saved as the engine's own file."""
    session, options, lone = run.session, run.session.options, first.rounds.get(".")
    path = options.folder / options.out
    if lone and lone.plan.single and lone.shown:
        return write_private(path, lone.shown.file.read_bytes())
    files: dict[str, Path] = {}
    roots = [_saved(run, root, first.rounds.get(name), files) for name, root in run.roots.items()]
    addresses = (item.address for root in roots for stage in root.preview for item in stage.items)
    manifest = Manifest(
        str(session.version()),
        roots,
        [problem for problem in session.record.problems if problem.severity == "warning"],
        options.own.allow_replace,
        options.own.on_replace,
        options.own.stages,
        tuple(without_secrets(options.typed, run.roots.values())),
        session.secrets.found_in(addresses),
    )
    return write_private(path, pack(manifest, files))


def variable_files(root: Root, folder: Path) -> dict[str, str]:
    """A digest of each file that a root takes variables from without being told to on the command line."""
    automatic = (
        path for pattern in ("terraform.tfvars*", "*.auto.tfvars*") for path in root.folder.glob(pattern)
    )
    paths = [
        *root.settings.var_files,
        *(path for path in automatic if path.name.endswith((".tfvars", ".json"))),
    ]
    return {os.path.relpath(path, folder): file_digest(path) for path in paths}


def _saved(run: Run, root: Root, round_: Round | None, files: dict[str, Path]) -> SavedRoot:
    mask = run.session.secrets.mask
    saved = SavedRoot(
        root.name,
        root.name not in run.left_out,
        root.topology.graph.digest,
        Stamp(),
        root.consent.request,
        [
            replace(stage, diff="" if root.encrypted else mask(stage.diff))
            for stage in root.progress.record.preview
        ],
        workspace_of(root.folder, root.engine.env),
        encrypted=root.encrypted,
    )
    if saved.selected and saved.request.mode == "normal":
        saved.held_files = held_files(root)
    if round_:
        saved.first = round_.shown.request if round_.shown else None
        previewed = round_.previewed
        saved.sources, saved.whole = previewed.sources, previewed.whole
        for role, planned in previewed.plans.items():
            known = (name for name, file in files.items() if file == planned.file)
            saved.plans[role] = next(known, f"{len(files)}.tfplan")
            files[saved.plans[role]] = planned.file
    elif saved.involved:
        _save_variables(root, run.session.options.folder, saved)
    if saved.involved:
        embedded = round_.probe.embedded if round_ else None
        saved.stamp = (embedded or root.state.current()).stamp
    return saved


def _save_variables(root: Root, folder: Path, saved: SavedRoot) -> None:
    """Ephemeral values are never saved, nor any where plans are encrypted."""
    variables, env = root.topology.variables, root.engine.env
    kept = {name for name, variable in variables.items() if not (variable.ephemeral or root.encrypted)}
    saved.environment = {key: env[key] for name in kept if (key := f"TF_VAR_{name}") in env}
    saved.var_files = variable_files(root, folder)
    for word in root.variable_flags:
        flag, _, value = word.partition("=")
        if flag == "-var-file":
            saved.var_files[value] = file_digest(folder / value)
        if flag == "-var-file" or assignment(word)[0] in kept:
            saved.variables.append(word)

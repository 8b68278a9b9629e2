"""`plan -out`."""

import hashlib
import os
from collections.abc import Sequence
from pathlib import Path

from tfstage.engine.files import write_private
from tfstage.engine.state import Stamp
from tfstage.run.commands import without_secrets
from tfstage.run.planfile import Manifest, SavedRoot, pack
from tfstage.run.root import Root
from tfstage.run.session import Session


def save_plan(session: Session, roots: Sequence[Root]) -> None:
    """A run that is one plan is saved as the engine's own file."""
    options, lone = session.options, roots[0]
    path = options.folder / options.out
    if lone.name == "." and lone.round and lone.round.single and lone.previewed and not _needs_care(lone):
        return write_private(path, lone.previewed.file.read_bytes())
    files: dict[str, Path] = {}
    manifest = Manifest(
        str(session.version()),
        [_saved(root, files) for root in roots],
        [problem for problem in session.record.problems if problem.severity == "warning"],
        options.own.allow_replace,
        options.own.on_replace,
        options.own.stages,
        tuple(without_secrets(options.typed, roots)),
    )
    return write_private(path, pack(manifest, files))


def file_digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest() if path.is_file() else ""


def _needs_care(root: Root) -> bool:
    """Whether there is something to do that the engine's file cannot hold."""
    assert root.round
    step = root.round.course.steps[0]
    return any(root.topology.settings_of(host).before_destroy for host in step.emptied)


def _saved(root: Root, files: dict[str, Path]) -> SavedRoot:
    round_ = root.round
    involved = root.selected or root.record.preview
    embedded = round_.probe.embedded if round_ else None
    stamp = embedded.stamp if embedded else root.state().stamp if involved else Stamp()
    saved = SavedRoot(
        root.name, root.selected, root.topology.graph.digest, stamp, root.request, root.record.preview
    )
    saved.workspace = root.workspace
    if round_:
        saved.first = root.previewed.request if root.previewed else None
        for role, planned in (
            ("first", root.previewed),
            ("lookahead", round_.lookahead),
            ("probe", round_.probe),
        ):
            if planned and planned.written:
                saved.plans[role] = next(
                    (n for n, f in files.items() if f == planned.file), f"{len(files)}.tfplan"
                )
                files[saved.plans[role]] = planned.file
    elif involved:
        _save_variables(root, saved)
    return saved


def variable_files(root: Root) -> dict[str, str]:
    """A digest of each file that a root takes variables from without being told to on the command line."""
    automatic = (
        path for pattern in ("terraform.tfvars*", "*.auto.tfvars*") for path in root.folder.glob(pattern)
    )
    paths = [
        *root.settings.var_files,
        *(path for path in automatic if path.name.endswith((".tfvars", ".json"))),
    ]
    return {os.path.relpath(path, root.session.options.folder): file_digest(path) for path in paths}


def _save_variables(root: Root, saved: SavedRoot) -> None:
    """Ephemeral values are never saved, nor any where plans are encrypted."""
    options = root.session.options
    kept = {name for name, variable in root.variables.items() if not (variable.ephemeral or root.encrypted)}
    saved.environment = {
        f"TF_VAR_{name}": root.engine.env[f"TF_VAR_{name}"]
        for name in kept
        if f"TF_VAR_{name}" in root.engine.env
    }
    saved.var_files = variable_files(root)
    for word in options.flags.variables:
        flag, _, value = word.partition("=")
        if flag == "-var-file":
            saved.var_files[value] = file_digest(options.folder / value)
        if flag == "-var-file" or value.partition("=")[0] in kept:
            saved.variables.append(word)

"""`plan -out`."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

from tfstage.engine.state import Stamp
from tfstage.run.planfile import Manifest, SavedRoot, pack, write_private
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


def _save_variables(root: Root, saved: SavedRoot) -> None:
    """Ephemeral values are never saved, nor any where plans are encrypted."""
    given = {
        name.removeprefix("TF_VAR_"): text
        for name, text in root.engine.env.items()
        if name.startswith("TF_VAR_")
    }
    for word in root.session.options.flags.variables:
        flag, _, value = word.partition("=")
        if flag == "-var":
            given[value.partition("=")[0]] = value.partition("=")[2]
        else:
            saved.var_files[value] = file_digest(root.session.options.folder / value)
    typed = {word.split("=")[1] for word in root.session.options.flags.variables if word.startswith("-var=")}
    for name, text in given.items():
        if (variable := root.variables.get(name)) and not variable.ephemeral and not root.encrypted:
            saved.variables[name if name in typed else f"TF_VAR_{name}"] = text

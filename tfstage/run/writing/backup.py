"""Backups of the state, made before tfstage edits it, and encrypted as the state is."""

import os
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from tfstage.engine.launcher import Launcher
from tfstage.engine.request import Flags, anchored
from tfstage.engine.scratch import new_folder, private_file
from tfstage.errors import TfstageError
from tfstage.graph.syntax.encryption import encryption_module
from tfstage.run.roots.root import Root

FOLDER = Path(".tfstage", "backups")
_CONFIGURATION = (".tf", ".tf.json", ".tofu", ".tofu.json")


def save_backup(root: Root, content: bytes, serial: int) -> None:
    """Write a backup to the first place that takes it, and print the command that restores it."""
    refusals = []
    for folder in _places(root):
        try:
            file = _write(folder, content, serial)
        except OSError as error:
            refusals.append(f"  {folder}: {error.strerror}\n")
            continue
        is_usual = not refusals
        shown = os.path.relpath(file) if is_usual else str(file.absolute())
        restore = root.commands.restore(str(FOLDER / file.name) if is_usual else shown)
        root.record.backups.append(shown)
        root.view.note(f"The state is backed up in {shown}\nTo restore it: {restore}")
        return
    raise TfstageError(
        "Cannot back up the state",
        f"{''.join(refusals)}\nThe state is not edited without a backup. Make one of these writable, or set "
        "XDG_STATE_HOME to a folder that is.",
    )


def _places(root: Root) -> Iterator[Path]:
    """The folders for a backup, best first. A checkout may be read-only."""
    env = root.engine.env
    yield root.folder / FOLDER
    if data_dir := env.get("TF_DATA_DIR"):
        yield root.folder / data_dir / "tfstage" / "backups"
    yield Path(env.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state"), "tfstage", "backups")  # noqa: PTH111 (never raises)


def _write(folder: Path, content: bytes, serial: int) -> Path:
    folder.parent.mkdir(0o700, parents=True, exist_ok=True)
    folder.mkdir(0o700, exist_ok=True)
    (folder.parent / ".gitignore").write_text("*\n")
    prefix = f"{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}-serial{serial}-"
    descriptor, name = tempfile.mkstemp(".tfstate", prefix, folder)
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(content)
            file.flush()
            os.fsync(descriptor)
    except OSError:
        Path(name).unlink()
        raise
    return Path(name)


def encrypting_engine(root: Root) -> Launcher:
    """A launcher for a throwaway root module with a local state, and nothing but this root's encryption."""
    folder, module = new_folder(root.engine.scratch), encryption_module(root.folder)
    if root.topology.graph.encrypted and not any("encryption" in text for text in module.values()):
        raise TfstageError(
            "Cannot make an encrypted backup", "Move the `encryption` block to a file of its own."
        )
    for name, text in module.items():
        private_file(folder / name, text.encode())
    for path in root.folder.iterdir():  # variable files, and any file that holds a key
        if not (
            path.name.startswith((".terraform", "terraform.tfstate")) or path.name.endswith(_CONFIGURATION)
        ):
            (folder / path.name).symlink_to(path.resolve())
    engine = root.engine
    env = {name: value for name, value in engine.env.items() if name not in ("TF_DATA_DIR", "TF_WORKSPACE")}
    flags = Flags(variables=tuple(anchored(word, engine.folder) for word in engine.flags.variables))
    return Launcher(engine.binary, folder, env, flags, engine.scratch)

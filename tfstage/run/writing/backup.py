"""Backups of the state, made before tfstage edits it, and encrypted as the state is."""

import os
import shlex
import tempfile
import time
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
    folder = root.folder / FOLDER
    try:
        folder.parent.mkdir(0o700, exist_ok=True)
        folder.mkdir(0o700, exist_ok=True)
        (folder.parent / ".gitignore").write_text("*\n")
        prefix = f"{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}-serial{serial}-"
        descriptor, name = tempfile.mkstemp(".tfstate", prefix, folder)
        with os.fdopen(descriptor, "wb") as file:
            file.write(content)
            file.flush()
            os.fsync(descriptor)
    except OSError as error:
        raise TfstageError(
            f"Cannot back up the state in {folder}",
            f"{error.strerror}. The state is not edited without a backup.",
        ) from None
    root.record.backups.append(os.path.relpath(name))
    backup, named = str(FOLDER / Path(name).name), root.engine.state_file
    restore = (
        shlex.join(["cp", os.path.relpath(name), os.path.relpath(root.folder / named)])
        if named
        else root.commands.state_push(backup, "-force", encrypted=root.encrypted)
    )
    root.view.note(f"The state is backed up in {os.path.relpath(name)}\nTo restore it: {restore}")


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

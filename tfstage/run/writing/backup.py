"""Backups of the state, made before tfstage edits it."""

import os
import shlex
import tempfile
import time
from pathlib import Path

from tfstage.errors import TfstageError
from tfstage.run.roots.root import Root

FOLDER = Path(".tfstage", "backups")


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

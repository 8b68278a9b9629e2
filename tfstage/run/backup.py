"""Backups of the state, made before tfstage edits it."""

import os
import shlex
import tempfile
import time
from pathlib import Path

from tfstage.engine.argv import command_line
from tfstage.engine.client import output_of
from tfstage.engine.process import Child
from tfstage.engine.request import anchored
from tfstage.engine.state import parse_state
from tfstage.errors import TfstageError
from tfstage.run.root import Root

FOLDER = Path(".tfstage", "backups")
_CONFIGURATION = (".tf", ".tf.json", ".tofu", ".tofu.json")


def back_up(root: Root) -> bytes:
    """Returns the state. Also makes sure that it is still the one that was planned from."""
    data = root.engine.pull()
    state = parse_state(data)
    root.verify(state.stamp)
    if not data.strip():
        return data
    content = _encrypted(root, data) if root.encrypted else data
    folder = root.folder / FOLDER
    try:
        folder.parent.mkdir(0o700, exist_ok=True)
        folder.mkdir(0o700, exist_ok=True)
        (folder.parent / ".gitignore").write_text("*\n")
        prefix = f"{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}-serial{state.serial}-"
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
    restore = shlex.join(["state", "push", "-force", str(FOLDER / Path(name).name)])
    root.note(f"The state is backed up in {os.path.relpath(name)}\nTo restore it: {root.program} {restore}")
    return data


def _encrypted(root: Root, data: bytes) -> bytes:
    """`state pull` prints plaintext, so let OpenTofu write it again, to a module with the same encryption."""
    from tfstage.graph.syntax.encryption import encryption_module

    folder, module = Path(tempfile.mkdtemp(dir=root.scratch)), encryption_module(root.folder)
    if root.topology.graph.encrypted and not any("encryption" in text for text in module.values()):
        raise TfstageError(
            "Cannot make an encrypted backup", "Move the `encryption` block to a file of its own."
        )
    for name, text in module.items():
        (folder / name).write_text(text)
    for path in root.folder.iterdir():  # variable files, and any file that holds a key
        if not path.name.startswith((".terraform", "terraform.tfstate")) and not path.name.endswith(
            _CONFIGURATION
        ):
            (folder / path.name).symlink_to(path.resolve())
    variables = [anchored(word, root.folder) for word in root.engine.flags.variables]
    env = {
        name: value for name, value in root.engine.env.items() if name not in ("TF_DATA_DIR", "TF_WORKSPACE")
    }
    argv = command_line(root.engine.binary, "state push", *variables, "-", force=True)
    output_of(Child(argv, folder, env, umask=0o077, stdin=data))
    return (folder / "terraform.tfstate").read_bytes()

"""`tfstage restore` and `tfstage decrypt`, which read a backup of the state."""

from collections.abc import Iterator, Mapping

import msgspec

from tfstage.engine.client import output_of
from tfstage.engine.process import watch_signals
from tfstage.engine.scratch import private_file, run_folder
from tfstage.engine.state import State, parse_state
from tfstage.engine.state_edit import StateEdit
from tfstage.errors import TfstageError
from tfstage.planner.gate.read_back import unexplained_by_edit
from tfstage.planner.gate.writes import Edit
from tfstage.run.execution.permits import permit_for
from tfstage.run.options import Options
from tfstage.run.prompt import confirm
from tfstage.run.roots.open import open_roots
from tfstage.run.roots.root import Root
from tfstage.run.roots.side_by_side import Failures
from tfstage.run.run import Run
from tfstage.run.session import Session
from tfstage.run.writing.backup import encrypting_engine
from tfstage.words import listed

WHICH_FILE = "Name a file in .tfstage/backups, or errored.tfstate."


def restore(run: Run, *, file: str) -> Failures:
    """Make a backup the state's next version. Some backends ignore or reject one with an earlier serial."""
    content, root = _read(run.session.options, file), _the_root(run)
    try:
        if msgspec.json.decode(content, type=State).encrypted_data:
            content = _decrypted(root, content)
        backup = parse_state(content)
    except (ValueError, RecursionError) as error:
        raise TfstageError(f"{file} holds no state", f"{error}. {WHICH_FILE}") from None
    if not backup.lineage:
        raise _no_state(file)
    permit = permit_for(run, Edit(root.name, "restore", StateEdit(backup=content)))
    root.view.note("\n".join(_differences(root.state.current(), backup)) or "No object or output differs.")
    if root.manner == "prompt":
        detail = (
            f'It becomes the state of the workspace "{root.record.workspace}". No infrastructure is changed.'
        )
        confirm(run.session, "Do you want to restore this backup?", detail)
    run.writer.edit(permit)
    root.view.note(f"Restored {file}, as serial {root.state.current().serial}.")
    return {}


def decrypt(options: Options, environ: Mapping[str, str], file: str) -> bytes:
    content = _read(options, file)
    watch_signals()
    with run_folder() as scratch:
        if state := _decrypted(_the_root(Run(Session(options, environ, scratch))), content):
            return state
    raise _no_state(file)


def _differences(current: State, backup: State) -> Iterator[str]:
    now, then = ({str(address) for address, _ in state.objects()} for state in (current, backup))
    for heading, names in {
        "These leave the state, even if they still exist": now - then,
        "These come back into the state": then - now,
        "These go back to what the backup says of them": set(unexplained_by_edit(backup, current))
        - (now ^ then),
    }.items():
        if names:
            yield f"{heading}:\n{listed(names)}"


def _read(options: Options, file: str) -> bytes:
    path = options.folder / file
    if path.is_char_device():  # One such as /dev/zero has no end.
        raise _no_state(file)
    try:
        return path.read_bytes()
    except OSError as error:
        raise TfstageError(f"Cannot read {file}", f"{error.strerror}. Check the path.") from None


def _the_root(run: Run) -> Root:
    open_roots(run)
    if len(run.selected) != 1:
        raise TfstageError("The file could belong to any of several roots", "Name one with --root.")
    return run.selected[0]


def _decrypted(root: Root, content: bytes) -> bytes:
    engine = encrypting_engine(root)
    private_file(engine.folder / "terraform.tfstate", content)
    return output_of(engine.start("state pull", *engine.flags.variables)).strip()


def _no_state(file: str) -> TfstageError:
    return TfstageError(f"{file} holds no state", WHICH_FILE)

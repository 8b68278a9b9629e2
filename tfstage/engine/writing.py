"""The engine's commands that change a state or infrastructure. Only the StateWriter may call them."""

import fcntl
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from tfstage.catalog.signatures import Cause
from tfstage.engine.client import Engine, output_of
from tfstage.engine.events import Diagnostic, Log
from tfstage.engine.launcher import Launcher
from tfstage.engine.plan_file import EngineFailed
from tfstage.engine.process import Child
from tfstage.errors import TfstageError

_PRIVATE = 0o077  # for the engine's own backups


def start_apply(engine: Engine, file: Path, variables: Sequence[str], env: Mapping[str, str]) -> Child:
    flags = engine.flags
    return engine.with_env(env).start_any(
        "apply",
        *variables, *flags.locking, *flags.walking, *flags.applying, str(file),
        json=True, input=False, state=engine.state_file or None,
        state_out=flags.state_out or None, backup=flags.backup or None,
    )  # fmt: skip


def finish_apply(engine: Engine, child: Child) -> Log:
    log = engine.follow(child)
    if not never_began(log):
        engine.state_file = engine.flags.state_out or engine.state_file
    return log


def never_began(log: Log) -> bool:
    """Whether the engine turned an apply away before it could write anything."""
    return not log.unfinished and any(error.cause in (Cause.LOCKED, Cause.STALE_PLAN) for error in log.errors)


def import_object(engine: Engine, address: str, import_id: str) -> None:
    words = (*engine.flags.locking, *engine.key_variables(), address, import_id)
    output_of(engine.start_any("import", *words, umask=_PRIVATE, input=False))


def push_state(engine: Engine, state: bytes, confirm: Callable[[bytes], None]) -> None:
    """Write a state to the backend, or to the file that -state or -state-out names.

    This fails at once if the lock is held: the engine compares no serial with a state that has been emptied.
    `confirm` gets the content that -state names, once its lock is ours.
    """
    flags = engine.flags
    if target := flags.state_out or engine.state_file:  # `state push` has no -state
        overwrites = confirm if target == engine.state_file else lambda _: None
        _write_locked(engine.folder / target, state, overwrites, lock=flags.locks)
        engine.state_file = target
    else:
        words = (*flags.locking, "-lock-timeout=0s", *engine.key_variables(), "-")
        output_of(engine.start_any("state push", *words, cleanup=True, umask=_PRIVATE, stdin=state))


def encrypt_state(throwaway: Launcher, state: bytes) -> bytes:
    """Encrypt a state, by pushing it to a throwaway module with the same `encryption` block.

    This is needed because `state pull` prints plaintext.
    """
    words = (*throwaway.flags.variables, "-")
    output_of(
        throwaway.start_any("state push", *words, force=True, cleanup=True, umask=_PRIVATE, stdin=state)
    )
    return (throwaway.folder / "terraform.tfstate").read_bytes()


def _write_locked(path: Path, state: bytes, confirm: Callable[[bytes], None], *, lock: bool) -> None:
    """Overwrite a state file in place, under the engine's own kind of lock.

    A waiting engine has this very file open.
    """
    try:
        with os.fdopen(os.open(path, os.O_RDWR | os.O_CREAT, 0o600), "r+b") as file:
            if lock:
                fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            old = file.read()
            confirm(old)
            file.write(b" " * (len(state) - len(old)))  # a full disk fails here, where it does no harm
            file.seek(0)
            file.write(state)
            file.truncate()
            os.fsync(file.fileno())
    except BlockingIOError:
        locked = Diagnostic("error", "Error acquiring the state lock", f"{path} is already locked.")
        raise EngineFailed([locked]) from None
    except OSError as error:
        raise TfstageError(f"Cannot write {path}", f"{error.strerror}. Check the path.") from None

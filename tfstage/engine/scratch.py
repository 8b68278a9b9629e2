"""Private files, and the temporary folder that holds the plans and all that the engine prints.

The engine ignores a failure to print. So on a full disk its output just ends early, and a plan or a state
would seem to hold less than it does. Output counts only if there was still room when it ended.
"""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from tfstage.errors import TfstageError

_SPARE_BYTES = 256 * 1024
_PREFIX, _LOCK = "tfstage-", "run.lock"
_IMPORTS = "tfstage-adopt-{}.tf"

run_locks: set[int] = set()  # Every child inherits these, since an engine may outlive tfstage.


class NoRoom(TfstageError):
    """The temporary folder is full, or cannot be written."""

    def __init__(self, error: OSError) -> None:
        super().__init__(
            f"Cannot write to the temporary folder {_top()}",
            f"{error.strerror}. Make room there, or set TMPDIR to another folder, and run the command again.",
        )


@contextmanager
def run_folder() -> Iterator[Path]:
    """A private folder that is removed at the end, or after a SIGKILL by the next run."""
    _remove_left_folders()
    with _writing():
        folder = tempfile.TemporaryDirectory(prefix=_PREFIX, dir=_top())
        lock = _locked_file(Path(folder.name, _LOCK))
    with lock, folder as name:
        run_locks.add(lock.fileno())
        try:
            yield Path(name)
        finally:
            run_locks.remove(lock.fileno())
    _remove_left_folders()  # An orphaned engine may have ended meanwhile.


@contextmanager
def imports_file(root: Path, blocks: str) -> Iterator[None]:
    """Keep `import` blocks in a root module for the time of one plan."""
    path = root / _IMPORTS.format(os.getpid())
    with _locked_file(path, blocks.encode()):
        try:
            yield
        finally:
            path.unlink(missing_ok=True)


def remove_left_imports(root: Path) -> None:
    """Remove the `import` blocks of a killed run, which the next plan would carry out unasked."""
    for path in root.glob(_IMPORTS.format("[0-9]*")):
        with suppress(OSError), _taken_over(path):
            path.unlink()


def _remove_left_folders() -> None:
    with suppress(OSError):
        for folder in _top().glob(f"{_PREFIX}*"):
            with suppress(OSError):
                if folder.lstat().st_uid == os.geteuid():
                    with _taken_over(folder / _LOCK):
                        shutil.rmtree(folder)  # It follows no link.


def _locked_file(path: Path, content: bytes = b"") -> IO[bytes]:
    """Make a private file that is locked while it is open. It has its name only once it has the lock."""
    descriptor, name = tempfile.mkstemp(dir=path.parent, prefix=".")
    file = os.fdopen(descriptor, "wb")
    with suppress(OSError):  # Where a file system has no locks, nobody can take the file over either.
        fcntl.flock(file, fcntl.LOCK_EX)
    file.write(content)
    file.flush()
    Path(name).replace(path)
    return file


@contextmanager
def _taken_over(path: Path) -> Iterator[None]:
    """Hold the lock of a file whose run has ended. Raise OSError while any of its processes lives."""
    with path.open("r+b") as file:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield


def new_folder(parent: Path) -> Path:
    with _writing():
        return Path(tempfile.mkdtemp(dir=parent))


def mirror(parent: Path, folder: Path, files: Mapping[str, str]) -> None:
    """Make `parent` a view of the whole file system, in which `files` stand in for those from `folder`.

    It is made of links, except for the folders on the way to those files.
    """
    written = {Path(os.path.normpath(folder / name)): text for name, text in files.items()}
    opened = {above for path in written for above in path.parents} | {folder, *folder.parents}
    with _writing():
        for real in sorted(opened):
            (copy := parent / real.relative_to("/")).mkdir(0o700, exist_ok=True)
            entries = set(real.iterdir()) if os.access(real, os.R_OK) else set()
            for entry in entries - opened - written.keys():
                (copy / entry.name).symlink_to(entry)
    for path, text in written.items():
        private_file(parent / path.relative_to("/"), text.encode())


def private_file(path: Path, content: bytes = b"") -> Path:
    """Write a file that only its owner can read, and return its path.

    The file is replaced in one step, so an engine that reads an earlier version meanwhile gets all of that.
    """
    with _writing():
        descriptor, name = tempfile.mkstemp(dir=path.parent)
        with os.fdopen(descriptor, "wb") as file:
            file.write(content)
        return Path(name).replace(path)


def unnamed_file(content: bytes = b"") -> IO[bytes]:
    """Open a temporary file that has no name, so that not even a SIGKILL leaves it behind."""
    with _writing():
        file = tempfile.TemporaryFile(buffering=0, dir=_top())  # noqa: SIM115
        rest = memoryview(content)
        while rest:
            rest = rest[file.write(rest) :]
        file.seek(0)
    return file


def require_room() -> None:
    unnamed_file(bytes(_SPARE_BYTES)).close()


def _top() -> Path:
    """The temporary folder, chosen as the engine chooses it.

    tempfile would silently take another folder if this one is full.
    """
    return Path(os.environ.get("TMPDIR") or "/tmp").absolute()


@contextmanager
def _writing() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise NoRoom(error) from None


def write_private(path: Path, content: bytes) -> None:
    """Write a file that only its owner can read, either whole or not at all."""
    try:
        if path.exists() and not path.is_file():  # such as /dev/null
            path.write_bytes(content)
            return
        descriptor, name = tempfile.mkstemp(dir=path.resolve().parent)
        try:
            with os.fdopen(descriptor, "wb") as file:
                file.write(content)
            Path(name).replace(path.resolve())
        finally:
            Path(name).unlink(missing_ok=True)
    except OSError as error:
        raise TfstageError(f"Cannot write {path}", f"{error.strerror}. Check the path.") from None

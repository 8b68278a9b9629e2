"""Reads the zip archives that plan files are, within limits that a damaged or hostile one cannot pass."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from tfstage.errors import TfstageError

MAX_PLAN_BYTES = 256 * 2**20
# zipfile meets damage with any of these.
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    OSError,
    EOFError,
    KeyError,
    ValueError,
    RuntimeError,
    OverflowError,
)


class DamagedArchive(TfstageError):
    """A file is no zip archive, or not the expected one."""

    def __init__(self) -> None:
        super().__init__("Cannot read the plan file", "It is damaged. Make a new one with `plan -out`.")


class PlanTooLarge(TfstageError):
    """A plan file, or what it unpacks to, is past a limit."""

    def __init__(self, what: object, limit: int) -> None:
        super().__init__(
            f"{what} is larger than {limit // 2**20} MiB when unpacked",
            "If it is a plan at all, apply without a saved plan, or split the root module.",
        )


@contextmanager
def opened(file: Path | IO[bytes]) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(file) as archive:
            yield archive
    except _DAMAGE:
        raise DamagedArchive from None


def read_entry(archive: zipfile.ZipFile, name: str) -> bytes:
    """Read an entry, and unpack no more than the size that it claims."""
    entry = archive.getinfo(name)
    if entry.file_size > MAX_PLAN_BYTES:
        raise PlanTooLarge(f"The plan's {name}", MAX_PLAN_BYTES)
    if entry.compress_type not in (
        zipfile.ZIP_STORED,
        zipfile.ZIP_DEFLATED,
    ):  # The others unpack all at once.
        raise DamagedArchive
    with archive.open(entry) as file:
        return file.read(entry.file_size)


def check_size(plan: Path, name: object) -> None:
    """Raise if one of the engine's plan files, or an entry of it, is past the limit.

    `name` is for the message. The engine judges a file that is no archive, since it may be encrypted.
    """
    sizes = [plan.stat().st_size]
    if sizes[0] <= MAX_PLAN_BYTES:
        with suppress(DamagedArchive), opened(plan) as archive:
            sizes += (entry.file_size for entry in archive.infolist())
    if max(sizes) > MAX_PLAN_BYTES:
        raise PlanTooLarge(name, MAX_PLAN_BYTES)

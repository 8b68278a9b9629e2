"""Writes the files that hold plans, variables and state."""

import os
import tempfile
from pathlib import Path

from tfstage.errors import TfstageError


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

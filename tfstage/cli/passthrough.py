"""Hands a command to the engine untouched."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from tfstage.engine.binary import find_engine, mark_call
from tfstage.engine.process import hand_over
from tfstage.errors import TfstageError
from tfstage.run.settings import DEFAULT_NAME, engine_setting
from tfstage.settings.model import Settings


def pass_on(words: Sequence[str], folder: Path, stages: str = "") -> NoReturn:
    named = os.environ.get("TFSTAGE_BINARY")
    argv = [
        find_engine(None if named else _configured(folder / (stages or DEFAULT_NAME)), os.environ),
        *words,
    ]
    hand_over(argv, mark_call(argv, Path(), os.environ))


def _configured(file: Path) -> str | None:
    """stages.yaml is read only for its `binary`, so that a fault in it rarely blocks `state push`."""
    if not (os.access(file, os.R_OK) and file.is_file()):
        return None
    from tfstage.settings.document import read_document

    try:
        return engine_setting(Settings(binary=read_document(file).text("binary"), path=file))
    except TfstageError:
        if b"binary" in file.read_bytes():
            raise
        return None

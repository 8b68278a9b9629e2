"""Hands a command to the engine untouched."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from tfstage.engine.binary import find_engine, mark_call
from tfstage.engine.process import hand_over
from tfstage.run.settings import DEFAULT_NAME, engine_setting, find_settings


def pass_on(words: Sequence[str], folder: Path, stages: str = "") -> NoReturn:
    """stages.yaml is read only for its `binary`, so that a fault in it rarely blocks `state push`."""
    file, configured = folder / (stages or DEFAULT_NAME), None
    if (
        not os.environ.get("TFSTAGE_BINARY")
        and os.access(file, os.R_OK)
        and file.is_file()
        and b"binary" in file.read_bytes().replace(b"\0", b"")
    ):
        configured = engine_setting(find_settings(folder, stages))
    argv = [find_engine(configured, os.environ), *words]
    hand_over(argv, mark_call(argv, Path(), os.environ))

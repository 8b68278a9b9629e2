"""Hands a command to the engine untouched."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from tfstage.engine.binary import find_engine, mark_call
from tfstage.engine.process import hand_over
from tfstage.errors import TfstageError
from tfstage.run.settings import DEFAULT_NAME, engine_setting, find_settings, root_environment, unknown_root
from tfstage.settings.model import Settings


def pass_on(words: Sequence[str], folder: Path, stages: str = "") -> NoReturn:
    named = os.environ.get("TFSTAGE_BINARY")
    argv = [
        find_engine(None if named else _configured(folder / (stages or DEFAULT_NAME)), os.environ),
        *words,
    ]
    hand_over(argv, mark_call(argv, Path(), os.environ))


def pass_on_in_root(words: Sequence[str], folder: Path, stages: str, name: str) -> NoReturn:
    """Hand a command to the engine in a root's folder, with the root's workspace and `env`."""
    settings = find_settings(folder, stages)
    if name not in settings.roots:
        raise unknown_root(name, settings)
    root = settings.roots[name]
    argv = [find_engine(engine_setting(settings), os.environ), f"-chdir={root.path}", *words]
    hand_over(argv, mark_call(argv, Path(), root_environment(name, root, os.environ)))


def _configured(file: Path) -> str | None:
    """Return the engine that a settings file names, if any.

    Only `binary` is read, so that a fault in the file rarely blocks `state push`.
    """
    if not (os.access(file, os.R_OK) and file.is_file()):
        return None
    from tfstage.settings.document import read_document

    try:
        return engine_setting(Settings(binary=read_document(file).text("binary"), path=file))
    except TfstageError:
        if b"binary" in file.read_bytes():
            raise
        return None

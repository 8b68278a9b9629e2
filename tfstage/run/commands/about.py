"""`tfstage about`."""

from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path

from tfstage.engine.binary import find_engine
from tfstage.errors import TfstageError
from tfstage.run.session import engine_version
from tfstage.run.settings import engine_setting, find_settings


def about(folder: Path, stages: str, environ: Mapping[str, str]) -> str:
    """The versions of tfstage and of the engine, as text.

    tfstage's own version needs no engine, so a missing one is only mentioned.
    """
    try:
        binary = find_engine(engine_setting(find_settings(folder, stages)), environ)
        engine = f"{engine_version(binary, folder, environ)} ({binary})"
    except TfstageError as error:
        engine = f"The engine's version is not known: {error.summary}"
    return f"tfstage {version('tfstage-cli')}\n{engine}"

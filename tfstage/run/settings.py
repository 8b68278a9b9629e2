"""Finds stages.yaml. Most runs have none, and then do not pay for importing its validator."""

import os
from collections.abc import Mapping
from pathlib import Path

from tfstage.engine.locations import data_dir_of
from tfstage.errors import TfstageError
from tfstage.settings.model import RootSettings, Settings
from tfstage.words import suggest

DEFAULT_NAME = "stages.yaml"


def find_settings(folder: Path, named: str = "") -> Settings:
    if not folder.is_dir():
        raise TfstageError(f"There is no folder {folder}", "Check the path given to -chdir.")
    path = folder / (named or DEFAULT_NAME)
    if named or os.path.lexists(path):
        from tfstage.settings.load import load_settings

        return load_settings(path)
    if (misnamed := folder / "stages.yml").exists():
        raise TfstageError(
            f"{misnamed} would be ignored", f"Rename it to {DEFAULT_NAME}, or name it with --stages."
        )
    return Settings()


def unknown_root(name: str, settings: Settings) -> TfstageError:
    unlisted = "Roots are listed under `roots` in stages.yaml."
    return TfstageError(
        f'Unknown root "{name}"', suggest(name, settings.roots) if settings.roots else unlisted
    )


def engine_setting(settings: Settings) -> str | None:
    """The `binary` of stages.yaml, with a relative path taken from that file's folder."""
    if settings.binary and settings.path and os.sep in settings.binary:
        return str(settings.path.parent / Path(settings.binary).expanduser())
    return settings.binary


def root_environment(name: str, given: RootSettings, environ: Mapping[str, str]) -> dict[str, str]:
    env = dict(environ)
    if name != "." and Path(env.get("TF_DATA_DIR", "")).is_absolute():
        env["TF_DATA_DIR"] += os.sep + name  # one folder cannot serve several roots
    return env | dict(given.env) | ({"TF_WORKSPACE": given.workspace} if given.workspace else {})


def workspace_of(folder: Path, env: Mapping[str, str]) -> str:
    return env.get("TF_WORKSPACE") or selected_workspace(folder, env) or "default"


def selected_workspace(folder: Path, env: Mapping[str, str]) -> str:
    """The workspace that `workspace select` has chosen, or "" if it has never been used here."""
    chosen = folder / data_dir_of(env) / "environment"
    return chosen.read_text().strip() if chosen.is_file() else ""

"""Spares a command the providers' checksums, which take about a second with the aws provider.

The engine checks every provider in every call, except those that `dev_overrides` names. So a command gets a
CLI configuration that names each installed provider's own folder.
"""

import json
import os
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

from tfstage.engine.locations import development_overrides
from tfstage.engine.scratch import private_file


def without_checksums(data_dir: Path, scratch: Path, env: Mapping[str, str]) -> dict[str, str]:
    """The variables for such a command. It must need nothing from the user's own CLI configuration."""
    if development_overrides(env):  # Those are not the installed ones.
        return {}
    installed, found = data_dir.absolute() / "providers", defaultdict[Path, list[Path]](list)
    for package in filter(Path.is_dir, installed.glob("*/*/*/*/*")):  # host/namespace/type/version/platform
        found[package.parents[1].relative_to(installed)].append(package)
    # Among several versions or platforms of a provider, the engine must choose.
    pairs = [(source, only) for source, (only, *others) in found.items() if not others]
    lines = "".join(f"{_quoted(source)} = {_quoted(package)}\n" for source, package in pairs)
    text = f"disable_checkpoint = true\nprovider_installation {{\ndev_overrides {{\n{lines}}}\n}}\n"
    return {"TF_CLI_CONFIG_FILE": str(private_file(scratch / "installed.tfrc", os.fsencode(text)))}


def _quoted(path: Path) -> str:
    return json.dumps(str(path), ensure_ascii=False)

"""Makes a shadow of a root module. Only the engine works in it: each provider runs in the real folder."""

import json
import os
import re
from collections.abc import Mapping
from pathlib import Path

from tfstage.engine.client import Engine
from tfstage.engine.locations import development_overrides
from tfstage.engine.scratch import mirror, new_folder
from tfstage.graph.load import load_real_paths
from tfstage.graph.rewriting import Files
from tfstage.planner.needs import NoShadow
from tfstage.run.roots.root import Root

# Providers are links to this script, and not copies of it, since TMPDIR may forbid running programs.
_STAND_IN = Path(__file__).absolute().with_name("provider.sh")
_LOCK_FILE = ".terraform.lock.hcl"
_MODULES = "modules/modules.json"


def in_a_shadow(root: Root, files: Files, env: Mapping[str, str]) -> tuple[Engine, Path]:
    """Return an engine that reads these files in place of the root's own, and the top of its shadow."""
    engine, folder = root.engine, Path(os.path.realpath(root.folder))
    top, data = (Path(os.path.realpath(new_folder(engine.scratch))) for _ in range(2))
    files = load_real_paths(
        folder, files, top, engine.working_folder, data_dir=engine.data_dir, tofu=engine.version().tofu
    )
    if (lock := folder / _LOCK_FILE).is_file():  # The stand-ins would fail the real providers' checksums.
        files[_LOCK_FILE] = re.sub(r"\bhashes\s*=\s*\[[^\]]*\]", "", lock.read_text("utf-8"))
    mirror(top, folder, files)
    _fill_data_folder(data, folder / engine.data_dir, top)
    redirected = {
        "TF_DATA_DIR": str(data),
        "TFSTAGE_REAL_DATA_DIR": engine.env.get("TF_DATA_DIR", ""),
        "TFSTAGE_REAL_FOLDER": str(engine.working_folder),
    }
    return engine.in_shadow(top / folder.relative_to("/"), {**env, **redirected}), top


def require_stand_ins(root: Root) -> None:
    """Raise if the engine would pass over a provider's stand-in, and start that provider among the links."""
    types = {node.type for node in root.topology.graph.nodes.values()}
    for source in development_overrides(root.engine.env):
        if source.rpartition("/")[2] in types:
            raise NoShadow(f"the engine's CLI configuration has dev_overrides for {source}")


def _fill_data_folder(data: Path, real: Path, top: Path) -> None:
    """Copy what `init` has made, with a stand-in for each provider, and with the shadow's modules."""
    for entry in real.glob("*"):
        if entry.name not in ("providers", "modules"):
            (data / entry.name).symlink_to(entry)
    for provider in real.glob("providers/*/*/*/*/*/terraform-provider-*"):
        link = data / provider.relative_to(real)
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(_STAND_IN)
    if (real / _MODULES).is_file():
        installed = json.loads((real / _MODULES).read_bytes() or "{}")
        for module in installed.get("Modules") or ():
            if module["Dir"].startswith("/"):
                module["Dir"] = f"{top}{module['Dir']}"
        (data / "modules").mkdir()
        (data / _MODULES).write_text(json.dumps(installed))

"""`tfstage init` for several roots."""

import threading
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path

from tfstage.engine.client import EngineFailed, output_of
from tfstage.errors import TfstageError
from tfstage.graph.address import quote
from tfstage.graph.model import closure
from tfstage.run.root import Root
from tfstage.run.schedule import run_all
from tfstage.run.session import Session
from tfstage.run.workspace import open_roots


def init_roots(session: Session, roots: list[Root]) -> dict[str, TfstageError]:
    """The selected roots, and those whose state they read: what they need, and what lives in them."""
    roots += open_roots(session)
    inside = closure(
        (root.name for root in roots if root.selected), {r.name: [t.name for t in r.tenants] for r in roots}
    )
    wanted = closure(inside, {root.name: root.needs for root in roots})
    cache = threading.Lock()  # the engine does not lock a shared plugin cache

    def work(root: Root) -> None:
        with cache if _shares_a_cache(root) else nullcontext():
            output = _init(root, session.options.engine_words)
        root.note(output.decode(errors="replace").strip())

    return run_all([root for root in roots if root.name in wanted], work, ordered=False)


def _init(root: Root, words: Sequence[str]) -> bytes:
    engine, workspace = root.engine, root.settings.workspace
    settings = "".join(f"{key} = {quote(value)}\n" for key, value in root.settings.backend_config.items())
    config = (
        [f"-backend-config={root.private_file('backend.tfbackend', settings.encode())}"] if settings else []
    )
    arguments = ["-no-color", *config, *engine.key_variables(), *words]
    try:
        return output_of(engine.start("init", *arguments, input=False))
    except EngineFailed as failure:
        if not workspace or "does not exist" not in f"{failure.summary} {failure.detail}":
            raise
    del engine.env["TF_WORKSPACE"]
    output = output_of(engine.start("init", *arguments, input=False))
    return output + output_of(engine.start("workspace select", "-no-color", workspace, or_create=True))


def _shares_a_cache(root: Root) -> bool:
    env = root.engine.env
    home = Path(env.get("HOME", "~")).expanduser()
    named = [env.get("TF_CLI_CONFIG_FILE"), env.get("TERRAFORM_CONFIG")]
    files = [
        *map(Path, filter(None, named)),
        home / ".terraformrc",
        home / ".tofurc",
        home / ".config/opentofu/tofurc",
        *home.glob(".terraform.d/*.tfrc*"),
    ]
    return bool(env.get("TF_PLUGIN_CACHE_DIR")) or any(
        file.is_file() and b"plugin_cache_dir" in file.read_bytes() for file in files
    )

"""`tfstage init` and `tfstage validate` for several roots."""

import threading
from collections.abc import Sequence
from contextlib import nullcontext

from tfstage.engine.client import output_of
from tfstage.engine.locations import cli_configuration
from tfstage.engine.plan_file import EngineFailed
from tfstage.engine.scratch import private_file
from tfstage.graph.address import quote
from tfstage.run.roots.open import open_roots
from tfstage.run.roots.root import Root
from tfstage.run.roots.side_by_side import Failures, run_all
from tfstage.run.run import Run


def init_roots(run: Run) -> Failures:
    """Run `init` in the selected roots and in those whose state they read.

    Those are the roots that they need, and the roots that live in them.
    """
    open_roots(run)
    inside = [*run.selected, *run.tenants_of(*(root.name for root in run.selected))]
    wanted = {name for root in inside for name in (root.name, *root.relations.after)}
    cache = threading.Lock()  # the engine does not lock a shared plugin cache

    def work(root: Root) -> None:
        with cache if _shares_a_cache(root) else nullcontext():
            output = _init(root, run.session.options.with_flags_from(root.settings.env).engine_words)
        root.view.note(output.decode(errors="replace").strip())

    return run_all(run.session, [root for name, root in run.roots.items() if name in wanted], work, "any")


def validate_roots(run: Run) -> Failures:
    open_roots(run)

    def work(root: Root) -> None:
        words = run.session.options.with_flags_from(root.settings.env).engine_words
        output = output_of(root.engine.start("validate", "-no-color", *words))
        root.view.note(output.decode(errors="replace").strip())

    return run_all(run.session, run.selected, work, "any")


def _init(root: Root, words: Sequence[str]) -> bytes:
    engine, workspace = root.engine, root.settings.workspace
    settings = "".join(f"{key} = {quote(value)}\n" for key, value in root.settings.backend_config.items())
    config = (
        [f"-backend-config={private_file(engine.scratch / 'backend.tfbackend', settings.encode())}"]
        if settings
        else []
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
    return bool(env.get("TF_PLUGIN_CACHE_DIR")) or "plugin_cache_dir" in "".join(cli_configuration(env))

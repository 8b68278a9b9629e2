"""The start and the end of every run: signals, temporary files, and a first plan that starts early."""

import json
import os
import signal
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from tfstage.catalog.variables import FALLBACK_VARIABLES
from tfstage.engine import process
from tfstage.engine.binary import find_engine
from tfstage.engine.launcher import Launcher
from tfstage.engine.locations import data_dir_of
from tfstage.engine.scratch import remove_left_imports, run_folder
from tfstage.errors import TfstageError
from tfstage.run.options import Options, Own
from tfstage.run.settings import DEFAULT_NAME

if TYPE_CHECKING:
    from tfstage.run.commands.dispatch import Work

_CONFIGURATION = (".tf", ".tf.json", ".tofu", ".tofu.json")
_MOST_BYTES = 2**23  # A larger file is refused later.


def run(
    options: Options,
    environ: Mapping[str, str],
    work: "Work | None" = None,
    *,
    early: bool = False,
    read_own: Callable[[], Own] | None = None,
) -> int:
    """Run one command, and return its exit code.

    `early` says that none of the options that `read_own` will give changes the first plan.
    """
    process.watch_signals()
    with run_folder() as scratch:
        head_start = _start_probe(options, environ, scratch) if early else None
        try:
            from tfstage.run.commands.dispatch import run_to_the_end
            from tfstage.run.session import Session

            options = options._replace(own=read_own()) if read_own else options
            session = Session(options, environ, scratch, head_start)
            code = run_to_the_end(session, work)
        finally:
            if head_start:  # still running only after bad input, and then nobody wants its result
                head_start[1].tell(signal.SIGINT)
            process.wait_for_all()
    if code is not None:
        return code
    chdir = [f"-chdir={options.flags.chdir}"] if options.flags.chdir else []
    return process.hand_over([session.binary, *chdir, options.command, *options.engine_words], environ)


def _start_probe(
    options: Options, environ: Mapping[str, str], scratch: Path
) -> tuple[Path, process.Child] | None:
    """Start the first plan early, unless something that is read later can change its command line."""
    request = options.request
    if options.plan_file or options.generate_config_out or request.mode == "destroy":
        return None
    if not (os.path.lexists(options.folder / DEFAULT_NAME) or _may_fall_back(options.folder, environ)):
        with suppress(TfstageError):  # the run meets the same error, and reports it
            remove_left_imports(options.folder)
            launcher = Launcher(find_engine(None, environ), options.folder, environ, options.flags, scratch)
            return launcher.launch_plan(request)
    return None


def _may_fall_back(folder: Path, environ: Mapping[str, str]) -> bool:
    """Whether a waiting provider could turn to another cluster, as far as that shows without parsing."""
    data = folder / data_dir_of(environ)
    if any(map(environ.get, FALLBACK_VARIABLES)) or any(data.glob("providers/*/*/kubectl")):
        return True
    try:
        listing = data / "modules" / "modules.json"
        modules = json.loads(listing.read_bytes())["Modules"] if listing.exists() else []
        for module in {".", *(module["Dir"] for module in modules)}:
            for path in (p for p in (folder / module).iterdir() if p.name.endswith(_CONFIGURATION)):
                with path.open("rb") as file:
                    if b"config_path" in file.read(_MOST_BYTES):
                        return True
    except (OSError, ValueError, KeyError, TypeError):
        return True
    return False

"""`tfstage status`. It reads the state alone, and so takes no lock and asks no provider."""

from collections.abc import Mapping

from tfstage.engine.process import watch_signals
from tfstage.engine.request import Request
from tfstage.engine.scratch import run_folder
from tfstage.errors import TfstageError
from tfstage.planner.hosts.standing import owed_by, upgrades_in
from tfstage.report.formats.status import OwedChange, RootStatus, render_status, status_text
from tfstage.report.view import write
from tfstage.run.options import Options
from tfstage.run.roots.open import open_roots
from tfstage.run.roots.root import Root
from tfstage.run.run import Run
from tfstage.run.session import Session


def status(options: Options, environ: Mapping[str, str]) -> None:
    if options.request != Request() or options.flags.unknown:
        raise TfstageError("status makes no plan, so it takes no flag of one", "See `tfstage status -help`.")
    if options.flags.state and not (options.folder / options.flags.state).is_file():
        raise TfstageError(f"There is no state file {options.flags.state}", "Check the path given to -state.")
    watch_signals()
    with run_folder() as scratch:
        run = Run(Session(options, environ, scratch))
        open_roots(run)
        for root in run.selected:
            root.state.prefetch()
        found = {root: _status_of(root) for root in run.selected}
        if options.json:
            write(1, render_status(list(found.values())))
            return
        for root, standing in found.items():
            root.view.note(
                status_text(
                    standing, root.commands.for_the_root("rollback"), root.commands.for_all_roots("apply")
                )
            )


def _status_of(root: Root) -> RootStatus:
    stored = root.stored()
    owed = [OwedChange(item.address, item.action) for item in owed_by(stored)]
    return RootStatus(root.name, upgrades_in(stored, root.commands), owed)

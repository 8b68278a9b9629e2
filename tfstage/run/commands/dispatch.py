"""Runs one command from start to end."""

from collections.abc import Callable

from tfstage.errors import OutOfMemory, TfstageError
from tfstage.run.commands.apply import apply, plan
from tfstage.run.commands.apply_saved import apply_saved
from tfstage.run.ending.conclusion import conclude
from tfstage.run.observer.probe import HandOver
from tfstage.run.options import Options
from tfstage.run.roots.side_by_side import Failures
from tfstage.run.run import Run
from tfstage.run.session import Session

Work = Callable[[Run], Failures]


def run_to_the_end(session: Session, work: Work | None) -> int | None:
    """Run one command. Give the exit code, or None if the engine is to run the user's command itself."""
    run, options = Run(session), session.options
    work = work or _work_for(options)
    try:
        session.open_json_into()
        failures = work(run)
    except TfstageError as error:
        failures = {next(iter(run.roots)) if len(run.roots) == 1 else "": error}
    except OSError as error:
        detail = f"{error.strerror}. Check its path and its permissions."
        failures = {"": TfstageError(f"Cannot use {error.filename or 'a file'}", detail)}
    except MemoryError:
        failures = {"": OutOfMemory()}
    except HandOver:
        return None
    return conclude(run, failures)


def _work_for(options: Options) -> Work:
    if options.plan_file:
        return apply_saved
    return plan if options.command == "plan" else apply

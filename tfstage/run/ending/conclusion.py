"""The outcome of a run, its reports and its exit code."""

import time
from pathlib import Path

from tfstage.engine.process import interrupted
from tfstage.errors import Interrupted, TfstageError
from tfstage.report.files import write_reports
from tfstage.report.record import masked
from tfstage.run.ending.explain import explain
from tfstage.run.ending.totals import record_history
from tfstage.run.roots.schedule import Failures
from tfstage.run.run import Run
from tfstage.run.session import diagnostic_of


def conclude(run: Run, failures: Failures) -> int:
    session = run.session
    options, record = session.options, session.record
    session.flush_preview()
    record_history(run)
    changes = run.has_changes or any(root.stages for root in record.roots)
    if failures:
        if (
            interrupted()
            and record.state_saved
            and not any(isinstance(e, Interrupted) for e in failures.values())
        ):
            failures[""] = Interrupted()
        for root in record.roots:
            root.status = "failed" if root.name in failures else root.status
        explain(run, failures)
    else:
        if changes:
            record.outcome = "planned" if options.command == "plan" else "applied"
        else:
            record.outcome = "no_changes"
        applied = (root for root in run.roots.values() if root.record.status == "applied")
        session.view.finish(record, {root.name: root.history.outputs for root in applied})
    record.seconds = time.monotonic() - session.started
    if failures:
        code = 1
    elif changes and options.detailed_exitcode:
        code = 2
    else:
        code = 0
    mask = session.secrets.mask
    try:
        write_reports(
            masked(record, mask) if session.secrets else record, options.own.reports, session.environ
        )
    except TfstageError as error:
        session.tell("", Path(), [diagnostic_of(error)])
        code = 1
    session.view.annotate(masked(record, mask) if session.secrets else record)
    return code

"""The end of a run: its outcome, its last words, its reports and its exit code."""

import time
from collections.abc import Sequence
from pathlib import Path

from tfstage.engine.process import interrupted
from tfstage.errors import Interrupted, TfstageError
from tfstage.report.files import write_reports
from tfstage.run.explain import explain
from tfstage.run.preview import has_changes
from tfstage.run.root import Root
from tfstage.run.session import Session, diagnostic_of


def conclude(session: Session, roots: Sequence[Root], failures: dict[str, TfstageError]) -> int:
    options, record = session.options, session.record
    session.flush_preview()
    changes = any(map(has_changes, roots)) or any(root.record.stages for root in roots)
    if failures:
        if (
            interrupted()
            and record.state_saved
            and not any(isinstance(e, Interrupted) for e in failures.values())
        ):
            failures[""] = Interrupted()
        for root in roots:
            root.record.status = "failed" if root.name in failures else root.record.status
        explain(session, roots, failures)
    else:
        record.outcome = (
            "no_changes" if not changes else "planned" if options.command == "plan" else "applied"
        )
        session.view.finish(
            record, {root.name: root.outputs for root in roots if root.record.status == "applied"}
        )
    record.seconds = time.monotonic() - session.started
    for root in roots:
        for stage in (*root.record.preview, *root.record.stages):
            stage.diff = session.secrets.mask(stage.diff)
    code = 1 if failures else 2 if changes and options.detailed_exitcode else 0
    try:
        write_reports(record, options.own.reports, session.environ)
    except TfstageError as error:
        session.tell("", Path(), [diagnostic_of(error)])
        code = 1
    session.view.annotate(record)
    return code

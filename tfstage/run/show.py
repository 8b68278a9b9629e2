"""`tfstage show` for a staged plan file."""

import tempfile
from collections.abc import Mapping
from pathlib import Path

import msgspec

from tfstage.engine.client import output_of
from tfstage.engine.events import Diagnostic
from tfstage.engine.process import watch_signals
from tfstage.report.formats.plan_json import merged, whole_plan
from tfstage.report.record import RootRecord
from tfstage.report.view import Preview, write
from tfstage.run.options import Options
from tfstage.run.planfile import unpack
from tfstage.run.saved import unpacked_plans
from tfstage.run.session import Session
from tfstage.run.workspace import open_roots


def show_plan(options: Options, environ: Mapping[str, str], *, as_json: bool) -> None:
    manifest, files = unpack(options.folder / options.plan_file)
    saved = {root.name: root for root in manifest.roots if root.selected or root.preview}
    options = options._replace(own=options.own._replace(stages=manifest.stages))
    watch_signals()
    with tempfile.TemporaryDirectory(prefix="tfstage-") as scratch:
        session = Session(options, environ, Path(scratch))
        if not as_json:
            records = [RootRecord(name, root.preview) for name, root in saved.items()]
            session.view.preview(Preview(records, any(record.preview for record in records)))
            for warning in manifest.warnings:
                session.view.diagnostics(
                    warning.root, [Diagnostic("warning", warning.summary, warning.detail)]
                )
            return
        plans = {}
        for root in (root for root in open_roots(session) if root.name in saved):
            shows = [
                planned.prefetch(json=True)
                for planned in unpacked_plans(root, saved[root.name], files).values()
            ]
            plans[root.name] = whole_plan(
                saved[root.name].preview, [msgspec.json.decode(output_of(child)) for child in shows]
            )
        write(1, msgspec.json.encode(merged(plans)).decode() + "\n")

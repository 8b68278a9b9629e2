"""`tfstage layers`."""

import os
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from tfstage.errors import TfstageError
from tfstage.planner.layers import describe
from tfstage.report.formats.layers import render_layers
from tfstage.run.roots.files import check_valid, read_roots
from tfstage.run.settings import find_settings
from tfstage.words import suggest


def layers(folder: Path, stages: str, chosen: Sequence[str], format: str) -> str:
    settings = find_settings(folder, stages)
    roots = read_roots(folder, settings, os.environ)
    for name in chosen:
        if name not in roots:
            raise TfstageError(f'Unknown root "{name}"', suggest(name, roots))
    shown = {name: files for name, files in roots.items() if name in (chosen or roots)}
    for files in shown.values():
        check_valid(files.settings.path, files.topology.graph, settings, os.environ)
    tenants = defaultdict[str, dict[str, list[str]]](dict)
    for name, files in roots.items():
        if home := files.relations.home:
            tenants[home.root].setdefault(home.host.block, []).append(name)
    return render_layers(
        [describe(name, f.topology, sorted(f.relations.needs), tenants[name]) for name, f in shown.items()],
        format,
    )

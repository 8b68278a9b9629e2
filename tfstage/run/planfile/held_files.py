"""Holds a saved plan to the files and the data sources that its later stages will read."""

import glob
import hashlib
from collections.abc import Iterable, Mapping
from pathlib import Path

from tfstage.engine.client import Planned
from tfstage.errors import Refused
from tfstage.graph.address import Address, parse_address
from tfstage.planner.review.differences import Difference
from tfstage.planner.review.holding import Reviewed
from tfstage.planner.review.unshown import changed_data, data_to_hold, files_to_hold
from tfstage.planner.review.wording import ignore_lines
from tfstage.run.observer.preview_plans import PreviewPlans
from tfstage.run.planfile.format import HeldFiles
from tfstage.run.roots.root import Root
from tfstage.run.settings import DEFAULT_NAME
from tfstage.words import listed


def file_digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest() if path.is_file() else ""


def held_files(root: Root, preview_plans: PreviewPlans | None) -> dict[str, HeldFiles]:
    found = dict[str, HeldFiles]()
    probe = preview_plans.plans.get("probe") if preview_plans else None
    items = [item for stage in root.record.preview for item in stage.items]
    reviewed = (preview_plans.reviewed() if preview_plans else None) or Reviewed()
    for address, read in files_to_hold(
        items, reviewed, root.topology, probe.json.variable_values() if probe else {}
    ):
        if read.pattern not in found:
            found[read.pattern] = HeldFiles(_digests(root.folder, read.pattern), [])
        found[read.pattern].readers.append((str(address), read.argument))
        found[read.pattern].is_listed |= read.is_listed
    return found


def require_unchanged(root: Root, held: Mapping[str, HeldFiles]) -> None:
    changed = []
    for pattern, files in held.items():
        then, now = files.digests, _digests(root.folder, pattern)
        compared = then.keys() | now.keys() if files.is_listed else then.keys() & now.keys()
        for file in (file for file in compared if then.get(file) != now.get(file)):
            changed += [(parse_address(name), argument, file) for name, argument in files.readers]
    _refuse(root, "file", changed)


def require_same_data(root: Root, saved: PreviewPlans | None, probe: Planned) -> None:
    """Raise if today's probe has read other data than the saved one, for a value that the preview lacks."""
    if not (saved and saved.sources and saved.sources.deferred and (reviewed := saved.reviewed())):
        return
    items = [item for stage in root.record.preview for item in stage.items]
    if held := list(data_to_hold(items, reviewed, root.topology, saved.sources.deferred)):
        reads = {read for _, read in held}
        changed = set(changed_data(reads, saved.plans["probe"].json, probe.json, reviewed, root.topology))
        _refuse(root, "data source", [(a, read.argument, read.block) for a, read in held if read in changed])


def _refuse(root: Root, noun: str, changed: Iterable[tuple[Address, str, str]]) -> None:
    """Raise for each object and argument whose source has changed, unless `review.ignore` exempts it."""
    lines, departures = set[str](), dict[str, list[Difference]]()
    for address, argument, source in changed:
        found = Difference((argument,), None, None)
        if not found.touches(root.topology.ignored(address)):
            lines.add(f"{address.block}.{argument}: {source}")
            departures.setdefault(str(address), []).append(found)
    if lines:
        raise Refused(
            f"A {noun} has changed since the plan was saved",
            f"{listed(lines)}\n\nNothing was applied. Review a new plan. If a {noun} differs in every plan, "
            f"exempt it in stages.yaml:\n\n{ignore_lines(departures, root.name)}",
        )


def _digests(folder: Path, pattern: str) -> dict[str, str]:
    """A digest of each file that matches a pattern, except stages.yaml.

    A pattern such as `*.yaml` also matches the settings, where an exemption is added after the plan.
    """
    names = glob.glob(pattern, root_dir=folder, recursive=True, include_hidden=True)  # noqa: PTH207 (`**` must match files)
    return {name: digest for name in names if name != DEFAULT_NAME and (digest := file_digest(folder / name))}

"""Holds a saved plan to the files that its later stages will read."""

import glob
import hashlib
from collections.abc import Mapping
from pathlib import Path

from tfstage.errors import Refused
from tfstage.graph.address import parse_address
from tfstage.planner.review.differences import Difference
from tfstage.planner.review.holding import Reviewed, files_to_hold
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
    lines, departures = set[str](), dict[str, list[Difference]]()
    for pattern, files in held.items():
        then, now = files.digests, _digests(root.folder, pattern)
        compared = then.keys() | now.keys() if files.is_listed else then.keys() & now.keys()
        changed = [file for file in compared if then.get(file) != now.get(file)]
        if not changed:
            continue
        for name, argument in files.readers:
            address, found = parse_address(name), Difference((argument,), None, None)
            if not found.touches(root.topology.ignored(address)):
                lines.update(f"{address.block}.{argument}: {file}" for file in changed)
                departures.setdefault(name, []).append(found)
    if lines:
        raise Refused(
            "A file has changed since the plan was saved",
            f"{listed(lines)}\n\nNothing was applied. Review a new plan. If a file differs in every plan, "
            f"exempt it in stages.yaml:\n\n{ignore_lines(departures, root.name)}",
        )


def _digests(folder: Path, pattern: str) -> dict[str, str]:
    """A digest of each file that matches a pattern, except stages.yaml.

    A pattern such as `*.yaml` also matches the settings, where an exemption is added after the plan.
    """
    names = glob.glob(pattern, root_dir=folder, recursive=True, include_hidden=True)  # noqa: PTH207 (`**` must match files)
    return {name: digest for name in names if name != DEFAULT_NAME and (digest := file_digest(folder / name))}

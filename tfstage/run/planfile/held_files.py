"""Holds a saved plan to the files that its later stages will read."""

import glob
import hashlib
from collections.abc import Mapping
from pathlib import Path

from tfstage.errors import Refused
from tfstage.graph.address import parse_address
from tfstage.planner.review.differences import Difference
from tfstage.planner.review.files import files_to_hold
from tfstage.planner.review.holding import Reviewed
from tfstage.planner.review.wording import ignore_lines
from tfstage.run.planfile.format import HeldFiles
from tfstage.run.roots.root import Root
from tfstage.words import listed


def file_digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest() if path.is_file() else ""


def held_files(root: Root) -> dict[str, HeldFiles]:
    previewed, found = root.progress.previewed, dict[str, HeldFiles]()
    probe = previewed.plans.get("probe") if previewed else None
    items = [item for stage in root.progress.record.preview for item in stage.items]
    reviewed = (previewed.reviewed() if previewed else None) or Reviewed()
    for address, read in files_to_hold(
        items, reviewed, root.topology, probe.json.variable_values() if probe else {}
    ):
        if read.pattern not in found:
            found[read.pattern] = HeldFiles(_digest(root.folder, read.pattern), [])
        found[read.pattern].readers.append((str(address), read.argument))
    return found


def require_unchanged(root: Root, held: Mapping[str, HeldFiles]) -> None:
    lines, departures = set[str](), dict[str, list[Difference]]()
    for pattern, files in held.items():
        for name, argument in files.readers if files.digest != _digest(root.folder, pattern) else ():
            address, found = parse_address(name), Difference((argument,), None, None)
            if not found.touches(root.topology.ignored(address)):
                lines.add(f"{address.block}.{argument}: {pattern}")
                departures.setdefault(name, []).append(found)
    if lines:
        raise Refused(
            "A file has changed since the plan was saved",
            f"{listed(lines)}\n\nNothing was applied. Review a new plan. If a file differs in every plan, "
            f"exempt it in stages.yaml:\n\n{ignore_lines(departures, root.name)}",
        )


def _digest(folder: Path, pattern: str) -> str:
    names = sorted(glob.glob(pattern, root_dir=folder, recursive=True))  # noqa: PTH207 (`**` must match files)
    digests = [(name, digest) for name in names if (digest := file_digest(folder / name))]
    return hashlib.sha256(ascii(digests).encode()).hexdigest()

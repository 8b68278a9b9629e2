"""Tells whether a release's rendering still holds: by its arguments, and by the files of a local chart."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from tfstage.changes import Item
from tfstage.engine.plan_file import PlanFile
from tfstage.planner.round import Round
from tfstage.planner.rounds.rendering import pending_files, planned_inputs
from tfstage.run.roots.root import Root
from tfstage.run.run import Run

_CHART_LAYOUT = ("Chart.yaml", "values.yaml", "templates", "charts", "files")


def fingerprints(
    run: Run, root: Root, round_: Round, plan: PlanFile | None, items: Sequence[Item]
) -> dict[str, int]:
    """A number for each release's change, which differs where the change may render other objects."""
    if not (root.manner == "prompt" or root.consent.policy):
        return {}
    inputs = run.decide(planned_inputs(round_, plan, items))
    found = {}
    for item in items:
        given = inputs.get(item.address, {})
        files = [_hashes(place) for place in _chart_places(root.folder, given)]
        found[item.address] = hash(str([item.action, given, files]))
    return found


def files_to_come(
    run: Run, root: Root, round_: Round, plan: PlanFile | None, items: Sequence[Item]
) -> dict[str, str]:
    """The reason for each release whose local chart will have other files at its apply."""
    inputs = run.decide(planned_inputs(round_, plan, items))
    names = run.decide(pending_files(round_, plan)) if inputs else []
    pending = [(root.folder / name).resolve() for name in names]
    return {
        address: "the run has yet to write a file of its chart"
        for address, given in inputs.items()
        if any(file.is_relative_to(place) for place in _chart_places(root.folder, given) for file in pending)
    }


def _chart_places(folder: Path, given: Mapping[str, Any]) -> Iterator[Path]:
    """The folders and files that a release's chart is made of, if it is a local one."""
    for source in sorted({"", given.get("repository") or ""}) if given.get("chart") else ():
        chart = (folder / source / given["chart"]).resolve()
        # A chart that holds the root module also holds its state and its providers.
        holds_the_root = folder.resolve().is_relative_to(chart)
        yield from [chart / name for name in _CHART_LAYOUT] if holds_the_root else [chart]


def _hashes(place: Path) -> dict[Path, int]:
    with suppress(OSError):  # A chart's URL may be too long for a path.
        paths = (place, *sorted(place.rglob("*")))
        return {path: hash(path.read_bytes()) for path in paths if path.is_file()}
    return {}

"""Runs tfstage and its contenders in turn, and prints the medians as Markdown tables."""

import argparse
import io
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, redirect_stdout
from functools import partial
from pathlib import Path
from statistics import median
from typing import NamedTuple

from benchmarks import aws_races, loads, races
from benchmarks.measure import Load, Race, run_load, run_race
from tests.lab.install import Unavailable
from tests.lab.kubernetes import Datacentre
from tests.lab.project import Project
from tests.lab.tools import Tools


class RaceRow(NamedTuple):
    work: str
    against: str
    limit: str
    set_up: Callable[[Project], Race]

    def cells(self, project: Project, rounds: int) -> list[str]:
        times = run_race(self.set_up(project), rounds)
        ratios = [each.tfstage / each.baseline for each in times]
        seconds = [f"{median(column):.2f}" for column in zip(*times, strict=True)]
        spread = f"{min(ratios):.2f} to {max(ratios):.2f}"
        return [self.work, self.against, *seconds, f"{median(ratios):.2f}x", spread, self.limit]


class LoadRow(NamedTuple):
    work: str
    limit: str
    set_up: Callable[[Project], Load]

    def cells(self, project: Project, rounds: int) -> list[str]:
        seconds, cpu_seconds, peak_mib = run_load(project, self.set_up(project), rounds)
        return [self.work, f"{seconds:.2f}", f"{cpu_seconds:.2f}", f"{peak_mib:.0f}", self.limit]


SAVED = ["-out=saved"]

HEADINGS = {
    RaceRow: ["Work", "Against", "Its seconds", "tfstage's seconds", "Ratio", "Range of ratios", "Limit"],
    LoadRow: ["Work", "Seconds", "Own CPU seconds", "Own peak MiB", "Limit"],
}

ROWS: dict[str, RaceRow | LoadRow] = {
    "aws-change": RaceRow(
        "aws: one changed config map, `-auto-approve`",
        "`plan -out`, then `apply`",
        "1.10x",
        aws_races.one_change,
    ),
    "aws-saved": RaceRow(
        "aws: the same by `plan -out`, then `apply FILE`", "the same", "1.60x", aws_races.one_saved_change
    ),
    "aws-create": RaceRow(
        "aws: create, at the prompt", "a script of three applies", "1.60x", aws_races.create
    ),
    "aws-destroy": RaceRow("aws: destroy", "`terraform destroy`", "1.40x", aws_races.destroy),
    "no-change": RaceRow(
        "Apply with no change: a cluster and 200 objects", "`terraform apply`", "1.05x", races.no_change
    ),
    "one-change": RaceRow(
        "Apply with one changed object, same root",
        "`plan -out`, then `apply`",
        "1.10x",
        races.one_change_against_a_saved_plan,
    ),
    "one-change-plain": RaceRow("The same", "`terraform apply`", "", races.one_change),
    "rebuild": RaceRow(
        "Rebuild a cluster with a chart and a custom resource",
        "a script of three applies",
        "1.20x",
        races.rebuild,
    ),
    "roots": RaceRow(
        "12 small roots in three waves, no change", "`terragrunt run --all apply`", "0.70x", races.roots
    ),
    "resize": RaceRow(
        "Plan a resize: 200 objects inside, and 500 outside behind a 100 ms API",
        "`terraform plan` with no resize",
        "1.50x",
        races.reviewed_resize,
    ),
    "chart": RaceRow(
        "Plan a chart's upgrade, with its 20 rendered objects, beside 200 others",
        "`terraform plan`",
        "",
        races.reviewed_chart,
    ),
    "rebuild-unrelated": RaceRow(
        "The rebuild, beside 500 objects behind a 100 ms API",
        "the same script",
        "1.50x",
        races.rebuild_among_unrelated,
    ),
    "layers-300": LoadRow("`tfstage layers` on 300 files", "1 s", partial(loads.layers, files=300)),
    "layers-3000": LoadRow("`tfstage layers` on 3,000 files", "10 s", partial(loads.layers, files=3000)),
    "large-plan": LoadRow(
        "Plan a host's replacement: 10,000 instances, 50 MB of JSON, replayed engine",
        "2 s of CPU, 200 MiB",
        partial(loads.large_plan, instances=10_000),
    ),
    "saved-1000": LoadRow(
        "The same with `-out`, 1,000 instances", "", partial(loads.large_plan, instances=1000, options=SAVED)
    ),
    "saved-10000": LoadRow(
        "The same with `-out`, 10,000 instances",
        "",
        partial(loads.large_plan, instances=10_000, options=SAVED),
    ),
    "crowded": LoadRow(
        "Plan a rebuild of a cluster with 10,000 unmanaged objects", "10 s, 150 MiB", loads.crowded_cluster
    ),
}


@contextmanager
def new_project() -> Iterator[Project]:
    """Each row has its own servers, so that none is left running while the next is timed."""
    with tempfile.TemporaryDirectory(prefix="tfstage-benchmark-") as scratch:
        home = Path(scratch, "home")
        home.mkdir()
        tools = Tools(home)
        with (
            closing(Datacentre()) as datacentre,
            closing(Project(tools, tools.terraform, datacentre, Path(scratch))) as project,
        ):
            del project.env["GOGC"]  # The tests set it, and users do not.
            yield project


def measure(name: str, rounds: int) -> list[str] | None:
    """A row's cells. If a command or a check fails, shows the last output instead."""
    print(f"Measuring {name}", file=sys.stderr)
    transcript = io.StringIO()
    try:
        with redirect_stdout(transcript), new_project() as project:
            return ROWS[name].cells(project, rounds)
    except AssertionError as error:
        print(f"{transcript.getvalue()[-4000:]}\n{name} failed: {error}", file=sys.stderr)
        return None


def table(headings: list[str], rows: list[list[str]]) -> str:
    return "".join(f"| {' | '.join(cells)} |\n" for cells in [headings, ["---"] * len(headings), *rows])


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(ROWS)} (default: all)")
    parser.add_argument("--rounds", type=int, default=5, metavar="N", help="timed rounds (default: 5)")
    options = parser.parse_args()
    if unknown := [name for name in options.names if name not in ROWS]:
        parser.error(f"no row is named {unknown[0]}. Choose from {', '.join(ROWS)}.")
    if options.rounds < 1:
        parser.error("--rounds must be at least 1.")
    try:
        results = {name: measure(name, options.rounds) for name in options.names or ROWS}
    except Unavailable as reason:
        sys.exit(str(reason))
    for kind, headings in HEADINGS.items():
        if rows := [cells for name, cells in results.items() if cells and isinstance(ROWS[name], kind)]:
            print(table(headings, rows))
    return 0 if all(results.values()) else 1


if __name__ == "__main__":
    sys.exit(main())

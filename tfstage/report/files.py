"""Where `--report` writes, and in which format. Options are parsed early, so the views load on use."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple, get_args

from tfstage.errors import TfstageError

if TYPE_CHECKING:
    from tfstage.report.record import RunRecord

Format = Literal["markdown", "json", "gitlab"]

STEP_SUMMARY_BYTES = 1024 * 1024  # GitHub drops a larger one


class ReportTarget(NamedTuple):
    format: Format
    path: Path  # absolute


def parse_report_target(text: str, folder: Path = Path()) -> ReportTarget:
    """Parse the value of --report: FILE or FORMAT:FILE, relative to `folder`."""
    named: Format | None = next((name for name in get_args(Format) if text.startswith(f"{name}:")), None)
    file = text.partition(":")[2] if named else text
    if not file or file.endswith("/"):
        raise TfstageError("--report needs a file name", "For example: --report plan.md")
    path = (folder / file).absolute()
    return ReportTarget(named or _format_of(path.name), path)


def write_reports(record: "RunRecord", targets: Iterable[ReportTarget], environ: Mapping[str, str]) -> None:
    """Write every report that can be written, then raise for the others."""
    failures = []
    for target in targets:
        try:
            target.path.parent.mkdir(parents=True, exist_ok=True)
            target.path.write_text(_render(record, target.format), encoding="utf-8")
        except OSError as error:
            failures.append(f"{target.path}: {error.strerror}")
    if summary := environ.get("GITHUB_STEP_SUMMARY"):
        try:
            _append_summary(record, Path(summary))
        except OSError as error:
            failures.append(f"{summary} (GITHUB_STEP_SUMMARY): {error.strerror}")
    if failures:
        what = "a report" if len(failures) == 1 else f"{len(failures)} reports"
        raise TfstageError(f"Could not write {what}", "\n".join(failures))


def _format_of(name: str) -> Format:
    if name.lower().endswith((".md", ".markdown")):
        return "markdown"
    if "gitlab" in name.lower():
        return "gitlab"
    if name.lower().endswith(".json"):
        return "json"
    raise TfstageError(
        f"Cannot tell the format of the report {name!r}",
        'End its name in .md or .json, put "gitlab" in it, or write markdown:FILE, json:FILE or gitlab:FILE.',
    )


def _render(record: "RunRecord", format: Format) -> str:
    from tfstage.report.formats.json_report import render_gitlab, render_json
    from tfstage.report.formats.markdown import render_markdown

    if format == "markdown":
        return render_markdown(record)
    return render_json(record) if format == "json" else render_gitlab(record)


def _append_summary(record: "RunRecord", path: Path) -> None:
    from tfstage.report.formats.markdown import render_markdown

    with path.open("ab") as file:
        used = file.tell()
        gap = "\n\n" if used else ""
        if text := render_markdown(record, STEP_SUMMARY_BYTES - used - len(gap)):
            file.write((gap + text).encode())

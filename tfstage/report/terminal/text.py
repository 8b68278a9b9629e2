"""The words of a run at the terminal, without colour."""

from collections.abc import Sequence

from tfstage.changes import Action, Counts, Invocation, Item, Stage
from tfstage.engine.events import Diagnostic
from tfstage.report.record import RunRecord
from tfstage.words import counted

_KINDS: dict[Action, tuple[str, str]] = {
    "recreate": ("-/+", "will be destroyed with the {host}, then created again"),
    "rerun": ("-/+", "will be replaced, so that the work lost with the {host} is done again"),
    "replace": ("-/+", "will be replaced"),
    "delete": ("  -", "will be destroyed"),
    "forget": ("  .", "will leave the state, and nothing is destroyed"),
    "update": ("  ~", "will be updated in place"),
    "create": ("  +", "will be created"),
    "import": ("   ", "will be imported"),
    "move": ("   ", "will move to a new address"),
    "unknown": ("  ?", "cannot be planned yet, and may change"),
}


def stage_heading(number: int, total: int, stage: Stage) -> str:
    unplanned = " (not planned yet)" if stage.waits_for and not stage.exact else ""
    return f"Stage {number} of {total}: {stage.name}{unplanned}"


def stage_reasons(stage: Stage) -> str:
    """Return the lines below a stage's heading, which say why the stage waits."""
    return "\n".join(f"  Waits: {reason}" for reason in stage.waits_for.split("; ") if reason)


def fate_of(item: Item) -> str:
    host = item.reason.rpartition(" the ")[2] if " the " in item.reason else "host"
    return _KINDS[item.action][1].format(host=host)


def item_list(items: Sequence[Item]) -> str:
    groups: dict[str, list[str]] = {}
    for item in sorted(items, key=lambda item: list(_KINDS).index(item.action)):
        sign, fate = _KINDS[item.action]
        reason = f" ({item.reason})" if item.reason and "{host}" not in fate else ""
        groups.setdefault(fate_of(item), []).append(f"{sign} {item.address}{reason}")
    return "\n\n".join(
        "\n".join([f"  # {counted(len(rows), 'resource')} {fate}", *rows]) for fate, rows in groups.items()
    )


def invocation_list(invocations: Sequence[Invocation]) -> str:
    rows = [f"    {one.address} ({one.occasion})" for one in invocations]
    return "\n".join([f"  # {counted(len(rows), 'action')} will be invoked", *rows]) if rows else ""


def plan_line(counts: Counts) -> str:
    imported = f"{counts.imported} to import, " if counts.imported else ""
    forgotten = f", {counts.forgotten} to forget" if counts.forgotten else ""
    totals = f"{counts.add} to add, {counts.change} to change, {counts.destroy} to destroy"
    invoked = f" Actions: {counts.invoked} to invoke." if counts.invoked else ""
    return f"Plan: {imported}{totals}{forgotten}.{invoked}"


def result_line(record: RunRecord) -> str:
    counts = record.applied
    forgotten = f", {counts.forgotten} forgotten" if counts.forgotten else ""
    invoked = f" Actions: {counts.invoked} invoked." if counts.invoked else ""
    if record.command == "destroy":
        return f"Destroy complete! Resources: {counts.destroy} destroyed{forgotten}.{invoked}"
    imported = f"{counts.imported} imported, " if counts.imported else ""
    totals = f"{imported}{counts.add} added, {counts.change} changed, {counts.destroy} destroyed{forgotten}"
    return f"Apply complete! Resources: {totals}.{invoked}"


def no_changes(mode: str, product: str) -> str:
    if mode == "destroy":
        return "No changes. No objects need to be destroyed."
    still = "still " if mode == "refresh-only" else ""
    return (
        f"No changes. Your infrastructure {still}matches the configuration.\n\n"
        f"{product} has compared your real infrastructure against your configuration\n"
        "and found no differences, so no changes are needed."
    )


def diagnostic_body(diagnostic: Diagnostic) -> str:
    """Return the text that follows a diagnostic's summary, laid out as the engine lays it out."""
    place = [f"  with {diagnostic.address},"] if diagnostic.address else []
    if diagnostic.range:
        snippet, file, line = diagnostic.snippet, diagnostic.range.filename, diagnostic.range.start.line
        where = f"  on {file} line {line}" if line else f"  on {file}"
        if snippet:
            place.append(f"{where}, in {snippet.context}:" if snippet.context else f"{where}:")
            for number, code in enumerate(snippet.code.split("\n"), snippet.start_line):
                place.append(f"{number:4}: {code}")
            if snippet.values:
                place.append("    ├────────────────")
                place += [f"    │ {value.traversal} {value.statement}" for value in snippet.values]
        else:
            place.append(where)
    return "\n\n".join(filter(None, ["\n".join(place).rstrip(","), diagnostic.detail.strip("\n")]))


def compact_warnings(groups: Sequence[Sequence[Diagnostic]]) -> str:
    lines = ["Warnings:", ""]
    for first, *others in groups:
        lines.append(f"- {first.summary}")
        if first.range:
            more = f" (and {len(others)} more)" if others else ""
            lines.append(f"  on {first.range.filename} line {first.range.start.line}{more}")
    return "\n".join([*lines, "", "To see the full warning notes, run without -compact-warnings."])

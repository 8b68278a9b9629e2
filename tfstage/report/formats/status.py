"""What `tfstage status` prints. Within format 1.x keys are only added."""

import json
from collections.abc import Sequence

import msgspec
from msgspec import Struct

from tfstage.changes import Action
from tfstage.upgrades import Upgrade
from tfstage.words import listed

STATUS_VERSION = "1.0"


class OwedChange(Struct):
    """Something that the next apply does for an earlier run."""

    address: str
    action: Action


class RootStatus(Struct):
    """Where one root stands."""

    name: str
    upgrades: list[Upgrade]
    owed: list[OwedChange]


def render_status(roots: Sequence[RootStatus]) -> str:
    document = {"format_version": STATUS_VERSION, "roots": msgspec.to_builtins(roots)}
    return json.dumps(document, indent=2) + "\n"


def status_text(root: RootStatus, rollback: str, apply: str) -> str:
    """`rollback` and `apply` are those commands as they are spelt for this root."""
    paragraphs = []
    for upgrade in root.upgrades:
        lines = [upgrade.line]
        for word, host in (("from", upgrade.old), ("to", upgrade.new)):
            if host:
                lines.append(f"  {word:<5}{host.name}" + ("" if host.id == host.name else f" (ID {host.id})"))
        if upgrade.new:
            lines.append(f"To go back to {upgrade.labels[0]}: {rollback}")
        paragraphs.append("\n".join(lines))
    if root.owed:
        lines = [f"{one.address}: {one.action}" for one in root.owed]
        paragraphs.append(f"Still owed:\n{listed(lines)}" + ("" if root.upgrades else f"\nNext: {apply}"))
    return "\n\n".join(paragraphs) or "No upgrade is unfinished, and nothing is owed."

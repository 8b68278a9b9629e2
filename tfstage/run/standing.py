"""What a run says of the upgrades that are unfinished."""

from contextlib import suppress

from tfstage.errors import TfstageError
from tfstage.planner.history import Edited
from tfstage.planner.hosts.standing import upgrades_in
from tfstage.run.roots.root import Root
from tfstage.run.run import Run


def open_with_upgrades(run: Run) -> None:
    """Say where the upgrades stand, in the roots that are planned and in those that they need."""
    needed = {
        name for root in run.roots.values() if root.name in run.first.rounds for name in root.relations.after
    }
    for name, root in run.roots.items():
        if round_ := run.first.rounds.get(name):
            root.record.upgrades = upgrades_in(round_.facts.stored, root.commands)
        elif (root.view.has_been_probed or name in needed) and run.first.may_have_parked(root):
            with suppress(TfstageError):
                root.record.upgrades = upgrades_in(root.stored(), root.commands)
        tell_upgrades(root)


def update_upgrades(run: Run) -> list[Root]:
    """Bring the record up to date with the run's own writes, and return the roots that needed that."""
    written = []
    for root in run.roots.values():
        has_parked = any(edit.change.parks or edit.change.parks_deposed for edit in root.history.of(Edited))
        if (root.record.upgrades or has_parked) and root.history.wrote and not root.history.is_unsaved:
            written.append(root)
            root.record.upgrades = []
            with suppress(TfstageError):
                root.record.upgrades = upgrades_in(root.stored(), root.commands)
    return written


def tell_upgrades(root: Root) -> None:
    for upgrade in root.record.upgrades:
        root.view.note(upgrade.line)

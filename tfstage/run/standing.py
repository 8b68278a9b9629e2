"""What a run says of the upgrades that are unfinished, and the roots that wait for them."""

from contextlib import suppress

from tfstage.changes import Problem
from tfstage.errors import TfstageError
from tfstage.planner.facts.phase import Phase
from tfstage.planner.history import Applied, Edited
from tfstage.planner.hosts.standing import upgrades_in
from tfstage.planner.rounds.first_rounds import resting_before
from tfstage.run.roots.root import Root
from tfstage.run.run import Run


def open_with_upgrades(run: Run) -> None:
    """Say where the upgrades stand, in the roots that are planned and in those that they live in."""
    homes = {home.root for root in run.selected if (home := root.relations.home)}
    for name, root in run.roots.items():
        if round_ := run.first.rounds.get(name):
            root.record.upgrades = upgrades_in(round_.facts.stored, root.commands)
        elif (root.view.probed or name in homes) and run.first.may_have_parked(root):
            with suppress(TfstageError):
                root.record.upgrades = upgrades_in(root.stored(), root.commands)
        tell_upgrades(root)


def update_upgrades(run: Run) -> list[Root]:
    """Bring the record up to date with the run's own writes, and return the roots that needed that."""
    edited = [root for root in run.roots.values() if any((root.record.upgrades, root.history.of(Edited)))]
    written = [root for root in edited if root.history.wrote and not root.history.is_unsaved]
    for root in written:
        if root.history.reached is Phase.RETIRE and root.history.of(Applied) and _is_whole(root):
            root.record.upgrades = []
            continue
        with suppress(TfstageError):
            root.record.upgrades = upgrades_in(root.stored(), root.commands)
    return written


def tell_upgrades(root: Root) -> None:
    for upgrade in root.record.upgrades:
        root.view.note(upgrade.line)


def holds_back(run: Run, root: Root) -> bool:
    """Leave a root out of the run if it waits for another's switch-over, and tell whether it does."""
    if owner := run.decide(resting_before(run, root, run.first)):
        run.left_out.add(root.name)
        detail = "It may send users to the new host, so it waits for a run of both roots with --until=switch."
        root.view.warn_of(
            [
                Problem(
                    "warning",
                    f'This root is left out while the upgrade in "{owner}" rests after fill',
                    detail,
                )
            ]
        )
    return bool(owner)


def _is_whole(root: Root) -> bool:
    return root.request.mode != "refresh-only" and not root.request.narrowed

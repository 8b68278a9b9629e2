"""Runs roots side by side, each once those that it waits for have succeeded."""

from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from graphlib import TopologicalSorter
from typing import Literal

from tfstage.catalog.signatures import Cause
from tfstage.engine.plan_file import EngineFailed
from tfstage.engine.process import interrupted
from tfstage.errors import ForeignWrite, Interrupted, TfstageError
from tfstage.run.roots.root import Root
from tfstage.run.session import Halted, Session

Failures = dict[str, TfstageError]  # by root; "" is for one of the run as a whole
Order = Literal["needed first", "needed last", "any"]


def run_all(
    session: Session, roots: Sequence[Root], work: Callable[[Root], None], order: Order = "needed first"
) -> Failures:
    """Run `work` in these roots, side by side as far as `order` allows, and return the failures.

    A root that waits for a failed one is not started.
    """
    failures: Failures = {}

    def succeeds(root: Root) -> bool:
        if session.halted or interrupted():
            return False
        try:
            work(root)
        except TfstageError as error:
            failures[root.name] = error
            unsaved = isinstance(error, EngineFailed) and Cause.STATE_NOT_SAVED in error.causes
            session.halted |= session.options.own.fail_fast or unsaved or isinstance(error, ForeignWrite)
            return False
        except BaseException:
            session.halted = True
            raise
        return True

    sorter = TopologicalSorter({root: [o for o in roots if _waits(root, o, order)] for root in roots})
    sorter.prepare()
    running: dict[Future[bool], Root] = {}
    with ThreadPoolExecutor(session.options.own.jobs) as pool:
        while True:
            running |= {
                pool.submit(succeeds, root): root for root in sorted(sorter.get_ready(), key=roots.index)
            }
            if not running:
                break
            for ended in wait(running, 0.1, FIRST_COMPLETED).done:  # the timeout lets signal handlers run
                root = running.pop(ended)
                if ended.result():
                    sorter.done(root)
    unfinished = sorter.is_active() and not failures
    return {"": Interrupted() if interrupted() else Halted()} if unfinished else failures


def _waits(root: Root, other: Root, order: Order) -> bool:
    if order == "needed first":
        return other.name in root.relations.after
    return order == "needed last" and root.name in other.relations.after

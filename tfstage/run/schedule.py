"""Runs roots side by side, each once those that it waits for have succeeded."""

import queue
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress

from tfstage.engine.process import interrupted
from tfstage.errors import Interrupted, TfstageError
from tfstage.graph.model import closure
from tfstage.run.root import Root


def run_all(
    roots: Sequence[Root],
    work: Callable[[Root], None],
    *,
    reverse: bool = False,
    ordered: bool = True,
    jobs: int = 0,
) -> dict[str, TfstageError]:
    """Returns the failures. A root that waits for a failed one is not started."""
    if len(roots) == 1:
        try:
            work(roots[0])
        except TfstageError as error:
            return {roots[0].name: error}
        return {}
    waits = _waits(roots, reverse=reverse) if ordered else {root.name: set[str]() for root in roots}
    ended: queue.SimpleQueue[tuple[Root, BaseException | None]] = queue.SimpleQueue()

    def guarded(root: Root) -> None:
        try:
            work(root)
            ended.put((root, None))
        except BaseException as error:
            ended.put((root, error))

    todo, done, running, failures, bugs = list(roots), set[str](), 0, {}, []
    while True:
        for root in [root for root in todo if waits[root.name] <= done]:
            if running < (jobs or root.session.options.own.jobs) and not (
                root.session.halted or interrupted()
            ):
                todo.remove(root)
                running += 1
                threading.Thread(target=guarded, args=(root,)).start()
        if not running:
            break
        with suppress(queue.Empty):
            root, outcome = ended.get(timeout=0.1)  # the timeout lets signal handlers run
            running -= 1
            if outcome is None:
                done.add(root.name)
            elif isinstance(outcome, TfstageError):
                failures[root.name] = outcome
                root.session.halted |= root.session.options.own.fail_fast
            else:
                bugs.append(outcome)
                root.session.halted = True
    if bugs:
        raise bugs[0]
    return failures or ({"": Interrupted()} if todo else {})


def _waits(roots: Sequence[Root], *, reverse: bool) -> dict[str, set[str]]:
    """Order passes through roots that are not in the run."""
    needs = {name: peer.needs for root in roots for name, peer in root.peers.items()}
    names = {root.name for root in roots}
    before = {name: closure(needs[name], needs) & names for name in names}
    return (
        {name: {other for other in names if name in before[other]} for name in names} if reverse else before
    )

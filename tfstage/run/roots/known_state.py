"""The version of a root's state that the run's decisions rest on."""

import threading
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from tfstage.engine.client import Engine, Planned
from tfstage.engine.events import Output
from tfstage.engine.state import Stamp, State, parse_state
from tfstage.errors import ForeignWrite
from tfstage.words import listed

Unexplained = Callable[[State], Sequence[str]]


class KnownState:
    """Notices anyone else's write, since the lock is released between engine calls.

    The first plan or read fixes the version. From then on it advances only after one of the run's own writes,
    and only to a state that this write explains in full. Every other version raises ForeignWrite.
    """

    def __init__(self, engine: Engine) -> None:
        self.lock = threading.RLock()  # other roots read and edit this one
        self.writes = 0  # each makes every earlier plan stale
        self._engine = engine
        self._stamp: Stamp | None = None
        self._state: State | None = None  # at that stamp, once it has been read
        self._outputs: Mapping[str, Output] | None = None  # the same, where a plan file has them
        self._confirmed: set[Path] = set()  # plans that were made from it
        self._pull: Callable[[], bytes] | None = None
        self._unexplained: Unexplained | None = None  # for the last write, until it has been read back

    def prefetch(self) -> None:
        """Start to read the state while the run does something else."""
        with self.lock:
            if self._state is None and self._pull is None:
                self._pull = self._engine.start_pull(cleanup=bool(self.writes))

    def current(self) -> State:
        with self.lock:
            if self._state is None:
                early = self._prefetched()
                # One that was read before the first plan got the lock may just be older than that plan's.
                usable = early is not None and (self._unexplained or self._stamp in (None, early.stamp))
                self._state = self._accepted(early if early and usable else parse_state(self._pulled()))
            return self._state

    def outputs(self) -> Mapping[str, Output]:
        with self.lock:
            return self.current().outputs if self._outputs is None else self._outputs

    def read_again(self) -> bytes:
        """The state as the backend has it at this moment, which must be the known one."""
        with self.lock:
            self.current()
            self.require(data := self._pulled())
            return data

    def require(self, data: bytes) -> None:
        self._require(parse_state(data).stamp)

    def confirm(self, planned: Planned) -> None:
        """Make sure that a plan was made from the known state."""
        with self.lock:
            if planned.file in self._confirmed:
                return
            if self._unexplained:
                self.current()
            if planned.embedded:
                self._require(planned.embedded.stamp)
                self._outputs = planned.embedded.outputs
            elif self._stamp is not None:  # an encrypted plan does not tell, so look whether it has moved
                self.require(self._pulled())
            elif early := self._prefetched():
                self._require(early.stamp)
            self._confirmed.add(planned.file)

    def written(self, unexplained: Unexplained, *, maybe: bool) -> None:
        """Note that the run has written to the state.

        Call this after each write. `unexplained` names what the write cannot have done. `maybe` is for one
        that failed or had nothing to do, after which the state may also be as it was.
        """
        known = self._stamp
        with self.lock:
            self.writes += 1
            self._state, self._outputs, self._pull = None, None, None
            self._unexplained = lambda state: () if maybe and state.stamp == known else unexplained(state)
            self._confirmed.clear()

    def _accepted(self, state: State) -> State:
        if self._unexplained:
            if foreign := self._unexplained(state):
                raise ForeignWrite(f"These are not as this run left them:\n\n{listed(foreign)}\n")
            self._stamp = state.stamp
        self._unexplained = None
        self._require(state.stamp)
        return state

    def _require(self, stamp: Stamp) -> None:
        if self._stamp is not None and stamp != self._stamp:
            raise ForeignWrite(f"Its serial is {stamp.serial}, and this run knew it at {self._stamp.serial}.")
        self._stamp = stamp

    def _prefetched(self) -> State | None:
        pull, self._pull = self._pull, None
        return parse_state(pull()) if pull else None

    def _pulled(self) -> bytes:
        """Read the state from the backend.

        Once the run has written, it must be able to read even after a signal, to take back a taint.
        """
        return self._engine.start_pull(cleanup=bool(self.writes))()

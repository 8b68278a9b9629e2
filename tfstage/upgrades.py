"""An unfinished upgrade, as `status`, previews and reports tell of it."""

import json
from typing import Literal

from msgspec import Struct

Resting = Literal["fill", "switch"]


class Named(Struct, frozen=True):
    """One host. Its name is its ID if it has no other."""

    id: str
    name: str


class Upgrade(Struct, frozen=True):
    """A host that is parked beside its successor."""

    address: str
    noun: str  # such as "cluster"
    old: Named
    new: Named | None  # None if a run has died before it made one
    until: Resting | None  # the phase after which it is to rest
    reached: Resting | None  # the last rest that it has come to
    going_back: bool  # A rollback has swapped the two, so `old` is the one that was given up.
    next_command: str

    @property
    def labels(self) -> tuple[str, str]:
        """The two hosts as a message names them. Where they have one name, their IDs tell them apart."""
        if not self.new:
            return _quoted(self.old.name), "a successor"
        if self.old.name == self.new.name:
            return _quoted(self.old.id), _quoted(self.new.id)
        return _quoted(self.old.name), _quoted(self.new.name)

    @property
    def line(self) -> str:
        """The one line that opens each plan, apply and report."""
        how = ", with the earlier configuration" if self.going_back else ""
        return f"{self.standing} Next{how}: {self.next_command}"

    @property
    def standing(self) -> str:
        old, new = self.labels
        subject = f"{'rollback' if self.going_back else 'upgrade'} of {self.address} from {old} to {new}"
        standing = (
            f"rests after {self.until}" if self.until and self.until == self.reached else "has not finished"
        )
        if self.until and self.until != self.reached:
            standing += f", and is to rest after {self.until}"
        if not self.new:
            serving = f"only {old} is in the state"
        elif self.going_back and not self.reached:
            serving = f"{old} stays until all has moved back to {new}"
        elif self.reached == "switch":
            serving = f"{new} serves, and {old} is kept"
        elif self.reached and self.until == "fill":
            serving = f"{old} serves, and changes to the contents reach only {new}"
        else:
            serving = f"{old} serves all that has not moved to {new}"
        return f"The {subject} {standing}: {serving}."


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)

"""The phases of an upgrade with no gap, and where one is to rest."""

from enum import IntEnum
from typing import NamedTuple

from tfstage.engine.journal import Mark


class Phase(IntEnum):
    """The parts of an upgrade, in their order."""

    BUILD = 1  # parks the old host, and creates the new one with its node pools
    FILL = 2  # creates the contents
    SWITCH = 3  # changes all else that follows the host, such as DNS
    RETIRE = 4  # deletes what is parked

    @property
    def word(self) -> str:
        """The phase as --until spells it."""
        return self.name.lower()

    @property
    def next(self) -> "Phase":
        return Phase(self + 1)


def phase_named(word: str) -> Phase:
    return Phase[word.upper()]


class Rest(NamedTuple):
    """How far one host's upgrade may go."""

    until: Phase
    setting: str = ""  # the host's `until` in stages.yaml as it was last seen. Only a change of it counts.
    reached: Phase = Phase.BUILD  # the last rest that a whole run has come to

    @property
    def mark(self) -> Mark:
        return Mark("rest", f"{self.until.word}_{self.setting}_{self.reached.word}")


def rest_from(token: str) -> Rest:
    until, setting, reached = token.split("_")
    return Rest(phase_named(until), setting, phase_named(reached))

"""Why a command failed: the check, and the words of the causes that many tests meet."""

import re

UNASKED = "An unattended run does not destroy a live"
DECLINED = "Apply cancelled"
NOT_REVIEWED = "This stage does more than the saved plan shows"
OTHER_VALUES = "A stage would set values that the saved plan does not show"
STALE_STATE = "Saved plan is stale\nThe state"
PREVENTED = "This run would destroy resources that have prevent_destroy"
REFUSED_BY_SETTING = "on_replace is refuse"
FOREIGN_WRITE = "Someone else changed the state during this run"
LOCKED = "Error acquiring the state lock"
INTERRUPTED = "Error: Interrupted"
SCRIPT_FAILED = "local-exec provisioner error"
PROXY_TIMED_OUT = "Output: our proxy timed out"  # the script's own text has these words too

_DECORATION = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|[\u2500-\u257f]")


def unwrapped(text: str) -> str:
    """On one line, without colour codes and box characters."""
    return " ".join(_DECORATION.sub("", text).split())


def assert_exit(
    command: str, code: int, output: str, expect: int | None = 0, fails: str | None = None
) -> None:
    """With `fails`, exit 1 and those words in the output. Otherwise `expect`, or with None any code."""
    assert expect != 1, 'name the reason: write fails="words of the message", not expect=1'
    if fails is None:
        assert expect in (None, code), f"`{command}` exited {code}, not {expect}"
        return
    words = unwrapped(fails)
    assert expect == 0, "give either `expect` or `fails`"
    assert words.lower().strip(": ") not in ("", "error"), "`fails` must name a cause"
    assert code == 1, f"`{command}` exited {code}, not 1 for {words!r}"
    assert words in unwrapped(output), f"`{command}` failed, but did not say {words!r}"

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tfstage.catalog.signatures import Cause, Signature
from tfstage.engine.events import Diagnostic
from tfstage.planner.rounds.failures import RetryDecision, judge, signatures
from tfstage.settings.model import RetrySettings

SEEDED = settings(derandomize=True, deadline=None, max_examples=80, database=None)
BUSY, TOKEN = Signature(Cause.TRANSIENT, "busy"), Signature(Cause.UNAUTHORIZED, "token")
CRASH, SILENT = Signature(Cause.CRASH, "crash", attempts=2), Signature(Cause.CONNECTION, "silent")
HOPEFUL = st.sampled_from([BUSY, TOKEN, CRASH, SILENT, Signature(Cause.LOCKED, "locked")])
FINAL = st.sampled_from(
    [Cause.UNKNOWN, Cause.PERMANENT, Cause.STATE_NOT_SAVED, Cause.CONDITION, Cause.EXISTS]
)


def retries(rounds, attempts=4, *, host_changed=False):
    """The reason for each retry of a stage that fails with these errors in turn."""
    earlier = []
    for found in rounds:
        verdict = judge(found, RetrySettings(attempts), earlier, host_changed=host_changed)
        if not verdict.retry:
            break
        earlier.append(verdict.reason)
    return earlier


@SEEDED
@given(st.lists(HOPEFUL, max_size=3), FINAL, st.lists(HOPEFUL, max_size=3), st.booleans())
def test_one_unknown_or_permanent_error_vetoes_a_retry(before, cause, after, host_changed):
    found = [*before, Signature(cause, "no"), *after]

    assert judge(found, RetrySettings(), [], host_changed=host_changed) == RetryDecision(False)


@SEEDED
@given(
    st.lists(st.lists(HOPEFUL, min_size=1, max_size=2), min_size=1, max_size=4),
    st.integers(1, 6),
    st.booleans(),
)
def test_attempts_are_bounded_but_for_one_new_token(cycle, attempts, host_changed):
    made = retries(cycle * 20, attempts, host_changed=host_changed)

    assert len(made) <= attempts - 1 + ("token" in made)


@pytest.mark.parametrize(
    ("signature", "attempts", "host_changed", "expected"),
    [
        (BUSY, 4, False, 3),
        (BUSY, 1, False, 0),
        (CRASH, 4, False, 1),
        (SILENT, 4, False, 0),
        (SILENT, 4, True, 3),
        (TOKEN, 1, False, 1),
        (TOKEN, 4, False, 1),
        (TOKEN, 4, True, 3),
    ],
)
def test_how_often_each_cause_is_retried(signature, attempts, host_changed, expected):
    assert len(retries([[signature]] * 10, attempts, host_changed=host_changed)) == expected


def test_a_verdict_tells_whether_to_wait_and_whether_attempts_ran_out():
    assert judge([TOKEN], RetrySettings(), [], host_changed=False) == RetryDecision(
        True, "token", at_once=True
    )
    assert judge([BUSY], RetrySettings(2), ["busy"], host_changed=False) == RetryDecision(
        False, exhausted=True
    )


def test_the_users_own_text_makes_an_error_transient():
    errors = [Diagnostic("error", "our proxy sneezed")]

    assert retries([signatures(errors, RetrySettings())]) == []
    assert len(retries([signatures(errors, RetrySettings(transient=("proxy sneezed",)))])) == 1

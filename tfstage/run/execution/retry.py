"""Waits before a round is tried again, if its errors are known to pass."""

import re
import time
from contextlib import suppress
from datetime import UTC, datetime

from tfstage.engine.client import ApplyFailed
from tfstage.engine.events import Diagnostic
from tfstage.engine.plan_file import EngineFailed
from tfstage.engine.process import interrupted, sleep
from tfstage.errors import HostUnreachable, TfstageError
from tfstage.planner.gate.plans import about_repeating
from tfstage.planner.history import Retried, Waited
from tfstage.planner.rounds.failures import RetryDecision, causes_and_waits, judge
from tfstage.planner.rounds.waits import Wait
from tfstage.report.record import Retry
from tfstage.run.roots.root import Root
from tfstage.run.run import Run
from tfstage.settings.model import RetrySettings
from tfstage.words import duration

_LONGEST_PAUSE = 30.0  # between two tries in a wait
_LONGEST_POLL = 120.0  # The cheap question may be the wrong one, as behind a proxy.
_NOTE_SECONDS = 30.0


def wait_or_raise(run: Run, root: Root, failure: TfstageError) -> None:
    """Wait until another attempt is due, or raise the failure. Each attempt makes new plans."""
    is_planned = not root.consent.rollback  # A second swap could undo one that only seemed to fail.
    if not (is_planned and isinstance(failure, EngineFailed | HostUnreachable)) or interrupted():
        raise failure
    settings = run.session.settings.retry
    found, waits = run.decide(causes_and_waits(run, root, failure, settings))
    verdict = judge(found, settings, root.history.retries, host_changed=run.has_changed_before(root.name))
    wait = waits[0] if len(waits) == len(found) and not verdict.at_once else None
    if (
        (wait or verdict.retry)
        and isinstance(failure, ApplyFailed)
        and (actions := root.history.premature_actions)
    ):
        failure.advice.append(
            f"There is no retry, since it would invoke actions again:\n{about_repeating(actions)}"
        )
        raise failure
    if wait:
        _wait_by_the_clock(run, root, failure, wait)
    elif verdict.retry:
        _retry(run, root, failure, verdict)
    else:
        failure.outcome = "retries_exhausted" if verdict.exhausted else failure.outcome
        raise failure


def _retry(run: Run, root: Root, failure: TfstageError, verdict: RetryDecision) -> None:
    session, settings, attempt = run.session, run.session.settings.retry, len(root.history.retries) + 1
    seconds = 0.0 if verdict.at_once else _backoff(settings, attempt)
    session.flush_preview()
    root.view.note(f"Attempt {attempt} failed: {_gist(failure)}")
    session.may_start(seconds)
    root.history.add(Retried(verdict.reason))
    session.record.retries.append(Retry(root.name, attempt, verdict.reason, round(seconds, 3)))
    when, most = f"in {seconds:.1f}s" if seconds else "now", max(settings.attempts, attempt + 1)
    root.view.note(
        f"Retrying {when} with a new plan (attempt {attempt + 1} of {most}), because {verdict.reason}."
    )
    sleep(seconds)


def _wait_by_the_clock(run: Run, root: Root, failure: TfstageError, wait: Wait) -> None:
    """Wait until a cheap question says that a new plan is worth making. Raise once the time is up."""
    from tenacity import Retrying, retry_if_result, stop_after_delay, wait_exponential

    session, settings, began = run.session, run.session.settings.retry, time.monotonic()
    earlier = root.history.waits_for(wait.what)
    since, limit, noted = earlier[0].since if earlier else began, duration(settings.wait), began
    session.flush_preview()
    if (left := since + settings.wait - began) <= 0:
        root.view.note(
            f"Gave up waiting for {wait.what} after {limit}. `retry.wait` in stages.yaml sets that."
        )
        failure.outcome = "retries_exhausted"
        raise failure

    def pause(seconds: float) -> None:
        nonlocal noted
        session.may_start(seconds)
        sleep(seconds)
        if time.monotonic() - noted >= _NOTE_SECONDS:
            noted = time.monotonic()
            root.view.note(f"Still waiting for {wait.what}... [{duration(noted - since)} of {limit}]")

    if earlier:
        root.view.note(f"Still waiting for {wait.what}... [{duration(began - since)} of {limit}]")
    else:
        root.view.note(f"Not yet: {_gist(failure)}\nWaiting up to {limit} for {wait.what}...")
    root.history.add(Waited(wait.what, since))
    pause(min(max(_backoff(settings, len(earlier) + 1), 1.0), _LONGEST_PAUSE, left))
    if is_over := wait.is_over:
        Retrying(
            retry=retry_if_result(lambda answer: not answer),
            stop=stop_after_delay(min(since + settings.wait - time.monotonic(), _LONGEST_POLL)),
            wait=wait_exponential(max=8),
            sleep=pause,
            retry_error_callback=lambda _: False,
        )(lambda: run.decide(is_over()))
    session.waited_until = time.monotonic()
    seconds = round(session.waited_until - began, 3)
    session.record.retries.append(Retry(root.name, len(earlier) + 1, f"it waited for {wait.what}", seconds))


def _backoff(settings: RetrySettings, attempt: int) -> float:
    """The seconds to wait after an attempt. tenacity is loaded only here, since most runs never fail."""
    from tenacity import RetryCallState, Retrying, wait_exponential, wait_random

    state = RetryCallState(Retrying(), None, (), {})
    state.attempt_number = attempt
    wait = wait_exponential(settings.delay, settings.max_delay) + wait_random(0, settings.delay / 2)
    return min(wait(state), settings.max_delay)


def _gist(error: TfstageError) -> str:
    if not isinstance(error, EngineFailed):
        return error.summary
    first = error.errors[0]
    words = lock_holder(first) or " ".join(f"{first.summary} {first.detail}".split())
    more = f" (and {len(error.errors) - 1} more)" if len(error.errors) > 1 else ""
    return f"{f'{first.address}: ' if first.address else ''}{words[:300]}{more}"


def lock_holder(error: Diagnostic) -> str:
    who, since = (re.search(rf"{key}:\s+([^\n]+)", error.detail) for key in ("Who", "Created"))
    if not who or "lock" not in error.summary:
        return ""
    age = ""
    with suppress(ValueError):
        created = datetime.fromisoformat(since[1][:19] if since else "").replace(tzinfo=UTC)
        age = f" for {duration(max(0, (datetime.now(UTC) - created).total_seconds()))}"
    return f"The state lock has been held by {who[1].strip()}{age}."

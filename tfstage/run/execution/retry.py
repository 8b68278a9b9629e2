"""Waits before a round is tried again, if its errors are known to pass."""

import re
from contextlib import suppress
from datetime import UTC, datetime

from tfstage.catalog.signatures import Cause, Signature
from tfstage.engine.client import ApplyFailed
from tfstage.engine.events import Diagnostic
from tfstage.engine.plan_file import EngineFailed
from tfstage.engine.process import interrupted, sleep
from tfstage.errors import HostUnreachable, TfstageError
from tfstage.planner.gate.plans import about_repeating
from tfstage.planner.history import Retried
from tfstage.planner.rounds.failures import judge, signatures
from tfstage.report.record import Retry
from tfstage.run.roots.root import Root
from tfstage.run.run import Run
from tfstage.settings.model import RetrySettings
from tfstage.words import duration


def wait_or_raise(run: Run, root: Root, failure: TfstageError) -> None:
    """Wait until another attempt is due, or raise the failure. Each attempt makes new plans."""
    is_planned = not root.consent.rollback  # A second swap could undo one that only seemed to fail.
    if not (is_planned and isinstance(failure, EngineFailed | HostUnreachable)) or interrupted():
        raise failure
    session, settings, earlier = run.session, run.session.settings.retry, root.history.retries
    silence = [Signature(Cause.CONNECTION, "the server did not answer")]
    found = signatures(failure.errors, settings) if isinstance(failure, EngineFailed) else silence
    verdict = judge(found, settings, earlier, host_changed=run.has_changed_before(root.name))
    if verdict.exhausted:
        failure.outcome = "retries_exhausted"
    if verdict.retry and isinstance(failure, ApplyFailed) and (actions := root.history.premature_actions):
        failure.advice.append(
            f"There is no retry, since it would invoke actions again:\n{about_repeating(actions)}"
        )
        raise failure
    if not verdict.retry:
        raise failure

    attempt = len(earlier) + 1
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


def _backoff(settings: RetrySettings, attempt: int) -> float:
    """The seconds to wait after an attempt. tenacity is loaded only here, since most runs never fail."""
    from tenacity import RetryCallState, Retrying, wait_exponential_jitter

    state = RetryCallState(Retrying(), None, (), {})
    state.attempt_number = attempt
    return wait_exponential_jitter(settings.delay, settings.max_delay, jitter=settings.delay / 2)(state)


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

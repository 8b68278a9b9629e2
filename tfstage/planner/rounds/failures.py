"""What follows a failed round: the repairs that the state needs, and whether the round is tried again."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from tfstage.catalog.signatures import Cause, Lack, Signature, classify
from tfstage.engine.events import Diagnostic
from tfstage.engine.plan import Change, decode
from tfstage.engine.plan_file import EngineFailed
from tfstage.engine.state_edit import StateEdit
from tfstage.errors import HostUnreachable, NeedsPerson
from tfstage.planner.history import Applied, Edited, RoundEnded
from tfstage.planner.hosts.losses import Loss
from tfstage.planner.needs import Rule, StateOf
from tfstage.planner.roots import AllRoots, RootModule
from tfstage.planner.rounds.waits import Wait, Waits
from tfstage.planner.schedule.repair import Hindsight, repair, survived, with_stop_in_order
from tfstage.settings.model import RetrySettings

_SILENCE = Signature(Cause.CONNECTION, "the server did not answer", lacks=Lack.ANSWER)
# Like a token, a tunnel does not last in a saved plan, and so gets one new plan.
_CLOSED_TUNNEL = Signature(Cause.UNAUTHORIZED, "the tunnel of its plan has closed", attempts=2)
_ABOUT_A_TUNNEL = (
    "The tunnel that {} opens has ended with its plan, and the apply is a process of its own. "
    "Open the tunnel before the run and give the provider its address, or open it in an "
    "`ephemeral` resource, which the apply opens again."
)


def repair_now(run: AllRoots, root: RootModule) -> Rule[StateEdit]:
    """The same repair that the next run would begin with, and what this run's history adds to that."""
    stored, history = (yield from StateOf(root.name)), root.history
    failed = [a for a in history.half_made & stored.objects.keys() if stored.objects[a].tainted]
    needless = []
    for edited in history.of(Edited):
        for token, loss in edited.distant_causes.items():
            if (yield from _is_still_there(run.roots[loss.root], loss)):
                needless.append(token)
    # What has no successor stays parked only if this run goes on to delete it.
    goes_on = history.finished_phase and not history.of(RoundEnded)[-1].schedule.left
    known = Hindsight(failed, history.set_aside if goes_on else (), needless=needless)
    edit = repair(stored, known, roots_follow=bool(run.roots_after(root.name)))
    return with_stop_in_order(edit, stored)


def moves_back(root: RootModule) -> Rule[StateEdit]:
    """Take back this run's moves. The engine may reject a `moved` block only after those have been made."""
    stored = yield from StateOf(root.name)
    return StateEdit({new: old for old, new in root.history.own_moves.items() if new in stored.addresses})


def _is_still_there(owner: RootModule, loss: Loss) -> Rule[bool]:
    """Whether a host has survived, or has turned out to exist although the state lacked it."""
    applied = owner.history.last(Applied)
    if applied and str(loss.host) in applied.found_existing and not loss.parked:
        return True
    return survived(loss, (yield from StateOf(owner.name)))


class RetryDecision(NamedTuple):
    """Whether to try a round again, and why."""

    retry: bool
    reason: str = ""
    at_once: bool = False  # a new plan is the cure, so there is nothing to wait for
    exhausted: bool = False  # it was worth trying, but the attempts are used up


def signatures(errors: Sequence[Diagnostic], settings: RetrySettings) -> list[Signature]:
    return [classify(error.summary, error.detail, settings.transient, settings.permanent) for error in errors]


def causes_and_waits(
    run: AllRoots, root: RootModule, failure: EngineFailed | HostUnreachable, settings: RetrySettings
) -> Rule[tuple[list[Signature], list[Wait]]]:
    """The signature of each error of a failure, and the waits that some of those call for.

    An error that would be waited for is worth a retry, where the others are. A closed tunnel's advice is
    added to the failure.
    """
    found = signatures(failure.errors, settings) if isinstance(failure, EngineFailed) else [_SILENCE]
    has_applied = any(other.history.of(Applied) for other in run.roots.values())
    if not (has_applied and any(one.lacks for one in found)) or root.history.is_unsaved:
        return found, []
    try:
        waits = Waits(run, root, (yield from StateOf(root.name)))
    except EngineFailed:
        return found, []
    may_wait = settings.attempts > 1 and settings.wait > 0
    if isinstance(failure, HostUnreachable):
        return found, [wait] if may_wait and (wait := waits.of_a_silence(failure)) else []
    due = []
    for at, error in enumerate(failure.errors):
        if failure.is_of_an_apply and (tunnel := waits.closed_tunnel(error)):
            found[at] = _CLOSED_TUNNEL if settings.attempts > 1 else Signature(Cause.PERMANENT)
            failure.outcome = NeedsPerson.outcome
            failure.advice.append(_ABOUT_A_TUNNEL.format(tunnel))
        elif may_wait and (
            wait := (yield from waits.of_an_error(error, found[at], in_an_apply=failure.is_of_an_apply))
        ):
            due.append(wait)
            if found[at].cause is not Cause.UNAUTHORIZED:
                found[at] = Signature(Cause.TRANSIENT, found[at].reason)
    return found, due


def judge(
    found: Sequence[Signature], settings: RetrySettings, earlier: Sequence[str], *, host_changed: bool
) -> RetryDecision:
    """Decide whether to try a round again after these errors.

    `earlier` has the reason of each retry of this stage so far. One error that is not retried vetoes.
    """
    tried = Counter(earlier)
    worth = {Cause.TRANSIENT, Cause.LOCKED, Cause.CRASH, Cause.UNAUTHORIZED}
    if host_changed:  # These get a few tries even where nothing shows what to wait for.
        worth |= {Cause.CONNECTION, Cause.MISSING_CRD}
    if any(signature.cause not in worth for signature in found):
        return RetryDecision(False)
    reason = found[0].reason
    if all(signature.cause is Cause.UNAUTHORIZED for signature in found) and not tried[reason]:
        return RetryDecision(True, reason, at_once=True)  # tokens expire in saved plans and long applies
    for signature in found:
        if signature.cause is Cause.UNAUTHORIZED and not host_changed and tried[signature.reason]:
            return RetryDecision(False)
        same = len(earlier) if signature.cause is Cause.CRASH else tried[signature.reason]
        if signature.attempts and same + 1 >= signature.attempts:
            return RetryDecision(False, exhausted=signature.cause is Cause.TRANSIENT)
    if len(earlier) + 1 >= settings.attempts:
        return RetryDecision(False, exhausted=True)
    return RetryDecision(True, reason)


def is_failed_install(imported: Change, *, since: float) -> bool:
    """Whether a Helm release is a first revision that has failed, and is no older than this time."""
    release = decode(imported.change.before) or {}
    metadata = release.get("metadata") or {}
    first = metadata[0] if isinstance(metadata, list) else metadata
    made = first.get("first_deployed") or 0
    return release.get("status") == "failed" and first.get("revision") == 1 and made >= int(since)

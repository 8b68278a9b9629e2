"""Stops a round unless each host answers whose objects would otherwise leave the state."""

from collections.abc import Sequence

from tfstage.errors import NeedsPerson
from tfstage.graph.address import Address
from tfstage.planner.hosts.reachability import ReachabilityCheck
from tfstage.run.host_checks import ANSWER_SECONDS, ready_failure, responds
from tfstage.run.planning.errors import way_out
from tfstage.run.roots.root import Root, Run
from tfstage.words import listed


class HostUnreachable(NeedsPerson):
    """A host does not answer."""


def require_reachable(run: Run, checks: Sequence[ReachabilityCheck]) -> None:
    for check in checks:
        if answers(run.roots[check.owner], check) if check.askable else is_new(run, check):
            continue
        summary, advice = (
            (
                f"The {check.noun} {check.name} does not answer",
                "Check that it is running, and that this machine can reach it. Then run the command again.",
            )
            if check.askable
            else (
                f"Cannot tell whether the {check.noun} {check.name} answers",
                "tfstage does not know its address. Give it a `ready` check under `hosts` in stages.yaml.",
            )
        )
        raise HostUnreachable(
            summary,
            f"These may still exist, so they stay in the state:\n\n{listed(check.at_risk)}\n\n"
            f"{advice}\n{way_out(run.roots[check.root].program, check.at_risk)}",
        )


def is_new(run: Run, check: ReachabilityCheck) -> bool:
    """A host that this run made is known to be empty."""
    made = run.roots[check.owner].progress.new_hosts
    return isinstance(check.host, Address) and any(map(check.host.matches, made))


def answers(owner: Root, check: ReachabilityCheck) -> bool:
    if check.ready and not ready_failure(check.ready, owner.folder, owner.engine.env, ANSWER_SECONDS):
        return True
    if check.endpoints:
        return any(map(responds, check.endpoints))
    return bool(check.guesses) and all(map(responds, check.guesses))

"""The applies after a rollback, while the host that it has given up is still parked."""

import shlex
from collections.abc import Iterator

from tfstage.changes import Problem
from tfstage.engine.request import Request
from tfstage.planner.facts.facts import Facts
from tfstage.planner.facts.observation import forcing, item_of
from tfstage.planner.hosts.consent import Consent, allows
from tfstage.planner.hosts.parked import noun_of_hosts
from tfstage.planner.hosts.standing import called
from tfstage.planner.review.differences import changed_by_the_code
from tfstage.planner.schedule.owed import triggered_by
from tfstage.planner.schedule.repair import before_all_else, remaining
from tfstage.planner.schedule.steps import PlanStep, Schedule
from tfstage.planner.schedule.targets import needs_moves_first


def triggers_first(facts: Facts) -> Schedule | None:
    """The schedule of a stage that changes triggers back, where those would replace what has just returned.

    `replace_triggered_by` fires only within one plan. What else they would replace is carried over.
    """
    stored = facts.stored
    if facts.request.mode != "normal" or not stored.journal.abandoned:
        return None
    back = set(stored.parked.values())
    fired = {
        address.block
        for address, change in facts.probe.pending
        if address in back and change.action_reason == "replace_by_triggers" and not forcing(change)
    }
    causes = {
        one.cause.block for one in triggered_by(facts, facts.probe.pending, fired)
    } - facts.graph.downstream(fired)
    blocks = facts.graph.upstream(causes)
    now = [entry for entry in facts.probe.pending if entry[0].block in blocks]
    if not now or any(address in back and change.destroys for address, change in now):
        return None
    targets = tuple(dict.fromkeys(str(address) for address, _ in now))
    others = [
        one for one in triggered_by(facts, now, facts.graph.nodes.keys() - blocks) if one.address not in back
    ]
    step = PlanStep(
        facts.root,
        "triggers",
        Request(targets=targets, refresh=facts.request.refresh),
        [item_of(change) for _, change in now],
        moves_first=needs_moves_first(stored, targets),
        owed={facts.root: others} if others else {},
    )
    behind = facts.graph.downstream(fired)
    return before_all_else(step, remaining(facts, behind, {item.address for item in step.items}), behind)


def warnings_on_the_way_back(facts: Facts, consent: Consent) -> Iterator[Problem]:
    """Warn of each returned host that the code would change. An unattended run stops for that."""
    stored, drifts = facts.stored, {change.address: change for change in facts.probe.plan.resource_drift}
    for host in sorted((stored.parked[old] for old in stored.journal.abandoned), key=str):
        change = facts.probe.changes.get(host)
        if (
            not change
            or change.action != "update"
            or any(allows(text, facts.root, host) for text in consent.allow_replace)
        ):
            continue
        if names := changed_by_the_code(change, drifts.get(change.address), facts.graph):
            old = called(stored.objects[host], noun_of_hosts(stored, [host]))
            label = str(host) if facts.root == "." else f"{facts.root}:{host}"
            yield Problem(
                "warning",
                f"This run would change {old}, to which a rollback has just gone back",
                f"It changes {', '.join(names)}. Bring back the earlier configuration and variables first.\n"
                f"To go ahead unattended as it is, add --allow-replace={shlex.quote(label)}",
            )

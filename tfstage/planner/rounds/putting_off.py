"""What a probe makes look worse than it is. Such a host or provider is planned again after a stage."""

from contextlib import suppress
from dataclasses import replace

from tfstage.engine.plan_file import EngineFailed
from tfstage.engine.request import Request
from tfstage.planner.facts.doubtful import deferred_reads, doubtful_replacements, without_doubts
from tfstage.planner.facts.facts import Facts
from tfstage.planner.facts.unsettled import name_of, unsettled_providers, waiting_with
from tfstage.planner.gate.proofs import is_let_in
from tfstage.planner.needs import PlanOf, Rule, ValuesOf
from tfstage.planner.schedule.cures import NEEDS_ACCESS, Cures
from tfstage.planner.schedule.targets import targets_of


def with_put_off(facts: Facts) -> Rule[Facts]:
    """Put off the hosts that may only seem to be replaced, and the providers that are shut out for now."""
    if facts.request.mode != "normal":
        return facts
    if doubtful := (yield from _doubtful(facts)):
        facts = replace(facts, doubtful=doubtful)
        facts = replace(facts, probe=without_doubts(facts, facts.probe))
    if shut_out := (yield from _shut_out(facts)):
        facts = facts.with_more(shut_out=shut_out)
    return facts


def _doubtful(facts: Facts) -> Rule[dict[str, str]]:
    """Read today's values first, so that the preview has each replacement that is plainly real."""
    found = doubtful_replacements(facts, {})
    if lookups := deferred_reads(facts, found):
        request = Request("refresh-only", targets_of(facts.stored, lookups))
        with suppress(EngineFailed):
            plan = yield from PlanOf(facts.root, request, to_apply=False)
            return doubtful_replacements(
                facts, (yield from ValuesOf(facts.root, plan)).plan.refreshed_values()
            )
    return found


def _shut_out(facts: Facts) -> Rule[dict[str, str]]:
    """The providers that have taken a closed door for "deleted", and that a pending change may let in."""
    if not facts.probe.vanished:
        return {}
    stored, waiting = facts.stored, waiting_with(facts, unsettled_providers(facts))
    gone = [i for a, i in stored.objects.items() if a in facts.probe.vanished and a.block not in waiting]
    cures, new, found = Cures(facts, waiting), facts.graph.downstream(a.block for a in facts.new_hosts), {}
    for name in sorted({stored.provider(i).name for i in gone} & facts.graph.nodes.keys() - new):
        own = {instance.address for instance in gone if stored.provider(instance).name == name}
        if cures.access(name) and not (yield from is_let_in(facts, own, waiting)):
            found[name] = f"{name_of(facts.graph.nodes[name])}, {NEEDS_ACCESS}"
    return found

"""What a probe makes look worse than it is. Such a host or provider is planned again after a stage."""

from contextlib import suppress
from dataclasses import replace

from tfstage.catalog.hosts import is_fleeting
from tfstage.engine.plan_file import EngineFailed
from tfstage.planner.facts.doubtful import (
    may_stay,
    waiting_reads,
    without_doubts,
)
from tfstage.planner.facts.facts import Facts
from tfstage.planner.facts.unsettled import name_of, unsettled_providers, waiting_with
from tfstage.planner.gate.proofs import is_let_in
from tfstage.planner.needs import LiveHostPlan, NoShadow, Rule, ValuesOf
from tfstage.planner.schedule.cures import NEEDS_ACCESS, Cures
from tfstage.planner.schedule.targets import targets_of


def with_put_off(facts: Facts) -> Rule[Facts]:
    """Put off the hosts that may only seem to be replaced, and the providers that are shut out for now."""
    if facts.request.mode != "normal":
        return facts
    if doubtful := (yield from _doubtful(facts)):
        why = "may only seem to be replaced, for a value that is known after apply"
        reasons = {name: f"{name_of(facts.graph.nodes[name])}, {why}" for name in sorted(doubtful)}
        facts = replace(facts, doubtful=reasons, unblocked=waiting_reads(facts, doubtful))
        facts = replace(facts, probe=without_doubts(facts, facts.probe))
    if shut_out := (yield from _shut_out(facts)):
        facts = facts.with_more(shut_out=shut_out)
    return facts


def _doubtful(facts: Facts) -> Rule[set[str]]:
    """The blocks to plan again after a stage, if a host is among them.

    A plan that reads the waiting data sources at once tells which replacements are real.
    """
    graph = facts.graph
    hosts = {a.block for a, c in facts.probe.pending if c.action == "replace" and facts.topology.is_host(a)}
    suspects = may_stay(facts, facts.probe) if hosts else set()
    if hosts.isdisjoint(suspects):
        return set()
    seen = facts.probe
    if unblocked := waiting_reads(facts, suspects):
        request = facts.request._replace(targets=targets_of(facts.stored, suspects), excludes=())
        with suppress(EngineFailed, NoShadow):
            plan, _ = yield from LiveHostPlan(facts.root, set(), request, unblocked)
            seen = yield from ValuesOf(facts.root, plan)
    replaced = {address.block for address, change in seen.pending if change.action == "replace"}
    staying = {name for name in suspects - replaced if seen.in_block(name)}
    unsure = suspects - staying - (replaced - may_stay(facts, seen))
    # If the replacement is real, nothing that the object stands on may have gone before it.
    going = (
        a.block
        for a, c in facts.probe.pending
        if c.destroys and a.block not in suspects and not is_fleeting(a.type)
    )
    found = staying | (unsure - graph.downstream(going))
    return set() if hosts.isdisjoint(found) else found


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

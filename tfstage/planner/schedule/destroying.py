"""The steps of `destroy`: contents while their host and its nodes still exist, then the rest."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from tfstage.catalog.hosts import is_file
from tfstage.catalog.signatures import Cause
from tfstage.changes import Item, Problem, Stage, address_of, deposed_item
from tfstage.engine.events import Diagnostic
from tfstage.engine.request import Request
from tfstage.engine.state import Instance
from tfstage.engine.state_edit import StateEdit
from tfstage.errors import NeedsPerson
from tfstage.graph.address import Address
from tfstage.graph.model import Kind
from tfstage.planner.facts.custom_resources import unrefreshed_manifests
from tfstage.planner.facts.facts import Facts
from tfstage.planner.facts.inventory import Inventory
from tfstage.planner.facts.observation import items_of_plan
from tfstage.planner.facts.placement import serves
from tfstage.planner.hosts.candidates import is_guessed
from tfstage.planner.hosts.contents import ContentsInRoot
from tfstage.planner.hosts.disposal import reaches_old_host, refuse_impostors
from tfstage.planner.hosts.losses import Loss
from tfstage.planner.hosts.parked import attached_to, parked_hosts
from tfstage.planner.hosts.questions import rests_on_a_token
from tfstage.planner.schedule.steps import PlanStep, Schedule, Step
from tfstage.planner.schedule.targets import batches, needs_moves_first
from tfstage.planner.schedule.teardown import (
    drain_steps,
    emptying_hosts,
    forget_step,
    forgetting,
    token_sources,
)
from tfstage.words import listed


def has_contents(stored: Inventory) -> bool:
    return any(stored.provider(i).name in stored.topology.links for i in stored.objects.values())


def stages_would_cure(error: Diagnostic) -> bool:
    """Whether an error of `plan -destroy` is one that a staged destroy avoids.

    `plan -destroy` first runs a normal plan, whose errors a destroy can do without.
    """
    half_known = error.summary.startswith("Provider configuration")
    return half_known or error.cause in (Cause.UNCONFIGURED, Cause.UNKNOWN_KEYS, Cause.MISSING_CRD)


def doomed_objects(facts: Facts) -> dict[Address, Instance]:
    """The objects that a destroy takes. With -target or -exclude, a destroy plan tells how far they reach."""
    whole = facts.probe if facts.one_pass else facts.config_only
    return {
        address: instance
        for address, instance in facts.stored.objects.items()
        if not whole
        or whole.action(address) in ("delete", "forget")
        or (whole.errors and facts.selects(address))
    }


def forgettable(losses: Sequence[Loss]) -> dict[Address, str]:
    """The contents of hosts that their own providers report as gone, with the reason."""
    return {
        instance.address: f"the {loss.noun} {loss.host} is gone"
        for loss in losses
        if not loss.live
        for instance in loss.own.certain
    }


def fatal_errors(facts: Facts, losses: Sequence[Loss]) -> list[Diagnostic]:
    """The probe's errors that stop a destroy, which are those about live objects.

    A destroy plan without a refresh reads no data source and no condition.
    """
    if _missing_files(facts, losses) or _left_in_parked_hosts(facts):
        return []
    if facts.one_pass or not facts.request.refresh:
        return list(facts.probe.errors)
    gone = set(map(str, forgettable(losses)))
    objects = set(map(str, doomed_objects(facts))) - gone

    def is_fatal(error: Diagnostic) -> bool:
        if error.address:
            return error.address in objects
        if error.cause is Cause.INVALID_MOVE:
            return True
        if error.range:  # such as a cloud provider without credentials
            nodes = facts.graph.at(error.range.filename, error.range.start.line)
            return any(node.kind is Kind.PROVIDER and node.name not in facts.topology.links for node in nodes)
        return not (gone or facts.probe.refreshed) or (
            error.cause is Cause.MISSING_CRD
            and not objects.isdisjoint(map(str, unrefreshed_manifests(facts)))
        )

    return list(filter(is_fatal, facts.probe.errors))


def schedule_destroy(facts: Facts, losses: Sequence[Loss]) -> Schedule:
    stored, doomed, gone = facts.stored, doomed_objects(facts), forgettable(losses)
    if facts.one_pass:
        step = PlanStep(facts.root, "infrastructure", facts.request, items_of_plan(facts.probe.plan))
        if not facts.request.refresh and rests_on_a_token(stored, step.items):
            step = replace(step, tokens=token_sources(stored, doomed.values()))
        return Schedule([step], final=True, losses=losses)
    if files := _missing_files(facts, losses):
        return _restore_files(facts, files, losses)
    if left_behind := _left_in_parked_hosts(facts):
        return _parked_hosts_first(facts, left_behind, losses)
    steps = _empty_other_roots(facts, losses)
    steps += forgetting(facts.root, {address: why for address, why in gone.items() if address in doomed})
    live = {address: instance for address, instance in doomed.items() if address not in gone}
    contents = [instance for instance in live.values() if _is_content(facts, instance)]
    _refuse_unconnected(facts, contents)
    emptied = [loss for loss in losses if loss.live and loss.own.contents]
    steps += emptying_hosts(drain_steps(stored, contents, doomed), emptied)
    done = {address_of(item) for step in steps if step.root == facts.root for item in step.items}
    steps += _the_rest(facts, [address for address in live if address not in done], doomed)
    left = {str(i.address) for loss in losses for i in loss.own.contents if i.address not in doomed}
    warning = Problem(
        "warning", "These go with their host, although the targets leave them out", listed(left)
    )
    return Schedule(steps, final=True, losses=losses, warnings=[warning] if left else [])


def _missing_files(facts: Facts, losses: Sequence[Loss]) -> list[Address]:
    """The files that a provider reads and that have vanished.

    A kubeconfig file that a new checkout lacks must be written before its provider can work.
    """
    topology, gone = facts.topology, forgettable(losses)
    used = {facts.stored.provider(i).name for i in facts.stored.objects.values() if i.address not in gone}
    read = {r.address.block for name in used & topology.links.keys() for r in topology.connection(name)}
    missing = [a for a in facts.probe.vanished if a.block in read and is_file(a.type)]
    return [] if facts.one_pass else sorted(missing, key=str)


def _restore_files(facts: Facts, files: Sequence[Address], losses: Sequence[Loss]) -> Schedule:
    targets = tuple(map(str, files))
    step = PlanStep(
        facts.root,
        "connection",
        Request(targets=targets),
        [Item(text, "create", "a provider reads it") for text in targets],
        moves_first=needs_moves_first(facts.stored, targets),
        limit=frozenset(files),
    )
    rest = list(map(facts.stored.ending, doomed_objects(facts)))
    later = Stage("tear-down", "waiting", rest, "its provider needs those files")
    return Schedule([step], final=False, later=[later], losses=losses)


def _left_in_parked_hosts(facts: Facts) -> dict[Address, list[Instance]]:
    """Custom resources that never reached the new host, which lacks their CRD. No plan can hold them."""
    stored = facts.stored
    if facts.narrowed or not any(error.cause is Cause.MISSING_CRD for error in facts.probe.errors):
        return {}
    unread, homes = set(unrefreshed_manifests(facts)), facts.placement.by_host
    found = {
        old: [instance for instance in homes.get(stored.parked[old], ()) if instance.address in unread]
        for old in parked_hosts(stored)
    }
    return {old: contents for old, contents in found.items() if contents}


def _parked_hosts_first(
    facts: Facts, left_behind: Mapping[Address, list[Instance]], losses: Sequence[Loss]
) -> Schedule:
    """Schedule the deletion of these parked hosts before the rest of a destroy.

    Once those hosts are deleted, what was left in them may be forgotten.
    """
    stored = facts.stored
    parks = sorted(attached_to(stored, left_behind) - stored.parked.keys(), key=str)
    users = {user.address for user in stored.dependents(host.block for host in left_behind)}
    first = {*left_behind, *(users & stored.parked.keys()), *(address.parked for address in parks)}
    targets = tuple(sorted(map(str, first)))
    step = PlanStep(
        facts.root,
        "old objects",
        Request(targets=targets, refresh=False),
        [Item(text, "delete") for text in targets],
        moves_first=needs_moves_first(stored, targets, parks),
        edit=StateEdit(parks=parks),
        limit=frozenset(first),
    )
    inside = [instance for contents in left_behind.values() for instance in contents]
    done = {*first, *parks, *(instance.address for instance in inside)}
    rest = [Item(str(address), "delete") for address in stored.objects if address not in done]
    old = [
        Loss(facts.root, host, "deleted", None, ContentsInRoot(stored, contents))
        for host, contents in left_behind.items()
    ]
    return Schedule(
        [step, *forget_step(facts.root, inside, f"goes with the old {old[0].noun}")],
        final=False,
        later=[Stage("tear-down", "waiting", rest, "it follows the stage before it")],
        losses=[*old, *losses],
    )


def _empty_other_roots(facts: Facts, losses: Sequence[Loss]) -> list[Step]:
    """The steps that empty the tenants which the run does not destroy by themselves, innermost first."""
    staying = [tenant.stored.root for tenant in facts.tenants if not tenant.goes_first]
    steps = []
    for root in reversed(staying):
        parts = [(loss, part) for loss in losses if (part := loss.part_in(root))]
        forgotten = {i.address: i for loss, part in parts if not loss.live for i in part.certain}
        drained = {i.address: i for loss, part in parts if loss.live for i in part.contents}
        for loss, part in parts[:1]:
            rest = [instance for address, instance in drained.items() if address not in forgotten]
            steps += forget_step(root, list(forgotten.values()), f"{loss.host} is gone")
            steps += drain_steps(part.stored, rest, part.stored.objects)
    return steps


def _is_content(facts: Facts, instance: Instance) -> bool:
    provider, external = facts.stored.provider(instance), facts.external_host
    return provider.name in facts.topology.links or bool(external and serves(provider.type, external.host))


def _refuse_unconnected(facts: Facts, contents: Sequence[Instance]) -> None:
    links, stored = facts.topology.links, facts.stored
    housed = {instance.address for inside in facts.placement.by_host.values() for instance in inside}
    hosted = [i for i in contents if (link := links.get(stored.provider(i).name)) and link.hosts]
    housed |= {i.address for i in hosted if i.address in facts.probe.answered and is_guessed(stored, i)}
    if homeless := [str(i.address) for i in hosted if i.address not in housed]:
        raise NeedsPerson(
            "The state has objects whose host it does not have",
            f"{listed(homeless)}\n\nNothing proves that the host is gone. If it exists, bring it back with "
            f"`adopt`. If you know that it is gone, run:\n\n"
            f"  {facts.commands.state_rm(homeless)}",
        )
    if facts.external_host:
        refuse_impostors(facts.probe, [instance.address for instance in contents])
    if facts.request.refresh and not reaches_old_host(facts, hosted, facts.probe):
        raise NeedsPerson(
            "A provider no longer connects to the host that its objects are in",
            "Destroy with the variables that were last applied. If the objects are gone, run:\n\n"
            f"  {facts.commands.state_rm(str(instance.address) for instance in hosted)}",
        )


def _the_rest(facts: Facts, rest: Sequence[Address], doomed: dict[Address, Instance]) -> list[Step]:
    """The last steps of a destroy: refreshes that record what is gone, then the destroy of the rest.

    The last plan cannot refresh, which would plan the contents again.
    """
    vanished = facts.probe.vanished
    if any(error.is_false_alarm for error in facts.probe.errors):  # their providers must delete them, then
        opening = facts.graph.downstream(
            n.name for n in facts.graph.nodes.values() if n.kind is Kind.EPHEMERAL
        )
        vanished = {address for address in vanished if address.block not in opening}
    items = [facts.stored.ending(address) for address in sorted(rest, key=str) if address not in vanished]
    items += [deposed_item(a, key) for a, key in facts.state.deposed() if a in doomed or not facts.narrowed]
    refreshes = [
        PlanStep(
            facts.root,
            "refresh",
            Request("refresh-only", targets),
            [],
            moves_first=needs_moves_first(facts.stored, targets),
            limit=frozenset(rest),
        )
        for targets in batches(sorted(map(str, vanished.intersection(rest))))
    ]
    last = facts.request._replace(refresh=False, replaces=())
    return [*refreshes, PlanStep(facts.root, "infrastructure", last, items)]

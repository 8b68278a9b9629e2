"""The course of `destroy`: contents while their host and its nodes still exist, then the rest."""

from collections.abc import Sequence

from tfstage.catalog.hosts import is_file
from tfstage.catalog.signatures import Cause, classify
from tfstage.changes import Item, Problem, Stage, address_of, deposed_item
from tfstage.engine.events import Diagnostic
from tfstage.engine.request import Request
from tfstage.engine.state import Instance
from tfstage.errors import NeedsPerson
from tfstage.graph.address import Address
from tfstage.graph.model import Kind
from tfstage.planner.facts.host_search import noun_of
from tfstage.planner.facts.inputs import PlanningInputs
from tfstage.planner.facts.inventory import Inventory
from tfstage.planner.facts.moves import moves_to_make
from tfstage.planner.hosts.contents import contents_by_host, with_inner_contents
from tfstage.planner.hosts.disposal import is_proved_gone, reaches_old_host, refuse_impostors
from tfstage.planner.hosts.losses import Tenants
from tfstage.planner.hosts.reachability import lives_in, reachability_checks, tenant_doubts
from tfstage.planner.stages.deferral import unrefreshed_manifests
from tfstage.planner.stages.round import RoundPlan, Step
from tfstage.planner.stages.targets import batches
from tfstage.planner.stages.teardown import drain_steps, forget_step, with_hooks
from tfstage.words import listed, state_rm


def needs_stages(stored: Inventory) -> bool:
    """Whether a host has contents, or something to run before it goes."""
    hooked = (host for host, given in stored.topology.settings.items() if given.before_destroy)
    return any(map(stored.matching, hooked)) or any(
        stored.provider(instance).name in stored.topology.links for instance in stored.objects.values()
    )


def doomed_objects(inputs: PlanningInputs) -> dict[Address, Instance]:
    """With -target or -exclude the lookahead, a destroy plan, tells how far they reach."""
    objects, whole = inputs.stored.objects, inputs.lookahead
    if not inputs.narrowed or whole is None:
        return objects
    return {
        address: instance
        for address, instance in objects.items()
        if whole.action(address) == "delete" or (whole.errors and inputs.selects(address))
    }


def forgettable(inputs: PlanningInputs) -> dict[Address, str]:
    """The contents of hosts that their own providers report as gone, with the reason."""
    stored, homes, external_host = inputs.stored, contents_by_host(inputs), inputs.external_host
    found: dict[Address, str] = {}
    for host in inputs.probe.vanished & homes.keys():
        contents = with_inner_contents(homes[host], homes)
        if not is_proved_gone(inputs, contents, homes):
            continue
        noun = noun_of(host, {stored.provider(instance).type for instance in contents})
        found |= {instance.address: f"the {noun} {host} is gone" for instance in contents}
    if external_host and external_host.gone:
        inside = (i for i in stored.objects.values() if lives_in(external_host.host, stored.provider(i).type))
        found |= {
            instance.address: f"{external_host.root}:{external_host.host} is gone" for instance in inside
        }
    return found


def fatal_errors(inputs: PlanningInputs) -> list[Diagnostic]:
    """Errors about live objects. A destroy plan without a refresh reads no data source and no condition."""
    gone = {str(address) for address in forgettable(inputs)}
    objects = {str(address) for address in doomed_objects(inputs)} - gone

    def is_fatal(error: Diagnostic) -> bool:
        if error.address:
            return error.address in objects
        if error.range:  # such as a cloud provider without credentials
            nodes = inputs.graph.at(error.range.filename, error.range.start.line)
            return any(
                node.kind is Kind.PROVIDER and node.name not in inputs.topology.links for node in nodes
            )
        return not (gone or inputs.probe.refreshed) or (
            classify(error.summary, error.detail).cause is Cause.MISSING_CRD
            and not objects.isdisjoint(map(str, unrefreshed_manifests(inputs)))
        )

    return list(filter(is_fatal, inputs.probe.errors))


def restore_files_first(inputs: PlanningInputs) -> RoundPlan | None:
    """A kubeconfig file that a new checkout lacks must be written before its provider can work."""
    topology, gone = inputs.topology, forgettable(inputs)
    used = {inputs.stored.provider(i).name for i in inputs.stored.objects.values() if i.address not in gone}
    read = {
        r.address.block for provider in used & topology.links.keys() for r in topology.connection(provider)
    }
    files = sorted((a for a in inputs.probe.vanished if a.block in read and is_file(a.type)), key=str)
    if not files:
        return None
    targets = tuple(map(str, files))
    items = [Item(text, "create", "a provider reads it") for text in targets]
    moves = moves_to_make(inputs.stored.moves, targets)
    rest = [Item(str(address), "delete") for address in doomed_objects(inputs)]
    step = Step("connection", Request(targets=targets), items, moves=moves, limit=frozenset(files))
    return RoundPlan(
        [step], final=False, later=[Stage("tear-down", "waiting", rest, "its provider needs those files")]
    )


def plan_destroy(inputs: PlanningInputs, tenants: Tenants) -> RoundPlan:
    stored, probe, doomed = inputs.stored, inputs.probe, doomed_objects(inputs)
    homes, gone = contents_by_host(inputs), forgettable(inputs)
    hosts = [
        a for pattern in inputs.topology.hosts for i in stored.matching(pattern) if (a := i.address) in doomed
    ]
    steps, checks = [], []
    for host in dict.fromkeys(hosts):
        for tenant in reversed(tenants(host)):
            if host in probe.vanished:
                steps += forget_step(tenant.contents, f"{host} is gone", tenant.root)
                continue
            steps += drain_steps(tenant.stored, tenant.contents, tenant.stored.objects, root=tenant.root)
            checks += tenant_doubts(stored, host, tenant)
    forgotten = [Item(str(address), "forget", why) for address, why in gone.items() if address in doomed]
    steps += [Step("forget", None, forgotten)] if forgotten else []
    live = {a: i for a, i in doomed.items() if a not in gone}
    contents = [i for i in live.values() if _is_content(inputs, i)]
    _refuse_unconnected(inputs, contents, {i.address for inside in homes.values() for i in inside})
    steps += drain_steps(stored, contents, doomed)
    done = {address_of(item) for step in steps if not step.root for item in step.items}
    steps += _the_rest(inputs, [address for address in live if address not in done], moved=bool(contents))
    steps = with_hooks(steps, [host for host in dict.fromkeys(hosts) if host not in probe.vanished])
    unemptied = [i for host in hosts for i in homes.get(host, ()) if i.address not in doomed]
    return RoundPlan(
        steps,
        final=True,
        checks=checks + reachability_checks(inputs, {instance.address for instance in contents}),
        warnings=[
            Problem(
                "warning",
                "These go with their host, although the targets leave them out",
                listed(str(i.address) for i in unemptied),
            )
        ]
        if unemptied
        else [],
    )


def _is_content(inputs: PlanningInputs, instance: Instance) -> bool:
    provider = inputs.stored.provider(instance)
    return provider.name in inputs.topology.links or bool(
        inputs.external_host and lives_in(inputs.external_host.host, provider.type)
    )


def _refuse_unconnected(inputs: PlanningInputs, contents: Sequence[Instance], housed: set[Address]) -> None:
    links, stored = inputs.topology.links, inputs.stored
    hosted = [i for i in contents if (link := links.get(stored.provider(i).name)) and link.hosts]
    if homeless := [str(i.address) for i in hosted if i.address not in housed]:
        raise NeedsPerson(
            "The state has objects whose host it does not have",
            f"{listed(homeless)}\n\nNothing proves that the host is gone. If it exists, adopt it with "
            f"`tfstage adopt ADDRESS ID`. If you know that it is gone, run:\n\n  {state_rm(homeless)}",
        )
    if inputs.external_host:
        refuse_impostors(inputs.probe, [instance.address for instance in contents])
    if inputs.request.refresh and not reaches_old_host(inputs, hosted, inputs.probe):
        raise NeedsPerson(
            "A provider no longer connects to the host that its objects are in",
            "Destroy with the variables that were last applied. If the objects are gone, run:\n\n"
            f"  {state_rm(str(instance.address) for instance in hosted)}",
        )


def _the_rest(inputs: PlanningInputs, rest: Sequence[Address], *, moved: bool) -> list[Step]:
    """The last plan cannot refresh, which would plan the contents again. So record first what is gone."""
    vanished = inputs.probe.vanished
    items = [Item(text, "delete") for text in sorted(str(a) for a in rest if a not in vanished)]
    doomed = doomed_objects(inputs)
    items += [deposed_item(a, key) for a, key in inputs.state.deposed() if a in doomed or not inputs.narrowed]
    last = Step("infrastructure", inputs.request._replace(refresh=False, replaces=()), items)
    if vanished.isdisjoint(rest):
        return [last]
    steps = []
    for targets in batches(map(str, sorted(vanished.intersection(rest), key=str))):
        moves = () if moved else moves_to_make(inputs.stored.moves, targets)
        steps.append(
            Step("refresh", Request("refresh-only", targets), [], moves=moves, limit=frozenset(rest))
        )
    return [*steps, last]

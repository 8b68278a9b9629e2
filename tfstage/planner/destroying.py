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
from tfstage.planner.course import Course, Step
from tfstage.planner.deferral import unrefreshed_manifests
from tfstage.planner.emptying import is_proved_gone, reaches_old_host, refuse_impostors
from tfstage.planner.homes import find_homes, with_inner_contents
from tfstage.planner.hosts import noun_of
from tfstage.planner.losses import Tenants
from tfstage.planner.moves import moves_to_make
from tfstage.planner.reachability import find_doubts, lives_in, tenant_doubts
from tfstage.planner.survey import Inventory, Survey
from tfstage.planner.targets import batches
from tfstage.planner.teardown import drain_steps, forget_step, with_hooks
from tfstage.words import listed, state_rm


def needs_stages(stored: Inventory) -> bool:
    """Whether a host has contents, or something to run before it goes."""
    hooked = (host for host, given in stored.topology.settings.items() if given.before_destroy)
    return any(map(stored.matching, hooked)) or any(
        stored.provider(instance).name in stored.topology.links for instance in stored.objects.values()
    )


def doomed_objects(survey: Survey) -> dict[Address, Instance]:
    """With -target or -exclude the lookahead, a destroy plan, tells how far they reach."""
    objects, whole = survey.stored.objects, survey.lookahead
    if not survey.narrowed or whole is None:
        return objects
    return {
        address: instance
        for address, instance in objects.items()
        if whole.action(address) == "delete" or (whole.errors and survey.selects(address))
    }


def forgettable(survey: Survey) -> dict[Address, str]:
    """The contents of hosts that their own providers report as gone, with the reason."""
    stored, homes, landlord = survey.stored, find_homes(survey), survey.landlord
    found: dict[Address, str] = {}
    for host in survey.probe.vanished & homes.keys():
        contents = with_inner_contents(homes[host], homes)
        if not is_proved_gone(survey, contents, homes):
            continue
        noun = noun_of(host, {stored.provider(instance).type for instance in contents})
        found |= {instance.address: f"the {noun} {host} is gone" for instance in contents}
    if landlord and landlord.gone:
        inside = (i for i in stored.objects.values() if lives_in(landlord.host, stored.provider(i).type))
        found |= {instance.address: f"{landlord.root}:{landlord.host} is gone" for instance in inside}
    return found


def fatal_errors(survey: Survey) -> list[Diagnostic]:
    """Errors about live objects. A destroy plan without a refresh reads no data source and no condition."""
    gone = {str(address) for address in forgettable(survey)}
    objects = {str(address) for address in doomed_objects(survey)} - gone

    def is_fatal(error: Diagnostic) -> bool:
        if error.address:
            return error.address in objects
        if error.range:  # such as a cloud provider without credentials
            nodes = survey.graph.at(error.range.filename, error.range.start.line)
            return any(
                node.kind is Kind.PROVIDER and node.name not in survey.topology.links for node in nodes
            )
        return not (gone or survey.probe.refreshed) or (
            classify(error.summary, error.detail).cause is Cause.MISSING_CRD
            and not objects.isdisjoint(map(str, unrefreshed_manifests(survey)))
        )

    return list(filter(is_fatal, survey.probe.errors))


def restoring_course(survey: Survey) -> Course | None:
    """A kubeconfig file that a new checkout lacks must be written before its provider can work."""
    topology, gone = survey.topology, forgettable(survey)
    used = {survey.stored.provider(i).name for i in survey.stored.objects.values() if i.address not in gone}
    read = {
        r.address.block for provider in used & topology.links.keys() for r in topology.connection(provider)
    }
    files = sorted((a for a in survey.probe.vanished if a.block in read and is_file(a.type)), key=str)
    if not files:
        return None
    targets = tuple(map(str, files))
    items = [Item(text, "create", "a provider reads it") for text in targets]
    moves = moves_to_make(survey.stored.moves, targets)
    rest = [Item(str(address), "delete") for address in doomed_objects(survey)]
    step = Step("connection", Request(targets=targets), items, moves=moves, limit=frozenset(files))
    return Course(
        [step], final=False, later=[Stage("tear-down", "waiting", rest, "its provider needs those files")]
    )


def plan_destroy(survey: Survey, tenants: Tenants) -> Course:
    stored, probe, doomed = survey.stored, survey.probe, doomed_objects(survey)
    homes, gone = find_homes(survey), forgettable(survey)
    hosts = [
        a for pattern in survey.topology.hosts for i in stored.matching(pattern) if (a := i.address) in doomed
    ]
    steps, doubts = [], []
    for host in dict.fromkeys(hosts):
        for tenant in reversed(tenants(host)):
            if host in probe.vanished:
                steps += forget_step(tenant.contents, f"{host} is gone", tenant.root)
                continue
            steps += drain_steps(tenant.stored, tenant.contents, tenant.stored.objects, root=tenant.root)
            doubts += tenant_doubts(stored, host, tenant)
    forgotten = [Item(str(address), "forget", why) for address, why in gone.items() if address in doomed]
    steps += [Step("forget", None, forgotten)] if forgotten else []
    live = {a: i for a, i in doomed.items() if a not in gone}
    contents = [i for i in live.values() if _is_content(survey, i)]
    _refuse_unconnected(survey, contents, {i.address for inside in homes.values() for i in inside})
    steps += drain_steps(stored, contents, doomed)
    done = {address_of(item) for step in steps if not step.root for item in step.items}
    steps += _the_rest(survey, [address for address in live if address not in done], moved=bool(contents))
    steps = with_hooks(steps, [host for host in dict.fromkeys(hosts) if host not in probe.vanished])
    unemptied = [i for host in hosts for i in homes.get(host, ()) if i.address not in doomed]
    return Course(
        steps,
        final=True,
        doubts=doubts + find_doubts(survey, {instance.address for instance in contents}),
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


def _is_content(survey: Survey, instance: Instance) -> bool:
    provider = survey.stored.provider(instance)
    return provider.name in survey.topology.links or bool(
        survey.landlord and lives_in(survey.landlord.host, provider.type)
    )


def _refuse_unconnected(survey: Survey, contents: Sequence[Instance], housed: set[Address]) -> None:
    links, stored = survey.topology.links, survey.stored
    hosted = [i for i in contents if (link := links.get(stored.provider(i).name)) and link.hosts]
    if homeless := [str(i.address) for i in hosted if i.address not in housed]:
        raise NeedsPerson(
            "The state has objects whose host it does not have",
            f"{listed(homeless)}\n\nNothing proves that the host is gone. If it exists, adopt it with "
            f"`tfstage adopt ADDRESS ID`. If you know that it is gone, run:\n\n  {state_rm(homeless)}",
        )
    if survey.landlord:
        refuse_impostors(survey.probe, [instance.address for instance in contents])
    if survey.request.refresh and not reaches_old_host(survey, hosted, survey.probe):
        raise NeedsPerson(
            "A provider no longer connects to the host that its objects are in",
            "Destroy with the variables that were last applied. If the objects are gone, run:\n\n"
            f"  {state_rm(str(instance.address) for instance in hosted)}",
        )


def _the_rest(survey: Survey, rest: Sequence[Address], *, moved: bool) -> list[Step]:
    """The last plan cannot refresh, which would plan the contents again. So record first what is gone."""
    vanished = survey.probe.vanished
    items = [Item(text, "delete") for text in sorted(str(a) for a in rest if a not in vanished)]
    doomed = doomed_objects(survey)
    items += [deposed_item(a, key) for a, key in survey.state.deposed() if a in doomed or not survey.narrowed]
    last = Step("infrastructure", survey.request._replace(refresh=False, replaces=()), items)
    if vanished.isdisjoint(rest):
        return [last]
    steps = []
    for targets in batches(map(str, sorted(vanished.intersection(rest), key=str))):
        moves = () if moved else moves_to_make(survey.stored.moves, targets)
        steps.append(
            Step("refresh", Request("refresh-only", targets), [], moves=moves, limit=frozenset(rest))
        )
    return [*steps, last]

"""Unreachable is not gone: which objects need proof that their host answers."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence

from tfstage.catalog.hosts import host_type, is_hosted, reports_silence
from tfstage.engine.state import Instance
from tfstage.graph.address import Address
from tfstage.planner.course import Doubt
from tfstage.planner.endpoints import host_endpoints, provider_endpoints
from tfstage.planner.homes import find_homes
from tfstage.planner.hosts import noun_of
from tfstage.planner.losses import Tenancy
from tfstage.planner.survey import Inventory, Survey
from tfstage.planner.topology import provider_label


def find_doubts(survey: Survey, at_risk: Collection[Address]) -> list[Doubt]:
    """`at_risk` is what is about to vanish from the state or be destroyed."""
    answered = survey.probe.answered | (survey.inspection.answered if survey.inspection else set())
    doubts = []
    for doubt, contents, required in _places(survey) if at_risk else ():
        exposed = _trusting(survey.stored, (instance for instance in contents if instance.address in at_risk))
        if exposed and not any(instance.address in answered for instance in contents):
            guesses = provider_endpoints(survey.stored, exposed, survey.probe.plan.variables)
            if required or guesses:
                doubts.append(doubt._replace(at_risk=_addresses(exposed), guesses=tuple(guesses)))
    return doubts


def tenant_doubts(owner: Inventory, host: Address, tenant: Tenancy) -> list[Doubt]:
    """Before another root's objects are drained from a host."""
    exposed = _trusting(tenant.stored, tenant.contents)
    guesses = tuple(provider_endpoints(tenant.stored, exposed, {}))
    doubt = _about(owner, host, tenant.stored, exposed)
    return [doubt._replace(at_risk=_addresses(exposed), guesses=guesses, root=tenant.root)] if exposed else []


def lives_in(host: Address, provider_type: str) -> bool:
    known = host_type(host.type)
    return provider_type in known.providers if known else is_hosted(provider_type)


def _places(survey: Survey) -> Iterator[tuple[Doubt, Sequence[Instance], bool]]:
    """Each server with its contents, and whether it must be asked even if its address is not known."""
    stored, landlord = survey.stored, survey.landlord
    homes = {host: contents for host, contents in find_homes(survey).items() if host in stored.objects}
    yield from ((_about(stored, host, stored, contents), contents, True) for host, contents in homes.items())
    housed = {instance.address for contents in homes.values() for instance in contents}
    others = defaultdict(list)
    for instance in stored.objects.values():
        provider = stored.provider(instance)
        if instance.address not in housed and is_hosted(provider.type):
            others["" if landlord and lives_in(landlord.host, provider.type) else provider.name].append(
                instance
            )
    for name, contents in others.items():
        provider, link = stored.provider(contents[0]), survey.topology.links.get(name)
        if landlord and not name:
            noun = noun_of(landlord.host, [provider.type])
            yield (
                Doubt(landlord.host, noun, landlord.endpoints, landlord.ready, owner=landlord.root),
                contents,
                True,
            )
        else:
            yield Doubt(provider_label(provider), "server of"), contents, bool(link and link.hosts)


def _about(owner: Inventory, host: Address, stored: Inventory, contents: Iterable[Instance]) -> Doubt:
    noun = noun_of(host, {stored.provider(instance).type for instance in contents})
    endpoints = tuple(host_endpoints(owner.objects[host]))
    return Doubt(host, noun, endpoints, owner.topology.settings_of(host).ready)


def _trusting(stored: Inventory, contents: Iterable[Instance]) -> list[Instance]:
    """Those whose provider may take a silent host for an empty one."""
    return [instance for instance in contents if not reports_silence(stored.provider(instance).type)]


def _addresses(instances: Iterable[Instance]) -> tuple[str, ...]:
    return tuple(str(instance.address) for instance in instances)

"""Unreachable is not gone: which objects need proof that their host answers, and where to ask."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any

from msgspec import Raw

from tfstage.catalog.hosts import host_type, is_credential_argument, is_hosted, reports_silence
from tfstage.engine.plan import decode, dig
from tfstage.engine.state import Instance
from tfstage.graph.address import Address
from tfstage.planner.course import Doubt
from tfstage.planner.hosts import noun_of
from tfstage.planner.losses import find_homes
from tfstage.planner.survey import Inventory, Survey, attribute
from tfstage.planner.topology import provider_label

_URL = re.compile(r"""(?:\A|\bserver"?:\s*"?)(https?://[^\s"']+)""")


def find_doubts(survey: Survey, at_risk: Collection[Address]) -> list[Doubt]:
    """`at_risk` is what is about to vanish from the state or be destroyed."""
    if not at_risk:
        return []
    stored, landlord = survey.stored, survey.landlord
    answered = survey.probe.answered | (survey.inspection.answered if survey.inspection else set())
    homes = find_homes(survey)
    doubts = [
        doubt_about(stored, host, stored, exposed)
        for host, contents in homes.items()
        if host in stored.objects and (exposed := _exposed(stored, contents, at_risk, answered))
    ]
    housed = {instance.address for contents in homes.values() for instance in contents}
    others = defaultdict(list)
    for instance in stored.objects.values():
        if instance.address not in housed and is_hosted(kind := stored.provider(instance).type):
            others[
                "" if landlord and lives_in(landlord.host, kind) else stored.provider(instance).name
            ].append(instance)
    for provider, contents in others.items():
        if exposed := _exposed(stored, contents, at_risk, answered):
            addresses = tuple(str(instance.address) for instance in exposed)
            endpoints = tuple(_read_endpoints(stored, exposed))
            if landlord and not provider:
                noun = noun_of(landlord.host, [stored.provider(exposed[0]).type])
                doubts.append(
                    Doubt(landlord.name, noun, addresses, (*landlord.endpoints, *endpoints), landlord.ready)
                )
            # A server that is managed elsewhere can be asked only if its address is known.
            elif endpoints or ((link := survey.topology.links.get(provider)) and link.hosts):
                doubts.append(
                    Doubt(
                        provider_label(stored.provider(exposed[0])), "server of", addresses, endpoints, None
                    )
                )
    return doubts


def doubt_about(
    owner: Inventory, host: Address, stored: Inventory, exposed: Sequence[Instance], root: str = ""
) -> Doubt:
    return Doubt(
        str(host),
        noun_of(host, {stored.provider(instance).type for instance in exposed}),
        tuple(str(instance.address) for instance in exposed),
        tuple(dict.fromkeys([*host_endpoints(owner.objects[host]), *_read_endpoints(stored, exposed)])),
        owner.topology.settings_of(host).ready,
        root,
    )


def lives_in(host: Address, provider_type: str) -> bool:
    known = host_type(host.type)
    return provider_type in known.providers if known else is_hosted(provider_type)


def trusting(stored: Inventory, contents: Iterable[Instance]) -> list[Instance]:
    """Those whose provider may take a silent host for an empty one."""
    return [instance for instance in contents if not reports_silence(stored.provider(instance).type)]


def host_endpoints(host: Instance) -> list[str]:
    known = host_type(host.address.type)
    if not known:
        return []
    port = (attribute(host, known.port_attribute) if known.port_attribute else None) or known.port
    found = []
    for value in (attribute(host, path) for path in known.endpoint):
        if not value or not isinstance(value, str):
            continue
        if "://" in value or not port:
            found.append(value if "://" in value else f"https://{value}")
        else:
            found.append(f"tcp://{value}" if re.search(r":\d+$", value) else f"tcp://{value}:{port}")
    return found


def points_elsewhere(stored: Inventory, sources: Sequence[str], fresh: Mapping[str, Raw]) -> bool:
    """Whether reading these data sources again would take a provider away from the host that it had."""
    old = {str(address): instance for address, instance in stored.everything.items()}
    for source in sources:
        if source not in fresh:
            return True
        before, after = decode(old[source].attributes), decode(fresh[source])
        moved = set(_urls(before)) != set(_urls(after))
        if moved or any(dig(before, [key]) != dig(after, [key]) for key in ("name", "endpoint")):
            return True
    return False


def _exposed(
    stored: Inventory, contents: Sequence[Instance], at_risk: Collection[Address], answered: set[Address]
) -> list[Instance]:
    if any(instance.address in answered for instance in contents):
        return []
    return trusting(stored, (instance for instance in contents if instance.address in at_risk))


def _read_endpoints(stored: Inventory, contents: Iterable[Instance]) -> Iterator[str]:
    graph = stored.topology.graph
    for provider in sorted({stored.provider(instance).name for instance in contents} & graph.nodes.keys()):
        for argument, text in graph.literals(provider).items():
            if argument.rpartition(".")[2] in ("host", "address", "url"):
                yield from _urls(text)
        for read in graph.reads(provider):
            if read.attribute and not is_credential_argument(read.argument):
                for source in stored.matching(read.address):
                    yield from _urls(
                        attribute(source, "content" if read.attribute == "filename" else read.attribute)
                    )


def _urls(value: Any) -> Iterator[str]:
    """Values that are a URL, and the servers in a kubeconfig."""
    if isinstance(value, str):
        yield from _URL.findall(value)
    for inner in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from _urls(inner)

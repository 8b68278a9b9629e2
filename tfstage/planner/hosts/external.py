"""Which objects of a root live in the host that its `lives_in` names. No reference shows that link."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple
from urllib.parse import urlsplit

from tfstage.catalog.hosts import host_type, is_blind, is_file, is_hosted, is_relay
from tfstage.engine.plan import Variable
from tfstage.engine.state import Instance
from tfstage.graph.address import Address
from tfstage.planner.facts.inventory import Inventory
from tfstage.planner.hosts.endpoints import provider_endpoints


class Placement(NamedTuple):
    """What one root has in another's host."""

    contents: list[Instance]
    unsure: frozenset[Address]  # those of them that may as well be elsewhere, and so are never forgotten
    matched: bool  # a provider is configured with the host's own address


def place(
    stored: Inventory, host: Address, endpoints: Sequence[str], variables: Mapping[str, Variable]
) -> Placement:
    """`lives_in` speaks for a root's one provider of a kind. Among several, only their addresses tell."""
    groups = defaultdict(list)
    for instance in stored.objects.values():
        provider = stored.provider(instance)
        link = stored.topology.links.get(provider.name)
        has_its_own_host = link and link.hosts and all(host_type(own.type) for own in link.hosts)
        if may_be_inside(host, instance.address, provider.type) and not has_its_own_host:
            groups[provider.name, provider.type].append(instance)
    ours, of_a_kind = _servers(endpoints), Counter(kind for _, kind in groups)
    reached = {key: _servers(provider_endpoints(stored, group, variables)) for key, group in groups.items()}
    matched = {key for key in groups if reached[key] & ours}
    contents, unsure = [], set[Address]()
    for key, group in groups.items():
        elsewhere = bool(ours and reached[key]) and key not in matched
        if elsewhere and matched:
            continue
        contents += group
        if key not in matched and (elsewhere or of_a_kind[key[1]] > 1 or not serves(key[1], host)):
            unsure.update(instance.address for instance in group)
    return Placement(contents, frozenset(unsure), bool(matched))


def serves(provider_type: str, host: Address) -> bool:
    """Whether providers of this type keep their objects in such a host."""
    known = host_type(host.type)
    return provider_type in known.providers if known else is_hosted(provider_type)


def may_be_inside(host: Address, address: Address, provider_type: str) -> bool:
    """Of a host of unknown type, all that has substance counts."""
    substantial = is_file(address.type) or not (is_relay(address.type) or is_blind(address.type))
    return serves(provider_type, host) or (substantial and not host_type(host.type))


def _servers(urls: Iterable[str]) -> set[str]:
    return {
        urlsplit(url.replace("[", "").replace("]", "")).netloc.lower().removesuffix(":443") for url in urls
    }

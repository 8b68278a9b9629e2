"""Where a host can be asked whether it answers."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any
from urllib.parse import urlsplit

from msgspec import Raw

from tfstage.catalog.hosts import (
    HostType,
    host_type,
    is_credential_argument,
    is_detour,
    is_endpoint_argument,
    is_tunnel,
)
from tfstage.engine.plan import Variable, decode, dig
from tfstage.engine.state import Instance
from tfstage.planner.facts.inventory import Inventory, attribute

_URL = re.compile(r"""(?:\A|\bserver"?:\s*"?)(https?://[^\s"']+)""")
LOCAL_PORT = re.compile(r"(127\.0\.0\.1|localhost|\[::1\]):\d+")
_NAMES_A_SERVER = re.compile("host|endpoint|server|address|content|config")


def host_endpoints(host: Instance) -> list[str]:
    """A host's addresses, from the attributes that the catalog names: URLs, or tcp://HOST:PORT."""
    known = host_type(host.address.type)
    if not known:
        return []
    port, found = _port(host, known), []
    for value in (attribute(host, path) for path in known.endpoint):
        if not value or not isinstance(value, str):
            continue
        if "://" in value or not port:
            found.append(value if "://" in value else f"https://{value}")
        else:
            found.append(f"tcp://{value}" if re.search(r":\d+$", value) else f"tcp://{value}:{port}")
    return list(dict.fromkeys(found))


def _port(host: Instance, known: HostType) -> int | str | None:
    for path, ports in known.port_by.items():
        return ports.get(str(attribute(host, path)).partition("_")[0], known.port)
    return (attribute(host, known.port_attribute) if known.port_attribute else None) or known.port


def provider_endpoints(
    stored: Inventory, contents: Iterable[Instance], variables: Mapping[str, Variable]
) -> list[str]:
    """The URLs among what these objects' providers are configured from."""
    graph, found = stored.topology.graph, list[str]()
    for provider in sorted({stored.provider(instance).name for instance in contents} & graph.nodes.keys()):
        literals = graph.literals(provider).items()
        found += (url for name, text in literals if is_endpoint_argument(name) for url in urls_in(text))
        for read in graph.reads(provider):
            if read.attribute and not (is_credential_argument(read.argument) or is_detour(read.argument)):
                name = "content" if read.attribute == "filename" else read.attribute
                found += (
                    url
                    for source in stored.matching(read.address)
                    for url in urls_in(attribute(source, name))
                )
        used = stored.topology.variables_in(provider) & variables.keys()
        found += urls_in({name: decode(variables[name].value) for name in sorted(used)})
    return list(dict.fromkeys(found))


def points_elsewhere(stored: Inventory, sources: Sequence[str], fresh: Mapping[str, Raw]) -> bool:
    """Whether reading these objects again would take a provider away from the host that it had."""
    old = {str(address): instance for address, instance in stored.everything.items()}
    for source in sources:
        if source not in fresh or source not in old:
            return True
        before, after = decode(old[source].attributes), decode(fresh[source])
        if is_tunnel(old[source].address.type):
            before, after = _without_local_ports(before), _without_local_ports(after)
        if set(urls_in(before)) != set(urls_in(after)):
            return True
        if any(dig(before, [key]) != dig(after, [key]) for key in ("name", "endpoint")):
            return True
    return False


def _without_local_ports(tunnel: Any) -> Any:
    """A tunnel's attributes without the port on this machine, which may be another in each plan."""
    return tunnel | {"result": json.loads(LOCAL_PORT.sub(r"\1", json.dumps(tunnel.get("result"))))}


def urls_in(value: Any) -> Iterator[str]:
    """The URLs of servers in a value.

    These are a value that is a URL, a kubeconfig's servers, and those under keys such as `host` or
    `endpoint`.
    """
    if isinstance(value, str):
        yield from _URL.findall(value)
    elif isinstance(value, list):
        yield from (url for inner in value for url in urls_in(inner))
    elif isinstance(value, dict):
        for key, inner in value.items():
            if not isinstance(inner, str) or _NAMES_A_SERVER.search(key):
                yield from urls_in(inner)


def servers_at(urls: Iterable[str]) -> frozenset[str]:
    """The servers at these URLs, as HOST:PORT/PATH. This is the one test for "the same host".

    The path counts, since a gateway has one for each cluster behind it.
    """
    parts = (urlsplit(url.replace("[", "").replace("]", "")) for url in urls)
    return frozenset(
        one.netloc.rpartition("@")[2].lower().removesuffix(":443") + one.path.rstrip("/") for one in parts
    )

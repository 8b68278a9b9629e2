"""What tells one Kubernetes cluster from another: its addresses, its CAs, and the objects in it."""

import base64
import re
from collections.abc import Iterable
from typing import NamedTuple

from tfstage.engine.plan import decode
from tfstage.engine.state import Instance
from tfstage.planner.facts.endpoints import host_endpoints, servers_at, urls_in

_PEM = re.compile(r"-----BEGIN CERTIFICATE-----(.*?)-----END CERTIFICATE-----", re.S)
_ENCODED_PEM = re.compile(r"LS0tLS1CRUdJTiBDRVJUSUZJQ0FURS0tLS0t[\w+/]+", re.A)


class Fingerprint(NamedTuple):
    """The addresses and CAs of a host as the state has it, or of the other end of a connection."""

    name: str
    servers: frozenset[str]  # as HOST:PORT/PATH
    certificates: frozenset[str]

    @property
    def complete(self) -> bool:
        return bool(self.servers and self.certificates)

    def shares_an_address(self, other: "Fingerprint") -> bool:
        return not self.servers.isdisjoint(other.servers)

    def matches(self, other: "Fingerprint") -> bool:
        return self.shares_an_address(other) or not self.certificates.isdisjoint(other.certificates)


def fingerprint(name: str, urls: Iterable[str], text: str) -> Fingerprint:
    """Make a fingerprint from URLs and certificates.

    `text` has certificates as PEM or, as in a kubeconfig, as base64 of that.
    """
    encoded = (found.encode() + b"==" for found in _ENCODED_PEM.findall(text) if len(found) % 4 != 1)
    text += "".join(base64.b64decode(found).decode(errors="replace") for found in encoded)
    bodies = (re.sub(r"\\+[nr]|\s", "", body) for body in _PEM.findall(text))
    return Fingerprint(name, servers_at(urls), frozenset(bodies))


def fingerprint_of(host: Instance, name: str = "") -> Fingerprint:
    attributes = decode(host.attributes)
    return fingerprint(
        name or str(host.address), host_endpoints(host) or urls_in(attributes), str(attributes)
    )

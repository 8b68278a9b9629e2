"""Asks a cluster who it is, what it still has, and what holds up a deletion. This loads lightkube."""

from collections.abc import Iterable
from contextlib import closing, suppress
from functools import partial
from typing import Any

from tfstage.engine.state import Instance
from tfstage.errors import NotApplied
from tfstage.kubernetes.client import ApiClient, Forbidden, Rejected, Silent, connect
from tfstage.kubernetes.connection import Connection, NoConnection, connection_of
from tfstage.kubernetes.listing import Lister
from tfstage.kubernetes.plugins import with_credentials
from tfstage.planner.hosts.fingerprint import Fingerprint, fingerprint
from tfstage.planner.hosts.inside_wording import what_holds
from tfstage.planner.hosts.managed import holding, identity_of, namespace_to_search
from tfstage.planner.hosts.predecessor import Predecessor, predecessor_for
from tfstage.planner.hosts.questions import IdentityCheck, Sighting
from tfstage.planner.needs import NoShadow
from tfstage.remains import Known
from tfstage.run.host_checks import ANSWER_SECONDS
from tfstage.run.observer.shadow import provider_arguments
from tfstage.run.observer.witness import ask_the_provider
from tfstage.run.roots.root import Root
from tfstage.run.session import Session

_OWN_AUTHORITY = "/api/v1/namespaces/default/configmaps/kube-root-ca.crt"
CLOSED = (NoConnection, Rejected, Silent, NotApplied)


class Clusters:
    """Reaches clusters as the providers of one root do."""

    def __init__(self, session: Session, root: Root) -> None:
        self._session, self._root = session, root
        self._connections: dict[str, Connection] = {}  # Each costs a plan, so it is kept.

    def connect(self, provider: str) -> closing[ApiClient]:
        """Open a client with a provider's own connection."""
        if provider not in self._connections:
            self._connections[provider] = self._read_connection(provider)
        return connect(self._connections[provider], ANSWER_SECONDS, partial(self._read_connection, provider))

    def connect_to_parked(self, provider: str, old: Instance, new: Instance | None) -> closing[ApiClient]:
        """Open a client as a provider would if the parked cluster were still its host."""
        predecessor = predecessor_for(self._root.stored(), provider, old, new)
        read, key = partial(self._read_connection, provider, predecessor), f"{provider} {old.address}"
        if key not in self._connections:
            self._connections[key] = read()
        return connect(self._connections[key], ANSWER_SECONDS, read)

    def sighting(self, check: IdentityCheck) -> Sighting:
        """Ask what is at the other end of a provider's connection, or else have the provider ask."""
        try:
            with self.connect(check.provider) as client:
                return _sighting(client, check)
        except NoConnection:
            return ask_the_provider(self._root, check) if check.must_be_let_in else Sighting(None, "let in")

    def kinds_served(self, provider: str, group: str) -> set[str] | None:
        with suppress(*CLOSED), self.connect(provider) as client:
            return Lister(client).kinds_in(group)
        return None

    def why_it_hangs(self, instance: Instance) -> str:
        """Explain which finalizers hold up an object's deletion. "" if none is to be seen."""
        if deleted := identity_of(instance):
            provider = self._root.stored().provider(instance).name
            with suppress(*CLOSED), self.connect(provider) as client:
                if stuck := holding(deleted, Lister(client).stuck(namespace_to_search(deleted))):
                    return what_holds(str(instance.address), stuck, client.connection.server)
        return ""

    def _read_connection(self, provider: str, old: Predecessor | None = None) -> Connection:
        root = self._root
        try:
            arguments = provider_arguments(root, provider, old.lookups if old else {})
        except NoShadow as error:
            raise NoConnection(error.summary) from None
        kind, env = root.topology.graph.nodes[provider].type, root.engine.env
        found = connection_of(kind, arguments, env, root.folder)
        found = with_credentials(_turned_to(old, found) if old else found, env, root.folder)
        self._session.secrets.add([found.token, found.password])
        return found


def _turned_to(old: Predecessor, connection: Connection) -> Connection:
    """A connection with the old cluster's values. A credential that may be the successor's is left out."""
    turned: dict[str, Any] = {
        name: old.value(getattr(connection, name)) for name in ("server", "authority", "server_name")
    }
    for name in ("token", "password", "certificate", "key"):
        secret = getattr(connection, name)
        turned[name] = old.values.get(secret, secret if old.has_own_credentials else "")
    if plugin := connection.plugin:
        words = (word.rpartition("=") for word in plugin.argv)
        argv = [f"{flag}{equals}{old.values.get(text, text)}" for flag, equals, text in words]
        turned["plugin"] = plugin._replace(
            argv=argv, env={n: old.values.get(v, v) for n, v in plugin.env.items()}
        )
    return connection._replace(**turned)


def _sighting(client: ApiClient, check: IdentityCheck) -> Sighting:
    connection, lister = client.connection, Lister(client)
    seen = Sighting(fingerprint(connection.origin, [connection.server], connection.authority), "let in")
    try:
        seen = seen._replace(fingerprint=(found := fingerprint_at(client)))
        if check.hosts and not any(map(found.matches, check.hosts)):
            seen = seen._replace(has_a_stored_object=has_any(lister, check.sample))
        return seen._replace(there={address for address, known in check.sought.items() if lister.has(known)})
    except Rejected as error:
        return seen._replace(answer="rejected", why=error.summary)
    except Silent as error:
        return seen._replace(answer="silent", why=error.summary)


def fingerprint_at(client: ApiClient) -> Fingerprint:
    """The fingerprint of the other end. Behind a gateway, only the cluster itself can tell its own CA."""
    connection, own = client.connection, ""
    with suppress(Forbidden):
        own = client.get(_OWN_AUTHORITY).get("data", {}).get("ca.crt", "")
    return fingerprint(connection.origin, [connection.server], connection.authority + own)


def has_any(lister: Lister, sample: Iterable[Known]) -> bool:
    for known in sample:
        with suppress(Forbidden):
            if lister.has(known):
                return True
    return False


def reason_of(error: NoConnection | Rejected | Silent | NotApplied) -> str:
    kinds = {
        Silent: "it does not answer ({})",
        Rejected: "it rejects the credentials ({})",
        Forbidden: "it says {}",
    }
    return kinds.get(type(error), "{}").format(error.summary)

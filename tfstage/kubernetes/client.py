"""Calls one cluster's API."""

import base64
import ipaddress
import ssl
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any
from urllib.parse import urlsplit

import httpx2
from lightkube import KubeConfig
from lightkube.config.client_adapter import ConnectionParams
from lightkube.config.models import Cluster, User

from tfstage.errors import TfstageError
from tfstage.kubernetes.connection import Connection, NoConnection

Json = dict[str, Any]

_PAGE = 500
_JSON = "application/json"
_NOT_THERE = (404, 409)  # the second: another object has that name now
_METADATA = "application/json;as=PartialObjectMetadata{};g=meta.k8s.io;v=v1"


class Silent(TfstageError):
    """No Kubernetes API answers on this connection."""


class Rejected(TfstageError):
    """The cluster does not accept the credentials."""


class Forbidden(Rejected):
    """It knows them, but does not allow this request."""


class ApiClient:
    """Paths are as in `kubectl get --raw`."""

    def __init__(self, http: httpx2.Client, connection: Connection) -> None:
        self._http, self._connection = http, connection

    def get(self, path: str) -> Json:
        """Return the object at a path, or an empty mapping if there is no such object."""
        return self._call("GET", path)

    def metadata(self, path: str) -> Json:
        """Return one object's metadata. The server sends nothing else, so no Secret's data is read."""
        return dict(self._call("GET", path, _METADATA.format("")).get("metadata", {}))

    def list_objects(self, path: str) -> Iterator[Json]:
        return self._pages(path, _JSON, "")

    def list_metadata(self, path: str, labels: str = "") -> Iterator[Json]:
        return (item["metadata"] for item in self._pages(path, _METADATA.format("List"), labels))

    def delete_object(self, path: str, uid: str) -> None:
        """Delete the object at a path, only if it still has this UID. Its finalizers stay."""
        self._call("DELETE", path, body={"preconditions": {"uid": uid}})

    def _pages(self, path: str, accept: str, labels: str) -> Iterator[Json]:
        query = {"limit": str(_PAGE), "labelSelector": labels, "continue": ""}
        while page := self._call("GET", path, accept, query):
            yield from page.get("items") or ()
            query["continue"] = page.get("metadata", {}).get("continue", "")
            if not query["continue"]:
                return

    def _call(
        self,
        method: str,
        path: str,
        accept: str = _JSON,
        query: Mapping[str, str] = {},
        body: Json | None = None,
    ) -> Json:
        name = self._connection.server_name
        try:
            response = self._http.request(
                method,
                path,
                params={key: value for key, value in query.items() if value},
                json=body,
                headers={"Accept": accept},
                extensions={"sni_hostname": name} if name else {},
            )
            if response.status_code in (401, 403):
                raise (Rejected if response.status_code == 401 else Forbidden)(response.reason_phrase)
            answer = (
                dict(response.json()) if response.is_success or response.status_code in _NOT_THERE else {}
            )
        except httpx2.HTTPError as error:
            raise Silent(
                type(error).__name__ if "://" in str(error) or not str(error) else str(error)
            ) from None
        except (ValueError, TypeError):
            answer = {}
        if "kind" not in answer:
            raise Silent(f"status {response.status_code}, and no Kubernetes object")
        return answer if response.is_success else {}


@contextmanager
def connect(connection: Connection, seconds: float) -> Iterator[ApiClient]:
    """Yield a client for a connection. `seconds` is the time limit of each request."""
    cluster = Cluster(connection.server, None, _encoded(connection.authority), connection.insecure)
    user = User(
        token=connection.token.strip() or None,
        username=connection.username or None,
        password=connection.password or None,
        client_cert_data=_encoded(connection.certificate),
        client_key_data=_encoded(connection.key),
    )
    config = KubeConfig.from_one(cluster=cluster, user=user).get()
    assert config
    try:
        given = ConnectionParams(
            httpx2.Timeout(seconds), not _is_loopback(connection.server), None, connection.proxy or None
        )
        options = given.httpx_params(config)
        options["verify"].verify_flags &= ~ssl.VERIFY_X509_STRICT  # which Go is not
        http = httpx2.Client(**options)
    except (OSError, ValueError, TypeError, httpx2.InvalidURL):
        raise NoConnection("its address, proxy, certificates or key cannot be used") from None
    with http:
        yield ApiClient(http, connection)


def _encoded(pem: str) -> str | None:
    return base64.b64encode(pem.encode()).decode() or None


def _is_loopback(server: str) -> bool:
    """Whether a server is on this machine. Go takes no proxy from the environment for such an address."""
    name = urlsplit(server).hostname or ""
    with suppress(ValueError):
        return ipaddress.ip_address(name).is_loopback
    return name == "localhost"

"""Runs an `exec` credential plugin. lightkube's own knows neither version v1, certificates nor a timeout."""

import json
from collections.abc import Mapping
from pathlib import Path

import msgspec

from tfstage.engine import process
from tfstage.errors import Interrupted, TfstageError
from tfstage.kubernetes.connection import Connection, NoConnection

_SECONDS = 60.0


class _Status(msgspec.Struct, rename="camel"):
    token: str = ""
    client_certificate_data: str = ""
    client_key_data: str = ""


class _Credential(msgspec.Struct):
    status: _Status


def with_credentials(connection: Connection, env: Mapping[str, str], folder: Path) -> Connection:
    """Run a connection's credential plugin, and return the connection with the plugin's credentials.

    As in client-go, a token or a certificate that is given wins over the plugin.
    """
    if not (plugin := connection.plugin) or connection.token or connection.certificate:
        return connection
    request = {"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": {"interactive": False}}
    try:
        child = process.Child(
            plugin.argv, folder, {**env, **plugin.env, "KUBERNETES_EXEC_INFO": json.dumps(request)}
        )
    except Interrupted:
        raise
    except TfstageError:
        return connection._replace(plugin=None)  # the provider has no credentials either
    code = child.wait_or_stop(_SECONDS)
    process.raise_if_interrupted()
    if code is None:
        raise NoConnection(f"its credential plugin {plugin.argv[0]} did not end")
    try:
        status = msgspec.json.decode(child.stdout(), type=_Credential).status if code == 0 else _Status()
    except msgspec.DecodeError:
        status = _Status()
    return connection._replace(
        token=status.token, certificate=status.client_certificate_data, key=status.client_key_data
    )

"""A provider's arguments, its environment and its kubeconfigs -> the connection that it makes."""

import base64
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import yaml

from tfstage.catalog.variables import PROVIDER_VARIABLES
from tfstage.errors import TfstageError

Fields = dict[str, Any]


class NoConnection(TfstageError):
    """tfstage cannot make the connection that a provider makes. Its summary never holds a secret."""


class Plugin(NamedTuple):
    """An `exec` credential plugin."""

    argv: Sequence[str]
    env: Mapping[str, str]
    api_version: str


class Connection(NamedTuple):
    """Certificates and keys are PEM."""

    server: str
    origin: str  # where the address comes from, for a message
    authority: str = ""
    insecure: bool = False
    server_name: str = ""
    proxy: str = ""
    token: str = ""
    certificate: str = ""
    key: str = ""
    username: str = ""
    password: str = ""
    plugin: Plugin | None = None
    helm_driver: str = "secret"

    def __repr__(self) -> str:
        return f"Connection({self.origin})"


def connection_of(provider_type: str, block: Fields, env: Mapping[str, str], folder: Path) -> Connection:
    """Work out the connection that a provider block makes.

    Arguments win over variables, and both over the kubeconfig. `folder` is the root module.
    """
    own = _object(block.get("kubernetes")) if provider_type == "helm" else block
    given = {name: env[variable] for name, variable in PROVIDER_VARIABLES.items() if env.get(variable)}
    given |= {name: value for name, value in own.items() if value not in (None, "", [])}
    try:
        paths = [_located(path, folder, env) for path in _kubeconfigs(provider_type, block, given, env)]
        files = {path: _read(path) for path in paths if len(paths) == 1 or path.exists()}
        stored = _from_kubeconfigs(files, given) if files else Connection("", "")
        found = stored._replace(**_from_arguments(given))
    except OSError as error:
        raise NoConnection(f"{error.filename} cannot be read ({error.strerror})") from None
    except (ValueError, TypeError, KeyError, AttributeError):
        raise NoConnection("its arguments or its kubeconfig hold a value of the wrong kind") from None
    if not found.server:
        raise NoConnection(f"neither its arguments nor {stored.origin or 'a kubeconfig'} name a server")
    scheme = "https" if found.authority or found.certificate or found.insecure else "http"
    server = found.server if "://" in found.server else f"{scheme}://{found.server}"
    driver = str(block.get("helm_driver") or env.get("HELM_DRIVER") or found.helm_driver).lower()
    return found._replace(helm_driver=driver, server=server, proxy=stored.proxy or found.proxy)


def stored_connections(attributes: Any) -> Iterator[Connection]:
    """Yield the connections of the kubeconfigs that a cluster's own attributes hold, as text or in base64.

    One that needs a credential plugin is left out, since the user has not asked to run that program.
    """
    if isinstance(attributes, dict | list):
        for inner in attributes.values() if isinstance(attributes, dict) else attributes:
            yield from stored_connections(inner)
    elif isinstance(attributes, str):
        with suppress(ValueError):
            attributes = base64.b64decode(attributes, validate=True).decode()
        if "current-context" in attributes:
            with suppress(NoConnection, yaml.YAMLError, OSError, ValueError, TypeError, AttributeError):
                found = _from_kubeconfigs({Path("state"): yaml.safe_load(attributes)}, {})
                if found.server and not found.plugin:
                    yield found._replace(origin="its own stored credentials")


def _kubeconfigs(provider_type: str, block: Fields, given: Fields, env: Mapping[str, str]) -> list[str]:
    """Return the paths of the kubeconfigs that a provider reads.

    The three providers differ in which source wins.
    """
    one = [given["config_path"]] if "config_path" in given else []
    several = list(given.get("config_paths", ()))
    from_env = list(filter(None, env.get("KUBE_CONFIG_PATHS", "").split(os.pathsep)))
    if provider_type == "helm" and not isinstance(block.get("kubernetes"), list):  # Version 2 has a block.
        return from_env or [*one, *several]
    if provider_type != "kubectl":
        return one or several or from_env
    if given.get("exec") or not _is_true(given.get("load_config_file", True)):
        return []
    by_variable = env.get("KUBE_CONFIG") or env.get("KUBECONFIG")
    if by_variable and one in ([], [env.get("KUBE_CONFIG_PATH")]):
        return [by_variable]
    return one or ["~/.kube/config"]


def _from_arguments(given: Fields) -> Fields:
    names = {
        "host": "server",
        "cluster_ca_certificate": "authority",
        "tls_server_name": "server_name",
        "proxy_url": "proxy",
        "client_certificate": "certificate",
        "client_key": "key",
        **{name: name for name in ("token", "username", "password")},
    }
    found: Fields = {field: str(given[name]) for name, field in names.items() if name in given}
    if "host" in given:
        found["origin"] = "its `host`"
    if "insecure" in given:
        found["insecure"] = _is_true(given["insecure"])
    if plugin := _object(given.get("exec")):
        argv = [str(word) for word in (plugin["command"], *(plugin.get("args") or ()))]
        variables = {name: str(value) for name, value in (plugin.get("env") or {}).items()}
        found["plugin"] = Plugin(argv, variables, plugin.get("api_version") or "")
    return found


class _Named(NamedTuple):
    entry: Fields
    file: Path


def _from_kubeconfigs(files: Mapping[Path, Fields], given: Fields) -> Connection:
    """Read the connection of the chosen context from kubeconfigs.

    Of several files, the first to define a name wins.
    """

    def named(kind: str, name: str) -> _Named:
        for path, file in files.items():
            for entry in file.get(f"{kind}s") or ():
                if entry.get("name") == name:
                    return _Named(entry.get(kind) or {}, path)
        return _Named({}, next(iter(files)))

    current = next(filter(None, (file.get("current-context") for file in files.values())), "")
    context = named("context", name := given.get("config_context") or current).entry
    cluster = named("cluster", given.get("config_context_cluster") or context.get("cluster", ""))
    user = named("user", given.get("config_context_auth_info") or context.get("user", ""))
    if user.entry.get("auth-provider") or user.entry.get("as"):
        raise NoConnection(f"{os.path.relpath(user.file)} uses an auth-provider or impersonation")
    return Connection(
        cluster.entry.get("server", ""),
        f'the context "{name}" of {os.path.relpath(cluster.file)}',
        _pem(cluster, "certificate-authority"),
        bool(cluster.entry.get("insecure-skip-tls-verify")),
        cluster.entry.get("tls-server-name", ""),
        cluster.entry.get("proxy-url", ""),
        _file(user, "tokenFile").strip() or user.entry.get("token", ""),
        _pem(user, "client-certificate"),
        _pem(user, "client-key"),
        user.entry.get("username", ""),
        user.entry.get("password", ""),
        _plugin(user) if user.entry.get("exec") else None,
    )


def _read(path: Path) -> Fields:
    try:
        return msgspec.convert(yaml.safe_load(path.read_bytes()) or {}, Fields)
    except (yaml.YAMLError, msgspec.ValidationError):
        raise NoConnection(f"{os.path.relpath(path)} is not a kubeconfig in YAML") from None


def _pem(named: _Named, key: str) -> str:
    data = named.entry.get(f"{key}-data")
    return base64.b64decode(data).decode() if data else _file(named, key)


def _file(named: _Named, key: str) -> str:
    return (named.file.parent / named.entry[key]).read_text() if named.entry.get(key) else ""


def _plugin(user: _Named) -> Plugin:
    given = user.entry["exec"]
    command = str(user.file.parent / given["command"]) if "/" in given["command"] else given["command"]
    env = {pair["name"]: str(pair["value"]) for pair in given.get("env") or ()}
    return Plugin([command, *map(str, given.get("args") or ())], env, given.get("apiVersion", ""))


def _located(path: str, folder: Path, env: Mapping[str, str]) -> Path:
    return Path(env.get("HOME", ""), path[2:]) if path.startswith("~/") else folder.absolute() / path


def _object(value: Any) -> Fields:
    """Return an object argument or a nested block as a mapping. A nested block is a list of one."""
    found = next(iter(value), None) if isinstance(value, list) else value
    return found if isinstance(found, dict) else {}


def _is_true(value: Any) -> bool:
    return str(value).lower() in ("true", "t", "1")

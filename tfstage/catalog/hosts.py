"""What resource types, provider types and provider arguments mean for staging. The data is hosts.yaml."""

import re
from collections.abc import Iterable, Mapping, Sequence
from fnmatch import fnmatchcase, translate
from functools import cache
from typing import NamedTuple

from tfstage.catalog.data import load


class HostType(NamedTuple):
    """What the catalog knows about one resource type that others live in."""

    noun: str  # what messages call it
    providers: frozenset[str] = frozenset()  # provider types whose objects live in it
    unique: tuple[str, ...] = ()  # its name and then that name's scope, as attributes, if no two may share it
    endpoint: tuple[str, ...] = ()  # dotted state attributes that hold a URL, HOST or HOST:PORT; best first
    port: int | None = None  # for a bare hostname; None means https
    protection: tuple[str, ...] = ()  # dotted boolean attributes that mean deletion protection
    attached: frozenset[str] = frozenset()  # resource types that cannot outlive it
    port_attribute: str = ""  # a state attribute that holds the port, and overrides `port`
    port_by: Mapping[str, Mapping[str, int]] = {}  # an attribute, and the port by that value's first word
    takes_disks: str = ""  # an attribute that is true if disks go with it, or names the group whose disks do


def host_type(resource_type: str) -> HostType | None:
    return _host_types().get(resource_type)


def is_hosted(provider_type: str) -> bool:
    """Whether a provider's objects live in a host of some known type."""
    return any(provider_type in family["providers"] for family in load("hosts")["families"])


def is_relay(resource_type: str) -> bool:
    """Whether a resource type carries credentials or passes a value on, and so is never a host."""
    return _listed("relays", resource_type)


def is_address(resource_type: str) -> bool:
    """Whether a resource type stands in front of a server, as a reserved IP does, or attaches the two."""
    return _listed("addresses", resource_type) and not host_type(resource_type)


def is_accessory(resource_type: str) -> bool:
    """Whether a resource type, such as a network, neither holds a provider's objects nor leads to them."""
    return _listed("accessories", resource_type)


def is_machine(resource_type: str) -> bool:
    return _listed("machines", resource_type)


def is_installer(resource_type: str) -> bool:
    """Whether a resource type runs a server inside another host, as a Helm release does."""
    return _listed("installers", resource_type)


def is_server_type(resource_type: str) -> bool:
    return has_word(resource_type, ("cluster", "server", "instance"))


def charts_of(provider_type: str) -> Sequence[str]:
    """Return the names of the charts that install a provider's server.

    The list is empty if people do not host that server themselves.
    """
    return list(load("hosts")["charts"].get(provider_type, ()))


def reads_kubeconfig(provider_type: str) -> bool:
    return _listed("kubeconfig_providers", provider_type)


def can_be_asked(provider_type: str) -> bool:
    """Whether tfstage can make a provider's connection to its cluster."""
    return provider_type in ("kubernetes", "helm", "kubectl")


def has_identity(resource_type: str) -> bool:
    """Whether a resource's state tells its object from one of the same name in another cluster."""
    return not _listed("anonymous", resource_type)


def is_system_namespace(name: str) -> bool:
    return _listed("system_namespaces", name)


def has_no_namespace(kind: str) -> bool:
    return _listed("cluster_kinds", kind)


def controller_of(finalizer: str) -> str:
    """Name the controller that is likely to remove a finalizer."""
    known = (name for pattern, name in load("hosts")["finalizers"].items() if fnmatchcase(finalizer, pattern))
    return next(known, f"the controller of {finalizer.partition('/')[0]}")


def is_cloud_disk(driver: str) -> bool:
    return _listed("cloud_disks", driver)


def is_node_disk(driver: str) -> bool:
    return _listed("node_disks", driver)


def is_trigger(argument: str) -> bool:
    """Whether any change of an argument replaces its object."""
    return _listed("triggers", argument.partition(".")[0])


def has_deletion_policy(resource_type: str) -> bool:
    return _listed("deletion_policy", resource_type)


def is_file(resource_type: str) -> bool:
    """Whether a resource type is a file in the checkout, which a pipeline's next job will not have."""
    return resource_type.startswith("local_")


def is_attached(resource_type: str) -> bool:
    return any(resource_type in known.attached for known in _host_types().values())


def is_endpoint_argument(argument: str) -> bool:
    """Whether a provider argument may say where to connect."""
    other = is_credential_argument(argument) or is_detour(argument)
    return not other and any(_listed("endpoints", part) for part in argument.split("."))


def names_the_server(argument: str) -> bool:
    """Whether a provider argument by itself decides where to connect.

    A port or a kubeconfig's context does not.
    """
    return is_endpoint_argument(argument) and not re.search(r"(port|context\w*)$", argument)


def is_identifier(name: str) -> bool:
    return bool(re.search(r"(name|id|identifier|arn)$", name))


def is_detour(argument: str) -> bool:
    """Whether a provider argument names a server that its objects are not in, such as a proxy."""
    return any(_listed("detours", part) for part in argument.split("."))


def is_script_argument(argument: str) -> bool:
    """Whether a machine's argument holds what it runs."""
    return _listed("script_arguments", argument.partition(".")[0])


def is_credential_argument(argument: str) -> bool:
    """Whether a provider argument, such as `kubernetes.exec.args`, says who connects and not where to."""
    return any(_listed("credentials", part) for part in argument.split("."))


def is_blind(resource_type: str) -> bool:
    """Whether a resource type's refresh cannot see that its work is gone, even without a provisioner."""
    return _listed("blind", resource_type)


def is_fleeting(resource_type: str) -> bool:
    """Whether a resource type is a script, a timer or the like, which nothing goes on using."""
    return _listed("fleeting", resource_type)


def is_routing(resource_type: str) -> bool:
    """Whether a resource type sends users to a host, as a DNS record does."""
    return _listed("routing", resource_type)


def needs_nodes(resource_type: str) -> bool:
    """Whether a resource type is a node pool or an add-on, which is complete only once nodes are ready."""
    return is_node_pool(resource_type) or (_listed("addons", resource_type) and is_attached(resource_type))


def is_node_pool(resource_type: str) -> bool:
    return _listed("node_pools", resource_type) and is_attached(resource_type)


def is_network_plugin(text: str) -> bool:
    """Whether a chart, add-on or resource name holds a known network plugin's name, as whole words."""
    return has_word(text, load("hosts")["network_plugins"])


def is_token(data_source_type: str) -> bool:
    """Whether a data source gives a new value in every plan."""
    return _listed("tokens", data_source_type)


def is_tunnel(data_source_type: str) -> bool:
    return _listed("tunnels", data_source_type)


def gives_access(resource_type: str) -> bool:
    """Whether a resource type may let a machine or an identity into a host, as a firewall rule does."""
    return _listed("access", resource_type)


def needs_crd(resource_type: str) -> bool:
    return _listed("needs_crd", resource_type)


def reports_silence(provider_type: str) -> bool:
    """Whether the provider is known to fail, not to report "deleted", when its server does not answer."""
    return _listed("reports_silence", provider_type)


def is_controller(text: str) -> bool:
    """Whether a chart, release or resource name holds a known controller's name, as whole words."""
    return has_word(text, load("hosts")["controllers"])


def has_word(text: str, names: Iterable[str]) -> bool:
    words = re.sub(r"[^a-z0-9]+", "-", f"-{text.lower()}-")
    return any(f"-{name}-" in words for name in names)


@cache
def _host_types() -> dict[str, HostType]:
    return {
        name: HostType(
            noun=family["noun"],
            providers=frozenset(family["providers"]),
            unique=tuple(given.get("unique", ())),
            endpoint=tuple(given.get("endpoint", ())),
            port=given.get("port"),
            protection=tuple(given.get("protection", ())),
            attached=frozenset(given.get("attached", ())),
            port_attribute=given.get("port_attribute", ""),
            port_by=given.get("port_by", {}),
            takes_disks=given.get("takes_disks", ""),
        )
        for family in load("hosts")["families"]
        for name, given in family["types"].items()
    }


@cache
def _listed(section: str, name: str) -> bool:
    return _pattern(section).match(name) is not None


@cache
def _pattern(section: str) -> re.Pattern[str]:
    return re.compile("|".join(translate(name) for name in load("hosts")[section]))

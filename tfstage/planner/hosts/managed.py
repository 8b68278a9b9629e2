"""Which objects in a cluster a state manages, and which of them hold up a deletion."""

from collections.abc import Iterable
from itertools import islice

from tfstage.catalog.hosts import is_system_namespace
from tfstage.engine.plan import decode, dig, untyped
from tfstage.engine.state import Instance
from tfstage.planner.facts.inventory import attribute
from tfstage.planner.facts.placement import provider_key
from tfstage.remains import ClusterObject, Known, Live, Release, Stuck

_MOST_SAMPLED = 10


class Managed:
    """The objects and releases that some instances manage in a cluster.

    Kinds are compared in lower case, as resource types spell them.
    """

    def __init__(self, instances: Iterable[Instance]) -> None:
        self._objects, self._releases = set[ClusterObject](), set[Release]()
        for instance in instances:
            if found := identity_of(instance):
                if found.kind == "release":
                    self._releases.add((found.namespace, found.name))
                else:
                    self._objects.add(found)

    def has(self, live: Live) -> bool:
        """Whether a live object is one of the managed ones, or belongs to one."""
        return not self._releases.isdisjoint(live.releases) or any(
            map(self._names, (live.identity, *live.owners))
        )

    def _names(self, found: ClusterObject) -> bool:
        """Whether an instance names this object.

        A manifest that names no namespace has its object in the default one.
        """
        namespaces = {found.namespace, ""} if found.namespace == "default" else {found.namespace}
        return any(ClusterObject(found.kind.lower(), one, found.name) in self._objects for one in namespaces)


def is_the_systems(live: Live) -> bool:
    """Whether an object is in a system namespace and of no release. People do install charts there."""
    return is_system_namespace(live.identity.namespace) and not live.releases


def identity_of(instance: Instance) -> ClusterObject | None:
    """The object in a cluster that an instance manages, if any.

    Its kind is in lower case, and is "release" for one of Helm's.
    """
    kind, values = instance.address.type, decode(instance.attributes) or {}
    if kind == "kubernetes_manifest":
        manifest = untyped(values.get("manifest") or values.get("object")) or {}
        kind, names = dig(manifest, ["kind"]), dig(manifest, ["metadata"])
    elif kind.startswith("kubernetes_"):
        words = [word for word in kind.split("_")[1:] if not (word[0] == "v" and word[1:2].isdigit())]
        kind, names = "".join(words), dig(values, ["metadata", 0])
    elif kind in ("helm_release", "kubectl_manifest"):
        kind, names = "release" if kind == "helm_release" else values.get("kind", ""), values
    else:
        return None
    name = dig(names, ["name"])
    return ClusterObject(str(kind).lower(), dig(names, ["namespace"]) or "", name) if name else None


def known_as(instance: Instance) -> Known | None:
    """All that finds an instance's very object in a cluster, if it manages one."""
    if not (identity := identity_of(instance)):
        return None
    version = attribute(instance, "manifest.value.apiVersion") or attribute(instance, "api_version")
    uid = attribute(instance, "metadata.0.uid") or attribute(instance, "uid") or ""
    return Known(identity, version.rpartition("/")[0] if version else None, uid, provider_key(instance))


def sample_of(instances: Iterable[Instance]) -> list[Known]:
    """A few of these objects, whose UIDs tell their cluster from any other."""
    return list(islice((known for known in map(known_as, instances) if known and known.uid), _MOST_SAMPLED))


def namespace_to_search(deleted: ClusterObject) -> str:
    """The namespace to search for what holds up a deletion, or "" for the whole cluster.

    A release may have objects anywhere.
    """
    if deleted.kind == "namespace":
        return deleted.name
    if deleted.kind == "release":
        return ""
    return deleted.namespace


def holding(deleted: ClusterObject, stuck: Iterable[Stuck]) -> list[Stuck]:
    def holds(one: Stuck) -> bool:
        itself = (one.identity.kind.lower(), one.identity.name) == (deleted.kind, deleted.name)
        match deleted.kind:
            case "namespace":
                return one.identity.namespace == deleted.name
            case "release":
                return one.release == (deleted.namespace, deleted.name)
            case "customresourcedefinition":
                return itself or one.resource == deleted.name
        return itself

    return list(filter(holds, stuck))

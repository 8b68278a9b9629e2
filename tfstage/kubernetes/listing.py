"""Lists what is in a cluster, a page at a time, and keeps only what tfstage says of each object."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import datetime
from functools import cache
from urllib.parse import quote

from msgspec import structs

from tfstage.kubernetes.client import ApiClient, Forbidden, Json, Silent
from tfstage.kubernetes.fence import EXTERNAL_DNS
from tfstage.remains import FRONTS, ClusterObject, Known, Live, LiveClaim, Release, Stuck, Volume

# The API's group and version, and the plural, by kind.
KINDS = {
    "Service": ("v1", "services"),
    "Ingress": ("networking.k8s.io/v1", "ingresses"),
    "Gateway": ("gateway.networking.k8s.io", "gateways"),  # Its version is the one that a cluster prefers.
    "Deployment": ("apps/v1", "deployments"),
    "StatefulSet": ("apps/v1", "statefulsets"),
    "DaemonSet": ("apps/v1", "daemonsets"),
    "CronJob": ("batch/v1", "cronjobs"),
    "Job": ("batch/v1", "jobs"),
    "Pod": ("v1", "pods"),
    "Namespace": ("v1", "namespaces"),
}
WORKLOADS = tuple(kind for kind in KINDS if kind not in (*FRONTS, "Namespace"))

_DISKS = {
    "csi": "volumeHandle",
    "awsElasticBlockStore": "volumeID",
    "gcePersistentDisk": "pdName",
    "azureDisk": "diskURI",
}
_ON_A_NODE = ("hostPath", "local")
_INSTALLED = "owner=helm,status notin (uninstalled,superseded)"
_MOST_OWNERS = 8
# The metadata of a Secret may hold its data, in the annotation that `kubectl apply` writes.
_NEVER_LISTED = ("secrets", "events")


class Lister:
    """Remembers the owners that it has looked up."""

    def __init__(self, client: ApiClient) -> None:
        self._client = client
        self._resources, self._owner = cache(self._read_resources), cache(self._read_owner)
        self._groups, self._releases = cache(self._read_groups), cache(self._read_releases)

    def fronts(self) -> list[Live]:
        """Return all that makes a load balancer."""
        return [live for kind in FRONTS for live in self.objects(kind)]

    def external_dns(self) -> list[Live]:
        """Return the deployments of external-dns that are meant to run."""
        found = []
        for item in self._client.list_objects(_collection("apps/v1", "deployments", "")):
            metadata, spec = item["metadata"], item["spec"]
            if spec.get("replicas") and _is_external_dns(spec["template"]["spec"]):
                path = f"{_collection('apps/v1', 'deployments', metadata['namespace'])}/{metadata['name']}"
                found.append(Live(_identity("Deployment", metadata), metadata["uid"], path))
        return found

    def runs_external_dns(self, namespace: str) -> bool:
        pods = self._client.list_objects(_collection("v1", "pods", namespace))
        running = (pod for pod in pods if pod.get("status", {}).get("phase") not in ("Succeeded", "Failed"))
        return any(_is_external_dns(pod["spec"]) for pod in running)

    def has(self, known: Known) -> bool:
        """Whether an object of a state is there, and is not being deleted. False if it has no known kind."""
        kind, namespace, name = structs.astuple(known.identity)
        if kind == "release":
            return name in self._releases(namespace or "default")
        version, resource = self._resource_of(kind, known.group)
        if not resource:
            return False
        inside = (namespace or "default") if resource["namespaced"] else ""
        found = self._client.metadata(f"{_collection(version, resource['name'], inside)}/{quote(name, '')}")
        if not found or "deletionTimestamp" in found:
            return False
        if known.uid or not known.made_before:
            return known.uid in ("", found["uid"])
        return datetime.fromisoformat(found["creationTimestamp"]).timestamp() < int(known.made_before)

    def kinds_in(self, group: str) -> set[str]:
        versions = self._groups().get(group, ())
        return {resource["kind"] for version in versions for resource in self._resources(version)}

    def objects(self, kind: str) -> Iterator[Live]:
        """Yield the cluster's objects of one kind.

        Services are left out unless they are load balancers, and so is a workload that another workload
        makes.
        """
        version, plural = KINDS[kind]
        if kind == "Gateway" and not (version := self._resource_of("gateway", version)[0]):
            return

        def live(metadata: Json) -> Live:
            inside = _collection(version, plural, metadata.get("namespace", ""))
            return self._live(kind, metadata)._replace(path=f"{inside}/{metadata['name']}")

        path = _collection(version, plural, "")
        if kind == "Service":
            services = self._client.list_objects(path)
            found = (item["metadata"] for item in services if item["spec"].get("type") == "LoadBalancer")
            yield from map(live, found)
            return
        for metadata in self._client.list_metadata(path):
            owner = _first_owner(metadata).get("kind")
            if kind in FRONTS or owner not in (*WORKLOADS, "ReplicaSet", "Node"):
                yield live(metadata)

    def volumes(self) -> Iterator[tuple[str, Volume]]:
        """Yield each persistent volume with its name."""
        for volume in self._client.list_objects("/api/v1/persistentvolumes"):
            name, spec = volume["metadata"]["name"], volume["spec"]
            disk = next((spec[source].get(key) for source, key in _DISKS.items() if source in spec), None)
            reclaimed = spec.get("persistentVolumeReclaimPolicy") == "Delete"
            size = spec.get("capacity", {}).get("storage", "")
            source = next((source for source in (*_DISKS, *_ON_A_NODE) if source in spec), "")
            yield name, Volume(disk or name, reclaimed, spec.get("csi", {}).get("driver", source), size)

    def claims(self, volumes: Mapping[str, Volume]) -> Iterator[LiveClaim]:
        """Yield each volume claim, then each volume that has no claim, such as one that was retained."""
        unclaimed = dict(volumes)
        for claim in self._client.list_objects("/api/v1/persistentvolumeclaims"):
            spec, live = claim["spec"], self._live("PersistentVolumeClaim", claim["metadata"])
            sizes = claim.get("status", {}).get("capacity") or spec.get("resources", {}).get("requests", {})
            name = spec.get("volumeName", "")
            yield LiveClaim(live, sizes.get("storage", ""), unclaimed.pop(name, Volume(name)))
        for name, volume in unclaimed.items():
            yield LiveClaim(Live(ClusterObject("PersistentVolume", "", name), ""), volume.size, volume)

    def stuck(self, namespace: str) -> Iterator[Stuck]:
        """Yield the objects whose deletion waits for a finalizer.

        Every kind that can be listed is searched, in one namespace or, for "", anywhere.
        """
        seen = set[str]()
        for version in (version for versions in self._groups().values() for version in versions):
            with suppress(Forbidden, Silent):  # an aggregated API that is down
                for resource in self._resources(version):
                    name = ".".join(filter(None, [resource["name"], version.rpartition("/")[0]]))
                    listable = "list" in resource["verbs"] and resource["name"] not in _NEVER_LISTED
                    if listable and name not in seen and (resource["namespaced"] or not namespace):
                        seen.add(name)
                        yield from self._stuck_of(
                            _collection(version, resource["name"], namespace), resource["kind"], name
                        )

    def _stuck_of(self, path: str, kind: str, resource: str) -> Iterator[Stuck]:
        with suppress(Forbidden):
            for metadata in self._client.list_metadata(path):
                if metadata.get("deletionTimestamp") and metadata.get("finalizers"):
                    yield Stuck(
                        _identity(kind, metadata), resource, tuple(metadata["finalizers"]), _release(metadata)
                    )

    def _live(self, kind: str, own: Json) -> Live:
        owners, releases, metadata = list[ClusterObject](), [_release(own)], own
        while (owner := _first_owner(metadata)) and len(owners) < _MOST_OWNERS:
            metadata = self._owner(
                owner["apiVersion"], owner["kind"], own.get("namespace", ""), owner["name"]
            )
            owners.append(_identity(owner["kind"], metadata))
            releases.append(_release(metadata))
        is_addon = "addonmanager.kubernetes.io/mode" in own.get("labels", {})
        return Live(
            _identity(kind, own),
            own["uid"],
            "",
            tuple(owners),
            tuple(filter(None, releases)),
            is_addon,
            "deletionTimestamp" in own,
            own.get("annotations", {}).get("helm.sh/resource-policy") == "keep",
            "uid" not in metadata,
        )

    def _read_owner(self, version: str, kind: str, namespace: str, name: str) -> Json:
        """Return an owner's metadata, or only its name and namespace if the owner cannot be read."""
        with suppress(Forbidden, Silent):
            for resource in self._resources(version):
                if resource["kind"] != kind or resource["name"] in _NEVER_LISTED:
                    continue
                inside = namespace if resource["namespaced"] else ""
                collection = _collection(version, resource["name"], inside)
                if metadata := self._client.metadata(f"{collection}/{name}"):
                    return {key: value for key, value in metadata.items() if key != "managedFields"}
        return {"namespace": namespace, "name": name}

    def _resource_of(self, kind: str, group: str | None) -> tuple[str, Json]:
        """Return the version and the resource that serve a kind, in a group or else in Kubernetes' own."""
        for name, versions in self._groups().items():
            is_own = "." not in name or (name.endswith(".k8s.io") and "metrics" not in name)
            for version in versions if name == group or (group is None and is_own) else ():
                for resource in self._resources(version):
                    if resource["kind"].lower() == kind:
                        return version, resource
        return "", {}

    def _read_groups(self) -> dict[str, list[str]]:
        """Return the versions of each API group, with the preferred one first."""
        groups = self._client.get("/apis").get("groups", ())
        return {"": ["v1"]} | {g["name"]: [one["groupVersion"] for one in g["versions"]] for g in groups}

    def _read_releases(self, namespace: str) -> set[str]:
        storage = f"{self._client.connection.helm_driver.removesuffix('s')}s"
        if storage not in ("secrets", "configmaps"):
            return set()
        records = self._client.list_metadata(_collection("v1", storage, namespace), _INSTALLED)
        return {record["labels"].get("name", "") for record in records}

    def _read_resources(self, version: str) -> list[Json]:
        found = self._client.get(_collection(version, "", "").rstrip("/")).get("resources", ())
        return [resource for resource in found if "/" not in resource["name"]]


def _collection(version: str, plural: str, namespace: str) -> str:
    api = "apis" if "/" in version else "api"
    inside = f"namespaces/{namespace}/" if namespace else ""
    return f"/{api}/{version}/{inside}{plural}"


def _is_external_dns(pod: Json) -> bool:
    return any(re.search(EXTERNAL_DNS, container.get("image", "")) for container in pod["containers"])


def _identity(kind: str, metadata: Json) -> ClusterObject:
    return ClusterObject(kind, metadata.get("namespace", ""), metadata["name"])


def _first_owner(metadata: Json) -> Json:
    owners = metadata.get("ownerReferences") or [{}]
    return dict(next((owner for owner in owners if owner.get("controller")), owners[0]))


def _release(metadata: Json) -> Release | None:
    annotations = metadata.get("annotations", {})
    name = annotations.get("meta.helm.sh/release-name")
    return (annotations.get("meta.helm.sh/release-namespace", ""), name) if name else None

"""What a cluster without nodes lacks, played by threads, and objects as people make them by hand."""

import json
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tests.lab.kubernetes import Api, Json
from tests.lab.project import Project

FINALIZER = "service.kubernetes.io/load-balancer-cleanup"
SERVICES, RECORDS = "/api/v1/services", "/api/v1/secrets?labelSelector=owner%3Dhelm"


def manifest(kind: str, name: str, api: str = "v1", metadata: Json | None = None, **fields: object) -> Json:
    return {"apiVersion": api, "kind": kind, "metadata": {"name": name, **(metadata or {})}, **fields}


def load_balancer(name: str, **metadata: object) -> Json:
    return manifest(
        "Service", name, metadata=metadata, spec={"type": "LoadBalancer", "ports": [{"port": 443}]}
    )


def deployment(name: str, **metadata: object) -> Json:
    pod = {"metadata": {"labels": {"app": name}}, "spec": {"containers": [{"name": "main", "image": "none"}]}}
    spec = {"selector": {"matchLabels": {"app": name}}, "template": pod}
    return manifest("Deployment", name, "apps/v1", metadata, spec=spec)


def create(cluster: Api, item: Json, namespace: str = "") -> Json:
    group = "/api/v1" if item["apiVersion"] == "v1" else f"/apis/{item['apiVersion']}"
    plural = item["kind"].lower() + ("es" if item["kind"].endswith("s") else "s")
    status, made = cluster.request(
        f"{group}{f'/namespaces/{namespace}' * bool(namespace)}/{plural}", "POST", item
    )
    assert status == 201, f"{item['kind']} {item['metadata']['name']} was not created: {status}"
    return made


def create_claim(cluster: Api, name: str, namespace: str, policy: str = "Delete") -> None:
    """Bound to a volume whose disk is disk-NAME."""
    size, common = {"storage": "500Gi"}, {"accessModes": ["ReadWriteOnce"]}
    disk = {"csi": {"driver": "dobs.csi.digitalocean.com", "volumeHandle": f"disk-{name}"}, "capacity": size}
    create(
        cluster,
        manifest("PersistentVolume", name, spec=common | disk | {"persistentVolumeReclaimPolicy": policy}),
    )
    spec = common | {"volumeName": name, "resources": {"requests": size}}
    create(cluster, manifest("PersistentVolumeClaim", name, spec=spec), namespace)


def write_release(project: Project, name: str, *objects: Json, more: str = "") -> None:
    project.write(f"{name}/Chart.yaml", f"apiVersion: v2\nname: {name}\nversion: 0.1.0\n")
    for number, item in enumerate(objects):
        project.write(f"{name}/templates/{number}.yaml", json.dumps(item, indent=1))
    body = f'name = "{name}"\nchart = "${{path.module}}/{name}"\nwait = false\n{more}'
    project.write(f"{name}.tf", f'resource "helm_release" "{name}" {{\n{body}\n}}\n')


def items(cluster: Api, collection: str) -> list[Json]:
    return list((cluster.request(collection)[1] or {}).get("items", ()))


def releases(cluster: Api) -> dict[str, str]:
    """The status of each one's last revision."""
    labels = sorted(
        (item["metadata"]["labels"] for item in items(cluster, RECORDS)), key=lambda one: one["version"]
    )
    return {one["name"]: one["status"] for one in labels}


@contextmanager
def repeating(step: Callable[[], None]) -> Iterator[None]:
    done = threading.Event()

    def loop() -> None:
        while not done.wait(0.2):
            step()

    (thread := threading.Thread(target=loop)).start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def free_load_balancers(cluster: Api, controller: str, freed: list[str]) -> None:
    """One round of a controller that works only while its release is installed."""
    for item in items(cluster, SERVICES) if controller in releases(cluster) else ():
        metadata = item["metadata"]
        if "deletionTimestamp" in metadata and metadata.pop("finalizers", None):
            cluster.request(
                f"/api/v1/namespaces/{metadata['namespace']}/services/{metadata['name']}", "PUT", item
            )
            freed.append(metadata["name"])

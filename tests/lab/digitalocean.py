"""The Kubernetes part of the DigitalOcean API, enough for the unmodified digitalocean provider."""

import uuid
from typing import Any

from tests.lab.cluster import Cluster
from tests.lab.kubernetes import Json, Reply

NOT_FOUND: Reply = (404, {"id": "not_found", "message": "cluster not found"})
DATES = {"created_at": "2026-01-01T00:00:00Z", "updated_at": "2026-01-01T00:00:00Z"}
RUNNING = {"status": {"state": "running"}, **DATES}


def cluster_record(request: Json) -> Json:
    pools = [_node_pool(pool) for pool in request.get("node_pools", [])]
    return {"vpc_uuid": "default", **request, "node_pools": pools, **RUNNING}


def route_cluster(method: str, cluster: Cluster, parts: list[str], body: Any) -> Reply:
    """Answer a call under /v2/kubernetes/clusters/ID that neither creates nor deletes the cluster."""
    pools = cluster.record["node_pools"]
    match method, parts:
        case _, []:
            cluster.record.update(body or {})
            return 200, {"kubernetes_cluster": cluster.record}
        case "GET", ["credentials"]:
            return 200, {
                "server": cluster.url,
                "certificate_authority_data": cluster.credentials.authority,
                "token": cluster.credentials.token,
                "expires_at": "2099-01-01T00:00:00Z",
            }
        case "POST", ["node_pools"]:
            pools.append(_node_pool(body))
            return 201, {"node_pool": pools[-1]}
        case _, ["node_pools", key] if any(pool["id"] == key for pool in pools):
            index = [pool["id"] for pool in pools].index(key)
            if method == "DELETE":
                del pools[index]
                return 204, None
            if method == "PUT":
                pools[index] = _node_pool({**pools[index], **body})
            return 200, {"node_pool": pools[index]}
    return NOT_FOUND


def _node_pool(request: Json) -> Json:
    count = request.get("count") or request.get("min_nodes") or 1
    nodes = [{"id": str(n), "name": f"node-{n}", **RUNNING} for n in range(count)]
    return {"id": str(uuid.uuid4()), **request, "count": count, "nodes": nodes}

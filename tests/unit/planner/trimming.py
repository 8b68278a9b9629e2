"""Cuts engine output down to what tfstage reads, without credentials or traces of one machine."""

import json
import re
from pathlib import Path

_SECRET = {"token", "cluster_ca_certificate"}
_ATTRIBUTES = _SECRET | {
    "id", "name", "uid", "region", "endpoint", "host", "kube_config", "node_pool", "max_nodes", "metadata",
    "chart", "cluster_id", "cluster_name", "addon_name", "principal_arn", "role", "url", "assume_role_policy",
    "repository_password",
}  # fmt: skip
_VARYING = {
    r"labsecret-[0-9a-f]+": lambda number: f"token-{number}",
    r"(?<=127\.0\.0\.1:)\d+": lambda number: str(6443 + number),
    r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}": lambda number: f"id-{number}",
}
_WIDTH = 200


def state(whole: dict) -> dict:
    resources = [
        _only(resource, "module", "mode", "type", "name", "provider")
        | {
            "instances": [
                _only(one, "index_key", "status", "deposed", "dependencies", "create_before_destroy")
                | {"attributes": _attributes(one["attributes"])}
                for one in resource["instances"]
            ]
        }
        for resource in whole.get("resources", ())
    ]
    return _only(whole, "lineage", "serial") | {"resources": resources}


def plan(whole: dict) -> dict:
    changes = {key: list(map(_change, whole.get(key, ()))) for key in ("resource_changes", "resource_drift")}
    return _only(whole, "format_version", "terraform_version", "variables", "complete") | changes


def events(output: str) -> list[dict]:
    kept = []
    for event in map(json.loads, output.splitlines()):
        if event["type"] == "diagnostic":
            about = _only(event["diagnostic"], "severity", "summary", "detail", "address", "range")
            kept.append({"type": "diagnostic", "diagnostic": about})
        elif event["type"] == "refresh_complete":
            kept.append(
                {"type": event["type"], "hook": {"resource": _only(event["hook"]["resource"], "addr")}}
            )
    return kept


def anonymous(text: str, scratch: Path) -> str:
    """Ports and IDs are numbered as they occur, so those that differed still do."""
    for pattern, name in _VARYING.items():
        names = {old: name(n) for n, old in enumerate(dict.fromkeys(re.findall(pattern, text)))}
        text = re.sub(pattern, lambda found, names=names: names[found[0]], text)
    text = re.sub(r'(?<=provider\[\\")[^/]+', "example.com", text)
    return text.replace(str(scratch), "/scratch")


def layout(value: object, indent: str = "") -> str:
    """JSON in which whatever fits on a line has one."""
    flat, deeper = json.dumps(value), f"{indent} "
    if len(flat) <= _WIDTH or not isinstance(value, dict | list):
        return flat
    if isinstance(value, list):
        rows = [layout(inner, deeper) for inner in value]
    else:
        rows = [f"{json.dumps(key)}: {layout(inner, deeper)}" for key, inner in value.items()]
    return f"{flat[0]}\n{deeper}" + f",\n{deeper}".join(rows) + f"\n{indent}{flat[-1]}"


def _change(entry: dict) -> dict:
    delta = entry["change"]
    values = {key: _attributes(delta.get(key)) for key in ("before", "after", "after_unknown")}
    return _only(entry, "address", "mode", "previous_address", "deposed", "action_reason") | {
        "change": _only(delta, "actions", "replace_paths", "importing") | values
    }


def _attributes(value: object) -> object:
    if isinstance(value, list):
        return list(map(_attributes, value))
    if not isinstance(value, dict):
        return value
    return {
        key: "redacted" if key in _SECRET and isinstance(inner, str) else _attributes(inner)
        for key, inner in value.items()
        if key in _ATTRIBUTES
    }


def _only(whole: dict, *keys: str) -> dict:
    return {key: whole[key] for key in keys if key in whole}

"""A staged plan in Terraform's plan JSON schema, so that policy and cost tools see the whole run."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from tfstage.changes import REPLACING, Item, Stage, address_of
from tfstage.graph.address import Address, parse_address

Json = dict[str, Any]


def whole_plan(preview: Sequence[Stage], plans: Sequence[Json]) -> Json:
    """`plans` are the engine's, most trustworthy first: the first stage's, the lookahead, the probe."""
    entries: dict[str, Json] = {}
    for plan in reversed(plans):
        for entry in plan.get("resource_changes") or ():
            deposed = f" (deposed object {entry['deposed']})" if entry.get("deposed") else ""
            entries[entry["address"] + deposed] = entry
    prior = {
        found["address"]: found
        for plan in plans
        for found in _objects(plan.get("prior_state", {}).get("values", {}).get("root_module", {}))
    }
    planned: dict[str, list[Item]] = {}
    for item in (item for stage in preview for item in stage.items):
        planned.setdefault(item.address, []).append(item)
    existing = {parse_address(address).block for address in prior}
    changes = [
        _entry(items, entries.get(address), prior.get(address, {}))
        for address, items in planned.items()
        if items[0].action != "unknown" or address not in existing
    ]
    changes += [
        e for a, e in entries.items() if a not in planned and e["change"]["actions"] in (["no-op"], ["read"])
    ]
    widest = max(
        plans, key=lambda plan: len(plan.get("resource_changes") or ()), default={"format_version": "1.2"}
    )
    return {**widest, "resource_changes": changes, "errored": False, "applyable": True, "complete": False}


def merged(roots: Mapping[str, Json]) -> Json:
    """Several roots as one plan, in which each is a module."""
    if list(roots) == ["."]:
        return roots["."]
    changes, modules = [], []
    for name, plan in roots.items():
        changes += [
            _inside(name, entry)
            | {"module_address": f"module.{name}.{entry.get('module_address', '')}".rstrip(".")}
            for entry in plan["resource_changes"]
        ]
        values = _objects(plan.get("planned_values", {}).get("root_module", {}))
        modules.append({"address": f"module.{name}", "resources": [_inside(name, found) for found in values]})
    versions: Json = {
        key: plan[key]
        for plan in roots.values()
        for key in ("format_version", "terraform_version")
        if key in plan
    }
    rest = {"errored": False, "applyable": True, "complete": False}
    return {
        **versions,
        "planned_values": {"root_module": {"child_modules": modules}},
        "resource_changes": changes,
        **rest,
    }


def _inside(root: str, entry: Json) -> Json:
    return entry | {
        key: f"module.{root}.{entry[key]}" for key in ("address", "previous_address") if key in entry
    }


def _entry(items: Sequence[Item], native: Json | None, prior: Json) -> Json:
    action = "replace" if len(items) > 1 or items[0].action in REPLACING else items[0].action
    actions = {
        "replace": ["delete", "create"],
        "unknown": ["create"],
        "move": ["no-op"],
        "import": ["no-op"],
    }.get(action, [action])
    if native and sorted(native["change"]["actions"]) == sorted(actions):
        return native
    known = native["change"] if native else {}
    after = None if actions[-1] in ("delete", "forget") else known.get("after") or {}
    change = {
        "actions": actions,
        "before": None if actions == ["create"] else known.get("before") or prior.get("values") or {},
        "after": after,
        "after_unknown": known.get("after_unknown") or {},
        "before_sensitive": known.get("before_sensitive") or prior.get("sensitive_values", False),
        "after_sensitive": known.get("after_sensitive", False),
    }
    return {**(native or _identity(address_of(items[0]), prior)), "change": change}


def _identity(address: Address, prior: Json) -> Json:
    return {
        "address": str(address),
        **({"module_address": str(Address(address.module))} if address.module else {}),
        "mode": "managed",
        "type": address.type,
        "name": address.resource.rpartition(".")[2],
        **({} if address.key is None else {"index": address.key}),
        "provider_name": prior.get("provider_name", address.type.partition("_")[0]),
    }


def _objects(module: Json) -> Iterator[Json]:
    yield from module.get("resources", ())
    for child in module.get("child_modules", ()):
        yield from _objects(child)

"""A staged plan in Terraform's plan JSON schema, so that policy and cost tools see the whole run."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any

from tfstage.changes import REPLACING, Item, Stage, address_of, deposed_item, is_deposed
from tfstage.engine.plan import marked
from tfstage.graph.address import Address, ModuleCall, parse_address
from tfstage.remains import Charts

Json = dict[str, Any]

_STAGED = {"errored": False, "applyable": True, "complete": False}


def whole_plan(
    preview: Sequence[Stage],
    plans: Mapping[Any, Json],
    trusts: Callable[[str, str], bool],
    is_rebuilt_in_place: Callable[[str], bool],
) -> Json:
    """Combine a root's preview and the plans behind it into one plan.

    `plans` are the engine's by role, the probe first. For each object the last trusted one wins.
    """
    entries: dict[str, Json] = {}
    drift: dict[str, Json] = {}
    prior: dict[str, Json] = {}
    outputs: Json = {}
    for role, plan in plans.items():
        for key, found in (("resource_changes", entries), ("resource_drift", drift)):
            found |= {_name(entry): entry for entry in plan.get(key) or () if trusts(role, entry["address"])}
        stored = _objects(plan.get("prior_state", {}).get("values", {}).get("root_module", {}))
        prior |= {
            one["address"]: one
            for one in stored
            if one["address"] not in prior or trusts(role, one["address"])
        }
        if role in ("probe", "pinned"):
            outputs |= plan.get("output_changes", {})
    planned: dict[str, list[Item]] = {}
    for item in (item for stage in preview for item in stage.items):
        own = str(address_of(item).unparked)
        is_old = (
            item.action == "delete" and not is_deposed(item) and item.address not in prior and own in prior
        )
        # The deletion of an object that is yet to be parked is part of its replacement.
        planned.setdefault(own if is_old else item.address, []).append(item)
    existing = {parse_address(address).block for address in prior}
    changes = []
    for name, items in planned.items():
        address, before = address_of(items[0]), prior.get(name, {})
        if items[0].action == "unknown":
            changes.append(_unknown(address, before, exists=name in existing))
        else:
            in_place = is_rebuilt_in_place(str(address))
            changes.append(_entry(items, entries.get(name), before, in_place=in_place))
    changes += [
        e for a, e in entries.items() if a not in planned and e["change"]["actions"] in (["no-op"], ["read"])
    ]
    base: Json = next(iter(plans.values()), {"format_version": "1.2"})
    state = base.get("prior_state", {})
    values = [_planned_object(entry, prior) for entry in changes if entry["change"]["after"] is not None]
    invocations = list(_invocations(preview, plans, trusts))
    return {key: value for key, value in base.items() if key != "action_invocations"} | {
        **({"action_invocations": invocations} if invocations else {}),
        "planned_values": {"outputs": _planned_outputs(outputs), "root_module": _nested(values)},
        "resource_drift": list(drift.values()),
        "resource_changes": changes,
        "output_changes": outputs,
        "prior_state": state | {"values": state.get("values", {}) | {"root_module": _nested(prior.values())}},
        **_STAGED,
    }


def _invocations(
    preview: Sequence[Stage], plans: Mapping[Any, Json], trusts: Callable[[str, str], bool]
) -> Iterator[Json]:
    """An entry for each action that the preview invokes: the engine's own, where a trusted plan has one."""
    native: dict[tuple[str, str], dict[str, Json]] = {}
    for role, plan in plans.items():
        for entry in plan.get("action_invocations") or ():
            trigger = entry.get("lifecycle_action_trigger", {}).get("triggering_resource_address", "")
            if not trigger or trusts(role, trigger):
                block = parse_address(entry["address"]).block
                native.setdefault((block, trigger), {})[entry["address"]] = entry
    for one in (one for stage in preview for one in stage.invokes):
        address = parse_address(one.address)
        known = native.get((address.block, one.trigger), {})
        cause = {
            "triggering_resource_address": one.trigger,
            "action_trigger_event": one.event.title().replace("_", ""),
        }
        identity = {"address": one.address, "type": address.type, "name": address.resource.rpartition(".")[2]}
        made_up = identity | {"lifecycle_action_trigger": cause, "config_unknown": True}
        if one.address in known:
            yield known[one.address]
        elif known:
            yield from known.values()
        else:
            yield made_up


def with_objects(plan: Json, charts: Charts, incomplete: Collection[str]) -> Json:
    """Add to each release's entry the objects that its change creates, changes and deletes."""
    keys = ("kind", "namespace", "name", "action", "before", "after")
    for entry in plan.get("resource_changes") or ():
        if entry["change"]["actions"] in (["no-op"], ["create"]):
            continue
        if (objects := charts.get(_name(entry))) is not None:
            entry["objects"] = [{key: getattr(one, key) for key in keys} | one.for_policy for one in objects]
        if _name(entry) in incomplete:
            entry["objects_incomplete"] = True
    return plan


def sensitive_values(plan: Json) -> Iterator[Any]:
    """All that a plan marks as sensitive in its objects and outputs."""
    changes = [
        entry["change"] for key in ("resource_changes", "resource_drift") for entry in plan.get(key) or ()
    ]
    for change in (*changes, *plan.get("output_changes", {}).values()):
        for side in ("before", "after"):
            yield from marked(change.get(side), change.get(f"{side}_sensitive"))
    for found in _objects(plan.get("prior_state", {}).get("values", {}).get("root_module", {})):
        yield from marked(found.get("values"), found.get("sensitive_values"))
    for found in plan.get("action_invocations") or ():
        yield from marked(found.get("config_values"), found.get("config_sensitive"))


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
    invocations = [
        _inside(name, one) for name, plan in roots.items() for one in plan.get("action_invocations", ())
    ]
    versions: Json = {
        key: plan[key]
        for plan in roots.values()
        for key in ("format_version", "terraform_version")
        if key in plan
    }
    return {
        **versions,
        "planned_values": {"root_module": {"child_modules": modules}},
        "resource_changes": changes,
        **({"action_invocations": invocations} if invocations else {}),
        **_STAGED,
    }


def _inside(root: str, entry: Json) -> Json:
    return entry | {
        key: f"module.{root}.{entry[key]}" for key in ("address", "previous_address") if key in entry
    }


def _entry(items: Sequence[Item], native: Json | None, prior: Json, *, in_place: bool) -> Json:
    action = "replace" if len(items) > 1 or items[0].action in REPLACING else items[0].action
    actions = {
        "replace": ["delete", "create"],
        "move": ["no-op"],
        "import": ["no-op"],
    }.get(action, [action])
    if len(items) > 1 and items[0].action == "create":  # the old object is parked
        actions.reverse()
    if native and sorted(native["change"]["actions"]) == sorted(actions):
        has_own_order = len(items) > 1 or in_place
        return native | {"change": native["change"] | {"actions": actions}} if has_own_order else native
    known = native["change"] if native else {}
    after = None if actions[-1] in ("delete", "forget") else known.get("after") or {}
    change = {
        "actions": actions,
        "before": None if actions == ["create"] else known.get("before") or prior.get("values") or {},
        "after": after,
        "after_unknown": known.get("after_unknown") or (True if after == {} else {}),
        "before_sensitive": known.get("before_sensitive") or prior.get("sensitive_values", False),
        "after_sensitive": known.get("after_sensitive", False),
    }
    return {**(native or _identity(address_of(items[0]), prior)), "change": change}


def _unknown(address: Address, prior: Json, *, exists: bool) -> Json:
    """The entry for a `?` row of the preview.

    The schema has no action for one, so it has the likeliest and a mark of its own.
    """
    change = {
        "actions": ["update" if exists else "create"],
        "before": prior.get("values", {}) if exists else None,
        "after": {},
        "after_unknown": True,
        "before_sensitive": prior.get("sensitive_values", False),
        "after_sensitive": False,
    }
    return {**_identity(address, prior), "change": change, "unknown": True}


def _name(entry: Json) -> str:
    """The address of an entry as an item has it, with the key of a deposed object."""
    address: str = entry["address"]
    return deposed_item(address, entry["deposed"]).address if entry.get("deposed") else address


def _planned_object(entry: Json, prior: Mapping[str, Json]) -> Json:
    identity = ("address", "mode", "type", "name", "index", "provider_name")
    return {key: entry[key] for key in identity if key in entry} | {
        "schema_version": prior.get(entry["address"], {}).get("schema_version", 0),
        "values": entry["change"]["after"],
        "sensitive_values": entry["change"].get("after_sensitive") or {},
    }


def _planned_outputs(changes: Json) -> Json:
    return {
        name: {"sensitive": change.get("after_sensitive") is True}
        | ({} if change.get("after_unknown") else {"value": change.get("after")})
        for name, change in changes.items()
        if change["actions"] != ["delete"]
    }


def _nested(objects: Iterable[Json]) -> Json:
    """Arrange objects as a root module with its child modules."""
    modules: dict[tuple[ModuleCall, ...], Json] = {(): {}}
    for found in sorted(objects, key=lambda found: found["address"]):
        path = parse_address(found["address"]).module
        for depth in range(1, len(path) + 1):
            if path[:depth] not in modules:
                modules[path[:depth]] = {"address": str(Address(path[:depth]))}
                modules[path[: depth - 1]].setdefault("child_modules", []).append(modules[path[:depth]])
        modules[path].setdefault("resources", []).append(found)
    return modules[()]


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

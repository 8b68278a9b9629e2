"""The plans that adopt objects, even while other providers cannot be configured."""

from collections.abc import Collection, Mapping, Sequence

from tfstage.catalog.import_ids import how_to_find, import_id
from tfstage.catalog.signatures import Cause
from tfstage.engine.events import Diagnostic
from tfstage.engine.plan import Plan, decode, dig
from tfstage.engine.plan_file import PlanFile, require_success
from tfstage.engine.request import Request
from tfstage.errors import NeedsPerson
from tfstage.graph.address import Address, parse_address
from tfstage.planner.facts.facts import Facts
from tfstage.planner.facts.inventory import attribute
from tfstage.planner.needs import ImportPlan, Probe, Rule, StateOf, ValuesOf
from tfstage.planner.roots import RootModule
from tfstage.planner.schedule.deferral import defer


def found_existing(errors: Sequence[Diagnostic], applied: Plan) -> dict[Address, str | None]:
    """The objects that a failed create found already there, with the import ID where it can be derived."""
    planned = {
        change.address: change for change in applied.resource_changes if "create" in change.change.actions
    }
    found = {}
    for error in errors:
        if error.cause is Cause.EXISTS and error.address in planned:
            address, after = parse_address(error.address), decode(planned[error.address].change.after) or {}
            found[address] = import_id(address.type, after, f"{error.summary} {error.detail}")
    return found


def derive_id(root: RootModule, address: Address) -> Rule[str]:
    plan = yield from Probe(root.name, Request(targets=(str(address),)))
    change = (yield from _settled(root, plan, [address])).probe.changes.get(address)
    if found := change and import_id(address.type, decode(change.change.after) or {}, ""):
        return found
    raise NeedsPerson(
        f"Cannot derive the ID of {address}", f"Give it after the address. {how_to_find(address.type)}"
    )


def plan_imports(root: RootModule, ids: Mapping[Address, str]) -> Rule[PlanFile]:
    """Plan the import of these objects. Raise if one is going, or is in the state under another address."""
    plan = yield from ImportPlan(root.name, ids)
    facts, types = (yield from _settled(root, plan, ids)), {address.type for address in ids}
    owners = {
        (i.address.type, facts.stored.provider(i).name, attribute(i, "id")): i.address
        for i in facts.stored.objects.values()
        if i.address.type in types
    }
    for address in ids:
        change = facts.probe.changes.get(address)
        if not change or change.change.importing is None:
            raise NeedsPerson(
                f"The engine did not import {address}", "Check the address, with its instance keys."
            )
        found = decode(change.change.before)
        if str(dig(found, ["status"])).lower() in ("deleting", "deleted", "stopping", "terminating"):
            raise NeedsPerson(
                f"The object for {address} is being deleted", "Wait until it has gone, then apply."
            )
        key = address.type, facts.graph.nodes[address.block].provider, dig(found, ["id"]) or ids[address]
        if owners.setdefault(key, address) != address:
            raise NeedsPerson(
                f"{address} and {owners[key]} would be one object",
                "Give one of them another name, or write a `moved` block.",
            )
    return plan


def _settled(root: RootModule, plan: PlanFile, addresses: Collection[Address]) -> Rule[Facts]:
    """The facts of a plan. Raise unless it was made through providers that have their connection."""
    seen = yield from ValuesOf(root.name, plan)
    facts = Facts(root.topology, plan.request, seen, (yield from StateOf(root.name)).state)
    deferral = defer(facts, [])
    if waiting := [a for a in addresses if facts.graph.nodes[a.block].provider in deferral.nodes]:
        reasons = "; ".join(deferral.blockers.values())
        raise NeedsPerson(
            f"{waiting[0]} cannot be adopted yet",
            f"Its {reasons}. Run:\n\n  {root.commands.for_all_roots('apply', '--adopt')}",
        )
    require_success(plan)
    return facts

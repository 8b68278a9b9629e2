"""An upgrade of a chart or a CRD may stop serving an API version.

An object that the state has in that version can then be neither read nor deleted, and every plan fails. So
no early stage may do that before the object has gone.
"""

from collections.abc import Iterable, Sequence, Set

from tfstage.catalog.signatures import Lack
from tfstage.engine.plan import Change, decode, dig
from tfstage.errors import Refused
from tfstage.graph.address import Address
from tfstage.planner.facts.custom_resources import may_install_crds
from tfstage.planner.facts.facts import Facts
from tfstage.planner.facts.inventory import attribute
from tfstage.planner.schedule.order import Entry, OnePass
from tfstage.words import listed


def charts_to_render(facts: Facts, waiting: Set[str]) -> dict[Address, Change]:
    """The releases whose new CRDs decide whether a version is taken away. There are rarely any."""
    charts = {
        a: c
        for a, c in facts.probe.pending
        if a.type == "helm_release" and c.action == "update" and a.block not in waiting
    }
    if not (charts and waiting and (stored := _custom_resources(facts))):
        return {}
    lacks_a_kind = any(error.signature.lacks is Lack.KIND for error in facts.probe.errors)
    return charts if lacks_a_kind or any(address.block in waiting for address in stored) else {}


def going_before_upgrades(order: OnePass, blocks: Set[str]) -> set[str]:
    """The blocks of the custom resources that the run destroys, if these blocks upgrade what defines them."""
    if not (upgrades := _upgrades(order, order.entries(blocks))):
        return set()
    facts, has_a_chart = order.facts, any(address.type == "helm_release" for address, _ in upgrades)
    going = (a for a in _custom_resources(facts) if (change := order.change(a)) and change.destroys)
    return {
        a.block
        for a in going
        if (served := _stays_served(facts, a, upgrades)) is False or (served is None and has_a_chart)
    }


def refuse_unserving(order: OnePass, now: Sequence[Entry], going: Set[Address]) -> None:
    """Raise if a stage takes away the version of an object that it leaves in the state, or may do so.

    Deleting that object first would be no cure: its new apiVersion may be misspelt. `going` is what goes with
    a host, or is torn down first.
    """
    facts, upgrades = order.facts, _upgrades(order, now)
    if not upgrades:
        return
    moving = {error.address: error for error in facts.probe.errors if error.signature.lacks is Lack.KIND}
    is_a_new_chart = any(change.alters([key]) for _, change in upgrades for key in ("chart", "version"))
    left = set(_custom_resources(facts)) - going - {address for address, change in now if change.destroys}
    served = {address: _stays_served(facts, address, upgrades) for address in left}
    sure = [address for address in left if served[address] is False]
    unsure = [a for a in left if served[a] is None and is_a_new_chart and str(a) in moving]
    if not (stranded := sure or unsure):
        return
    names = sorted(str(address) for address, _ in upgrades)
    first = facts.commands.for_the_root("apply", *(f"-target={name}" for name in names))
    destroy = facts.commands.for_the_root("destroy", *sorted(f"-target={address}" for address in stranded))
    errors = dict.fromkeys(f"{one.address}: {one.detail or one.summary}" for one in moving.values())
    paragraphs = [
        listed(f"{address} ({_version_of(facts, address)})" for address in stranded),
        "No plan could then read or delete them. Nor can the whole change be planned before that upgrade"
        + (f":\n\n{listed(errors)}" if errors else "."),
        "Check that for a misspelt apiVersion. Then keep the old version served"
        + (" in the CRD." if sure else f", and upgrade first:\n\n  {first}"),
        f"Or give up these objects, which a change of their apiVersion would replace anyway:\n\n  {destroy}",
    ]
    verb = "stops" if sure else "may stop"
    summary = f"The upgrade of {' or '.join(names)} {verb} serving the API version of objects in the state"
    raise Refused(summary, "\n\n".join(paragraphs))


def _custom_resources(facts: Facts) -> list[Address]:
    manifests = (address for address in facts.stored.objects if address.type == "kubernetes_manifest")
    return [address for address in manifests if "." in _version_of(facts, address)]


def _upgrades(order: OnePass, entries: Iterable[Entry]) -> list[Entry]:
    changed = (entry for entry in entries if entry[1].action in ("update", "replace"))
    return [entry for entry in changed if may_install_crds(order.facts, entry[0].block)]


def _stays_served(facts: Facts, address: Address, upgrades: Sequence[Entry]) -> bool | None:
    """Whether an object's CRD serves its version after these upgrades. None if they do not show that CRD."""
    group, _, version = _version_of(facts, address).partition("/")
    kind = attribute(facts.stored.objects[address], "manifest.value.kind")
    for upgraded, change in upgrades:
        for manifest in facts.rendered.get(upgraded) or [dig(decode(change.change.after), ["manifest"])]:
            spec = dig(manifest, ["spec"])
            if (dig(spec, ["group"]), dig(spec, ["names", "kind"])) == (group, kind):
                return any(
                    one.get("name") == version and one.get("served") for one in spec.get("versions") or ()
                )
    return None


def _version_of(facts: Facts, address: Address) -> str:
    return str(attribute(facts.stored.objects[address], "manifest.value.apiVersion") or "")

"""An upgrade of a chart or a CRD may stop serving an API version. An object that the state has in that
version can then be neither read nor deleted, and every plan fails. So it must not wait for a later stage.
"""

from collections.abc import Iterable, Sequence, Set

from tfstage.catalog.signatures import Lack
from tfstage.engine.plan import decode, dig
from tfstage.errors import Refused
from tfstage.graph.address import Address
from tfstage.planner.facts.custom_resources import may_be_custom, may_install_crds
from tfstage.planner.facts.facts import Facts
from tfstage.planner.facts.inventory import attribute
from tfstage.planner.schedule.order import Entry, OnePass
from tfstage.words import listed


def going_before_upgrades(order: OnePass, blocks: Set[str]) -> set[str]:
    """The blocks of the custom resources that the run destroys, if these blocks upgrade what defines them."""
    upgrades = _upgrades(order, order.entries(blocks))
    if not upgrades:
        return set()
    return {a.block for a, change in order.ready if change.destroys and _at_risk(order.facts, a, upgrades)}


def charts_to_render(facts: Facts, waiting: Set[str]) -> list[Address]:
    """The releases whose new CRDs may show that no version is taken away. There are rarely any."""
    charts = [
        a
        for a, c in facts.probe.pending
        if a.type == "helm_release" and c.action == "update" and a.block not in waiting
    ]
    return charts if charts and _leaving(facts, waiting) else []


def _leaving(facts: Facts, waiting: Set[str]) -> list[Address]:
    """The custom resources that leave their version, but cannot be planned yet."""
    unknown = {error.address for error in facts.probe.errors if error.signature.lacks is Lack.KIND}
    return [
        address
        for address in (facts.stored.objects if unknown else ())
        if address.block in waiting and may_be_custom(facts, address.block)
        if str(address) in unknown or facts.probe.action(address) == "delete"
    ]


def refuse_unserving(order: OnePass, now: Sequence[Entry], going: Set[Address]) -> None:
    """Raise if a stage may take away the version of a custom resource that leaves it only in a later stage.

    Deleting that object first would be no cure: its new apiVersion may be misspelt. `going` is what goes
    with a host, or is torn down first.
    """
    facts, upgrades = order.facts, _upgrades(order, now)
    leaving = [a for a in _leaving(facts, order.deferred) if a not in going and _at_risk(facts, a, upgrades)]
    if leaving:
        names = sorted(str(address) for address, _ in upgrades)
        first = facts.commands.for_the_root("apply", *(f"-target={name}" for name in names))
        destroy = facts.commands.for_the_root("destroy", *sorted(f"-target={address}" for address in leaving))
        raise Refused(
            f"The upgrade of {names[0]} may stop serving the API version of objects in the state",
            f"{listed(f'{address} ({_version_of(facts, address)})' for address in leaving)}\n\nThey move to "
            "a version or kind that the cluster does not serve yet. Without their old one, no plan could "
            f"read them. If that stays served, upgrade first:\n\n  {first}\n\nOtherwise destroy them first, "
            f"which the move does anyway:\n\n  {destroy}",
        )


def _upgrades(order: OnePass, entries: Iterable[Entry]) -> list[Entry]:
    changed = (entry for entry in entries if entry[1].action in ("update", "replace"))
    return [entry for entry in changed if may_install_crds(order.facts, entry[0].block)]


def _at_risk(facts: Facts, address: Address, upgrades: Sequence[Entry]) -> bool:
    """Whether these upgrades may take an object's version away. Only its own CRD shows that they do not."""
    if address not in facts.stored.objects or not may_be_custom(facts, address.block):
        return False
    group, _, version = _version_of(facts, address).partition("/")
    kind = attribute(facts.stored.objects[address], "manifest.value.kind")
    manifests = [dig(decode(change.change.after), ["manifest"]) for _, change in upgrades]
    for spec in (dig(manifest, ["spec"]) for manifest in (*manifests, *facts.rendered)):
        if (dig(spec, ["group"]), dig(spec, ["names", "kind"])) == (group, kind):
            return not any(
                one.get("name") == version and one.get("served") for one in spec.get("versions") or ()
            )
    return any(upgraded.type == "helm_release" for upgraded, _ in upgrades)


def _version_of(facts: Facts, address: Address) -> str:
    return str(attribute(facts.stored.objects[address], "manifest.value.apiVersion") or "")

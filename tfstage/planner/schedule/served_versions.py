"""An upgrade of a chart or a CRD may stop serving an API version. An object that the state has in that
version can then be neither read nor deleted, and every plan fails. So it must not wait for a later stage.
"""

from collections.abc import Iterable, Sequence, Set

from tfstage.catalog.signatures import Lack
from tfstage.engine.plan import Change, decode, dig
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


def refuse_unserving(order: OnePass, now: Sequence[Entry], going: Set[Address]) -> None:
    """Raise if a stage may take away the version of a custom resource that leaves it only in a later stage.

    Deleting that object first would be no cure: its new apiVersion may be misspelt. `going` is what goes
    with a host, or is torn down first.
    """
    facts, upgrades = order.facts, _upgrades(order, now)
    if not upgrades:
        return
    unknown = {error.address for error in facts.probe.errors if error.signature.lacks is Lack.KIND}
    leaving = [
        address
        for address in facts.stored.objects.keys() - going
        if address.block in order.deferred
        and (str(address) in unknown or facts.probe.action(address) == "delete")
        if _at_risk(facts, address, upgrades)
    ]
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


def _at_risk(facts: Facts, address: Address, upgrades: Iterable[Entry]) -> bool:
    if address not in facts.stored.objects or not may_be_custom(facts, address.block):
        return False
    return any(_may_take_away(change, _version_of(facts, address)) for _, change in upgrades)


def _may_take_away(upgrade: Change, api_version: str) -> bool:
    """A CRD's own manifest shows which versions it serves. Nothing in a plan shows that of a chart."""
    group, _, version = api_version.partition("/")
    if not (spec := dig(decode(upgrade.change.after), ["manifest", "spec"])):
        return True
    served = [one.get("name") for one in spec.get("versions") or () if one.get("served")]
    return spec.get("group") == group and version not in served


def _version_of(facts: Facts, address: Address) -> str:
    return str(attribute(facts.stored.objects[address], "manifest.value.apiVersion") or "")

"""Whether the deletions that an apply has reported were made.

Helm's provider takes a token that has expired for a release that is gone, and every provider takes a proxy's
404 for that. So the cluster is asked afterwards.
"""

from collections import defaultdict
from collections.abc import Sequence, Set

from tfstage.catalog.hosts import can_be_asked, is_attached
from tfstage.changes import Item, address_of, deposed_key, is_deposed
from tfstage.engine.state import Instance
from tfstage.graph.address import Address, parse_address
from tfstage.planner.configuration.topology import provider_label
from tfstage.planner.facts.inventory import Inventory, attribute
from tfstage.planner.facts.placement import provider_key
from tfstage.planner.gate.guards import destroyed_by
from tfstage.planner.hosts.losses import Loss
from tfstage.planner.hosts.managed import identity_of, known_as
from tfstage.planner.hosts.questions import IdentityCheck, by_address
from tfstage.planner.needs import AskCluster, Rule, StateOf
from tfstage.remains import ClusterObject


def deletions_to_check(stored: Inventory, items: Sequence[Item], losses: Sequence[Loss]) -> list[Instance]:
    """The objects that these changes delete in a cluster that stays."""
    taken = {address for loss in losses for address in loss.takes(stored.root)}
    going = [stored.objects.get(address) for address in sorted(destroyed_by(items) - taken, key=str)]
    if slots := [
        (address_of(i), deposed_key(i)) for i in items if is_deposed(i) and address_of(i) not in taken
    ]:
        going += map(stored.state.deposed_instances().get, slots)
    return [
        instance
        for instance in going
        if instance and stored.provider(instance).name in stored.topology.graph.nodes
        if can_be_asked(stored.provider(instance).type) and known_as(instance)
        if not attribute(instance, "apply_only")  # kubectl's provider is meant to leave such an object.
    ]


def false_deletions(before: Inventory, checked: Sequence[Instance], began: float) -> Rule[list[Address]]:
    """Those of the checked objects that have left the state, and that are or may be still there.

    `began` is when the apply did. An object that is younger has been made again, as by a controller.
    """
    after = yield from StateOf(before.root)
    gone, by_provider = before.objects.keys() - after.objects.keys(), defaultdict(list)
    # An object that was renamed without a `moved` block is there under its new address.
    types = {instance.address.type for instance in checked}
    left = (*after.objects.values(), *after.state.deposed_instances().values())
    managed = {_place(after, instance) for instance in left if instance.address.type in types}
    for instance in checked:
        if _place(before, instance) not in managed:
            by_provider[before.provider(instance).name].append(instance)
    found = list[Address]()
    for provider, instances in by_provider.items():
        sought = {text: known._replace(made_before=began) for text, known in by_address(instances).items()}
        label = provider_label(before.provider(instances[0]))
        check = IdentityCheck(before.root, provider, label, list(sought), must_be_let_in=True, sought=sought)
        seen = yield from AskCluster(before.root, check)
        if seen.answer == "let in":
            found += map(parse_address, seen.there)
        elif not _has_lost_its_access(before, provider, instances, gone):
            found += (instance.address for instance in instances)
    return found


def _place(stored: Inventory, instance: Instance) -> tuple[object, ClusterObject | None]:
    """An object's cluster and its name there. Without a host, each provider stands for a cluster."""
    provider = stored.provider(instance).name
    link = stored.topology.links.get(provider)
    cluster = frozenset(link.hosts) if link and link.hosts else provider
    return (cluster, provider_key(instance)), identity_of(instance)


def _has_lost_its_access(
    before: Inventory, provider: str, instances: Sequence[Instance], gone: Set[Address]
) -> bool:
    """Whether the same apply went on to delete what let their provider in, such as an access entry."""
    needed = {block for instance in instances for block in instance.dependencies}
    read = before.topology.graph.upstream([provider])
    return any(a.block in read or (a.block in needed and is_attached(a.type)) for a in gone)

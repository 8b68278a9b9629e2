"""Which clusters to look inside before they are lost, and what of all that is found will not come back."""

from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from tfstage.catalog.hosts import can_be_asked, host_type, is_cloud_disk, is_node_disk
from tfstage.engine.state import Instance
from tfstage.graph.address import Address
from tfstage.planner.configuration.topology import provider_label
from tfstage.planner.facts.inventory import Inventory, attribute
from tfstage.planner.facts.without_values import reaches_own_host
from tfstage.planner.hosts.candidates import is_guessed
from tfstage.planner.hosts.consent import Consent
from tfstage.planner.hosts.disposal import wants_drain
from tfstage.planner.hosts.fingerprint import Fingerprint, fingerprint, fingerprint_of
from tfstage.planner.hosts.losses import Loss
from tfstage.planner.hosts.managed import Managed, identity_of, is_the_systems, sample_of
from tfstage.remains import Claim, Fate, Known, Live, LiveClaim, Remains, Volume


class AccessRoute(NamedTuple):
    """A provider through which a cluster may be reached."""

    root: str
    provider: str
    label: str
    sample: Sequence[Known]  # of the provider's objects
    reaches_own_host: bool
    is_certain: bool  # its hosts are certain, and the round loses every one of them


@dataclass
class ClusterToScan:
    """A live cluster that a round loses."""

    loss: Loss
    routes: Sequence[AccessRoute]
    is_emptied: bool  # its contents are destroyed first
    keeps_load_balancers: bool
    states: Sequence[Inventory]  # of every root
    stays: bool = False  # It is parked, and another run deletes it.

    @property
    def host(self) -> Instance:
        return self.loss.own.stored.objects[self.loss.host]

    @property
    def is_to_be_freed(self) -> bool:
        return not (self.keeps_load_balancers or self.stays)

    @cached_property
    def fingerprint(self) -> Fingerprint:
        return fingerprint_of(self.host)

    @property
    def successor(self) -> Instance | None:
        return self.loss.own.stored.objects.get(self.loss.home) if self.loss.is_retiring else None

    @cached_property
    def going(self) -> Managed:
        return Managed(instance for part in self.loss.parts for instance in part.contents)

    def is_reached(self, route: AccessRoute, seen: Fingerprint, *, has_a_stored_object: bool) -> bool:
        """Whether the other end of a route is this cluster.

        A stored object alone does not show that: a provider with two possible hosts finds its objects in the
        one that stays, too.
        """
        if self.loss.is_retiring:
            new = fingerprint_of(self.successor) if self.successor else fingerprint("", (), "")
            by_address = seen.shares_an_address(self.fingerprint) and not seen.shares_an_address(new)
            return by_address or (seen.matches(self.fingerprint) and not seen.matches(new))
        others = (i for i in self.loss.own.stored.objects.values() if host_type(i.address.type))
        if not seen.shares_an_address(self.fingerprint) and any(
            seen.shares_an_address(fingerprint_of(i)) for i in others
        ):
            return False
        by_other_signs = has_a_stored_object or (route.reaches_own_host and not self.fingerprint.servers)
        return seen.matches(self.fingerprint) or (by_other_signs and not self.fingerprint.complete)

    def is_proved(self, route: AccessRoute, seen: Fingerprint) -> bool:
        """Whether the cluster at the other end surely goes. A script that stands for a host may make none."""
        if seen.matches(self.fingerprint):
            return route.is_certain or self.loss.is_retiring or host_type(self.loss.host.type) is not None
        return route.is_certain and not self.fingerprint.servers

    def unmanaged(self, objects: Sequence[Live]) -> list[Live]:
        """The objects that no state manages, and that are no add-ons of the cloud's."""
        anywhere = Managed(instance for stored in self.states for instance in stored.objects.values())
        return [live for live in objects if not (anywhere.has(live) or live.is_addon)]

    def releases_behind(self, objects: Sequence[Live]) -> Iterator[tuple[str, Address]]:
        """The releases that these objects belong to, each with the name of the root that manages it."""
        releases = {release for live in objects for release in live.releases}
        for part in () if self.loss.is_retiring else self.loss.parts:
            for instance in part.contents:
                found = identity_of(instance)
                if found and found.kind == "release" and (found.namespace, found.name) in releases:
                    yield part.root, instance.address

    def is_deleted(self, live: Live) -> bool:
        """Whether the engine deletes an object before the cluster goes."""
        return self.is_emptied and self.going.has(live) and not live.kept_by_helm


class ClusterContents(NamedTuple):
    """What a scan has found in a cluster."""

    fronts: Sequence[Live] | None = ()  # all that makes a load balancer; None if tfstage could not get in
    workloads: Sequence[Live] = ()
    namespaces: Sequence[Live] = ()
    claims: Sequence[LiveClaim] = ()
    unseen: Sequence[str] = ()
    is_proved: bool = False
    lets_nobody_in: bool = False  # It has rejected the credentials of each of its providers.


class Scan(NamedTuple):
    """A cluster that the run has looked into, and what of it will not come back."""

    cluster: ClusterToScan
    remains: Remains
    leak: Literal["", "unseen", "unproved"] = ""  # why a cluster that still works cannot be freed


def clusters_to_scan(
    losses: Sequence[Loss], consent: Consent, states: Sequence[Inventory], *, retires: bool = True
) -> Iterator[ClusterToScan]:
    """The live clusters among these losses. `retires` says that the run deletes those that it parks."""
    asked, lost = set[tuple[str, str]](), {loss.host for loss in losses}
    for loss in losses:
        if not (loss.live and loss.noun == "cluster"):
            continue
        routes = sorted(_routes(loss, lost), key=lambda route: not route.is_certain)
        providers = {(route.root, route.provider) for route in routes}
        if host_type(loss.host.type) or not providers <= asked:  # one provider's machines are one cluster
            asked |= providers
            drains = wants_drain(loss, consent) and not (loss.parked or loss.stranded or loss.is_retiring)
            yield ClusterToScan(
                loss, routes, drains, consent.keep_load_balancers, states, loss.parked and not retires
            )


def _routes(loss: Loss, lost: Set[Address]) -> Iterator[AccessRoute]:
    for part in loss.parts:
        stored, topology = part.stored, part.stored.topology
        links = topology.links.items() if part is loss.own else ()
        linked = {name: link for name, link in links if any(host.matches(loss.home) for host in link.hosts)}
        for name in sorted(
            {*linked, *(stored.provider(i).name for i in part.contents)} & topology.graph.nodes.keys()
        ):
            own = [instance for instance in part.contents if stored.provider(instance).name == name]
            if not (can_be_asked(topology.graph.nodes[name].type) and (own or not loss.population)):
                continue
            certain = not any(i.address in part.unsure or is_guessed(stored, i) for i in own)
            if link := linked.get(name):
                certain &= link.certain and all(
                    i.address in lost for h in link.hosts for i in stored.matching(h)
                )
            yield AccessRoute(
                part.root,
                name,
                provider_label(topology.graph.nodes[name]),
                sample_of(own),
                name in linked and reaches_own_host(topology, name),
                certain,
            )


def remains_of(cluster: ClusterToScan, found: ClusterContents) -> Remains:
    deletes = found.is_proved and cluster.is_to_be_freed
    emptied = {live.identity.name for live in found.namespaces if cluster.is_deleted(live)}

    def goes(live: Live) -> bool:
        return cluster.is_deleted(live) or live.identity.namespace in emptied

    claims = (_claim(claim, _fate(cluster, claim, is_deleted=goes(claim.live))) for claim in found.claims)
    workloads = cluster.unmanaged(found.workloads)
    return Remains(
        str(cluster.loss.host),
        list(found.unseen),
        sorted(claims, key=lambda claim: (claim.namespace, claim.name)),
        sorted(live.identity for live in cluster.unmanaged(found.fronts or ())),
        sorted(live.identity for live in workloads if not (live.has_hidden_owner or is_the_systems(live))),
        deletes,
        sum(not (deletes or cluster.stays or live.is_addon or goes(live)) for live in found.fronts or ()),
    )


def _claim(claim: LiveClaim, fate: Fate) -> Claim:
    return Claim(claim.live.identity.namespace, claim.live.identity.name, claim.size, claim.volume.disk, fate)


def _fate(cluster: ClusterToScan, claim: LiveClaim, *, is_deleted: bool) -> Fate:
    volume = claim.volume
    if not volume.disk:
        return "no_disk"
    if is_node_disk(volume.driver) or _goes_with(cluster.host, volume) or (is_deleted and volume.reclaimed):
        return "deleted"
    return "left" if is_cloud_disk(volume.driver) else "unknown"


def _goes_with(host: Instance, volume: Volume) -> bool:
    """Whether the cloud deletes a disk together with its cluster."""
    known = host_type(host.address.type)
    takes = attribute(host, known.takes_disks) if known and known.takes_disks else None
    if not isinstance(takes, str):
        return bool(takes)
    # A disk's ID has its resource group between slashes. That of a share starts with it, or with nothing if
    # it is the nodes' own.
    group, disk = takes.rstrip("/").rpartition("/")[2].lower(), volume.disk.lower()
    return f"/{group}/" in disk or disk.startswith((f"{group}#", "#"))

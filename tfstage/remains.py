"""What is inside a cluster: as its API shows it, and as a report tells what will not come back."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal, NamedTuple

from msgspec import Struct, structs

Release = tuple[str, str]  # a Helm release's namespace and name
FRONTS = ("Service", "Ingress", "Gateway")  # the kinds that make load balancers in a cloud
Fate = Literal["deleted", "left", "unknown", "no_disk"]


class ClusterObject(Struct, frozen=True, order=True):
    """One object in a cluster."""

    kind: str
    namespace: str
    name: str

    def __str__(self) -> str:
        return f"{self.kind} {self.namespace}{'/' if self.namespace else ''}{self.name}"


class ChartObject(Struct, frozen=True):
    """What the change of a Helm release does to one object."""

    kind: str
    namespace: str
    name: str
    action: Literal["create", "update", "replace", "delete"]
    size: str = ""  # of a claim or a volume
    is_lost: bool = False  # Its data or its address goes, and does not come back.
    diff: tuple[str, ...] = ()
    before: Any = None  # These two have the public part of the object.
    after: Any = None
    for_policy: dict[str, Any] = {}  # The real namespace, name, before and after. They are never stored.

    def __str__(self) -> str:
        return (
            f"{ClusterObject(self.kind, self.namespace, self.name)}{f' ({self.size})' if self.size else ''}"
        )

    def masked(self, mask: Callable[[str], str]) -> "ChartObject":
        diff = tuple(map(mask, self.diff))
        return structs.replace(self, namespace=mask(self.namespace), name=mask(self.name), diff=diff)

    def to_store(self, *, with_values: bool) -> "ChartObject":
        stored = structs.replace(self, for_policy={})
        return stored if with_values else structs.replace(stored, diff=(), before=None, after=None)


Charts = Mapping[str, Sequence[ChartObject]]  # by the address of the release


class Known(NamedTuple):
    """An object in a cluster as a state has it."""

    identity: ClusterObject  # Its kind is in lower case, and is "release" for one of Helm's.
    group: str | None = None  # of the API; None for one of Kubernetes' own
    uid: str = ""
    provider_key: str = ""  # such as `["eu"]`, where OpenTofu's provider has for_each
    made_before: float = 0.0  # where there is no UID: a time after which it cannot have been created


class Live(NamedTuple):
    """A load balancer, an ingress, a gateway, a workload, a claim or a namespace that is there now."""

    identity: ClusterObject
    uid: str
    path: str = ""  # in the API
    owners: tuple[ClusterObject, ...] = ()  # its owner, that one's, and so on
    releases: tuple[Release, ...] = ()  # that it or one of those belongs to
    is_addon: bool = False  # the cloud's add-on manager keeps it
    is_going: bool = False
    kept_by_helm: bool = False  # an uninstall leaves it
    has_hidden_owner: bool = False


class Volume(NamedTuple):
    """What a claim is bound to."""

    disk: str  # the cloud's ID, else the volume's name; empty if there is none
    reclaimed: bool = False  # deleting the claim is known to delete the disk
    driver: str = ""  # the CSI driver, or else the kind of source, such as "hostPath"
    size: str = ""


class LiveClaim(NamedTuple):
    live: Live
    size: str
    volume: Volume


class Stuck(NamedTuple):
    """An object that is being deleted, and waits for finalizers."""

    identity: ClusterObject
    resource: str  # as kubectl takes it, such as widgets.example.com
    finalizers: tuple[str, ...]
    release: Release | None


class Claim(Struct, frozen=True):
    """A volume claim and what becomes of its disk or, without a namespace, a volume that has no claim."""

    namespace: str
    name: str
    size: str
    disk: str
    fate: Fate


class Remains(Struct):
    """What a live cluster holds that no apply brings back. An empty list proves nothing beside `unseen`."""

    host: str
    unseen: list[str] = []  # what could not be looked at, and why
    claims: list[Claim] = []
    # These two have only what Terraform does not manage. Ingresses and gateways count as load balancers.
    load_balancers: list[ClusterObject] = []
    workloads: list[ClusterObject] = []
    deletes_load_balancers: bool = False  # before the cluster goes
    leaked_load_balancers: int = 0  # managed ones too


def deleted_first(clusters: Iterable[Remains]) -> list[ClusterObject]:
    return [one for remains in clusters if remains.deletes_load_balancers for one in remains.load_balancers]

"""Which objects the change of a release creates, changes and deletes, and which of those are a loss."""

import json
import re
from collections.abc import Sequence

from msgspec import structs

from tfstage.changes import Action
from tfstage.engine.plan import dig
from tfstage.planner.charts.diff import diff_of
from tfstage.planner.charts.manifests import Identity, Manifest, Revision
from tfstage.planner.charts.public import Public
from tfstage.planner.charts.secrecy import Secrecy, without_secret_data
from tfstage.remains import FRONTS, ChartObject

_HOLD_DATA = ("PersistentVolumeClaim", "PersistentVolume", "Namespace", "CustomResourceDefinition")
_WORKLOADS = ("Deployment", "StatefulSet", "DaemonSet", "CronJob")
_MOST_DIFF_LINES = 300  # for one release. The objects after that are only named.


def changed_objects(
    action: Action, before: Revision, after: Revision, templated: Sequence[Manifest]
) -> list[ChartObject]:
    """What an update, a replacement or a deletion does. The losses come first.

    `templated` is what the chart renders without its secrets, on both sides of the change.
    """
    old, new = before.objects or {}, {} if action == "delete" else after.objects or {}
    secrecy = Secrecy([before, after], [*old.values(), *new.values(), *templated])
    public, found, room = Public(templated, before), [], _MOST_DIFF_LINES
    for identity in sorted(old | new, key=lambda one: (one[1] not in _WORKLOADS, one[1:])):
        if one := _change_of(
            identity,
            old.get(identity),
            new.get(identity),
            secrecy,
            public,
            is_uninstalled=action != "update",
        ):
            room -= len(one.diff)
            found.append(one if room >= 0 else structs.replace(one, diff=()))
    return sorted(found, key=lambda one: not one.is_lost)


def _change_of(
    identity: Identity,
    old: Manifest | None,
    new: Manifest | None,
    secrecy: Secrecy,
    public: Public,
    *,
    is_uninstalled: bool,
) -> ChartObject | None:
    policy = dig(old, ["metadata", "annotations", "helm.sh/resource-policy"])
    is_kept = (str(policy).strip().lower() if is_uninstalled else policy) == "keep"  # as Helm reads it
    goes = bool(old) and (is_uninstalled or not new) and not is_kept
    if not goes and new in (old, None):
        return None
    _, kind, namespace, name = identity
    spec = dig(old if goes else new, ["spec"])
    size = dig(spec, ["resources", "requests", "storage"]) or dig(spec, ["capacity", "storage"]) or ""
    takes_claims = dig(spec, ["persistentVolumeClaimRetentionPolicy", "whenDeleted"]) == "Delete"
    was_a_front = _makes_a_load_balancer(old)
    before, after = without_secret_data(old), without_secret_data(new)
    return ChartObject(
        kind,
        _on_one_line(secrecy.name(namespace)),
        _on_one_line(secrecy.name(name)),
        ("replace" if new else "delete") if goes else ("update" if old else "create"),
        str(size) if re.fullmatch(r"[\d.]+\w{0,2}", secrecy.name(str(size))) else "",
        (goes and (kind in _HOLD_DATA or takes_claims or was_a_front))
        or (was_a_front and not _makes_a_load_balancer(new)),
        diff_of(old, new, secrecy, public) if new else (),
        before and public.part_of(secrecy.masked_object(before)),
        after and public.part_of(secrecy.masked_object(after)),
        {"namespace": namespace, "name": name, "before": before, "after": after},
    )


def _makes_a_load_balancer(manifest: Manifest | None) -> bool:
    kind = dig(manifest, ["kind"])
    return kind in FRONTS and (kind != "Service" or dig(manifest, ["spec", "type"]) == "LoadBalancer")


def _on_one_line(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)[1:-1]

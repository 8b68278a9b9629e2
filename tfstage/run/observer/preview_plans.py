"""The plans that a root's preview was made of."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import msgspec
from msgspec.structs import replace

from tfstage.changes import Item, Stage
from tfstage.engine.client import Planned, as_planned
from tfstage.engine.plan import Change
from tfstage.graph.address import parse_address
from tfstage.planner.review.holding import Reviewed
from tfstage.planner.review.variation import moves_between
from tfstage.planner.round import Round
from tfstage.planner.schedule.preview_table import ROLES, Role, Sources
from tfstage.report.formats.plan_json import whole_plan
from tfstage.report.terminal import diff, text


@dataclass
class PreviewPlans:
    """Each view of these plans costs an engine call, so none is made until it is asked for."""

    plans: Mapping[Role, Planned]
    sources: Sources | None  # None if the preview showed no values
    whole: bool = False  # the first stage's plan is the whole run
    _diffs: dict[Role, dict[str, str]] = field(default_factory=dict, init=False)

    def changes(self) -> dict[str, tuple[Role, Change]]:
        """What the preview has for each object, and from which plan. A tear-down's plan sets no values."""
        found: dict[str, tuple[Role, Change]] = {}
        for role, planned in self._prefetched().items():
            if planned.request.mode != "normal":
                continue
            for change in planned.json.resource_changes:
                if change.mode == "managed" and not change.deposed and self.trusts(role, change.address):
                    found[change.address] = role, change
        return found

    def reviewed(self) -> Reviewed | None:
        if not self.sources:
            return None
        return Reviewed(
            {address: change for address, (_, change) in self.changes().items()},
            self.sources.unsure,
            moves_between(self.sources.places, _places(self.plans)),
        )

    def as_json(self, preview: Sequence[Stage]) -> dict[str, Any]:
        """The whole run as one plan in the engine's own format."""
        plans = {role: msgspec.json.decode(p.document()) for role, p in self._prefetched().items()}
        return whole_plan(preview, plans, self.trusts, self._is_rebuilt_in_place)

    def diff(self, item: Item, role: Role) -> str:
        """The engine's diff of an item in the plan with this role, or "" if that plan has none."""
        if role not in self._diffs:
            self._diffs[role] = diff.by_object(self.plans[role].text)
        part = self._diffs[role].get(item.address, "")
        as_planned = item.action not in ("create", "recreate", "rerun") or not part
        remark = f"\n  # ({item.reason})" if item.action == "create" and item.reason else ""
        part = part.replace("\n-/+ ", "\n+/- ", 1) if remark else part  # it comes beside the old one
        if item.action == "replace" and self._is_rebuilt_in_place(item.address):
            part = part.replace("\n+/- ", "\n-/+ ", 1)
        return part if as_planned else diff.retitled(part, f"{item.address} {text.fate_of(item)}{remark}")

    def trusts(self, role: str, address: str) -> bool:
        tears_down = role == "first" and self.plans["first"].request.mode == "destroy"
        return tears_down or not self.sources or self.sources.trusts(role, address)

    def _is_rebuilt_in_place(self, address: str) -> bool:
        return bool(self.sources and parse_address(address).block in self.sources.rebuilt_in_place)

    def _prefetched(self) -> dict[Role, Planned]:
        for planned in self.plans.values():
            planned.prefetch(json=True)
        return {role: self.plans[role] for role in ROLES if role in self.plans}


def plans_behind(round_: Round) -> PreviewPlans:
    written = {role: as_planned(plan) for role, plan in round_.plans.items() if plan.written}
    sources = replace(round_.schedule.sources, places=_places(written))
    return PreviewPlans(written, sources, round_.schedule.single and "first" in written)


def _places(plans: Mapping[Role, Planned]) -> tuple[str, ...]:
    """The folders of this run's checkout. A saved plan is read by this run's engine too."""
    return plans["probe"].engine.places if "probe" in plans else ()

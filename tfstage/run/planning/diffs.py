"""Gives a root's preview the engine's own diffs, each object's from the plan that knows it best."""

from collections.abc import Iterable

from tfstage.changes import Item, address_of, is_deposed
from tfstage.graph.address import parse_address
from tfstage.planner.review.causes import code_changes, drift_behind
from tfstage.planner.stages.foresight import Role
from tfstage.run.planning.round import Round


class Diffs:
    """Each plan's text costs an engine call, so only those are read that have something to show."""

    def __init__(self, round_: Round) -> None:
        self._round, self._previewed = round_, round_.previewed
        self._plans = self._previewed.plans

    def of(self, items: Iterable[Item]) -> str:
        shown = [(item, role) for item in items if (role := self._role(item))]
        for _, role in shown:
            self._plans[role].prefetch(json=False)
        return "\n\n".join(filter(None, (self._previewed.diff(item, role) for item, role in shown)))

    def drift(self, items: Iterable[Item]) -> dict[str, str]:
        """What was done outside to each of these objects, where that is why it changes."""
        found, inputs = {}, self._round.inputs
        wanted = {item.address for item in items if item.action in ("create", "update", "replace")}
        for role, planned in self._plans.items():
            suspects = {a for a in wanted & planned.log.drifted if self._round.plan.sources.trusts(role, a)}
            changes = {change.address: change for change in planned.json.resource_changes} if suspects else {}
            for drift in planned.json.resource_drift if suspects else ():
                if drift.address in suspects & changes.keys():
                    found[drift.address] = drift_behind(changes[drift.address], drift, inputs.graph)
        lost = {address for loss in self._round.losses for address in loss.takes(inputs.root) - {loss.host}}
        return {
            address: what for address, what in found.items() if what and parse_address(address) not in lost
        }

    def _role(self, item: Item) -> Role | None:
        """None where the list of names says as much, as for an object that comes back as it was."""
        sources, inputs, address = self._round.plan.sources, self._round.inputs, address_of(item)
        role = sources.roles.get(str(address)) if address.block in sources.deferred else "probe"
        if not role or item.action == "unknown" or inputs.request.mode != "normal":
            return None
        if is_deposed(item):
            return role
        pinned = inputs.pinned.seen if inputs.pinned else None
        seen = {"probe": inputs.probe, "lookahead": inputs.lookahead, "pinned": pinned}[role]
        change = seen.changes.get(address) if seen else None
        if not change or (change.action == "delete") != (item.action == "delete"):
            return None
        return (
            role if item.action not in ("recreate", "rerun") or code_changes(change, inputs.graph) else None
        )

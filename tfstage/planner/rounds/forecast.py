"""A middle stage can be planned by target at once, so that it needs no probe of the whole root."""

from collections.abc import Sequence, Set
from typing import NamedTuple

from tfstage.changes import DESTRUCTIVE, Item, Stage, address_of
from tfstage.graph.model import Kind
from tfstage.planner.facts.facts import Facts
from tfstage.planner.schedule.repair import leaves_a_stop
from tfstage.planner.schedule.steps import EditStep, Schedule
from tfstage.planner.schedule.targets import batches

_PLANNED = (Kind.RESOURCE, Kind.DATA)


class Forecast(NamedTuple):
    """What the last round expected of the rest of the run, and of its next stage."""

    in_play: Set[str]  # the blocks that the rest of the run may concern
    targets: tuple[str, ...] = ()  # of the stage itself, if it only builds
    later: Sequence[Stage] = ()  # the stages after that one

    @property
    def waiting(self) -> dict[str, str]:
        """The blocks of the later stages, each with the reason."""
        return {address_of(item).block: stage.waits_for for stage in self.later for item in stage.items}


def forecast(facts: Facts, schedule: Schedule) -> Forecast | None:
    """Foresee the next round, unless that is the last one, which is planned from the whole root."""
    if not schedule.later or schedule.final or facts.narrowed or facts.request.mode != "normal":
        return None
    if len(schedule.later) == 1:
        return Forecast(_in_play(facts, schedule)) if leaves_a_stop(facts, schedule) else None
    (coming, *rest), nodes = schedule.later, facts.graph.nodes.values()
    found = Forecast(_in_play(facts, schedule))
    if any(node.triggers for node in nodes):
        return found
    if any(i.action == "rerun" for i in coming.items) and any(n.create_before_destroy for n in nodes):
        return found  # the stage's own plan does not tell what inherits that
    built = [item for item in coming.items if item.action in ("create", "recreate", "rerun")]
    blocks = {address_of(item).block for item in built}
    if not all(item.address in blocks for item in set(coming.items).difference(built)):
        return found
    targets, *overflow = batches(dict.fromkeys(item.address for item in coming.items))
    return found if overflow else found._replace(targets=targets, later=rest)


def _in_play(facts: Facts, schedule: Schedule) -> set[str]:
    """What changes or waits, and all that depends on that in the files or in the state."""
    graph, stored = facts.graph, facts.stored
    blocks = {address.block for address, _ in facts.probe.pending}
    blocks |= {address_of(item).block for stage in schedule.later for item in stage.items}
    blocks |= graph.downstream([*blocks, *schedule.blockers])
    blocks |= {instance.address.block for instance in stored.dependents(blocks)}
    return {name for name in blocks if name not in graph.nodes or graph.nodes[name].kind in _PLANNED}


def is_as_forecast(expected: Forecast, schedule: Schedule, probed: Sequence[Item]) -> bool:
    """Whether the planner, given only the targeted plan, makes exactly that plan the round's one step."""
    step, *others = schedule.steps
    if isinstance(step, EditStep):
        return False
    same = {item.address for item in step.items} == {item.address for item in probed}
    destroys = any(item.action in DESTRUCTIVE and item.address not in expected.targets for item in probed)
    unusual = others or step.plans_after_an_edit or schedule.losses or destroys
    return same and not unusual and schedule.blockers.keys() == expected.waiting.keys()

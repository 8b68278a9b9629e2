"""A host whose successor needs its name is deleted first, although it inherits create_before_destroy.

The engine passes that setting on only within one plan. So the blocks that set it wait for a later stage.
"""

from collections.abc import Sequence

from tfstage.catalog.hosts import host_type
from tfstage.errors import Refused
from tfstage.planner.facts.connections import name_of
from tfstage.planner.facts.inputs import PlanningInputs
from tfstage.planner.hosts.losses import Loss
from tfstage.planner.hosts.parked import attached_to


def waiting_for_rebuild(inputs: PlanningInputs, losses: Sequence[Loss]) -> dict[str, str]:
    """The blocks that must stay out of the stage that rebuilds such a host, with the reason."""
    graph, found = inputs.graph, dict[str, str]()
    for loss in losses:
        if not loss.name_is_taken:
            continue
        _refuse_own_setting(inputs, loss)
        donors = {
            name for name in graph.downstream([loss.host.block]) if graph.nodes[name].create_before_destroy
        }
        # A node pool that refers to the host by name shows no change, although it cannot outlive the host.
        attached = attached_to(inputs.stored, [loss.host])
        unchanged = {
            address.block for address in attached if inputs.probe.action(address) in ("no-op", "update")
        }
        found |= dict.fromkeys(donors | unchanged, f"the old {loss.noun} must give up its name first")
    return found


def _refuse_own_setting(inputs: PlanningInputs, loss: Loss) -> None:
    node, known = inputs.graph.nodes[loss.host.block], host_type(loss.host.type)
    if known and node.create_before_destroy:
        raise Refused(
            f"The successor of {loss.host} cannot have its name while it exists",
            f"{name_of(node)}, has create_before_destroy. But its `{known.unique[0]}` stays the same, and no "
            f"two can share that.\n\nFor a replacement with no gap, change `{known.unique[0]}` too. To "
            f"delete the old {loss.noun} first, remove create_before_destroy.",
        )

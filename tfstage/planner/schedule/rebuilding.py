"""A host whose successor needs its name is deleted first, although it inherits create_before_destroy.

The engine passes that setting on only within one plan. So the blocks that set it wait for a later stage.
"""

from collections.abc import Sequence, Set

from tfstage.catalog.hosts import host_type, is_attached
from tfstage.errors import Refused
from tfstage.planner.facts.facts import Facts
from tfstage.planner.facts.unsettled import name_of
from tfstage.planner.hosts.losses import Loss
from tfstage.planner.hosts.parked import attached_to, can_exist_beside


def rebuilt_in_place(facts: Facts, losses: Sequence[Loss]) -> set[str]:
    """The blocks that are rebuilt under their own name, with all behind those.

    They are the hosts whose successor needs their name, and what those stand on that keeps its name too.
    """
    graph, hosts = facts.graph, [loss.host for loss in losses if loss.name_is_taken]
    if not hosts:
        return set()
    below = graph.upstream(address.block for address in (*hosts, *attached_to(facts.stored, hosts)))
    same_name = (
        address.block
        for address, change in facts.probe.pending
        if address.block in below
        and change.creates_first
        and not graph.nodes[address.block].create_before_destroy
        if not can_exist_beside(change, lambda _: True)
    )
    return graph.downstream([*(host.block for host in hosts), *same_name])


def waiting_for_rebuild(facts: Facts, losses: Sequence[Loss]) -> dict[str, str]:
    """The blocks that must stay out of the stage that rebuilds a host under its name, with the reason."""
    graph, rebuilt, found = facts.graph, rebuilt_in_place(facts, losses), dict[str, str]()
    donors = {name for name in rebuilt if graph.nodes[name].create_before_destroy}
    for loss in losses:
        why = f"the old {loss.noun} must give up its name first"
        if loss.name_is_taken:
            _refuse_own_setting(facts, loss)
            _refuse_deposed(facts, loss)
            _refuse_another_gap(facts, loss, losses, rebuilt - graph.downstream(donors))
            found |= dict.fromkeys(donors, why)
        # A node pool that refers to its cluster by name shows no change, although it cannot outlive that.
        is_deleted_first = loss.how == "replaced" and not loss.creates_first
        if loss.name_is_taken or (is_deleted_first and loss.noun == "cluster"):
            attached = attached_to(facts.stored, [loss.host])
            found |= {a.block: why for a in attached if facts.probe.action(a) in ("no-op", "update")}
    return found


def _refuse_own_setting(facts: Facts, loss: Loss) -> None:
    node, known = facts.graph.nodes[loss.host.block], host_type(loss.host.type)
    if known and node.create_before_destroy:
        raise Refused(
            f"The successor of {loss.host} cannot have its name while it exists",
            f"{name_of(node)}, has create_before_destroy. But its `{known.unique[0]}` stays the same, and no "
            f"two can share that.\n\nFor a replacement with no gap, change `{known.unique[0]}` too. To "
            f"delete the old {loss.noun} first, remove create_before_destroy.",
        )


def _refuse_deposed(facts: Facts, loss: Loss) -> None:
    """Raise if something that is attached to a host has a deposed object.

    Only a plan of its own block deletes a deposed node pool, and the host cannot go before it.
    """
    behind = facts.graph.downstream([loss.host.block])
    for address, _ in facts.state.deposed():
        if is_attached(address.type) and address.block in behind:
            raise Refused(
                f"{loss.host} cannot be rebuilt while {address} has a deposed object",
                f"A replacement of that has not finished. First apply a configuration that keeps the "
                f"{loss.noun}, and untaint that if it is tainted. Or give the {loss.noun} a new name.",
            )


def _refuse_another_gap(facts: Facts, loss: Loss, losses: Sequence[Loss], heirs: Set[str]) -> None:
    """Raise if a cluster or a database among `heirs` would lose create_before_destroy unannounced.

    `heirs` are the blocks that lose that setting.
    """
    guarded = {other.host for other in losses if other.name_is_taken or other.population}
    for address, change in facts.probe.pending:
        if (
            change.creates_first
            and host_type(address.type)
            and address.block in heirs
            and address not in guarded
        ):
            raise Refused(
                f"{address} would lose create_before_destroy",
                f"{loss.host} is deleted first, since its successor needs its name, and this would be too."
                "\n\nReplace the two in separate runs.",
            )

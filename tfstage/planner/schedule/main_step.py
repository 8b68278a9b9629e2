"""The main step of a round of `apply`: a targeted one for a selection, or the last."""

from collections.abc import Iterable, Set

from tfstage.changes import Item, address_of, deposed_item
from tfstage.engine.request import Request
from tfstage.engine.state_edit import StateEdit
from tfstage.graph.address import Address
from tfstage.planner.configuration.topology import layer_name
from tfstage.planner.facts.facts import Facts
from tfstage.planner.facts.inventory import Inventory
from tfstage.planner.facts.observation import item_of, items_of_plan, reason_of
from tfstage.planner.facts.phase import Phase
from tfstage.planner.facts.placement import provider_key
from tfstage.planner.schedule.completion import donors_for
from tfstage.planner.schedule.order import Entry, OnePass
from tfstage.planner.schedule.phases import Phases, deletion_of
from tfstage.planner.schedule.repetition import repeated_blocks
from tfstage.planner.schedule.selection import Selection
from tfstage.planner.schedule.steps import EditStep, PlanStep, Step
from tfstage.planner.schedule.targets import batches, needs_moves_first


def targeted_step(order: OnePass, phases: Phases, selection: Selection) -> PlanStep:
    facts, old = order.facts, dict(selection.parks)
    items = []
    for address, change in selection.now:
        if old.get(address) is not change:
            items.append(item_of(change))
        elif change.action == "replace":
            items.append(Item(str(address), "create", _beside_the_old(reason_of(change))))
    # The create of a parked object's successor fires no replace_triggered_by.
    fired = [str(a) for a, c in selection.now if old and c.action_reason == "replace_by_triggers"]
    replaces = tuple(dict.fromkeys([*facts.request.replaces, *fired]))
    parks = [*old, *selection.lifted]
    # With create_before_destroy, a lifted object would pass that on to the host that it must go before.
    created_first = {a: False for a in selection.lifted if a not in order.enclosed}
    created_first |= {address: True for address, change in old.items() if change.creates_first}
    staying = {address.block for address in (*facts.stored.parked, *(a.parked for a in old))}
    is_the_switch = {phases.of(address, change.action) for address, change in selection.now} == {Phase.SWITCH}
    return PlanStep(
        facts.root,
        "switch-over" if is_the_switch else _name(order, items),
        Request(targets=selection.targets, replaces=replaces, refresh=facts.request.refresh),
        items,
        moves_first=needs_moves_first(facts.stored, selection.targets, parks),
        edit=StateEdit(
            parks=parks, created_first=created_first, providers=_new_providers(facts.stored, parks)
        ),
        deferred=frozenset(
            {*order.deferred, *staying, *phases.routers_that_wait}
            - {a.parked.block for a in selection.lifted}
        ),
    )


def last_steps(order: OnePass, phases: Phases) -> tuple[Selection, list[Step]]:
    """The selection and the steps of the last stage.

    They are the user's own plan, unless that would delete a host that is to stay, or change an object again.
    """
    facts = order.facts
    if phases.stops_early:
        later = order.pulling_in(order.blocks) | order.deferred
        # A targeted plan leaves out some outputs, and any other would evaluate those that read what waits.
        outputs = {
            n: new for n, new in facts.probe.plan.known_outputs().items() if f"output.{n}" not in later
        }
        step = EditStep(
            facts.root, "outputs", "outputs", StateEdit(outputs=outputs | facts.probe.plan.removed_outputs())
        )
        return Selection([], order.ready, later=order.blocks), [step]
    again = repeated_blocks(order)
    due = [entry for entry in order.ready if entry[0].block not in again]
    only_old = bool(due) and all(address.block in facts.stored.parked_blocks for address, _ in due)
    name = "old objects" if only_old else _name(order, (item_of(change) for _, change in due))
    targets = _leaving_out(order, due, again) if again else None
    if targets is None:
        items = _as_old_objects(facts.stored, items_of_plan(facts.probe.plan))
        return Selection(order.ready), [PlanStep(facts.root, name, facts.request, items)]
    request = facts.request._replace(targets=targets, excludes=())
    rest = PlanStep(facts.root, name, request, _as_old_objects(facts.stored, (item_of(c) for _, c in due)))
    outputs_too = facts.request._replace(mode="refresh-only", replaces=(), refresh=True)
    steps: list[Step] = [*([rest] if due else []), PlanStep(facts.root, "outputs", outputs_too, [])]
    # Terraform drops an output that has left the files only in a whole apply.
    if removed := facts.probe.plan.removed_outputs():
        steps.append(EditStep(facts.root, "outputs", "outputs", StateEdit(outputs=removed)))
    return Selection(due), steps


def _leaving_out(order: OnePass, due: list[Entry], again: Set[str]) -> tuple[str, ...] | None:
    """Targets that make the due changes and skip some of `again`. None if the whole plan must be used."""
    blocks = order.pulled_in(address.block for address, _ in due)
    donors = donors_for(order, due, blocks, order.donors)
    if again <= blocks | order.pulled_in(donors):
        return None
    wanted = [
        *(address for address, _ in due),
        *(a for block in sorted(donors) for a in order.targets_for(block)),
    ]
    wanted += (end for move in order.facts.stored.moves.items() for end in move)
    parts = list(batches(dict.fromkeys(map(str, wanted))))
    if len(parts) > 1:
        return None
    return parts[0] if parts else ()


def leftover_steps(facts: Facts, main: PlanStep) -> list[Step]:
    """The step that deletes the unfinished successors of what `main` parks, if there are any.

    Such a successor goes before the next try, which may need its name.
    """
    stored = facts.stored
    found = [
        (a, key)
        for a, key in facts.state.deposed()
        if a.unparked in main.edit.parks and a in stored.journal.leftovers
    ]
    targets = tuple(dict.fromkeys(str(address) for address, _ in found))
    step = PlanStep(
        facts.root,
        "leftovers",
        Request(targets=targets),
        [deposed_item(address, key) for address, key in found],
        moves_first=needs_moves_first(stored, targets),
        limit=frozenset(address for address, _ in found),
    )
    return [step] if found else []


def _as_old_objects(stored: Inventory, items: Iterable[Item]) -> list[Item]:
    """Give each parked object its own reason. The engine's is that it is not in the configuration."""
    parked = {str(address): address for address in stored.parked}
    return [deletion_of(stored, parked[item.address]) if item.address in parked else item for item in items]


def _new_providers(stored: Inventory, parks: Iterable[Address]) -> dict[Address, str]:
    """The provider address for each of these objects whose stored one has been renamed.

    A parked object has no block, so the engine would look for the provider that the state names.
    """
    found, nodes = {}, stored.topology.graph.nodes
    for instance in (stored.objects[address] for address in parks if address.block in nodes):
        if stored.topology.provider_of(instance.provider).name not in nodes and not provider_key(instance):
            module, _, name = stored.provider(instance).name.rpartition("provider.")
            source, alias = (
                instance.provider.split('provider["')[-1].partition('"')[0],
                name.partition(".")[2],
            )
            found[instance.address] = f'{module}provider["{source}"]{"." if alias else ""}{alias}'
    return found


def _beside_the_old(reason: str) -> str:
    return "; ".join(filter(None, [reason, "the old one stays until the last stage"]))


def _name(order: OnePass, items: Iterable[Item]) -> str:
    """Name a stage by its innermost layer.

    What is behind a provider only through an empty block does not count.
    """
    blocks = {address_of(item).block for item in items} - order.facts.graph.downstream(order.deferred)
    return layer_name(max((order.facts.topology.depths.get(block, 0) for block in blocks), default=0))

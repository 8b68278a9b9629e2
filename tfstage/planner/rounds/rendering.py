"""Has the Helm provider render the releases that a preview changes. That informs, and never stops a run."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from typing import Any, NamedTuple

from tfstage.catalog.hosts import is_relay
from tfstage.catalog.signatures import Cause
from tfstage.changes import Item, Problem, address_of, is_deposed
from tfstage.engine.events import Diagnostic
from tfstage.engine.plan import Change, decode, dig
from tfstage.engine.plan_file import EngineFailed, PlanFile
from tfstage.graph.address import Address
from tfstage.planner.charts.manifests import (
    RELEASE_INPUTS,
    Manifest,
    Revision,
    before_and_after,
    templated_objects,
)
from tfstage.planner.charts.objects import changed_objects
from tfstage.planner.charts.templates import template_arguments
from tfstage.planner.facts.inventory import Inventory
from tfstage.planner.facts.observation import items_of_plan
from tfstage.planner.facts.placement import provider_key
from tfstage.planner.needs import ChartPlan, ChartTemplate, NoShadow, Rule, StateOf, ValuesOf, outline_of
from tfstage.planner.round import Round
from tfstage.planner.schedule.schedule import refresh_of
from tfstage.remains import Charts
from tfstage.words import listed

NOT_YET = "it cannot be planned against its cluster yet"
_NOTHING = Revision({}, None)
_RENDERED = ("update", "replace", "delete")


class Rendering(NamedTuple):
    """The releases of one plan. `errors` has the summary of each one's error, and under "" any other's."""

    releases: Mapping[Address, tuple[Revision, Revision]]
    errors: Mapping[str, str]
    templated: Mapping[Address, Sequence[Manifest]] = {}  # what each chart renders without its secrets


def render(
    stored: Inventory, changes: Mapping[Address, Change | None], replaces: Sequence[str] | None
) -> Rule[Rendering]:
    """Make one plan, targeted at these releases. Without `replaces` it only reads them as they are."""
    request = refresh_of(stored, list(changes))
    if replaces is not None:
        request = request._replace(mode="normal", replaces=tuple(replaces))
    nodes, providers = stored.topology.graph.nodes, set[str]()
    templates, owners = dict[str, ChartTemplate](), dict[str, Address]()
    for address, change in changes.items():
        instance = stored.objects.get(address)
        provider = stored.provider(instance).name if instance else nodes[address.block].provider
        if provider not in nodes:
            continue
        providers.add(provider)
        for arguments in template_arguments(change) if change else ():
            name = f"{provider.rpartition('provider.')[0]}data.helm_template.tfstage_{len(templates)}"
            templates[name] = ChartTemplate(provider, provider_key(instance) if instance else "", arguments)
            owners[name] = address
    try:
        plan = yield from ChartPlan(stored.root, providers, request, templates)
        seen = yield from ValuesOf(stored.root, plan)
    except (EngineFailed, NoShadow) as error:
        return Rendering({}, {"": error.summary})
    # An error's detail may quote a chart's values, and so may the summaries of provider 2.
    errors = {error.address: _reason(error) for error in seen.errors}
    errors |= {"": "something that it needs could not be planned for that"} if errors else {}
    templated = defaultdict[Address, list[Manifest]](list)
    for name, values, _ in seen.plan.data_sources():
        if name in owners:
            templated[owners[name]] += templated_objects(decode(values).get("manifest") or "")
    return Rendering(before_and_after(seen, changes), errors, templated)


def _reason(error: Diagnostic) -> str:
    if error.cause is Cause.UNKNOWN and not error.signature.lacks:
        return "its dry run has failed, so its apply may fail too"
    return error.signature.reason


def changed_releases(items: Iterable[Item]) -> list[Item]:
    changed = (item for item in items if item.action in _RENDERED and not is_deposed(item))
    return [item for item in changed if address_of(item).type == "helm_release"]


def charts_of(
    round_: Round, plan: PlanFile | None, items: Sequence[Item], known: Set[str]
) -> Rule[tuple[Charts, dict[str, str]]]:
    """The objects behind these changes of releases, and the reason for each whose list may be incomplete.

    `plan` is that of their stage, and None for a preview. Those in `known` already have a list.
    """
    stored = yield from StateOf(round_.root)
    # An object that is yet to be parked is listed under the address that it will have.
    stored_at = {i.address: a if (a := address_of(i)) in stored.objects else a.unparked for i in items}
    reasons = {i.address: why for i in items if (why := _obstacle(round_, stored, i, stored_at[i.address]))}
    if not (items := [item for item in items if item.address not in reasons]):
        return {}, reasons
    upgrades, charts = any(item.action != "delete" for item in items), {}
    replaces = [item.address for item in items if item.action == "replace"]
    replaces += (plan or round_.probe).request.replaces
    real = yield from _real_changes(round_, plan, items, stored_at)
    changes = {stored_at[address]: change for address, change in real.items()}
    rendering = yield from render(stored, changes, list(dict.fromkeys(replaces)) if upgrades else None)
    for item in items:
        address, why = stored_at[item.address], ""
        before, after = rendering.releases.get(address, (_NOTHING, _NOTHING))
        if before.objects is None or (item.action != "delete" and after.objects is None):
            why = rendering.errors.get(str(address)) or rendering.errors.get("", "")
        if item.action != "delete" and not why:
            why = _difference(changes[address], after)
        if before.objects is None:
            why = why or "Helm gave no manifest"
        elif not why or (item.action == "replace" and item.address not in known):
            # What a replacement uninstalls is known even where its new objects are not.
            templated = rendering.templated.get(address, ())
            charts[item.address] = changed_objects(item.action, before, _NOTHING if why else after, templated)
        if why := why or before.gap or after.gap:
            reasons[item.address] = why
    return charts, reasons


def planned_inputs(
    round_: Round, plan: PlanFile | None, items: Sequence[Item]
) -> Rule[dict[str, dict[str, Any]]]:
    """The arguments that decide each release's new objects. A release that is deleted has no entry."""
    staying = [item for item in items if item.action != "delete"]
    real = yield from _real_changes(round_, plan, staying, {i.address: address_of(i) for i in staying})
    planned = {address: decode(change.change.after) or {} for address, change in real.items() if change}
    return {address: {key: after.get(key) for key in RELEASE_INPUTS} for address, after in planned.items()}


def pending_files(round_: Round, plan: PlanFile | None) -> Rule[list[str]]:
    """The files that a `local_file` or the like is yet to write or delete."""
    seen = yield from ValuesOf(round_.root, plan or round_.probe)
    relays = (change.change for address, change in seen.pending if is_relay(address.type))
    names = (dig(decode(side), ["filename"]) for one in relays for side in (one.before, one.after))
    return [name for name in names if name]


def _real_changes(
    round_: Round, plan: PlanFile | None, items: Sequence[Item], stored_at: Mapping[str, Address]
) -> Rule[dict[str, Change | None]]:
    """Each item's change in the plan that would apply it. A saved first stage may have older values."""
    live_host, first = (None, None) if plan else (round_.facts.live_host, round_.first_plan)
    first_items = items_of_plan((yield from outline_of(round_.root, first)).plan) if first else ()
    in_first, found = {(item.address, item.action): first for item in first_items}, {}
    for item in items:
        address = stored_at[item.address]
        source = plan or in_first.get((item.address, item.action)) or round_.probe
        waits = address.block in round_.schedule.waiting
        seen = live_host.seen if waits and live_host else (yield from ValuesOf(round_.root, source))
        found[item.address] = seen.changes.get(address)
    return found


def not_rendered(reasons: Mapping[str, str]) -> Iterator[Problem]:
    if reasons:
        lines = listed(f"{address}: {why}" for address, why in reasons.items())
        detail = f"{lines}\n\nSo they may change or delete other objects than are listed."
        yield Problem("warning", "Some releases could not be rendered", detail, min(reasons))


def _obstacle(round_: Round, stored: Inventory, item: Item, address: Address) -> str:
    graph, live_host = round_.facts.graph, round_.facts.live_host
    is_reached = address.block not in round_.schedule.waiting or (
        live_host and address.block in live_host.blocks
    )
    if not (is_reached and (address in stored.objects or item.imported)):
        return NOT_YET
    planned = graph.upstream([address.block]) & graph.nodes.keys() if item.action != "delete" else ()
    arguments = (
        one for name in planned if graph.nodes[name].type == "helm_release" for one in graph.arguments(name)
    )
    if any(argument.startswith("postrender") for argument in arguments):
        return "that would run a post-renderer, which may write files"
    return ""


def _difference(real: Change | None, rendered: Revision) -> str:
    """Why a rendering is not of the real change, or "". The provider leaves out a value that is unknown."""
    if not real or any(real.leaves_unknown([key]) for key in RELEASE_INPUTS if key != "version"):
        return "some of its values are known only after apply"
    if rendered.objects is None:
        return "Helm gave no manifest"
    planned = decode(real.change.after)
    if any(
        planned.get(key) != rendered.attributes.get(key)
        for key in RELEASE_INPUTS
        if not real.leaves_unknown([key])
    ):
        return "a second plan gives it other values"
    return ""

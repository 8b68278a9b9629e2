"""Has the Helm provider render the releases that a preview changes. That informs, and never stops a run."""

from collections.abc import Mapping, Sequence, Set
from typing import NamedTuple

from tfstage.catalog.signatures import Cause
from tfstage.changes import Item, Problem, address_of, is_deposed
from tfstage.engine.events import Diagnostic
from tfstage.engine.plan_file import EngineFailed
from tfstage.graph.address import Address, parse_address
from tfstage.planner.charts.manifests import Release, before_and_after
from tfstage.planner.charts.objects import changed_objects
from tfstage.planner.facts.inventory import Inventory
from tfstage.planner.needs import ChartPlan, NoShadow, Rule, StateOf, ValuesOf
from tfstage.planner.round import Round
from tfstage.planner.schedule.schedule import refresh_of
from tfstage.remains import Charts
from tfstage.words import listed

_RENDERED = ("update", "replace", "delete")


class Rendering(NamedTuple):
    """The releases of one plan. `errors` has the summary of each one's error, and under "" any other's."""

    releases: Mapping[Address, tuple[Release, Release]]
    errors: Mapping[str, str]


def render(
    stored: Inventory, addresses: Sequence[Address], replaces: Sequence[str] | None
) -> Rule[Rendering]:
    """Make one plan, targeted at these releases. Without `replaces` it only reads them as they are."""
    request = refresh_of(stored, addresses)
    if replaces is not None:
        request = request._replace(mode="normal", replaces=tuple(replaces))
    providers = {stored.provider(stored.objects[address]).name for address in addresses}
    try:
        plan = yield from ChartPlan(stored.root, providers & stored.topology.graph.nodes.keys(), request)
        seen = yield from ValuesOf(stored.root, plan)
    except (EngineFailed, NoShadow) as error:
        return Rendering({}, {"": error.summary})
    # An error's detail may quote a chart's values, and so may the summaries of provider 2.
    errors = {e.address if e.address in map(str, addresses) else "": _reason(e) for e in seen.errors}
    return Rendering(before_and_after(seen, addresses), errors)


def _reason(error: Diagnostic) -> str:
    if error.cause is Cause.UNKNOWN and not error.signature.lacks:
        return "its dry run has failed, so its apply may fail too"
    return error.signature.reason


def charts_of(
    name: str, round_: Round | None, items: Sequence[Item], lost: Set[Address]
) -> Rule[tuple[Charts, list[Problem]]]:
    """The objects behind these items of a root's preview, and a warning about those that stay unknown.

    `lost` goes with its host, whose own warning lists what is inside.
    """
    wanted = {
        item.address: item.action
        for item in items
        if item.action in _RENDERED and not is_deposed(item) and address_of(item).type == "helm_release"
        if address_of(item) not in lost
    }
    if not wanted:
        return {}, []
    stored = yield from StateOf(name)
    homes = {text: a if (a := parse_address(text)) in stored.objects else a.unparked for text in wanted}
    able = {t: a for t, a in homes.items() if round_ and a in stored.objects and _can_be_planned(round_, a)}
    rendering, charts, reasons = Rendering({}, {}), {}, {}
    if round_ and able:
        replaces = [text for text in able if wanted[text] == "replace"]
        only_deletes = all(wanted[text] == "delete" for text in able)
        rendering = yield from render(
            stored, list(dict.fromkeys(able.values())), None if only_deletes else replaces
        )
    for text, action in wanted.items():
        before, after = rendering.releases.get(homes[text], (Release({}, None),) * 2)
        is_whole = before.objects is not None and (action == "delete" or after.objects is not None)
        if is_whole or (action == "replace" and before.objects):  # What that uninstalls is known.
            charts[text] = changed_objects(action, before, after)
        if not is_whole:
            fallback = (
                "some of its values are known only after apply" if before.objects else "Helm gave no manifest"
            )
            why = rendering.errors.get(text) or rendering.errors.get("") or fallback
            reasons[text] = why if text in able else "it cannot be planned against its cluster yet"
    lines = listed(f"{text}: {why}" for text, why in reasons.items())
    detail = f"{lines}\n\nSo they may change or delete objects that are not listed."
    return charts, [Problem("warning", "Some releases could not be rendered", detail)] if reasons else []


def _can_be_planned(round_: Round, address: Address) -> bool:
    live_host = round_.facts.live_host
    return address.block not in round_.schedule.waiting or bool(
        live_host and address.block in live_host.blocks
    )

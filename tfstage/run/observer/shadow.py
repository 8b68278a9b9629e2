"""The plans that are made in a shadow of the root module. They are read, and never applied."""

import json
from collections.abc import Mapping, Set
from pathlib import Path
from typing import Any

from tfstage.engine.client import Engine, Planned
from tfstage.engine.plan_file import EngineFailed
from tfstage.engine.request import Request
from tfstage.graph.address import quote
from tfstage.graph.load import load_pins, load_provider_output
from tfstage.graph.model import Kind
from tfstage.graph.pinning import PINS
from tfstage.graph.provider_output import ANCHOR, OUTPUT
from tfstage.planner.needs import NoShadow
from tfstage.planner.schedule.extra_plans import reading_request
from tfstage.run.observer.shadow_folder import in_a_shadow, require_stand_ins
from tfstage.run.roots.root import Root

_LONGEST_VARIABLE = 120_000  # Linux takes 128 KiB in one environment variable.


def plan_against_live_hosts(
    root: Root, providers: Set[str], request: Request, *, with_text: bool
) -> tuple[Planned, set[str]]:
    """Plan while these providers keep today's connection. Also give those that got only a part of that."""
    try:
        engine, top, incomplete = _live_host_engine(root, providers)
        plan = engine.plan(request, "-lock=false")
    except (OSError, UnicodeError) as error:
        raise NoShadow(str(error)) from None
    if with_text and plan.log.changes:
        plan.prefetch(json=False)
    if top and plan.written:
        for change in plan.json.resource_changes:
            if top.name.encode() in bytes(change.change.after):
                raise NoShadow(f"{change.address} would show the path of a temporary folder")
    return plan, incomplete


def _live_host_engine(root: Root, providers: Set[str]) -> tuple[Engine, Path | None, set[str]]:
    engine, graph = root.engine, root.topology.graph
    pins = load_pins(root.folder, graph, providers, data_dir=engine.data_dir, tofu=engine.version().tofu)
    if not pins:
        return engine, None, set()
    require_stand_ins(root)
    request = reading_request(root.stored(), providers)
    reading = in_a_shadow(root, pins.reading_files(), {})[0].plan(request, "-lock=false")
    value, incomplete = pins.variable(reading.readable().refreshed_output(PINS))
    if len(value) > _LONGEST_VARIABLE:
        raise NoShadow("it is too long for an environment variable")
    return *in_a_shadow(root, pins.pinned_files(), {f"TF_VAR_{PINS}": value}), incomplete


def provider_arguments(root: Root, provider: str, lookups: Mapping[str, Mapping[str, str]]) -> dict[str, Any]:
    """A provider block's arguments, with the resources as they are today and each data source read afresh.

    `lookups` has arguments to give to some of those data sources, in place of their own.
    """
    engine, graph = root.engine, root.topology.graph
    before = (graph.nodes[name] for name in root.topology.values_in(provider))
    if any(node.ephemeral or node.kind is Kind.EPHEMERAL for node in before):
        raise NoShadow("it uses an ephemeral value, which no plan can show")
    try:
        files = load_provider_output(
            root.folder, provider, data_dir=engine.data_dir, tofu=engine.version().tofu
        )
        if not files:
            return {}
        for number, (name, given) in enumerate(lookups.items()):
            kind, label = name.split(".")[-2:]
            lines = "".join(f"  {key} = {quote(text)}\n" for key, text in given.items())
            file = Path(graph.nodes[name].place.file).with_name(f"{OUTPUT}_{number}_override.tf")
            files[str(file)] = f'data "{kind}" "{label}" {{\n{lines}}}\n'
        request = Request("refresh-only", (*reading_request(root.stored(), [provider]).targets, ANCHOR))
        reading = in_a_shadow(root, files, {})[0].plan(request, "-lock=false")
        output = reading.readable().refreshed_output(OUTPUT)
    except (EngineFailed, OSError) as error:
        why = error.summary if isinstance(error, EngineFailed) else error.strerror
        raise NoShadow(f"its arguments could not be evaluated ({why})") from None
    blocks = json.loads(output or "null")
    if not blocks or None in blocks:
        raise NoShadow("some of its arguments are not known yet")
    return {name: value for block in blocks for name, value in block.items()}

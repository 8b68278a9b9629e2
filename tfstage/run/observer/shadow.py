"""The plans that are made in a shadow of the root module. They are read, and never applied."""

import json
from collections.abc import Iterator, Mapping, Set
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from tfstage.engine.client import Planned
from tfstage.engine.plan_file import EngineFailed
from tfstage.engine.request import Request
from tfstage.graph.address import quote
from tfstage.graph.load import load_pins, load_provider_output
from tfstage.graph.model import Kind
from tfstage.graph.pinning import PINS
from tfstage.graph.provider_output import ANCHOR, OUTPUT
from tfstage.graph.unblocking import without_depends_on
from tfstage.planner.needs import ChartPlan, NoShadow
from tfstage.planner.schedule.extra_plans import reading_request
from tfstage.run.observer.shadow_folder import in_a_shadow, require_stand_ins
from tfstage.run.roots.root import Root

_LONGEST_VARIABLE = 120_000  # Linux takes 128 KiB in one environment variable.


class Pinned(NamedTuple):
    """The files and variables of a shadow in which some providers keep today's connection."""

    files: Mapping[str, str] = {}
    env: Mapping[str, str] = {}
    incomplete: Set[str] = frozenset()  # the providers that got only a part of that


def pinned_connections(root: Root, providers: Set[str], unblocked: Set[str]) -> Pinned:
    engine, graph = root.engine, root.topology.graph
    with _as_no_shadow():
        files = without_depends_on(root.folder, [graph.nodes[name].place for name in unblocked])
        pins = load_pins(root.folder, graph, providers, data_dir=engine.data_dir, tofu=engine.version().tofu)
        if pins or files:
            require_stand_ins(root)
        if not pins:
            return Pinned(files)
        request = reading_request(root.stored(), providers)
        reading = in_a_shadow(root, pins.reading_files(), {})[0].plan(request, "-lock=false")
        value, incomplete = pins.variable(reading.readable().refreshed_output(PINS))
        if len(value) > _LONGEST_VARIABLE:
            raise NoShadow("it is too long for an environment variable")
        return Pinned(pins.pinned_files(files), {f"TF_VAR_{PINS}": value}, incomplete)


def plan_against_live_hosts(root: Root, pinned: Pinned, request: Request) -> Planned:
    with _as_no_shadow():
        engine, top = (
            in_a_shadow(root, dict(pinned.files), pinned.env) if pinned.files else (root.engine, None)
        )
        plan = engine.plan(request, "-lock=false")
    if top and plan.written:
        for change in plan.json.resource_changes:
            if top.name.encode() in bytes(change.change.after):
                raise NoShadow(f"{change.address} would show the path of a temporary folder")
    return plan


def plan_with_charts(root: Root, pinned: Pinned, need: ChartPlan) -> Planned:
    """Plan while Helm providers render their charts.

    The added files are JSON, which spells the blocks of provider 2 and the attributes of provider 3 alike.
    """
    files, request = dict(pinned.files), need.request

    def add(provider: str, name: str, blocks: Mapping[str, Any]) -> None:
        folder = Path(root.topology.graph.nodes[provider].place.file).parent
        files[str(folder / f"{name}.tf.json")] = json.dumps(blocks)

    for number, name in enumerate(sorted(need.providers)):
        kind, _, alias = name.rpartition("provider.")[2].partition(".")
        block = {"experiments": {"manifest": True}, **({"alias": alias} if alias else {})}
        add(name, f"tfstage_charts_{number}_override", {"provider": {kind: block}})
    for address, (provider, key, arguments) in need.templates.items():
        name = address.rpartition(".")[2]
        block = {"provider": provider.rpartition("provider.")[2] + key, **_literal(arguments)}
        # In a check its error is only a warning, which holds up nothing that depends on its module.
        holds = {"condition": f"${{data.helm_template.{name}.id != null}}", "error_message": "-"}
        add(provider, name, {"check": {name: {"data": {"helm_template": {name: block}}, "assert": holds}}})
    if request.targets:
        request = request._replace(targets=(*request.targets, *need.templates))
    require_stand_ins(root)
    with _as_no_shadow():
        return in_a_shadow(root, files, pinned.env)[0].plan(request, "-lock=false")


def _literal(value: Any) -> Any:
    """A value for a .tf.json file, in which every string is a template."""
    if isinstance(value, Mapping):
        return {key: _literal(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return list(map(_literal, value))
    return f"${{{quote(value)}}}" if isinstance(value, str) else value


@contextmanager
def _as_no_shadow() -> Iterator[None]:
    try:
        yield
    except (OSError, UnicodeError) as error:
        raise NoShadow(str(error)) from None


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

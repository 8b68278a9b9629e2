"""`tfstage layers` as text, JSON, Mermaid or DOT."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from textwrap import wrap

from tfstage.graph.address import Address, parse_address
from tfstage.layering import Host, Layer, RootLayers
from tfstage.report.terminal.style import plain
from tfstage.words import counted

FORMAT_VERSION = "1.0"

_WIDTH = 100


def render_layers(roots: Sequence[RootLayers], format: str) -> str:
    if format == "json":
        return json.dumps(
            {"format_version": FORMAT_VERSION, "roots": [asdict(root) for root in roots]}, indent=2
        )
    return plain("\n".join({"text": _text, "mermaid": _mermaid, "dot": _dot}[format](roots)).strip())


def _text(roots: Sequence[RootLayers]) -> Iterator[str]:
    """Yield the lines for a person: first the hosts, then the layers."""
    for root in roots:
        if root.name != ".":
            after = f" after {', '.join(root.needs)}" if root.needs else ""
            yield from _wrapped(f"== Root {root.name} =={after}")
            yield ""
        for warning in root.warnings:
            yield from (*_wrapped(f"Warning: {warning}"), "")
        for host in root.hosts:
            yield from (*_host(host), "")
        if root.elsewhere:
            names = ", ".join(f'"{name}"' for name in root.elsewhere)
            yield from (
                *_wrapped(f"No host was found here for these providers, so none is guarded: {names}."),
                "",
            )
        if not root.providers:
            yield "No provider depends on a resource of this root module.\n"
        if root.to_settle:
            yield f"{root.to_settle}\n"
        for number, layer in enumerate(root.layers, 1):
            yield from (*_layer(root, number, layer), "")


def _host(host: Host) -> Iterator[str]:
    yield f"Host {host.address} ({host.kind}, {'certain' if host.certain else 'candidate'})"
    for one in host.evidence:
        place = f" ({one.file}:{one.line})" if one.file else ""
        sure = "" if one.certain == host.certain else " That much is certain."
        yield from _wrapped(f'Provider "{one.provider}" {one.reason}{place}.{sure}', "  ")
    if host.roots:
        yield from _wrapped(f"These roots live in it: {', '.join(host.roots)}.", "  ")
    if host.lost_with_it:
        yield f"  Lost with it ({counted(len(host.lost_with_it), 'resource')}):"
        yield from _by_module(host.lost_with_it, "    ")
    elif not (host.evidence or host.roots):
        yield "  stages.yaml names it, but no provider connects to it."


def _layer(root: RootLayers, number: int, layer: Layer) -> Iterator[str]:
    yield f"Layer {number}: {layer.name} ({counted(len(layer.resources), 'resource')})"
    for provider in root.providers:
        if provider.layer != layer.name:
            continue
        place = f", {provider.file}:{provider.line}," if provider.file else ""
        awaited = ", ".join(provider.hosts or provider.reads) or "a depends_on"
        yield from _wrapped(f'provider "{provider.name}"{place} waits for {awaited}', "  # ")
    yield from _by_module(layer.resources, "  ")


def _by_module(resources: Iterable[str], indent: str) -> Iterator[str]:
    modules = defaultdict(list)
    for address in map(parse_address, resources):
        modules[str(Address(address.module))].append(address.resource)
    for module, names in sorted(modules.items()):
        if module:
            yield f"{indent}{module}"
        deeper = f"{indent}  " if module else indent
        yield from (f"{deeper}{name}" for name in names)


def _wrapped(text: str, indent: str = "") -> list[str]:
    """Wrap text into lines without breaking an address."""
    return wrap(
        text,
        _WIDTH,
        initial_indent=indent,
        subsequent_indent=f"{indent}  ",
        break_long_words=False,
        break_on_hyphens=False,
    )


def _edges(roots: Sequence[RootLayers]) -> Iterator[tuple[tuple[str, str], tuple[str, str], str]]:
    """Yield an edge from each awaited resource or layer to the layer that waits for it, with a label."""
    last = {root.name: root.layers[-1].name for root in roots}
    for root in roots:
        for provider in root.providers:
            known = {resource for layer in root.layers for resource in layer.resources}
            for source in provider.hosts or [read for read in provider.reads if read in known]:
                yield (root.name, source), (root.name, provider.layer), provider.name
        for need in root.needs:
            if need in last:
                yield (need, last[need]), (root.name, root.layers[0].name), "needs"


class _Ids(dict[tuple[str, str], str]):
    def __missing__(self, key: tuple[str, str]) -> str:
        return self.setdefault(key, f"n{len(self)}")


def _title(root: RootLayers, layer: Layer) -> str:
    return layer.name if root.name == "." else f"{root.name}: {layer.name}"


def _mermaid(roots: Sequence[RootLayers]) -> Iterator[str]:
    ids = _Ids()
    yield "flowchart LR"
    for root in roots:
        for layer in root.layers:
            yield f'  subgraph {ids[root.name, layer.name]}["{_title(root, layer)}"]'
            yield from (f'    {ids[root.name, name]}["{_entities(name)}"]' for name in layer.resources)
            yield "  end"
    yield from (
        f'  {ids[start]} -- "{_entities(label)}" --> {ids[end]}' for start, end, label in _edges(roots)
    )


def _entities(text: str) -> str:
    return "".join(c if c.isalnum() or c in "._- " else f"#{ord(c)};" for c in text)


def _dot(roots: Sequence[RootLayers]) -> Iterator[str]:
    ids = _Ids()
    yield "digraph layers {\n  rankdir=LR\n  node [shape=box]"
    for root in roots:
        for layer in root.layers:
            yield f"  subgraph cluster_{ids[root.name, layer.name]} {{"
            yield f"    {ids[root.name, layer.name]} [shape=plaintext, label={_quoted(_title(root, layer))}]"
            yield from (f"    {ids[root.name, name]} [label={_quoted(name)}]" for name in layer.resources)
            yield "  }"
    yield from (
        f"  {ids[start]} -> {ids[end]} [label={_quoted(label)}]" for start, end, label in _edges(roots)
    )
    yield "}"


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)

"""Files that give a shadow of the root module an output with one provider block's arguments."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tree_sitter import Node

from tfstage.graph.build.scopes import Scope
from tfstage.graph.model import Place
from tfstage.graph.syntax.files import read_text
from tfstage.graph.syntax.hcl import syntax_tree

OUTPUT = "tfstage_provider"  # a list in JSON: the block's arguments, then those of each override
ANCHOR = f"terraform_data.{OUTPUT}"  # to target, since a targeted plan has no output without a resource

_SETTINGS = ("alias", "version")


def output_files(root: Path, scopes: list[Scope], provider: str) -> dict[str, str]:
    """Return the files that output a provider block's arguments, by their path from the root module.

    A provider without a block gets no files.
    """
    found = ((s, name) for s in scopes for name in s.module.declarations if s.prefix + name == provider)
    files = {}
    for scope, name in found:
        places = [scope.module.declarations[name].block.place, *scope.module.places.get(name, ())]
        for at, place in enumerate(places):
            suffix, text = _as_local(read_text(root / place.file, place.file), place, name, f"{OUTPUT}_{at}")
            files[f"{scope.folder}/{OUTPUT}_{at}{suffix}"] = text
        value = f"[{', '.join(f'local.{OUTPUT}_{at}' for at in range(len(places)))}]"
        while scope.parent:
            files[f"{scope.folder}/{OUTPUT}.tf"] = _output(value, "")
            value, scope = f"{scope.name.removeprefix(scope.parent.prefix)}.{OUTPUT}", scope.parent
        whole = _output(f"jsonencode({value})", ANCHOR)  # unknown if any part is
        files[f"{OUTPUT}.tf"] = f'resource "terraform_data" "{OUTPUT}" {{}}\n{whole}'
    return files


def _output(value: str, after: str) -> str:
    return f'output "{OUTPUT}" {{\n  sensitive = true\n  value = {value}\n  depends_on = [{after}]\n}}\n'


def _as_local(text: str, place: Place, provider: str, name: str) -> tuple[str, str]:
    """Rewrite a provider block as a local value, and return the new file's suffix and text."""
    if place.file.endswith(".json"):
        _, local, alias = f"{provider}.".split(".", 2)
        bodies = []
        for top in _objects(json.loads(text)):
            for providers in _objects(top.get("provider")):
                bodies += _objects(providers.get(local))
        body = next((body for body in bodies if body.get("alias", "") == alias[:-1]), {})
        return ".tf.json", json.dumps({"locals": {name: body}})
    blocks = _items(syntax_tree(text.encode() + b"\n"))
    block = next((node for node in blocks if node.start_point[0] + 1 == place.line), None)
    return ".tf", f"locals {{\n  {name} = {_as_object(block) if block else 'null'}\n}}\n"


def _objects(value: Any) -> list[dict[str, Any]]:
    values = value if isinstance(value, list) else [value]
    return [one for one in values if isinstance(one, dict)]


def _as_object(block: Node) -> str:
    """Rewrite a block as an object expression, in which nested blocks become lists of objects.

    A nested type is not expected to repeat, since a provider's connection has one block of each.
    """
    lines = []
    for item in _items(block):
        name = _text(item.named_children[0])
        if item.type == "attribute":
            if name not in _SETTINGS:
                lines.append(_text(item))
        elif name == "dynamic":
            lines.append(_as_list(item))
        else:
            lines.append(f"{name} = [{_as_object(item)}]")
    return "{\n" + "".join(f"{line}\n" for line in lines) + "}"


def _as_list(dynamic: Node) -> str:
    name = _text(dynamic.named_children[1]).strip('"')
    parts = {_text(item.named_children[0]): item for item in _items(dynamic)}
    given = {key: _text(item.named_children[-1]) for key, item in parts.items() if item.type == "attribute"}
    pairs = f"[for k, v in ({given.get('for_each')}) : {{ key = k, value = v }}]"
    content = _as_object(parts["content"]) if "content" in parts else "{}"
    return f"{name} = [for {given.get('iterator', name)} in {pairs} : {content}]"


def _items(node: Node) -> Iterator[Node]:
    bodies = (child for child in node.named_children if child.type == "body")
    return (item for body in bodies for item in body.named_children if item.type in ("attribute", "block"))


def _text(node: Node) -> str:
    return (node.text or b"").decode()

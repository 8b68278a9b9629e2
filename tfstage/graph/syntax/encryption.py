"""A root module cut down to OpenTofu's `encryption` block and what that may refer to."""

import json
from pathlib import Path

from tree_sitter import Node

from tfstage.graph.syntax.files import configuration_files, read_text
from tfstage.graph.syntax.hcl import syntax_tree

_INPUTS = ("variable", "locals")


def encryption_module(folder: Path) -> dict[str, str]:
    """Return each file's text by name, cut down to the `encryption` block, variables and locals."""
    return {
        name: (_from_json if name.endswith(".json") else _from_native)(read_text(folder / name, name))
        for name in configuration_files(folder, tofu=True)
    }


def _from_json(text: str) -> str:
    document = json.loads(text)
    settings = document.get("terraform", [])
    blocks = settings if isinstance(settings, list) else [settings]
    kept = [{"encryption": block["encryption"]} for block in blocks if "encryption" in block]
    return json.dumps({key: document[key] for key in _INPUTS if key in document} | {"terraform": kept})


def _from_native(text: str) -> str:
    parts = []
    for kind, block in _blocks(syntax_tree(f"{text}\n".encode())):
        if kind in _INPUTS:
            parts.append(_text(block))
        elif kind == "terraform":
            parts += [
                f"terraform {{\n{_text(inner)}\n}}" for name, inner in _blocks(block) if name == "encryption"
            ]
    return "\n".join([*parts, ""])


def _blocks(parent: Node) -> list[tuple[str, Node]]:
    children = (
        child for body in parent.named_children if body.type == "body" for child in body.named_children
    )
    return [(_text(child.children[0]), child) for child in children if child.type == "block"]


def _text(node: Node) -> str:
    return (node.text or b"").decode()

"""One folder's files -> its declarations, with override files merged in."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from tfstage.graph.build.declarations import Declaration, declare, declare_value
from tfstage.graph.model import Kind, Place
from tfstage.graph.syntax.files import SourceReader, configuration_files, is_override
from tfstage.graph.syntax.json_syntax import parse_json
from tfstage.graph.syntax.repair import parse_native
from tfstage.graph.syntax.tree import Attribute, Block

# For each block type that makes a node: how its name starts, and how many labels it has.
_NAMED = {
    "resource": ("", 2),
    "data": ("data.", 2),
    "ephemeral": ("ephemeral.", 2),
    "action": ("action.", 2),
    "provider": ("provider.", 1),
    "variable": ("var.", 1),
    "output": ("output.", 1),
    "module": ("module.", 1),
}


@dataclass
class Module:
    """All that one folder's files declare."""

    declarations: dict[str, Declaration] = field(default_factory=dict)  # by name, as in a root module
    others: list[Block] = field(default_factory=list)  # moved, import, removed, and what `terraform` holds
    places: dict[str, list[Place]] = field(default_factory=dict)  # the overrides of a declaration
    unparsed: list[Place] = field(default_factory=list)
    digest: str = ""

    def blocks(self, *types: str) -> list[Block]:
        return [block for block in self.others if block.type in types]


def load_module(root: Path, folder: str, sources: SourceReader, *, tofu: bool) -> Module:
    """Read and merge the configuration files of a folder, which is relative to `root`."""
    module = Module()
    digest = hashlib.sha256()
    blocks: dict[str, Block] = {}
    locals_: dict[str, Attribute] = {}
    for name in configuration_files(root / folder, tofu=tofu):
        file = name if folder == "." else f"{folder}/{name}"
        text = sources.read(file)
        digest.update(f"{name}\0{len(text)}\0{text}".encode(errors="surrogateescape"))
        top, unparsed = (parse_json if name.endswith(".json") else parse_native)(text, file)
        module.unparsed += unparsed
        for block in _top_level(top):
            key = _name(block)
            if block.type == "locals":
                locals_ |= block.attributes
            elif not key:
                module.others.append(block)
            elif key in blocks:
                module.places.setdefault(key, []).append(block.place)
                _merge(blocks[key], block, replace=is_override(name))
            else:
                blocks[key] = block
    module.declarations = {name: declare(block) for name, block in blocks.items()}
    module.declarations |= {
        f"local.{name}": declare_value(Kind.LOCAL, item) for name, item in locals_.items()
    }
    module.digest = digest.hexdigest()
    return module


def _top_level(file: Block) -> Iterator[Block]:
    for block in file.blocks:
        if block.type == "check":
            yield from block.nested("data")
        elif block.type == "terraform":
            yield from block.blocks
        else:
            yield block


def _name(block: Block) -> str:
    prefix, labels = _NAMED.get(block.type, ("", -1))
    if len(block.labels) != labels:
        return ""
    alias = block.text("alias") if block.type == "provider" else ""
    return prefix + ".".join((*block.labels, alias) if alias else block.labels)


def _merge(base: Block, other: Block, *, replace: bool) -> None:
    """Apply an override. A duplicate outside an override file is the engine's to report, so keep both."""
    if not replace:
        base.blocks.append(other)
        return
    replaced = {_nested_type(block) for block in other.blocks} | other.attributes.keys()
    base.attributes = {name: item for name, item in base.attributes.items() if name not in replaced}
    base.attributes |= other.attributes
    lifecycles = base.nested("lifecycle")
    base.blocks = [block for block in base.blocks if _nested_type(block) not in replaced - {"lifecycle"}]
    for block in other.blocks:
        if block.type == "lifecycle" and lifecycles:
            lifecycles[0].attributes |= block.attributes
        else:
            base.blocks.append(block)


def _nested_type(block: Block) -> str:
    return block.labels[0] if block.type == "dynamic" and block.labels else block.type

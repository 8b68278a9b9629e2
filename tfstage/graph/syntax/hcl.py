"""Native syntax -> blocks, for text that tree-sitter accepts."""

import mmap

import tree_sitter_hcl
from tree_sitter import Language, Node, Parser

from tfstage.errors import OutOfMemory, TfstageError
from tfstage.graph.model import Place
from tfstage.graph.syntax.expressions import Converter
from tfstage.graph.syntax.tree import Attribute, Block, Expr

MAX_BLOCK_DEPTH = 100
_ROOM_FOR_A_BYTE, _SPARE_ROOM = 550, 8 * 2**20

_LANGUAGE = Language(tree_sitter_hcl.language())


def syntax_tree(source: bytes) -> Node:
    try:  # tree-sitter crashes where an allocation fails, so see first that the process may grow that much.
        mmap.mmap(-1, len(source) * _ROOM_FOR_A_BYTE + _SPARE_ROOM, mmap.MAP_PRIVATE, prot=0).close()
    except OSError:
        raise OutOfMemory from None
    return Parser(_LANGUAGE).parse(source).root_node  # a parser cannot be shared between threads


def parse_file(text: str, file: str) -> Block | None:
    """Parse a file into blocks, or return None if the parser rejects any part of the text."""
    source = text.encode() + b"\n"
    root = syntax_tree(source)
    if root.has_error or any(child.type == "object" for child in root.named_children):
        return None
    top = Block("", (), Place(file))
    _fill(top, root, Converter(source), 0)
    return top


def parse_expression(text: str) -> Expr | None:
    parsed = parse_file(f"x = {text}", "")
    return parsed.get("x") if parsed and len(parsed.attributes) == 1 and not parsed.blocks else None


def error_line(text: str) -> int:
    """Return the line where the parser first goes wrong."""
    node = syntax_tree(text.encode() + b"\n")
    while inner := next((child for child in node.children if child.has_error), None):
        node = inner
    return node.start_point[0] + 1


def check_depth(depth: int, place: Place) -> None:
    if depth > MAX_BLOCK_DEPTH:
        raise TfstageError(
            f"Blocks are nested more than {MAX_BLOCK_DEPTH} deep",
            "Check the file for missing closing braces.",
            file=place.file,
            line=place.line,
        )


def _fill(block: Block, node: Node, converter: Converter, depth: int) -> None:
    check_depth(depth, block.place)
    file = block.place.file
    for part in node.named_children:
        if part.type != "body":
            continue
        for item in part.named_children:
            kind = item.type
            if kind == "comment":
                continue
            place = Place(file, item.start_point[0] + 1, item.end_point[0] + 1)
            children = item.named_children
            name = converter.text(children[0])
            if kind == "attribute":
                value = next(child for child in reversed(children) if child.type == "expression")
                block.attributes[name] = Attribute(converter.convert(value), place)
            else:
                labels = [child for child in children[1:] if child.type in ("string_lit", "identifier")]
                inner = Block(name, tuple([converter.text(label).strip('"') for label in labels]), place)
                block.blocks.append(inner)
                _fill(inner, item, converter, depth + 1)

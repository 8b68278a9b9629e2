"""Ways to read a block's arguments."""

from collections.abc import Container, Iterator, Sequence

from tfstage.graph.address import Key
from tfstage.graph.syntax.hcl import parse_expression
from tfstage.graph.syntax.tree import (
    Block,
    Expr,
    Get,
    Iterated,
    Literal,
    Object,
    Opaque,
    Ref,
    Tuple,
    Wild,
    uses,
)

Argument = tuple[str, Expr]  # the dotted path and the value


def flatten(block: Block, skip: Container[str] = (), prefix: str = "") -> list[Argument]:
    """List a block's arguments by dotted path, through nested blocks, dynamic blocks and object values."""
    found: list[Argument] = []
    for name, attribute in block.attributes.items():
        if name not in skip:
            found += fields(prefix + name, attribute.value)
    for inner in block.blocks:
        if inner.type == "dynamic" and inner.labels:
            found += _dynamic(inner, f"{prefix}{inner.labels[0]}.")
        elif inner.type not in skip:
            found += flatten(
                inner, ("when", "on_failure") if inner.type == "provisioner" else (), f"{prefix}{inner.type}."
            )
    return found


def values_at(block: Block, steps: Sequence[str | int]) -> Iterator[tuple[Expr, Sequence[str | int]]]:
    """Yield the arguments that set a part of an object, each with the steps left to take in its value."""
    rest = steps[1:]
    inside = rest[1:] if rest and isinstance(rest[0], int) else rest
    for name, given in block.attributes.items():
        if not steps or name == steps[0]:
            yield given.value, rest
    for inner in block.blocks:
        dynamic = inner.type == "dynamic" and bool(inner.labels)
        if steps and steps[0] != (inner.labels[0] if dynamic else inner.type):
            continue
        if not dynamic:
            yield from values_at(inner, inside)
            continue
        name, collection = _iteration(inner)
        yield Get(collection, (Wild.KEYS,)), ()
        for content in inner.nested("content"):
            for value, left in values_at(content, inside):
                yield Iterated(name, collection, value), left


def fields(path: str, value: Expr) -> list[Argument]:
    """Split a value into the fields of its object constructors."""
    if isinstance(value, Tuple) and value.parts and all(isinstance(part, Object) for part in value.parts):
        return [field for part in value.parts for field in fields(path, part)]
    if not isinstance(value, Object):
        return [(path, value)]
    found: list[Argument] = []
    for key, item in value.items:
        if isinstance(key, Literal):
            found += fields(f"{path}.{key.value}", item)
        else:
            found += [(path, key), (path, item)]
    return found


def literal_strings(arguments: list[Argument]) -> dict[str, str]:
    return {
        path: value.value
        for path, value in arguments
        if isinstance(value, Literal) and isinstance(value.value, str)
    }


def written_texts(value: Expr | None) -> list[str]:
    """Return the strings and whole numbers in a value that has no references, without its keys."""
    if isinstance(value, Literal):
        return [str(value.value)] if type(value.value) in (str, int) else []
    if isinstance(value, Object):
        return [text for _, item in value.items for text in written_texts(item)]
    parts = value.parts if isinstance(value, Tuple | Opaque) else ()
    return [text for part in parts for text in written_texts(part)]


def unquoted(value: Expr | None) -> Expr | None:
    """Read an argument that must be a reference. JSON and Terraform 0.11 write references as strings."""
    if isinstance(value, Literal) and isinstance(value.value, str):
        value = parse_expression(value.value)
    return Ref("null") if isinstance(value, Literal) and value.value is None else value  # a provider's name


def listed(value: Expr | None) -> Iterator[Ref]:
    """Yield the references of a list such as `depends_on`."""
    items = value.parts if isinstance(value, Tuple) else [value]
    for item in items:
        entry = unquoted(item)
        if isinstance(entry, Ref):
            yield entry
        elif entry:
            yield from (use for use in uses(entry) if isinstance(use, Ref))


def names(ref: Ref) -> list[str]:
    """Return the names of a reference, without its indexes."""
    return [ref.root, *(step for step in ref.steps if isinstance(step, str))]


def indexes(ref: Ref) -> Opaque:
    return Opaque([step for step in ref.steps if isinstance(step, Expr)])


def literal_key(step: object) -> Key:
    return step.value if isinstance(step, Literal) and not isinstance(step.value, bool) else None


def _iteration(dynamic: Block) -> tuple[str, Expr]:
    iterator = unquoted(dynamic.get("iterator"))
    name = iterator.root if isinstance(iterator, Ref) else dynamic.labels[0]
    return name, dynamic.get("for_each") or Opaque()


def _dynamic(block: Block, prefix: str) -> list[Argument]:
    name, collection = _iteration(block)
    inside = flatten(block, ("for_each", "iterator", "content"), prefix)
    for content in block.nested("content"):
        inside += flatten(content, (), prefix)
    return [(prefix + "for_each", collection)] + [
        (path, value if isinstance(value, Literal) else Iterated(name, collection, value))
        for path, value in inside
    ]

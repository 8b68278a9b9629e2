"""What the graph keeps of HCL and JSON: blocks, and expressions reduced to how values flow through them.

Expressions are never changed once built, compare by identity, and nest no deeper than `MAX_NESTING`.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import Enum

from tfstage.graph.model import Place

MAX_NESTING = 40  # anything deeper is kept as a flat list of its references and calls


class Wild(Enum):
    """A step into a value that names no single part of it."""

    ANY = "any"  # some element
    SPLAT = "splat"  # each element of a list, or else the value itself
    KEYS = "keys"  # only which elements there are


@dataclass(slots=True, eq=False)
class Literal:
    value: str | int | bool | None


@dataclass(slots=True, eq=False)
class Ref:
    """A name and the steps after it: a `str` for `.name`, an expression for `[index]`, or a splat."""

    root: str
    steps: "Steps" = ()


@dataclass(slots=True, eq=False)
class Get:
    """Steps into the result of another expression."""

    base: "Expr"
    steps: "Steps"


@dataclass(slots=True, eq=False)
class Object:
    items: "Sequence[tuple[Expr, Expr]]"


@dataclass(slots=True, eq=False)
class Tuple:
    parts: "Sequence[Expr]"


@dataclass(slots=True, eq=False)
class Template:
    """Strings joined together."""

    parts: "Sequence[Expr]"


@dataclass(slots=True, eq=False)
class Opaque:
    """Something computed from the whole of each part."""

    parts: "Sequence[Expr]" = ()
    operator: str = ""  # such as "!" or "=="


@dataclass(slots=True, eq=False)
class Call:
    name: str
    parts: "Sequence[Expr]" = ()
    expands: bool = False  # the last argument ends in `...`


@dataclass(slots=True, eq=False)
class Conditional:
    condition: "Expr"
    parts: "Sequence[Expr]"


@dataclass(slots=True, eq=False)
class For:
    key_name: str  # empty if there is only one iterator
    value_name: str
    collection: "Expr"
    value: "Expr"
    key: "Expr | None" = None  # None if it makes a tuple
    condition: "Expr | None" = None


@dataclass(slots=True, eq=False)
class Iterated:
    """An expression in a dynamic block, where `name.key` and `name.value` run over `collection`."""

    name: str
    collection: "Expr"
    value: "Expr"


Expr = Literal | Ref | Get | Object | Tuple | Template | Opaque | Call | Conditional | For | Iterated
Steps = tuple[str | Expr | Wild, ...]


@dataclass(slots=True)
class Attribute:
    value: Expr
    place: Place


@dataclass(slots=True)
class Block:
    """A block, or a whole file as a block without a type."""

    type: str
    labels: tuple[str, ...]
    place: Place
    attributes: dict[str, Attribute] = field(default_factory=dict)
    blocks: list["Block"] = field(default_factory=list)

    def get(self, name: str) -> Expr | None:
        found = self.attributes.get(name)
        return found.value if found else None

    def text(self, name: str) -> str:
        """Return an argument that is a literal string, or else ""."""
        value = self.get(name)
        return value.value if isinstance(value, Literal) and isinstance(value.value, str) else ""

    def flag(self, name: str, *, default: bool = False) -> bool:
        value = self.get(name)
        return value.value in (True, "true") if isinstance(value, Literal) else default

    def nested(self, type_: str) -> list["Block"]:
        return [block for block in self.blocks if block.type == type_]


def uses(expr: Expr) -> Iterator[Ref | Call]:
    """Yield each function call in an expression, and each reference that is not to an iterator."""
    todo: list[tuple[Expr, tuple[str, ...]]] = [(expr, ())]
    while todo:
        item, bound = todo.pop()
        if isinstance(item, Literal):
            continue
        if isinstance(item, Ref | Get):
            if isinstance(item, Get):
                todo.append((item.base, bound))
            elif item.root not in bound:
                yield item
            todo += [(step, bound) for step in item.steps if not isinstance(step, str | Wild)]
        elif isinstance(item, Object):
            todo += [(part, bound) for pair in item.items for part in pair]
        elif isinstance(item, For):
            inside = (*bound, item.key_name, item.value_name)
            todo.append((item.collection, bound))
            todo += [(part, inside) for part in (item.key, item.value, item.condition) if part]
        elif isinstance(item, Iterated):
            todo.append((item.value, (*bound, item.name)))
        else:
            if isinstance(item, Call):
                yield item
            elif isinstance(item, Conditional):
                todo.append((item.condition, bound))
            todo += [(part, bound) for part in item.parts]

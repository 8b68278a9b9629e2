"""JSON syntax -> blocks. Without provider schemas, a resource's nested blocks stay object values."""

import json
import re
from bisect import bisect_left
from collections.abc import Iterator

from tfstage.errors import TfstageError
from tfstage.graph.model import Place
from tfstage.graph.syntax.lexer import mask
from tfstage.graph.syntax.repair import guess, parse_or_repair
from tfstage.graph.syntax.tree import MAX_NESTING, Attribute, Block, Expr, Literal, Object, Opaque, Tuple

_RESOURCE = {"lifecycle": 0, "provisioner": 1, "connection": 0, "dynamic": 1}
# For each block type, the blocks that it may hold and how many labels they have.
_BLOCKS: dict[str, dict[str, int]] = {
    "": {
        **dict.fromkeys(("resource", "data", "ephemeral", "action"), 2),
        **dict.fromkeys(("provider", "variable", "output", "module", "check"), 1),
        **dict.fromkeys(("terraform", "locals", "moved", "import", "removed"), 0),
    },
    "resource": _RESOURCE,
    "data": _RESOURCE,
    "ephemeral": _RESOURCE,
    "action": {"config": 0},
    "lifecycle": {"action_trigger": 0},
    "removed": _RESOURCE,
    "provider": {"dynamic": 1},
    "dynamic": {"content": 0},
    "module": {"lifecycle": 0},
    "variable": {"validation": 0},
    "output": {"precondition": 0},
    "check": {"data": 2},
    "terraform": {"required_providers": 0, "backend": 1, "cloud": 0, "encryption": 0},
}
_NOT_TEMPLATES = frozenset({"variable", "terraform", "backend", "cloud", "required_providers"})
_GAP = re.compile(r"[\s,:]*")
_BRACE = re.compile(r"[$%]?\{|\}")
_DECODER = json.JSONDecoder(object_pairs_hook=tuple, parse_int=lambda text: int(text[:18]))


def parse_json(text: str, file: str) -> tuple[Block, list[Place]]:
    """Return a file's blocks, and the places where their references are only an over-estimate."""
    advice = "Correct the file, or generate it again."
    reader = _Reader(text, file)
    top = Block("", (), Place(file))
    try:
        if not isinstance(_DECODER.decode(text), tuple | list):
            raise TfstageError(f"{file} does not hold a JSON object", advice, file=file, line=1)
        for start, _ in reader.objects(len(text) - len(text.lstrip()), len(text)):
            reader.fill(top, start)
    except json.JSONDecodeError as error:
        detail = f"{error.msg}. {advice}"
        raise TfstageError(f"{file} is not valid JSON", detail, file=file, line=error.lineno) from None
    except RecursionError:
        raise TfstageError(f"{file} is nested too deeply", advice, file=file, line=1) from None
    return top, reader.unparsed


class _Reader:
    """Walks valid JSON by offset, since `json` gives no line numbers."""

    def __init__(self, text: str, file: str) -> None:
        self._text, self._file = text, file
        self._newlines = [found.start() for found in re.finditer("\n", text)]
        self.unparsed: list[Place] = []

    def objects(self, start: int, end: int) -> Iterator[tuple[int, int]]:
        """Yield the start and end of an object, or of each object of an array."""
        if self._text[start] == "{":
            yield start, end
        elif self._text[start] == "[":
            yield from ((at, stop) for _, at, stop in self._values(start) if self._text[at] == "{")

    def fill(self, block: Block, start: int) -> None:
        nested = _BLOCKS.get(block.type, {})
        for name, value, at, end in self._members(start):
            if name in nested:
                self._blocks(block, name, (), nested[name], at, end)
            elif name != "//":
                place = self._place(at, end)
                expr = self._expression(value, None if block.type in _NOT_TEMPLATES else place, 0)
                block.attributes[name] = Attribute(expr, place)

    def _blocks(
        self, parent: Block, kind: str, labels: tuple[str, ...], count: int, at: int, end: int
    ) -> None:
        for start, stop in self.objects(at, end):
            if len(labels) == count:
                parent.blocks.append(Block(kind, labels, self._place(start, stop)))
                self.fill(parent.blocks[-1], start)
            else:
                for label, _, inner, inner_end in self._members(start):
                    self._blocks(parent, kind, (*labels, label), count, inner, inner_end)

    def _values(self, start: int) -> Iterator[tuple[object, int, int]]:
        end = start + 1
        while (gap := _GAP.match(self._text, end)) and self._text[gap.end()] not in "]}":
            value, end = _DECODER.raw_decode(self._text, gap.end())
            yield value, gap.end(), end

    def _members(self, start: int) -> Iterator[tuple[str, object, int, int]]:
        values = self._values(start)
        for (name, _, _), value in zip(values, values, strict=True):
            yield str(name), *value

    def _place(self, start: int, end: int) -> Place:
        return Place(self._file, bisect_left(self._newlines, start) + 1, bisect_left(self._newlines, end) + 1)

    def _expression(self, value: object, place: Place | None, depth: int) -> Expr:
        """Convert a JSON value to an expression. Strings are templates only if `place` is given."""
        if isinstance(value, str) and place and ("${" in value or "%{" in value):
            parsed = parse_or_repair(_quote(value))
            if parsed is None:
                self.unparsed.append(place)
            return parsed or guess(value)
        if not isinstance(value, tuple | list):
            return Literal(value) if isinstance(value, str | int | None) else Opaque()
        if depth >= MAX_NESTING:
            return Opaque([self._expression(leaf, place, depth) for leaf in _leaves(value)])
        if isinstance(value, list):
            return Tuple([self._expression(item, place, depth + 1) for item in value])
        return Object(
            [
                (self._expression(key, place, depth), self._expression(item, place, depth + 1))
                for key, item in value
            ]
        )


def _leaves(value: object) -> Iterator[object]:
    todo = [value]
    while todo:
        item = todo.pop()
        if isinstance(item, tuple | list):
            todo += item
        else:
            yield item


def _quote(template: str) -> str:
    """Rewrite a template as a quoted string of the native syntax."""
    template = template.encode(errors="replace").decode()  # JSON allows lone surrogates
    pieces, at, depth = [], 0, 0
    for found in _BRACE.finditer(mask(template, template=True)):
        if not depth:
            pieces.append(json.dumps(template[at : found.start()], ensure_ascii=False)[1:-1])
            at = found.start()
        depth += -1 if found[0] == "}" else 1
        if not depth:
            pieces.append(template[at : found.end()])
            at = found.end()
    return '"' + "".join(pieces) + json.dumps(template[at:], ensure_ascii=False)[1:]

"""Native syntax -> blocks, for any text: repairs what tree-sitter wrongly rejects, guesses the rest."""

import re
from bisect import bisect_left
from collections.abc import Iterator

from tfstage.graph.model import Place
from tfstage.graph.syntax.hcl import check_depth, parse_expression, parse_file
from tfstage.graph.syntax.lexer import mask
from tfstage.graph.syntax.tree import Attribute, Block, Call, Expr, Opaque, Ref

_NAME = r"[^\W\d][\w-]*"
_REJECTED = re.compile(
    r"(?<![\w.])(?P<number>\d+)(?=[eE][+-]?\d)"
    r"|(?P<splat>\[\s*\*\s*\]|\.\s+\*)"
    r"|(?P<value>\w)(?=[ \t]*\n\s*\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)[ \t]*(?:=(?![=>])|:))"
)
_STATEMENT = re.compile(
    rf'(?<![\w-])({_NAME})[ \t]*(?:=|((?:(?:"[^"\n]*"|{_NAME}(?![\w-]))[ \t]*){{0,3}})\{{)'
)
_TOP_LEVEL = re.compile(
    r'^(?:(?:resource|data|ephemeral|provider|variable|output|module|check)[ \t]+["\w].*'
    r"|(?:locals|terraform|moved|import|removed)[ \t]*)\{",
    re.M,
)
_LABEL = re.compile(rf'"([^"\n]*)"|({_NAME})')
_BRACKET = re.compile(r"[(\[{]|[)\]}]|\n")
_USE = re.compile(rf"(?<!\w)({_NAME})(?:((?:\s*\.\s*{_NAME})+)|[ \t]*\()")


def parse_native(text: str, file: str) -> tuple[Block, list[Place]]:
    """A file's blocks, and the places where their references are only an over-estimate."""
    if parsed := parse_file(text, file) or parse_file(_repair(text), file):
        return parsed, []
    recovery = _Recovery(text, file)
    top = Block("", (), Place(file))
    for start, end in recovery.sections():
        recovery.fill(top, start, end, 0)
    return top, recovery.unparsed or [Place(file, 1, text.count("\n") + 1)]


def parse_or_repair(text: str) -> Expr | None:
    return parse_expression(text) or parse_expression(_repair(text))


def guess(text: str) -> Expr:
    """All that looks like a reference or a call."""
    return Opaque(
        [
            Ref(name, tuple(re.findall(_NAME, steps))) if steps else Call(name)
            for name, steps in _USE.findall(text)
        ]
    )


def _repair(text: str) -> str:
    """Respell valid forms that the grammar lacks. Lines keep their numbers."""
    pieces, at = [], 0
    for found in _REJECTED.finditer(mask(text)):
        old = text[found.start() : found.end()]
        if found["splat"]:
            new = "".join(found[0].split()) + "\n" * old.count("\n")
        else:
            new = old + (".0" if found["number"] else ",")
        pieces += [text[at : found.start()], new]
        at = found.end()
    return "".join(pieces) + text[at:]


def _add(block: Block, name: str, attribute: Attribute) -> None:
    """An argument outside every block goes to the block before it. One that is set twice keeps both."""
    if not block.type and block.blocks:
        block = block.blocks[-1]
        block.place = block.place._replace(end_line=attribute.place.end_line)
    if earlier := block.get(name):
        parts = earlier.parts if isinstance(earlier, Opaque) else [earlier]
        attribute = Attribute(Opaque([*parts, attribute.value]), attribute.place)
    block.attributes[name] = attribute


class _Recovery:
    """Finds blocks and arguments by their brackets, and parses each argument alone."""

    def __init__(self, text: str, file: str) -> None:
        self._text, self._file, self._masked = text, file, mask(text)
        self._newlines = [found.start() for found in re.finditer("\n", text)]
        self.unparsed: list[Place] = []

    def sections(self) -> Iterator[tuple[int, int]]:
        """Where brackets do not balance, start afresh at each line that looks like a top-level block."""
        starts = [0]
        if any(self._masked.count(left) != self._masked.count(right) for left, right in ("()", "[]", "{}")):
            starts += [found.start() for found in _TOP_LEVEL.finditer(self._text)]
        spans = list(zip(starts, [*starts[1:], len(self._text)], strict=True))
        self._masked = "".join([mask(self._text[start:end]) for start, end in spans])
        return iter(spans)

    def fill(self, block: Block, at: int, end: int, depth: int) -> None:
        check_depth(depth, block.place)
        while found := _STATEMENT.search(self._masked, at, end):
            self._stray(block, at, found.start())
            is_block = found[2] is not None
            stop = self._end(found.end(), end, is_block=is_block)
            place = self._place(found.start(), stop)
            if is_block:
                labels = _LABEL.findall(self._text, *found.span(2))
                inner = Block(found[1], tuple([quoted or bare for quoted, bare in labels]), place)
                block.blocks.append(inner)
                self.fill(inner, found.end(), stop, depth + 1)
                if stop == end:
                    self.unparsed.append(place)
            else:
                text = self._text[found.end() : stop]
                value = parse_or_repair(text)
                if value is None:
                    self.unparsed.append(place)
                    value = guess(text)
                _add(block, found[1], Attribute(value, place))
            at = min(stop + 1, end)
        self._stray(block, at, end)

    def _stray(self, block: Block, start: int, end: int) -> None:
        """Text that is neither a block nor an argument counts as an argument."""
        code = self._masked[start:end]
        if code.strip():
            place = self._place(end - len(code.lstrip()), start + len(code.rstrip()))
            _add(block, f"line {place.line}", Attribute(guess(self._text[start:end]), place))
            self.unparsed.append(place)

    def _end(self, start: int, end: int, *, is_block: bool) -> int:
        depth = 0
        for found in _BRACKET.finditer(self._masked, start, end):
            if found[0] == "\n":
                if not depth and not is_block:
                    return found.start()
            elif not is_block or found[0] in "{}":
                depth += 1 if found[0] in "([{" else -1
                if depth < 0:
                    return found.start()
        return end

    def _place(self, start: int, end: int) -> Place:
        return Place(self._file, bisect_left(self._newlines, start) + 1, bisect_left(self._newlines, end) + 1)

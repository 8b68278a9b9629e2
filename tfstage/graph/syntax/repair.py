"""Native syntax -> blocks. Respells what tree-sitter wrongly rejects, and has it parse that."""

import re

from tfstage.errors import TfstageError
from tfstage.graph.model import Place
from tfstage.graph.syntax.hcl import error_line, parse_expression, parse_file
from tfstage.graph.syntax.lexer import mask
from tfstage.graph.syntax.tree import Block, Call, Expr, Opaque, Ref

_NAME = r"[^\W\d][\w-]*"
_REJECTED = re.compile(
    r"(?<![\w.])(?P<number>\d+)(?=[eE][+-]?\d)"
    r"|(?P<splat>\[\s*\*\s*\]|\.\s+\*)"
    r"|(?P<value>\w)(?=[ \t]*\n\s*\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)[ \t]*(?:=(?![=>])|:))"
)
_ARGUMENT = re.compile(rf"(?<![\w-]){_NAME}[ \t]*=")
_BRACKET = re.compile(r"[(\[{]|[)\]}]|\n")
_USE = re.compile(rf"(?<!\w)({_NAME})(?:((?:\s*\.\s*{_NAME})+)|[ \t]*\()")


class Unparsable(TfstageError):
    """A file whose blocks cannot be told apart. The engine has the better message if it is a syntax error."""

    def __init__(self, file: str, line: int) -> None:
        detail = "tfstage cannot stage what it cannot read. Correct the syntax, or write it in another way."
        super().__init__(f"Cannot parse {file}", detail, file=file, line=line)


def parse_native(text: str, file: str) -> tuple[Block, list[Place]]:
    """Return a file's blocks, and the places where their references are only an over-estimate."""
    if stray := re.search(r"\r(?=\s*\S)(?!\r*\n)", text):  # a comment would run on past it
        line = text.count("\n", 0, stray.start()) + 1
        detail = "Save it with LF or CRLF line ends. The engine does not take CR alone for the end of a line."
        raise TfstageError(f"A line of {file} ends in CR alone", detail, file=file, line=line)
    if parsed := parse_file(text, file) or parse_file(text := _repair(text), file):
        return parsed, []
    text, estimated = _with_estimates(text, file)
    if parsed := parse_file(text, file):
        return parsed, estimated
    raise Unparsable(file, error_line(text))


def parse_or_repair(text: str) -> Expr | None:
    return parse_expression(text) or parse_expression(_repair(text))


def guess(text: str) -> Expr:
    """Estimate an unparsable expression as everything in its text that looks like a reference or a call."""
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


def _with_estimates(text: str, file: str) -> tuple[str, list[Place]]:
    """Replace each argument that the parser still rejects, and return the text and those places.

    The replacement is a call that holds everything in the argument that looks like a reference.
    """
    masked, pieces, places, at = mask(text), [], [], 0
    while found := _ARGUMENT.search(masked, at):
        end = _end_of_value(masked, found.end())
        value = text[found.end() : end]
        if parse_expression(value) is None:
            line, breaks = text.count("\n", 0, found.start()) + 1, value.count("\n")
            uses = ("".join(f"{name}{steps or '()'}".split()) for name, steps in _USE.findall(value))
            value = f" estimate({', '.join(uses)}" + "\n" * breaks + ")"
            places.append(Place(file, line, line + breaks))
        pieces += [text[at : found.end()], value]
        at = end
    return "".join(pieces) + text[at:], places


def _end_of_value(masked: str, start: int) -> int:
    """Return the offset of the first line break or closing bracket outside the value's own brackets."""
    depth = 0
    for found in _BRACKET.finditer(masked, start):
        if not depth and found[0] in ")]}\n":
            return found.start()
        depth += (found[0] in "([{") - (found[0] in ")]}")
    return len(masked)

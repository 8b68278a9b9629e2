"""A YAML file as text, lists and mappings, with the line of every key.

Scalars stay as they were written, so `no`, `1.10` and `1:30` do not become False, 1.1 and 90.
No message quotes a value, since `env` and `backend_config` may hold secrets.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import yaml

from tfstage.errors import TfstageError
from tfstage.settings.model import Keys

MAX_BYTES = 1024 * 1024
MAX_DEPTH = 20
MAX_VALUES = 100_000  # after aliases are expanded

Value = str | list["Value"] | dict[str, "Value"] | None

_NULLS = ("", "~", "null", "Null", "NULL")
_STANDARD_TAGS = {f"tag:yaml.org,2002:{name}" for name in ("str", "int", "float", "bool", "seq", "map")}
_QUOTE_IT = "If it is meant as text, put it in quotes."
_NO_BREAK_SPACE = "\u00a0"  # comes with text that is copied from a web page
_RETYPE_IT = "Replace each no-break space with an ordinary one."


class Document(NamedTuple):
    value: Value
    lines: dict[Keys, int]


class _Node(NamedTuple):
    content: str | list["_Node"] | dict[str, "_Node"] | None
    line: int
    size: int = 1
    depth: int = 0


def read_document(path: Path) -> Document:
    data = _read(path)
    try:
        events = yaml.parse(data, Loader=getattr(yaml, "CBaseLoader", yaml.BaseLoader))
        root = _Composer(path, iter(events)).document()
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(path, data, error) from None
    except yaml.reader.ReaderError as error:
        raise TfstageError(
            f"{path.name} is not UTF-8 text",
            "Save it as UTF-8, without control characters.",
            file=str(path),
            line=data.count(b"\n", 0, error.position) + 1,
        ) from None
    lines: dict[Keys, int] = {}
    return Document(_expand(root, (), lines), lines)


def key_name(key: str) -> str:
    """A key for a message. Where NAME=value or NAME:value was read as one key, the value is left out."""
    return re.sub(r"(?s)^([\w-]+)[=:].*", r"\1", key)


def _read(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise TfstageError(f"Cannot read {path}", f"{error.strerror}.", file=str(path)) from None
    if len(data) > MAX_BYTES:
        raise TfstageError(f"{path.name} is too large", "The limit is 1 MiB.", file=str(path))
    return data


def _syntax_error(path: Path, data: bytes, error: yaml.MarkedYAMLError) -> TfstageError:
    context = error.context or ""
    unclosed = any(word in context for word in ("flow", "quoted", "simple key"))
    mark = error.context_mark if unclosed else error.problem_mark
    line = mark.line if mark else 0
    text = b"".join(data.splitlines()[line : line + 1])
    detail = f"The parser says: {error.problem} {context}".rstrip() + "."
    if b"\t" in text:
        detail += " Indent with spaces, not tabs."
    elif text.lstrip().startswith(b"```"):
        detail += " Remove the lines of the Markdown code fence."
    elif _NO_BREAK_SPACE.encode() in data:
        line = data.count(b"\n", 0, data.index(_NO_BREAK_SPACE.encode()))
        detail += f" {_RETYPE_IT}"
    elif "flow sequence" in context and text.count(b"[") > 1:
        detail += " An address with an instance key cannot stand inside [ ]: list it on its own `- ` line."
    return TfstageError(f"{path.name} is not valid YAML", detail, file=str(path), line=line + 1)


def _expand(node: _Node, keys: Keys, lines: dict[Keys, int]) -> Value:
    lines[keys] = node.line
    if isinstance(node.content, dict):
        return {key: _expand(child, (*keys, key), lines) for key, child in node.content.items()}
    if isinstance(node.content, list):
        return [_expand(child, (*keys, at), lines) for at, child in enumerate(node.content)]
    return node.content


def _line(event: yaml.Event) -> int:
    return event.start_mark.line + 1 if event.start_mark else 0


class _Composer:
    """Builds nodes from parser events, and stops at a limit before the work that it guards is done."""

    def __init__(self, path: Path, events: Iterator[yaml.Event]) -> None:
        self.path, self.events = path, events
        self.anchors: dict[str | None, _Node] = {}

    def document(self) -> _Node:
        nodes = (self.node(event, 0) for event in self.events if isinstance(event, yaml.NodeEvent))
        filled = (node for node in nodes if node.content is not None)
        first, second = next(filled, _Node(None, 1)), next(filled, None)
        if second:
            raise self.error(second.line, "More than one YAML document", "Remove the `---` above this line.")
        return first

    def node(self, event: yaml.NodeEvent, level: int) -> _Node:
        line = _line(event)
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                raise self.error(line, "A value that starts with * names no earlier YAML anchor", _QUOTE_IT)
            return self.anchors[event.anchor]._replace(line=line)
        if getattr(event, "tag", None) not in (None, *_STANDARD_TAGS):
            raise self.error(
                line, "A value that starts with ! is a YAML tag, which has no use here", _QUOTE_IT
            )
        self.check(line, depth=level)
        if isinstance(event, yaml.ScalarEvent):
            empty = event.implicit[0] and event.value in _NULLS
            node = _Node(None if empty else event.value, line)
        else:
            node = self.collection(event, level)
        if event.anchor:
            self.anchors[event.anchor] = node
        return node

    def collection(self, start: yaml.NodeEvent, level: int) -> _Node:
        children, size, depth = [], 1, 1
        while isinstance(event := next(self.events), yaml.NodeEvent):
            children.append(child := self.node(event, level + 1))
            size, depth = size + child.size, max(depth, child.depth + 1)
            self.check(child.line, size=size, depth=level + depth)
        content = self.mapping(children) if isinstance(start, yaml.MappingStartEvent) else children
        return _Node(content, _line(start), size, depth)

    def mapping(self, children: list[_Node]) -> dict[str, _Node]:
        own: dict[str, _Node] = {}
        for key, value in zip(children[::2], children[1::2], strict=True):
            if not isinstance(key.content, str):
                raise self.error(key.line, "A key must be a name", _QUOTE_IT)
            if key.content.startswith(_NO_BREAK_SPACE) or key.content.endswith(_NO_BREAK_SPACE):
                raise self.error(key.line, "A key has a no-break space beside it", _RETYPE_IT)
            if key.content in own:
                first = f"It is already set on line {own[key.content].line}."
                raise self.error(key.line, f'Duplicate key "{key_name(key.content)}"', first)
            own[key.content] = value._replace(line=key.line)
        merge = own.pop("<<", _Node([], 0))
        for source in merge.content if isinstance(merge.content, list) else [merge]:
            if not isinstance(source.content, dict):
                raise self.error(merge.line, "<< needs a mapping, or a list of mappings")
            own |= {key: value for key, value in source.content.items() if key not in own}
        return own

    def check(self, line: int, *, size: int = 0, depth: int = 0) -> None:
        if depth > MAX_DEPTH:
            raise self.error(
                line, f"{self.path.name} is nested too deeply", f"The limit is {MAX_DEPTH} levels."
            )
        if size > MAX_VALUES:
            limit = f"The limit is {MAX_VALUES:,} keys and values, counting each alias at its full size."
            raise self.error(line, f"{self.path.name} holds too many values", limit)

    def error(self, line: int, summary: str, detail: str = "") -> TfstageError:
        return TfstageError(summary, detail, file=str(self.path), line=line)

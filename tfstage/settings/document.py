"""A YAML file as text, lists and mappings, with the line of every key.

Scalars stay as they were written, so `no`, `1.10` and `1:30` do not become False, 1.1 and 90.
No message quotes a value, since `env` and `backend_config` may hold secrets.
"""

import re
from pathlib import Path
from typing import NamedTuple

import yaml

from tfstage.errors import TfstageError
from tfstage.settings.model import Keys

MAX_BYTES = 1024 * 1024
MAX_DEPTH = 20
MAX_VALUES = 100_000  # after aliases are expanded

Value = str | list["Value"] | dict[str, "Value"] | None

_TAG = "tag:yaml.org,2002:"
_STANDARD_TAGS = ("str", "int", "float", "bool", "null", "timestamp", "seq", "map", "merge", "value")
_QUOTE_IT = "If it is meant as text, put it in quotes."
_NO_BREAK_SPACE = "\u00a0"  # comes with text that is copied from a web page
_RETYPE_IT = "Replace each no-break space with an ordinary one."


class Document(NamedTuple):
    """A file's one YAML document."""

    value: Value
    lines: dict[Keys, int]

    def text(self, *keys: str) -> str | None:
        """Return the scalar at these keys, if there is one."""
        value = self.value
        for key in keys:
            value = value.get(key) if isinstance(value, dict) else None
        return value if isinstance(value, str) else None


def read_document(path: Path) -> Document:
    data, reader = _read(path), _Reader(path)
    try:
        # The C loader would overflow its stack on deep nesting.
        nodes = [node for node in yaml.compose_all(data, yaml.SafeLoader) if node.tag != f"{_TAG}null"]
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(path, data, error) from None
    except yaml.reader.ReaderError as error:
        line = data.count(b"\n", 0, error.position) + 1
        detail = "Save it as UTF-8, without control characters."
        raise reader.error(line, f"{path.name} is not UTF-8 text", detail) from None
    except RecursionError:
        raise reader.too_deep(1) from None
    if len(nodes) > 1:
        raise reader.error(
            _line(nodes[1]), "More than one YAML document", "Remove the `---` above this line."
        )
    return Document(reader.value(nodes[0], (), _line(nodes[0])) if nodes else None, reader.lines)


def key_name(key: str) -> str:
    """Return a key as a message may show it.

    Where NAME=value or NAME:value was read as one key, the value is left out.
    """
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
    problem = re.sub(r"(alias|anchor|handle) '.*'", r"\1", f"{error.problem} {context}")  # may be a secret
    detail = f"The parser says: {problem.rstrip()}."
    if "alias" in problem:
        detail += f" A value that starts with * must name an earlier anchor. {_QUOTE_IT}"
    elif b"\t" in text:
        detail += " Indent with spaces, not tabs."
    elif text.lstrip().startswith(b"```"):
        detail += " Remove the lines of the Markdown code fence."
    elif _NO_BREAK_SPACE.encode() in data:
        line = data.count(b"\n", 0, data.index(_NO_BREAK_SPACE.encode()))
        detail += f" {_RETYPE_IT}"
    elif "flow sequence" in context and text.count(b"[") > 1:
        detail += " An address with an instance key cannot stand inside [ ]: list it on its own `- ` line."
    return TfstageError(f"{path.name} is not valid YAML", detail, file=str(path), line=line + 1)


def _line(node: yaml.Node) -> int:
    return int(node.start_mark.line) + 1


class _Reader:
    """Expands PyYAML's nodes, aliases and merge keys included, within the limits."""

    def __init__(self, path: Path) -> None:
        self.lines: dict[Keys, int] = {}
        self._path, self._count = path, 0

    def value(self, node: yaml.Node, keys: Keys, line: int) -> Value:
        self._visit(node, line, len(keys))
        self.lines[keys] = line
        if isinstance(node, yaml.MappingNode):
            entries = self._entries(node, len(keys)).items()
            return {name: self.value(inner, (*keys, name), at) for name, (at, inner) in entries}
        if isinstance(node, yaml.SequenceNode):
            return [self.value(inner, (*keys, at), _line(inner)) for at, inner in enumerate(node.value)]
        return None if node.tag == f"{_TAG}null" else str(node.value)

    def error(self, line: int, summary: str, detail: str = "") -> TfstageError:
        return TfstageError(summary, detail, file=str(self._path), line=line)

    def too_deep(self, line: int) -> TfstageError:
        return self.error(
            line, f"{self._path.name} is nested too deeply", f"The limit is {MAX_DEPTH} levels."
        )

    def _entries(self, node: yaml.MappingNode, depth: int) -> dict[str, tuple[int, yaml.Node]]:
        entries: dict[str, tuple[int, yaml.Node]] = {}
        for key, value in node.value:
            name, line = key.value, _line(key)
            self._visit(key, line, depth)
            if not isinstance(name, str) or key.tag == f"{_TAG}null":
                raise self.error(line, "A key must be a name", _QUOTE_IT)
            if name != name.strip(_NO_BREAK_SPACE):
                raise self.error(line, "A key has a no-break space beside it", _RETYPE_IT)
            if name in entries:
                first = f"It is already set on line {entries[name][0]}."
                raise self.error(line, f'Duplicate key "{key_name(name)}"', first)
            entries[name] = line, value
        line, merged = entries.pop("<<", (0, yaml.SequenceNode("", [])))
        sources = merged.value if isinstance(merged, yaml.SequenceNode) else [merged]
        for source in sources:
            if not isinstance(source, yaml.MappingNode):
                raise self.error(line, "<< needs a mapping, or a list of mappings")
            self._visit(source, line, depth)
            entries |= {k: v for k, v in self._entries(source, depth + 1).items() if k not in entries}
        return entries

    def _visit(self, node: yaml.Node, line: int, depth: int) -> None:
        self._count += 1
        if node.tag.removeprefix(_TAG) not in _STANDARD_TAGS:
            raise self.error(
                line, "A value that starts with ! is a YAML tag, which has no use here", _QUOTE_IT
            )
        if depth > MAX_DEPTH:
            raise self.too_deep(line)
        if self._count > MAX_VALUES:
            limit = f"The limit is {MAX_VALUES:,} keys and values, counting each alias at its full size."
            raise self.error(line, f"{self._path.name} holds too many values", limit)

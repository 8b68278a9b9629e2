"""Edits the text of configuration files for a shadow. Each line of a .tf file keeps its number."""

import json
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from tfstage.graph.syntax.lexer import mask

Files = dict[str, str]  # by their path from the root module
Edit = tuple[int, int, str]  # a start, an end, and what is to stand between them
Editor = Callable[[str, str], Iterable[Edit]]  # gets a text, and the same with comments and strings masked


def text_of(root: Path, file: str, files: Files) -> str:
    """Return a file's edited text, or read it with its own line ends, which a heredoc's value keeps."""
    return files[file] if file in files else (root / file).read_bytes().decode("utf-8-sig")


def _code_of(text: str) -> str:
    return mask(text.replace("\r\n", "\n "))


def rewritten(text: str, file: str, editor: Editor, *, block_type: str = "") -> str:
    """Return a file's text with an editor's edits.

    In JSON the editor gets each string by itself, and only those in blocks of `block_type`, if that is given.
    """
    if not file.endswith(".json"):
        return _applied(text, editor(text, _code_of(text)))

    def edit(value: Any) -> Any:
        if isinstance(value, tuple):
            return tuple((key, edit(inner)) for key, inner in value)
        if isinstance(value, list):
            return list(map(edit, value))
        return _applied(value, editor(value, mask(value, template=True))) if isinstance(value, str) else value

    return _dumped(_changed_at(_loaded(text), [block_type] if block_type else [], edit))


def with_block(text: str, file: str, kind: str, name: str, arguments: Mapping[str, str | bool]) -> str:
    """Add a block at the end of a file. Each argument is a piece of code, or a plain true or false."""
    if file.endswith(".json"):
        body = tuple((key, "${" + v + "}" if isinstance(v, str) else v) for key, v in arguments.items())
        added, whole = (kind, ((name, body),)), _loaded(text)
        return _dumped([*whole, (added,)] if isinstance(whole, list) else (*whole, added))
    lines = "".join(
        f"  {key} = {v if isinstance(v, str) else json.dumps(v)}\n" for key, v in arguments.items()
    )
    return f'{text}\n{kind} "{name}" {{\n{lines}}}\n'


def with_module_argument(text: str, file: str, call: str, line: int, name: str, code: str) -> str:
    """Give one more argument to the module call that starts in this line.

    The call moves to the end of the file, so that an error in any other block is still found by its line.
    """
    if file.endswith(".json"):
        argument = (name, "${" + code + "}")
        return _dumped(_changed_at(_loaded(text), ["module", call], lambda body: (*body, argument)))
    masked = _code_of(text)
    start = masked.index("module", line_starts(text)[line - 1])
    opening = masked.index("{", start) + 1
    end = after_closing(masked, opening, "{}")
    moved = f"{text[start:opening]}\n{text[opening : end - 1]}\n"
    gap = "\n" * text.count("\n", start, end)
    return f"{text[:start]}{gap}{text[end:]}\n{moved}  {name} = {code}\n}}\n"


def line_starts(text: str) -> list[int]:
    return [0, *(found.end() for found in re.finditer("\n", text)), len(text)]


def after_closing(code: str, inside: int, brackets: str) -> int:
    """Return the offset after the bracket that closes the one before `inside`."""
    depth = 1
    for bracket in re.compile(f"[{re.escape(brackets)}]").finditer(code, inside):
        depth += 1 if bracket[0] == brackets[0] else -1
        if not depth:
            return bracket.end()
    return len(code)


def _applied(text: str, edits: Iterable[Edit]) -> str:
    for start, end, new in sorted(edits, reverse=True):
        text = text[:start] + new + text[end:]
    return text


def _loaded(text: str) -> Any:
    """Read JSON. An object becomes a tuple of pairs, since its keys may repeat."""
    return json.loads(text, object_pairs_hook=tuple)


def _dumped(value: Any) -> str:
    if isinstance(value, tuple):
        return "{" + ",".join(f"{json.dumps(key)}:{_dumped(inner)}" for key, inner in value) + "}"
    return f"[{','.join(map(_dumped, value))}]" if isinstance(value, list) else json.dumps(value)


def _changed_at(value: Any, keys: Sequence[str], change: Callable[[Any], Any]) -> Any:
    """Change each part that these keys lead to. A list of objects may stand for any object on the way."""
    if isinstance(value, list):
        return [_changed_at(inner, keys, change) for inner in value]
    if not isinstance(value, tuple):
        return value
    if not keys:
        return change(value)
    return tuple((k, _changed_at(inner, keys[1:], change) if k == keys[0] else inner) for k, inner in value)

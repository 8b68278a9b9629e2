"""Copies of configuration files in which some blocks have no depends_on, so that a plan reads their data."""

import re
from collections.abc import Collection, Iterator
from pathlib import Path

from tfstage.graph.model import Place
from tfstage.graph.rewriting import Edit, Files, after_closing, line_starts, rewritten, text_of

_DEPENDS_ON = re.compile(r"(?<![\w.-])depends_on\s*=\s*\[")


def without_depends_on(root: Path, places: Collection[Place]) -> Files:
    """Return the files of the blocks at these places, each with an empty list. JSON stays as it is."""
    files = Files()
    for file in {place.file for place in places if not place.file.endswith(".json")}:

        def editor(text: str, code: str, file: str = file) -> Iterator[Edit]:
            starts = line_starts(text)
            for place in {place for place in places if place.file == file}:
                for found in _DEPENDS_ON.finditer(code, starts[place.line - 1], starts[place.end_line]):
                    end = after_closing(code, found.end(), "[]") - 1
                    yield found.end(), end, "\n" * text.count("\n", found.end(), end)

        files[file] = rewritten(text_of(root, file, files), file, editor)
    return files

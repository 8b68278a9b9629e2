"""Keeps a shadow's own path out of every value.

The engine gives that path away in abspath(), which a template may call too. So the result of each such call,
and of each template, has the real path put back.
"""

import re
from collections.abc import Iterator
from pathlib import Path

from tfstage.graph.address import quote
from tfstage.graph.build.scopes import Scope
from tfstage.graph.rewriting import Edit, Files, after_closing, rewritten, text_of
from tfstage.graph.syntax.files import configuration_files

_CALL = r"(?<![\w.-])(?<!::)(?:core::)?(?:abspath|templatefile|templatestring)\s*\("
_MODULE_PATH = r"(?<![\w.-])path\.module(?![\w-])"  # absolute where TF_DATA_DIR is


def with_real_paths(
    root: Path, scopes: list[Scope], files: Files, top: Path, spelt: Path, *, tofu: bool
) -> Files:
    """Return these files and the other configuration files that could see the shadow under `top`, edited.

    `spelt` is `root` as the engine spells it outside the shadow, which may be by way of a link.
    """
    real = "found"
    for inside, outside in zip((root, *root.parents[:-1]), (spelt, *spelt.parents), strict=False):
        if inside != outside:
            real = f"replace({real}, {quote(f'{top}{inside}')}, {quote(str(outside).rstrip('/'))})"
    real = f'replace({real}, {quote(str(top))}, "")'
    has_absolute = any(scope.folder.startswith("/") for scope in scopes)
    sees = re.compile(f"{_CALL}|{_MODULE_PATH}" if has_absolute else _CALL)

    def editor(_: str, code: str) -> Iterator[Edit]:
        for use in sees.finditer(code):
            if use[0].endswith("("):
                end = after_closing(code, use.end(), "()")
                yield use.start(), use.start(), "[for found in ["
                yield end, end, f"] : try({real}, found)][0]"  # A template's result need not be text.
            else:
                yield use.start(), use.end(), f"trimprefix(path.module, {quote(str(top))})"

    own = {
        str(Path(folder, name))
        for folder in {scope.folder for scope in scopes if scope.folder}
        for name in configuration_files(root / folder, tofu=tofu)
    }
    texts = {file: text_of(root, file, files) for file in own | files.keys()}
    return files | {file: rewritten(text, file, editor) for file, text in texts.items() if sees.search(text)}

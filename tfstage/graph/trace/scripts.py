"""The commands that a resource runs on this machine, as text."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from tfstage.graph.build.declarations import Declaration, runs_on_destroy
from tfstage.graph.build.scopes import Scope
from tfstage.graph.model import Place
from tfstage.graph.syntax.files import lines_at
from tfstage.graph.syntax.tree import Ref
from tfstage.graph.trace.evaluate import likely_text

_REFERENCE = re.compile(r"(?:\$\{\s*)?\b((?:var|local|path|terraform|module)(?:\.[\w-]+)+)(?:\s*\})?")
_SCRIPT = re.compile(r"[\w./-]+\.(?:sh|bash|ps1)\b")
_MOST_CHARACTERS = 100_000


def script_of(scope: Scope, declaration: Declaration, root: Path) -> str:
    """Return the text of a resource's local-exec provisioners for a create, with constants put in.

    The triggers that the provisioners may use are included, and so are the script files that they name.
    """

    def source(place: Place) -> str:
        return "\n".join(lines_at(root, place))

    def value(found: re.Match[str]) -> str:
        name, *steps = found[1].split(".")
        local = scope.module.declarations.get(found[1]) if name == "local" else None
        return likely_text(Ref(name, tuple(steps)), scope, root) or (
            source(local.block.place) if local else found[0]
        )

    block = declaration.block
    local = [inner for inner in block.nested("provisioner") if inner.labels == ("local-exec",)]
    places = [inner.place for inner in local if not runs_on_destroy(inner)]
    if not places:
        return ""
    for name in ("triggers", "triggers_replace", "input"):
        if attribute := block.attributes.get(name):
            places.append(attribute.place)
    text = _REFERENCE.sub(value, "\n".join(map(source, places)))
    return "\n".join([text, *_scripts_in(text, root / scope.folder, root)])


def _scripts_in(text: str, *folders: Path) -> Iterator[str]:
    """Yield the start of each script file that a command names."""
    for name in dict.fromkeys(_SCRIPT.findall(text)):
        for path in dict.fromkeys(folder / name for folder in folders):
            with suppress(OSError):
                if path.is_file():
                    with path.open(errors="replace") as file:
                        yield file.read(_MOST_CHARACTERS)

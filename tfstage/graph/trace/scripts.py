"""The commands that a resource runs on this machine, as text."""

import re
from pathlib import Path

from tfstage.graph.build.declarations import Declaration, runs_on_destroy
from tfstage.graph.build.scopes import Scope
from tfstage.graph.model import Place
from tfstage.graph.syntax.files import lines_at
from tfstage.graph.syntax.tree import Ref
from tfstage.graph.trace.evaluate import likely_text

_REFERENCE = re.compile(r"(?:\$\{\s*)?\b((?:var|local|path|terraform|module)(?:\.[\w-]+)+)(?:\s*\})?")


def script_of(scope: Scope, declaration: Declaration, root: Path) -> str:
    """Return the text of a resource's local-exec provisioners for a create, with constants put in.

    The triggers that the provisioners may use are included.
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
    return _REFERENCE.sub(value, "\n".join(map(source, places)))

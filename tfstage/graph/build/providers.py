"""Which provider block configures a resource."""

from tfstage.graph.build.declarations import passed_providers
from tfstage.graph.build.scopes import Scope
from tfstage.graph.model import Kind
from tfstage.graph.syntax.arguments import fields, literal_strings, names

_REGISTRIES = ("registry.terraform.io/", "registry.opentofu.org/")

Identity = tuple[str, str]  # a provider's source address and alias


class Providers:
    """Like the engine, this matches providers by source address: local names differ between modules."""

    def __init__(self, root: Scope) -> None:
        self.implicit: dict[str, str] = {}  # the node and type of each provider that has no block
        self._root = root
        self._required: dict[str, dict[str, str]] = {}
        self._declared: dict[str, dict[Identity, list[str]]] = {}
        self._resolved: dict[tuple[Scope, str], str] = {}

    def type(self, scope: Scope, name: str) -> str:
        return self._source(scope, name).rpartition("/")[2]

    def resolve(self, scope: Scope, name: str) -> str:
        """Return the provider node behind NAME or NAME.ALIAS as it is written in a scope."""
        if (scope, name) not in self._resolved:
            self._resolved[scope, name] = self._find(scope, name)
        return self._resolved[scope, name]

    def _find(self, start: Scope, name: str) -> str:
        source, alias = wanted = self._identity(start, name)
        scope: Scope | None = start
        while scope:
            declarations = scope.module.declarations
            blocks = self._blocks(scope).get(wanted, [])
            block = f"provider.{name}" if f"provider.{name}" in blocks else next(iter(blocks), "")
            if scope.call and scope.parent and not (block and declarations[block].arguments):
                for inner, outer in passed_providers(scope.call.block).items():
                    if self._identity(scope, inner) == wanted:
                        return self.resolve(scope.parent, ".".join(names(outer)))
            if block:
                return scope.prefix + block
            scope = scope.parent
        return self._imply(source, alias)

    def _blocks(self, scope: Scope) -> dict[Identity, list[str]]:
        if scope.folder not in self._declared:
            blocks = self._declared[scope.folder] = {}
            for key, item in scope.module.declarations.items():
                if item.kind is Kind.PROVIDER:
                    blocks.setdefault(self._identity(scope, key.partition(".")[2]), []).append(key)
        return self._declared[scope.folder]

    def _imply(self, source: str, alias: str) -> str:
        type_ = source.rpartition("/")[2]
        local = [name for name, required in self._requirements(self._root).items() if required == source]
        node = ".".join(filter(None, ("provider", local[0] if local else type_, alias)))
        if node in self._root.module.declarations:  # that name is another provider's
            node = ".".join(filter(None, ("provider", source, alias)))
        self.implicit[node] = type_
        return node

    def _identity(self, scope: Scope, name: str) -> Identity:
        local, _, alias = name.partition(".")
        return self._source(scope, local), alias

    def _source(self, scope: Scope, local: str) -> str:
        return self._requirements(scope).get(local) or f"hashicorp/{local}"

    def _requirements(self, scope: Scope) -> dict[str, str]:
        if scope.folder not in self._required:
            self._required[scope.folder] = {
                name: _normalise(literal_strings(fields("", attribute.value)).get(".source", name))
                for block in scope.module.blocks("required_providers")
                for name, attribute in block.attributes.items()
            }
        return self._required[scope.folder]


def _normalise(source: str) -> str:
    source = source.lower()
    for registry in _REGISTRIES:
        source = source.removeprefix(registry)
    return source if "/" in source else f"hashicorp/{source}"

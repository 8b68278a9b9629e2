"""What a configuration says about its state: moves, imports, removals and backends."""

from collections.abc import Iterator

from tfstage.errors import TfstageError
from tfstage.graph.address import Address, parse_address, quote
from tfstage.graph.build.module import Module
from tfstage.graph.build.scopes import Scope
from tfstage.graph.model import Backend, Import, Kind, Move
from tfstage.graph.syntax.arguments import flatten, literal_key, literal_strings, unquoted
from tfstage.graph.syntax.tree import Block, Ref


def address_in(block: Block, argument: str) -> Address | None:
    """Parse an argument that is an address. Keys that are not literal are left out."""
    ref = unquoted(block.get(argument))
    if not isinstance(ref, Ref):
        return None
    text = ref.root
    for step in ref.steps:
        if isinstance(step, str):
            text += f".{step}"
        elif (key := literal_key(step)) is not None:
            text += f"[{quote(key) if isinstance(key, str) else key}]"
    try:
        return parse_address(text)
    except TfstageError:
        return None  # the engine reports it


def moves(scope: Scope) -> Iterator[Move]:
    for block in scope.module.blocks("moved"):
        source, target = address_in(block, "from"), address_in(block, "to")
        if source and target:
            yield Move(scope.path, source, target)


def imports(scope: Scope) -> Iterator[Import]:
    for block in scope.module.blocks("import"):
        if target := address_in(block, "to"):
            yield Import(target._replace(module=scope.steps + target.module), block.place)


def forgotten(scope: Scope, *, tofu: bool) -> Iterator[Address]:
    """Yield the addresses that `removed` blocks drop from the state without destroying them.

    Unless told otherwise, Terraform destroys what is removed and OpenTofu forgets it.
    """
    for block in scope.module.blocks("removed"):
        destroys = [lifecycle.flag("destroy", default=not tofu) for lifecycle in block.nested("lifecycle")]
        if not any(destroys or [not tofu]) and (address := address_in(block, "from")):
            yield address._replace(module=scope.steps + address.module)


def backend(root: Module) -> Backend:
    """Return the root module's backend. The last block counts, since override files are read last."""
    for block in reversed(root.blocks("backend", "cloud")):
        return Backend(block.labels[0] if block.labels else block.type, literal_strings(flatten(block)))
    return Backend()


def remote_states(scope: Scope) -> Iterator[tuple[str, Backend]]:
    for name, declaration in scope.module.declarations.items():
        if declaration.kind is Kind.DATA and declaration.block.labels[0] == "terraform_remote_state":
            literals = literal_strings(declaration.arguments)
            settings = {k.removeprefix("config."): v for k, v in literals.items() if k.startswith("config.")}
            yield (
                scope.prefix + name,
                Backend(literals.get("backend", ""), settings, literals.get("workspace", "")),
            )

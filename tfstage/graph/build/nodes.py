"""Scopes -> nodes and the edges between them."""

from collections.abc import Iterable

from tfstage.graph.build.declarations import (
    RESOURCE_KINDS,
    Declaration,
    action_triggers,
    named_in_conditions,
    passed_providers,
    runs_on_destroy,
    subject,
)
from tfstage.graph.build.providers import Providers
from tfstage.graph.build.scopes import Scope
from tfstage.graph.model import Kind, Node, Place
from tfstage.graph.syntax.arguments import flatten, names, unquoted, written_texts
from tfstage.graph.syntax.tree import Literal, Ref, Steps, Wild, uses

_RESOURCES = frozenset(RESOURCE_KINDS.values())


def build_nodes(scopes: list[Scope], *, tofu: bool) -> dict[str, Node]:
    providers = Providers(scopes[0])
    nodes: dict[str, Node] = {}
    for scope in scopes:
        inside = [_node(scope, name, providers, tofu=tofu) for name in scope.module.declarations]
        nodes |= {node.name: node for node in inside}
        if scope.call:
            waits = [scope.name, *(node.name for node in inside), *(c.end for c in scope.children.values())]
            nodes[scope.end] = Node(
                scope.end, Kind.MODULE_END, scope.call.block.place, waits=frozenset(waits)
            )
    for name, type_ in providers.implicit.items():
        nodes[name] = Node(name, Kind.PROVIDER, Place(), type_)
    return nodes


def link(scope: Scope, refs: Iterable[Ref], values: set[str], waits: set[str]) -> None:
    """Add the nodes that references lead to."""
    declarations = scope.module.declarations
    for ref in refs:
        name, steps = subject(ref)
        if name in scope.children:
            _link_module(scope.children[name], steps, values, waits)
        elif name in declarations:
            values.add(scope.prefix + name)


def _link_module(child: Scope, steps: Steps, values: set[str], waits: set[str]) -> None:
    if not child.folder:
        values.add(child.name)
        waits.add(child.end)
        return
    declarations = child.module.declarations
    # The engine waits for the whole module unless the reference spells out the key and the output.
    spelled = steps[1:] if steps and isinstance(steps[0], Literal) else steps
    awaited = f"output.{spelled[0]}" if spelled and isinstance(spelled[0], str) else ""
    waits.add(child.prefix + awaited if awaited in declarations else child.end)

    repetition = child.call.repetition if child.call else ""
    if steps[:1] == (Wild.SPLAT,) and repetition != "count":
        steps = steps[1:]
    step = next(iter(steps[1:] if repetition else steps), None)
    output = f"output.{step.value if isinstance(step, Literal) else step}"
    outputs = [output] if output in declarations else child.outputs
    values.update(child.prefix + name for name in outputs)


def _node(scope: Scope, name: str, providers: Providers, *, tofu: bool) -> Node:
    declaration = scope.module.declarations[name]
    kind, block = declaration.kind, declaration.block
    node = Node(scope.prefix + name, kind, block.place, repetition=declaration.repetition)
    values: set[str] = set()
    waits = {scope.name} if scope.parent else set()
    sources = [(scope, declaration)]
    if kind in _RESOURCES:
        _describe_resource(node, scope, declaration, providers)
        waits.add(node.provider)
    elif kind is Kind.PROVIDER:
        node.type = providers.type(scope, block.labels[0])
    elif kind is Kind.OUTPUT:
        node.sensitive, node.ephemeral = block.flag("sensitive"), block.flag("ephemeral")
    elif kind is Kind.VARIABLE:
        node.sensitive, node.ephemeral = block.flag("sensitive"), block.flag("ephemeral")
        node.const = block.flag("const")
        node.required, node.description = "default" not in block.attributes, block.text("description")
        node.default_texts = tuple(written_texts(block.get("default"))) if node.secret else ()
        if scope.parent and name in scope.inputs:
            sources.append((scope.parent, scope.inputs[name]))
    elif kind is Kind.MODULE and not scope.children[name].folder:
        sources += [(scope, given) for given in scope.children[name].inputs.values()]
        waits |= {providers.resolve(scope, ".".join(names(ref))) for ref in passed_providers(block).values()}
        node.estimated = True
    for where, source in sources:
        link(where, source.values, values, waits)
        link(where, source.waits, waits, waits)
        node.volatile |= source.volatile
        if tofu:  # OpenTofu calls a provider's functions on the configured provider
            waits |= {providers.resolve(where, ".".join(f.split("::")[1:-1])) for f in source.functions}
        node.estimated |= any(_overlap(source.block.place, place) for place in where.module.unparsed)
    values.discard(node.name)
    waits.discard(node.name)
    node.values, node.waits = frozenset(values), frozenset(waits - values)
    return node


def _describe_resource(node: Node, scope: Scope, declaration: Declaration, providers: Providers) -> None:
    block = declaration.block
    node.type = block.labels[0]
    chosen = unquoted(block.get("provider"))
    local = ".".join(names(chosen)) if isinstance(chosen, Ref) else node.type.partition("_")[0]
    node.provider = providers.resolve(scope, local)
    if not block.blocks:
        return
    node.prevent_destroy = _switch(declaration, "prevent_destroy", default=False)
    node.create_before_destroy = bool(_switch(declaration, "create_before_destroy", default=False))
    node.forgets = _switch(declaration, "destroy", default=True) is False
    node.invokes = action_triggers(block, scope.prefix)
    declared = scope.module.declarations
    node.pulled_in_by = frozenset(
        scope.prefix + name
        for name in named_in_conditions(block) & declared.keys()
        if declared[name].kind in _RESOURCES
    )
    occasions = {trigger.event.partition("_")[2] for trigger in node.invokes}
    occasions |= {
        "destroy" if runs_on_destroy(script) else "create" for script in block.nested("provisioner")
    }
    node.provisioned, node.destroy_provisioned = "create" in occasions, "destroy" in occasions
    scripts = (flatten(script) for script in block.nested("provisioner") if runs_on_destroy(script))
    used = (use for arguments in scripts for _, value in arguments for use in uses(value))
    node.destroy_reads_key = any(isinstance(use, Ref) and use.root in ("each", "count") for use in used)
    module = scope.steps
    node.triggers = tuple(t._replace(address=t.address._replace(module=module)) for t in declaration.triggers)


def _switch(declaration: Declaration, setting: str, *, default: bool) -> bool | None:
    """Return a boolean lifecycle setting, or None if the setting is an expression."""
    value = declaration.lifecycle(setting) or Literal(default)
    return value.value in (True, "true") if isinstance(value, Literal) else None


def _overlap(one: Place, other: Place) -> bool:
    return one.file == other.file and one.line <= other.end_line and other.line <= one.end_line

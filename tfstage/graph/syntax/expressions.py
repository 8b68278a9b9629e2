"""tree-sitter's expression nodes -> `syntax` expressions."""

import re
from collections.abc import Sequence

from tree_sitter import Node

from tfstage.graph.address import unquote
from tfstage.graph.syntax.tree import (
    MAX_NESTING,
    Call,
    Conditional,
    Expr,
    For,
    Get,
    Literal,
    Object,
    Opaque,
    Ref,
    Steps,
    Template,
    Tuple,
    Wild,
)

_STEPS = frozenset({"get_attr", "index", "splat"})
_INSERTS = ("template_interpolation", "template_directive")
_WRAPPERS = frozenset(
    {"expression", "literal_value", "collection_value", "template_expr", "for_expr", "operation"}
)
_WORDS = {"true": Literal(True), "false": Literal(False), "null": Literal(None)}
# Most expressions are a plain string, number or reference. Matching the text is faster than visiting nodes.
_PLAIN = re.compile(rb'"([^"\\$%]*)"|([0-9]{1,18})|([A-Za-z_][\w-]*(?:\.[A-Za-z_][\w-]*)*)')


class Converter:
    """Converts the expressions of one source text."""

    def __init__(self, source: bytes) -> None:
        self._source = source

    def text(self, node: Node) -> str:
        return self._source[node.start_byte : node.end_byte].decode()

    def convert(self, node: Node, depth: int = 0) -> Expr:
        if plain := _PLAIN.fullmatch(self._source, node.start_byte, node.end_byte):
            string, number, name = plain.groups()
            if name is None:
                return Literal(int(number) if number else string.decode())
            root, *steps = name.decode().split(".")
            return _WORDS[root] if root in _WORDS and not steps else Ref(root, tuple(steps))
        if depth >= MAX_NESTING:
            return self._flatten(node)
        kind, children = node.type, _children(node)
        while kind in _WRAPPERS and len(children) == 1:
            node = children[0]
            kind, children = node.type, _children(node)
        depth += 1
        match kind:
            case "expression":
                return _one(self._terms(children, depth))
            case "variable_expr":
                return Ref(self.text(node))
            case "string_lit" | "quoted_template":
                return self._template(node, children, depth)
            case "heredoc_template" if not any(child.type in _INSERTS for child in children):
                # That is the text as it is written. Its value may have less indentation.
                return Opaque([Literal("\n".join(self.text(node).splitlines()[1:-1]))])
            case "tuple":
                return Tuple(self._expressions(children, depth))
            case "object":
                return Object([self._item(child, depth) for child in children if child.type == "object_elem"])
            case "function_call":
                name = "".join(self.text(children[0]).split())
                given = _children(children[-1]) if children[-1].type == "function_arguments" else []
                return Call(name, self._expressions(given, depth), any(n.type == "ellipsis" for n in given))
            case "conditional":
                condition, *results = self._expressions(children, depth)
                return Conditional(condition, results)
            case "unary_operation" | "binary_operation":
                operator = next((child.type for child in node.children if not child.is_named), "")
                return Opaque(self._terms(children, depth), operator)
            case "for_tuple_expr" | "for_object_expr":
                return self._for(children, depth)
            case "template_for":
                body = Opaque(self._terms(children[1:], depth))
                return Opaque([For(*self._iterators(children[0], depth), body)])
        return Opaque(self._terms(children, depth))

    def _expressions(self, nodes: Sequence[Node], depth: int) -> list[Expr]:
        return [self.convert(node, depth) for node in nodes if node.type == "expression"]

    def _terms(self, nodes: Sequence[Node], depth: int) -> list[Expr]:
        """Convert nodes to expressions, joining each term with the steps into it.

        The grammar lists a term and its steps side by side.
        """
        terms: list[tuple[Expr, list[Node]]] = []
        for node in nodes:
            if node.type in _STEPS and terms:
                terms[-1][1].append(node)
            elif node.named_child_count:
                terms.append((self.convert(node, depth), []))
        return [self._traverse(term, steps, depth) if steps else term for term, steps in terms]

    def _traverse(self, base: Expr, nodes: list[Node], depth: int) -> Expr:
        steps: list[str | Expr | Wild] = []
        legacy_splat = False  # `.*` covers only the steps written with a dot
        todo = nodes[::-1]
        while todo:
            node = todo.pop()
            inner = _children(node)[0]
            kind = inner.type
            if legacy_splat and kind in ("new_index", "full_splat") and depth < MAX_NESTING:
                base, steps, legacy_splat, depth = _get(base, tuple(steps)), [], False, depth + 1
            if kind == "identifier":
                steps.append(self.text(inner))
            elif kind == "new_index":
                steps += self._expressions(_children(inner), depth)
            elif kind == "legacy_index":
                steps.append(Literal(int(re.sub(r"\D", "", self.text(inner))[:18] or 0)))
            else:
                steps.append(Wild.SPLAT)
                legacy_splat = kind == "attr_splat"
                todo += reversed(_children(inner))
        return _get(base, tuple(steps))

    def _template(self, node: Node, children: list[Node], depth: int) -> Expr:
        # The grammar leaves spaces out of its literals, so take the text between the other parts.
        parts: list[Expr] = []
        at = node.start_byte + 1
        for child in children:
            if child.type in _INSERTS:
                start = self._source.index(b"{", child.start_byte) - 1
                parts += self._literal(at, start)
                parts.append(_one(self._terms(_children(child), depth)))
                at = child.end_byte
        parts += self._literal(at, node.end_byte - 1)
        return parts[0] if len(parts) == 1 else Template(parts)

    def _literal(self, start: int, end: int) -> list[Expr]:
        return [Literal(unquote(self._source[start:end].decode()))] if start < end else []

    def _item(self, node: Node, depth: int) -> tuple[Expr, Expr]:
        children = _children(node)
        key, value = self.convert(children[0], depth), self.convert(children[-1], depth)
        word = self.text(children[0])
        if word in _WORDS or (isinstance(key, Ref) and word == key.root):
            return Literal(word), value
        return key, value

    def _iterators(self, intro: Node, depth: int) -> tuple[str, str, Expr]:
        children = _children(intro)
        names = ["", *(self.text(child) for child in children if child.type == "identifier")]
        return names[-2], names[-1], _one(self._expressions(children, depth))

    def _for(self, children: list[Node], depth: int) -> Expr:
        by_type = {child.type: child for child in children}
        *keys, value = self._expressions(children, depth)
        condition = self.convert(by_type["for_cond"], depth) if "for_cond" in by_type else None
        if "ellipsis" in by_type:
            value = Opaque([value])
        return For(*self._iterators(by_type["for_intro"], depth), value, keys[0] if keys else None, condition)

    def _flatten(self, top: Node) -> Expr:
        """Reduce a node to a flat list of its references and calls, without recursion."""
        parts: list[Expr] = []
        todo = [top]
        while todo:
            node = todo.pop()
            children = _children(node)
            if node.type == "function_call":
                parts.append(Call(self.text(children[0])))
            for at, child in enumerate(children):
                if child.type == "variable_expr":
                    parts.append(Ref(self.text(child), self._plain_steps(children[at + 1 : at + 4])))
            todo += children
        return Opaque(parts)

    def _plain_steps(self, nodes: list[Node]) -> Steps:
        steps: list[str | Expr] = []
        for node in nodes:
            if node.type == "get_attr":
                steps.append(self.text(_children(node)[0]))
            elif node.type == "index" and (
                key := re.fullmatch(r'\["([\w-]*)"]|\[(\d{1,9})]', self.text(node))
            ):
                steps.append(Literal(int(key[2]) if key[2] else key[1]))
            else:
                break
        return tuple(steps)


def _children(node: Node) -> list[Node]:
    return [child for child in node.named_children if not child.is_extra]


def _one(parts: list[Expr]) -> Expr:
    return parts[0] if len(parts) == 1 else Opaque(parts)


def _get(base: Expr, steps: Steps) -> Expr:
    if base is _WORDS["null"]:  # the provider of that name
        return Ref("null", steps)
    return Ref(base.root, steps) if isinstance(base, Ref) and not base.steps else Get(base, steps)

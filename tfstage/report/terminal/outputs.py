"""Output values as the engine prints them. Its event stream has only their JSON."""

from collections.abc import Mapping
from decimal import Decimal
from typing import Any

import msgspec

from tfstage.engine.events import Output
from tfstage.graph.address import quote

_DECODER = msgspec.json.Decoder(float_hook=Decimal)


def render_outputs(outputs: Mapping[str, Output]) -> str:
    return "\n".join(f"{name} = {_output(outputs[name])}" for name in sorted(outputs))


def _output(output: Output) -> str:
    return "<sensitive>" if output.sensitive else _value(_DECODER.decode(output.value), output.type, "")


def _value(value: Any, kind: Any, indent: str) -> str:
    name, inner = (kind[0], kind[1]) if isinstance(kind, list) else (kind, None)
    if value is None:
        return f"to{name}(null)" if name in ("string", "number", "bool", "list", "set", "map") else "null"
    if isinstance(value, str):
        return _string(value, indent)
    if isinstance(value, bool):
        return str(value).lower()
    deeper = f"{indent}  "
    if isinstance(value, list):
        kinds = inner if name == "tuple" and inner else [inner] * len(value)
        rows, ends = [f"{_value(v, k, deeper)}," for v, k in zip(value, kinds, strict=True)], "[]"
    elif isinstance(value, dict):
        by_key = inner if name == "object" and inner else dict.fromkeys(value, inner)
        rows, ends = (
            [f"{quote(key)} = {_value(value[key], by_key[key], deeper)}" for key in sorted(value)],
            "{}",
        )
    else:
        return format(value, "f") if isinstance(value, Decimal) else str(value)
    text = "".join([ends[0], *(f"\n{deeper}{row}" for row in rows), f"\n{indent}" if rows else "", ends[1]])
    return f"to{name}({text})" if name in ("list", "set", "map") else text


def _string(value: str, indent: str) -> str:
    if "\n" not in value:
        return quote(value)
    lines, end = value.split("\n"), "EOT"
    while any(line.strip() == end for line in lines):
        end += "_"
    return "\n".join([f"<<{'-' if indent else ''}{end}", *(indent + line for line in (*lines, end))])

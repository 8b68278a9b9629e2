"""Resource and module addresses as immutable values. `str()` of one parses back to the same value."""

import re
from functools import lru_cache
from typing import NamedTuple

from tfstage.errors import TfstageError

Key = int | str | None

_PART = re.compile(r'\s*([^\s.\[\]"*]+)\s*(?:\[\s*(?:([0-9]+)|"((?:[^"\\]|\\.)*)")\s*\])?\s*(\.|\Z)', re.S)
_ESCAPE = re.compile(r'\\u[0-9a-fA-F]{4}|\\U00(?:0[0-9a-fA-F]|10)[0-9a-fA-F]{4}|\\[nrt"\\]|\$\$\{|%%\{')
_PLAIN = {"\\n": "\n", "\\r": "\r", "\\t": "\t", '\\"': '"', "\\\\": "\\", "$${": "${", "%%{": "%{"}
_SPECIAL = {plain: escaped for escaped, plain in _PLAIN.items()}


class ModuleCall(NamedTuple):
    """One module call on the way to a resource."""

    name: str
    key: Key = None


SPARE_KEY = "tfstage_retired"  # starts the key under which a parked object is deleted from its own block
RETIRED = "module.retired"  # where old objects wait in the state for the end of a run
_RETIRED = (ModuleCall("retired"),)


class Address(NamedTuple):
    """A module, a resource or one instance of either."""

    module: tuple[ModuleCall, ...] = ()
    resource: str = ""  # "TYPE.NAME", perhaps after "data.", "ephemeral." or "action."; empty for a module
    key: Key = None

    def __str__(self) -> str:
        parts = [f"module.{step.name}{_index(step.key)}" for step in self.module]
        return ".".join([*parts, self.resource + _index(self.key)] if self.resource else parts)

    @property
    def block(self) -> str:
        """The address without instance keys, which is how the graph names a block."""
        if not self.module:
            return self.resource
        path = ".".join([f"module.{step.name}" for step in self.module])
        return f"{path}.{self.resource}" if self.resource else path

    @property
    def type(self) -> str:
        return self.resource.split(".")[-2] if self.resource else ""

    @property
    def managed(self) -> bool:
        return self.resource.count(".") == 1

    @property
    def keys(self) -> tuple[Key, ...]:
        """Every instance key on the way, outermost first."""
        return tuple(key for key in (*(step.key for step in self.module), self.key) if key is not None)

    @property
    def parked(self) -> "Address":
        """Where this object stands while it is parked."""
        return self._replace(module=_RETIRED + self.module)

    @property
    def unparked(self) -> "Address":
        """Where a parked object came from. Any other address is returned as it is."""
        return self._replace(module=self.module[1:]) if self.module[:1] == _RETIRED else self

    @property
    def modules(self) -> list[str]:
        """The calls on the way to it, as the graph names them, outermost first."""
        return [Address(self.module[: depth + 1]).block for depth in range(len(self.module))]

    def matches(self, other: "Address") -> bool:
        """Whether `other` is this address or lies inside it, taking a missing key to mean any key."""
        if self.resource and (self.resource != other.resource or len(self.module) != len(other.module)):
            return False
        return (
            len(self.module) <= len(other.module)
            and self.key in (None, other.key)
            and all(
                ours.name == theirs.name and ours.key in (None, theirs.key)
                for ours, theirs in zip(self.module, other.module, strict=False)
            )
        )

    def contains(self, other: "Address") -> bool:
        """Whether `-target` with this address selects `other`. Only the last key may be left out."""
        exact = self.module if self.resource else self.module[:-1]
        return self.matches(other) and other.module[: len(exact)] == exact


@lru_cache(maxsize=65536)
def parse_address(text: str) -> Address:
    parts: list[tuple[str, Key]] = []
    at, more = 0, True
    while more:
        found = _PART.match(text, at)
        if not found:
            raise _invalid(text)
        name, number, string, dot = found.groups()
        if number:
            parts.append((name, int(number)))
        elif string is not None:
            parts.append((name, unquote(string)))
        else:
            parts.append((name, None))
        at, more = found.end(), bool(dot)
    steps = []
    while len(parts) >= 2 and parts[0] == ("module", None):
        steps.append(ModuleCall(*parts[1]))
        del parts[:2]
    if not parts:
        return Address(tuple(steps))
    if len(parts) == 3 and parts[0] == ("resource", None):
        del parts[0]
    length = 3 if parts[0][0] in ("data", "ephemeral", "action") else 2
    if len(parts) != length or any(key is not None for _, key in parts[:-1]):
        raise _invalid(text)
    return Address(tuple(steps), ".".join([name for name, _ in parts]), parts[-1][1])


def quote(text: str) -> str:
    """A string as an HCL literal."""
    text = re.sub(r'[\n\r\t"\\]|[$%]\{', lambda found: _SPECIAL[found[0]], text)
    if not text.isprintable():
        text = "".join(c if c.isprintable() else _code(c) for c in text)
    return f'"{text}"'


def _code(character: str) -> str:
    point = ord(character)
    return f"\\u{point:04x}" if point < 0x10000 else f"\\U{point:08x}"


def unquote(text: str) -> str:
    """What the text between the quotes of an HCL literal stands for."""
    return _ESCAPE.sub(lambda found: _PLAIN.get(found[0]) or chr(int(found[0][2:], 16)), text)


def _index(key: Key) -> str:
    if key is None:
        return ""
    return f"[{key}]" if isinstance(key, int) else f"[{quote(key)}]"


def _invalid(text: str) -> TfstageError:
    return TfstageError(
        f"{text!r} is not a resource address",
        'Write it as `terraform state list` does, for example module.eks.aws_eks_cluster.this["prod"].',
    )

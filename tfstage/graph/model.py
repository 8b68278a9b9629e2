"""The reference graph of one root module. Nodes are named by address, without instance keys."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from typing import Any, Literal, NamedTuple, Protocol, TypeVar

from tfstage.graph.address import Address, Key, parse_address

Name = TypeVar("Name")


class Kind(StrEnum):
    """What a node is. The comments show its name in the root; in a child it starts with `module.NAME.`."""

    RESOURCE = "resource"  # TYPE.NAME
    DATA = "data"  # data.TYPE.NAME
    EPHEMERAL = "ephemeral"  # ephemeral.TYPE.NAME
    ACTION = "action"  # action.TYPE.NAME
    PROVIDER = "provider"  # provider.NAME or provider.NAME.ALIAS
    VARIABLE = "variable"  # var.NAME
    LOCAL = "local"  # local.NAME
    OUTPUT = "output"  # output.NAME
    MODULE = "module"  # module.NAME: the call's count, for_each and depends_on; all inside it waits for it
    MODULE_END = "module_end"  # module.NAME (end): waits for all inside it


class Place(NamedTuple):
    """Where something is written. `file` is relative to the root module, as in the engine's diagnostics."""

    file: str = ""
    line: int = 0
    end_line: int = 0

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


class Read(NamedTuple):
    """A value that a block takes from a resource, a data source or an ephemeral resource."""

    address: Address  # with each instance key that the reference spells out; a missing key means any
    attribute: str | None  # the first attribute after the address; None for the whole object
    argument: str  # where the reader uses it, such as "host", "kubernetes.token" or "for_each"


class Origins(NamedTuple):
    """Where one value of an object comes from."""

    blocks: frozenset[str] = frozenset()  # resources, data sources and ephemeral resources
    timed: bool = False  # from plantimestamp()
    placed: bool = False  # from the path of the checkout or of the home folder
    reshaped: bool = False  # by way of a function or a template that may not keep text as it is


class FileRead(NamedTuple):
    """Files of the checkout that an argument takes its value from."""

    argument: str
    pattern: str  # a glob, from the root module
    content: Literal["document", "secret", "text"]  # a template or YAML, inside sensitive(), or neither
    is_listed: bool  # which files there are matters too


class DataRead(NamedTuple):
    """A part of a data source that an argument takes its value from."""

    argument: str
    block: str
    key: Key  # None for any instance
    path: tuple[str | int, ...]


class Trigger(NamedTuple):
    """One entry of `replace_triggered_by`. It always names a resource in the same module instance."""

    address: Address  # module keys are left out
    same_key: bool  # indexed by count.index or each.key
    path: tuple[str | int, ...]  # the attribute's path; empty for the whole resource


class ActionTrigger(NamedTuple):
    """One action and one event of an `action_trigger` block."""

    action: str  # its node
    event: str  # such as "after_create"
    conditional: bool


class Move(NamedTuple):
    """A `moved` block. Both ends are relative to each instance of `module`."""

    module: tuple[str, ...]
    source: Address
    target: Address


class Import(NamedTuple):
    """An `import` block."""

    target: Address  # with the keys that are literal
    place: Place

    @property
    def block(self) -> str:
        return self.target.block


class Backend(NamedTuple):
    """Where a state is kept: a `backend` or `cloud` block, or a `terraform_remote_state` data source."""

    type: str = "local"  # "cloud" for a cloud block
    settings: Mapping[str, str] = {}  # the literal ones; nested ones are dotted, as in "workspaces.name"
    workspace: str = ""  # of a terraform_remote_state, if literal


@dataclass(slots=True)
class Node:
    """One block of the configuration, or one local value, with what it waits for."""

    name: str
    kind: Kind
    place: Place
    type: str = ""  # a resource's type; for a provider the last part of its source, such as "helm"
    provider: str = ""  # the provider node that serves a resource, data source, ephemeral resource or action
    values: frozenset[str] = frozenset()  # nodes that its expressions refer to
    waits: frozenset[str] = frozenset()  # nodes that only order it: depends_on, provider, module, triggers
    repetition: str = ""  # "count", "for_each" or empty
    volatile: bool = False  # its own expressions call timestamp(), uuid() or the like
    prevent_destroy: bool | None = False  # None for an expression
    forgets: bool = False  # `destroy = false`: its objects leave the state instead
    create_before_destroy: bool = False  # its own setting; what it depends on inherits that
    provisioned: bool = False  # has a provisioner or an action that runs on create
    destroy_provisioned: bool = False  # has one that runs on destroy
    destroy_reads_key: bool = False  # that provisioner reads each.key or count.index
    triggers: tuple[Trigger, ...] = ()
    invokes: tuple[ActionTrigger, ...] = ()
    pulled_in_by: frozenset[str] = frozenset()  # what their conditions name: a target there plans this too
    sensitive: bool = False  # variables and outputs
    ephemeral: bool = False  # variables
    const: bool = False  # a variable that every command of the engine needs
    required: bool = False  # a variable without a default
    default_texts: tuple[str, ...] = ()  # those in a secret variable's default
    description: str = ""  # variables
    estimated: bool = False  # its edges are an over-estimate: unparsed syntax, or a module that is missing

    @property
    def secret(self) -> bool:
        return self.sensitive or self.ephemeral


class Source(Protocol):
    """The files that a graph was read from."""

    def reads(self, name: str) -> frozenset[Read]: ...

    def literals(self, name: str) -> Mapping[str, str]: ...

    def arguments(self, name: str) -> list[str]: ...

    def value_of(self, name: str, argument: str, variables: Mapping[str, Any]) -> Any: ...

    def origins(self, name: str, steps: Sequence[str | int]) -> Origins: ...

    def files(self, name: str, variables: Mapping[str, Any]) -> set[FileRead]: ...

    def data_reads(self, name: str) -> set[DataRead]: ...

    def instances(self, name: str, variables: Mapping[str, Any]) -> list[Address] | None: ...

    def prevents_destroy(self, name: str, variables: Mapping[str, Any]) -> bool | None: ...

    def paths(self, name: str) -> set[str]: ...

    def script(self, name: str) -> str: ...

    def place_of(self, name: str, argument: str) -> Place | None: ...

    def attribute_names(self) -> set[str]: ...

    def at(self, file: str, line: int) -> list[str]: ...


@dataclass
class Graph:
    """What refers to what in a root module and the modules that it calls."""

    nodes: dict[str, Node]
    moves: tuple[Move, ...] = ()
    imports: tuple[Import, ...] = ()
    forgotten: tuple[Address, ...] = ()  # what `removed` blocks drop from the state without destroying it
    backend: Backend = field(default_factory=Backend)
    remote_states: Mapping[str, Backend] = field(default_factory=dict)  # by data source
    encrypted: bool = False  # has OpenTofu's `encryption` block
    key_sources: frozenset[str] = frozenset()  # the variables and locals that it refers to
    digest: str = ""  # of every configuration file read; the same in any checkout
    unparsed: tuple[Place, ...] = ()  # syntax that the parser rejects; edges there are over-estimated
    missing_modules: tuple[str, ...] = ()  # calls whose source is not on disk; they need `init`
    source: Source | None = field(default=None, repr=False, compare=False)

    def reads(self, name: str) -> frozenset[Read]:
        """Return the resource values that a node's expressions read, past locals, variables and outputs."""
        return self.source.reads(name) if self.source else frozenset()

    def literals(self, name: str) -> Mapping[str, str]:
        """Return a block's literal string arguments, by their dotted path as in `Read.argument`."""
        return self.source.literals(name) if self.source else {}

    def arguments(self, name: str) -> list[str]:
        """Return the dotted path of each argument that a block sets."""
        return self.source.arguments(name) if self.source else []

    def value_of(self, name: str, argument: str, variables: Mapping[str, Any]) -> Any:
        """Return an argument's value if it is a literal or a root variable, and otherwise `...`."""
        return self.source.value_of(name, argument, variables) if self.source else ...

    def origins(self, name: str, steps: Sequence[str | int]) -> Origins:
        """Return the origins of the value that these steps lead to in a block's object."""
        return self.source.origins(name, steps) if self.source else Origins()

    def files(self, name: str, variables: Mapping[str, Any]) -> set[FileRead]:
        """Return the files that a block reads, where the configuration and these variables tell the path."""
        return self.source.files(name, variables) if self.source else set()

    def data_reads(self, name: str) -> set[DataRead]:
        """Return what a block reads from data sources, except in arguments that use sensitive()."""
        return self.source.data_reads(name) if self.source else set()

    def instances(self, name: str, variables: Mapping[str, Any]) -> list[Address] | None:
        """Return a block's instances, or None if the files and these root variables do not decide them."""
        return self.source.instances(name, variables) if self.source else None

    def prevents_destroy(self, name: str, variables: Mapping[str, Any]) -> bool | None:
        """Return a block's prevent_destroy, or None if these root variables do not decide it."""
        setting = self.nodes[name].prevent_destroy if name in self.nodes else False
        return self.source.prevents_destroy(name, variables) if setting is None and self.source else setting

    def is_forgotten(self, address: Address) -> bool:
        """Whether a `removed` block takes an object out of the state without destroying it."""
        return any(pattern.matches(address) for pattern in self.forgotten)

    def has_destroy_provisioner(self, address: Address) -> bool:
        return address.block in self.nodes and self.nodes[address.block].destroy_provisioned

    def paths(self, name: str) -> set[str]:
        """Return the files that a provider or a `local_file` names, if variables keep their defaults."""
        return self.source.paths(name) if self.source else set()

    def script(self, name: str) -> str:
        """Return the text of the commands that a resource runs on this machine when it is created."""
        return self.source.script(name) if self.source else ""

    def place_of(self, name: str, argument: str) -> Place:
        """Return the place where a block sets an argument, or else the place of the block."""
        return (self.source.place_of(name, argument) if self.source else None) or self.nodes[name].place

    def attribute_names(self) -> set[str]:
        """Return every attribute name and literal key that a reference uses.

        The outputs read from a remote state are among them.
        """
        return self.source.attribute_names() if self.source else set()

    def upstream(self, names: Iterable[str]) -> set[str]:
        """Return these nodes and every node that they wait for."""
        return closure(names, self._needs)

    def downstream(self, names: Iterable[str]) -> set[str]:
        """Return these nodes and every node that waits for them."""
        return closure(names, self._needed_by)

    def readers(self, names: Iterable[str]) -> set[str]:
        """Return these nodes and every node whose values come from them."""
        return closure(names, self._read_by)

    def next_after(self, name: str) -> list[str]:
        """Return the nodes that wait directly for this node."""
        return self._needed_by.get(name, [])

    def is_single(self, block: str) -> bool:
        """Whether there is exactly one instance of a block, whatever the variables are."""
        owners = [block, *parse_address(block).modules]
        return block in self.nodes and not any(
            self.nodes[name].repetition for name in owners if name in self.nodes
        )

    def at(self, file: str, line: int) -> list[Node]:
        """Return the nodes written at a line: one for each call of the module that holds the line."""
        return [self.nodes[name] for name in self.source.at(file, line)] if self.source else []

    @cached_property
    def _needs(self) -> dict[str, frozenset[str]]:
        return {name: node.values | node.waits for name, node in self.nodes.items()}

    @cached_property
    def _needed_by(self) -> dict[str, list[str]]:
        return _reversed(self._needs)

    @cached_property
    def _read_by(self) -> dict[str, list[str]]:
        return _reversed({name: node.values for name, node in self.nodes.items()})


def _reversed(edges: Mapping[str, Iterable[str]]) -> dict[str, list[str]]:
    reverse: dict[str, list[str]] = {}
    for name, ends in edges.items():
        for end in ends:
            reverse.setdefault(end, []).append(name)
    return reverse


def closure(start: Iterable[Name], edges: Mapping[Name, Iterable[Name]]) -> set[Name]:
    """Return every name that is reachable from `start`, including `start`."""
    seen = set(start)
    queue = list(seen)
    while queue:
        for name in edges.get(queue.pop(), ()):
            if name not in seen:
                seen.add(name)
                queue.append(name)
    return seen

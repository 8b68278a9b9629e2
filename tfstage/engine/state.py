"""State JSON, as `state pull` prints it and as a plan file holds it."""

import hashlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec import Raw, Struct

from tfstage.engine.archive import opened, read_entry
from tfstage.engine.events import Output
from tfstage.engine.journal import (
    PARKED,
    STOP_MODULE,
    Mark,
    copied_marks,
    copy_key,
    is_mark,
    mentions_journal,
    parse_mark,
)
from tfstage.errors import TfstageError
from tfstage.graph.address import RETIRED, Address, parse_address


class Stamp(NamedTuple):
    """Tells one version of a state from every other."""

    lineage: str = ""
    serial: int = 0


class Instance(NamedTuple):
    """One current object in the state, or one data source's result."""

    address: Address
    provider: str
    tainted: bool
    dependencies: tuple[str, ...]  # blocks, transitively
    attributes: Raw
    created_first: bool = False  # create_before_destroy, its own or inherited, as of its last apply
    marks: tuple[Mark, ...] = ()  # its entries in the journal
    sensitive: Raw = Raw(b"[]")  # the paths of its sensitive attributes


class StoredObject(NamedTuple):
    """What someone's write can change about an object."""

    tainted: bool
    attributes: Raw


Objects = dict[tuple[Address, str], StoredObject]  # by address and, for a deposed one, its key


class _Instance(Struct, gc=False):
    index_key: int | str | None = None
    status: str = ""
    deposed: str = ""
    provider: str = ""  # OpenTofu, for a provider with for_each
    dependencies: tuple[str, ...] = ()
    attributes: Raw = Raw(b"null")
    create_before_destroy: bool = False
    sensitive_attributes: Raw = Raw(b"[]")


class _Resource(Struct, gc=False):
    mode: str
    type: str
    name: str
    module: str = ""
    provider: str = ""
    instances: list[_Instance] = []


class State(Struct):
    """One version of a state. Attributes stay undecoded until one is asked for."""

    lineage: str = ""
    serial: int = 0
    outputs: dict[str, Output] = {}
    resources: list[_Resource] = []
    encrypted_data: Raw = Raw()

    @property
    def stamp(self) -> Stamp:
        """The lineage and serial, or an empty stamp for a state that was never written.

        Some backends make up a lineage each time that such a state is read.
        """
        return Stamp(self.lineage, self.serial) if self.serial or self.resources else Stamp()

    def objects(self) -> Objects:
        """The current and deposed objects, without the data sources."""
        return {
            (address, one.deposed): StoredObject(one.status == "tainted", one.attributes)
            for address, resource, one in self._objects()
            if resource.mode == "managed"
        }

    def deposed(self) -> Iterator[tuple[Address, str]]:
        """Objects that a replacement has left to be destroyed, with their keys."""
        return ((address, one.deposed) for address, _, one in self._objects() if one.deposed)

    def instances(self) -> Iterator[Instance]:
        """The current objects and the data sources. Marks are taken out of their dependencies."""
        stops = (resource.instances for resource in self.resources if resource.module == STOP_MODULE)
        copy = next((copied_marks(msgspec.json.decode(one.attributes)) for stop in stops for one in stop), {})
        for address, resource, one in self._objects():
            if one.deposed:
                continue
            dependencies, marks = one.dependencies, _marks(one)
            if marks:
                dependencies = tuple(block for block in dependencies if not is_mark(block))
            elif copy and not dependencies:  # `state mv` may have erased them.
                key = copy_key(address, msgspec.json.decode(one.attributes))
                marks = tuple(map(parse_mark, copy.get(key, ())))
            yield Instance(
                address,
                one.provider or resource.provider,
                one.status == "tainted",
                dependencies,
                one.attributes,
                one.create_before_destroy,
                marks,
                one.sensitive_attributes,
            )

    def deposed_instances(self) -> dict[tuple[Address, str], Instance]:
        """The deposed objects, by address and key."""
        return {
            (address, one.deposed): Instance(
                address, one.provider or resource.provider, False, one.dependencies, one.attributes
            )
            for address, resource, one in self._objects()
            if one.deposed
        }

    def parked_deposed(self) -> set[Address]:
        """The addresses at which tfstage has parked a deposed object."""
        return {address for address, _, one in self._objects() if one.deposed and PARKED in _marks(one)}

    @property
    def has_stop(self) -> bool:
        return any(resource.module == STOP_MODULE for resource in self.resources)

    def _objects(self) -> Iterator[tuple[Address, _Resource, _Instance]]:
        for resource in self.resources:
            if resource.module == STOP_MODULE:
                continue
            module = parse_address(resource.module).module if resource.module else ()
            name = f"{'data.' if resource.mode == 'data' else ''}{resource.type}.{resource.name}"
            yield from ((Address(module, name, one.index_key), resource, one) for one in resource.instances)


class _Summary(Struct):
    lineage: str = ""
    serial: int = 0
    outputs: Raw = Raw(b"{}")
    resources: Raw = Raw(b"[]")
    check_results: Raw = Raw(b"null")


class Embedded(NamedTuple):
    """What a plan file tells about the state that it was made from."""

    stamp: Stamp
    outputs: dict[str, Output]
    unchanged: bool  # the refresh found nothing to write
    may_have_journal: bool  # or objects that were parked without one


def parse_state(data: bytes) -> State:
    try:
        state = msgspec.json.decode(data, type=State) if data.strip() else State()
    except msgspec.DecodeError as error:
        raise TfstageError(
            "Cannot read the state", f"{error}. The `state pull` command shows it as it is stored."
        ) from None
    if len(state.encrypted_data):
        raise TfstageError(
            "Cannot read an encrypted state that -state names", "Use a `backend` block instead."
        )
    return state


def read_embedded(plan_file: Path) -> Embedded | None:
    """Read what a plan file tells about its state, which saves an engine call.

    The layout is not a public one, so every caller must cope with None, as for an encrypted plan.
    """
    try:
        with opened(plan_file) as archive:
            stamp, _, refreshed = _summarise(read_entry(archive, "tfstate"))
            _, outputs, stored = _summarise(before := read_entry(archive, "tfstate-prev"))
    except (TfstageError, msgspec.DecodeError):
        return None
    may_have_journal = mentions_journal(before) or f'"{RETIRED}'.encode() in before
    return Embedded(stamp, outputs, refreshed == stored and bool(stamp.lineage), may_have_journal)


def read_prior_state(plan_file: Path) -> State:
    """The state after the refresh, for a plan file that `read_embedded` can read."""
    return parse_state(prior_state_in(plan_file))


def prior_state_in(plan_file: Path) -> bytes:
    with opened(plan_file) as archive:
        return read_entry(archive, "tfstate")


def _summarise(data: bytes) -> tuple[Stamp, dict[str, Output], list[bytes]]:
    """A state's stamp, its outputs and digests of its contents. With digests, no large state is kept."""
    state = msgspec.json.decode(data, type=_Summary)
    outputs = msgspec.json.decode(state.outputs.copy(), type=dict[str, Output])
    digests = [
        hashlib.sha256(part).digest() for part in (state.outputs, state.resources, state.check_results)
    ]
    return Stamp(state.lineage, state.serial), outputs, digests


def _marks(instance: _Instance) -> tuple[Mark, ...]:
    return tuple(map(parse_mark, filter(is_mark, instance.dependencies)))

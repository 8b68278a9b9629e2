"""State JSON, as `state pull` prints it and as a plan file holds it."""

import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec import Raw, Struct

from tfstage.engine.events import Output
from tfstage.errors import TfstageError
from tfstage.graph.address import Address, parse_address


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


class _Instance(Struct, gc=False):
    index_key: int | str | None = None
    status: str = ""
    deposed: str = ""
    provider: str = ""  # OpenTofu, for a provider with for_each
    dependencies: tuple[str, ...] = ()
    attributes: Raw = Raw(b"null")


class _Resource(Struct, gc=False):
    mode: str
    type: str
    name: str
    module: str = ""
    provider: str = ""
    instances: list[_Instance] = []


class State(Struct):
    lineage: str = ""
    serial: int = 0
    outputs: dict[str, Output] = {}
    resources: list[_Resource] = []
    encrypted_data: Raw = Raw()

    @property
    def stamp(self) -> Stamp:
        """Some backends make up a lineage each time that a state which was never written is read."""
        return Stamp(self.lineage, self.serial) if self.serial or self.resources else Stamp()

    def deposed(self) -> Iterator[tuple[Address, str]]:
        """Objects that a replacement has left to be destroyed, with their keys."""
        return ((address, one.deposed) for address, _, one in self._objects() if one.deposed)

    def instances(self) -> Iterator[Instance]:
        for address, resource, one in self._objects():
            if not one.deposed:
                provider = one.provider or resource.provider
                yield Instance(address, provider, one.status == "tainted", one.dependencies, one.attributes)

    def _objects(self) -> Iterator[tuple[Address, _Resource, _Instance]]:
        for resource in self.resources:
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


def parse_state(data: bytes) -> State:
    try:
        state = msgspec.json.decode(data, type=State) if data.strip() else State()
    except msgspec.DecodeError as error:
        raise TfstageError("Cannot read the state", f"{error}. Check it with `tfstage state pull`.") from None
    if len(state.encrypted_data):
        raise TfstageError(
            "Cannot read an encrypted state that -state names", "Use a `backend` block instead."
        )
    return state


def read_embedded(plan_file: Path) -> Embedded | None:
    """Saves an engine call. The layout is not a public one, so None (an encrypted plan) must always do."""
    try:
        with zipfile.ZipFile(plan_file) as archive:
            new, old = (
                msgspec.json.decode(archive.read(n), type=_Summary) for n in ("tfstate", "tfstate-prev")
            )
        outputs = msgspec.json.decode(old.outputs, type=dict[str, Output])
    except (OSError, KeyError, zipfile.BadZipFile, msgspec.DecodeError):
        return None
    same = (new.outputs, new.resources, new.check_results) == (old.outputs, old.resources, old.check_results)
    return Embedded(Stamp(new.lineage, new.serial), outputs, same and bool(new.lineage))

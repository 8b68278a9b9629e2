"""State JSON, as `state pull` prints it and as a plan file holds it."""

import uuid
import zipfile
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any, NamedTuple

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

    def instances(self) -> Iterator[Instance]:
        for resource in self.resources:
            module = parse_address(resource.module).module if resource.module else ()
            name = f"{'data.' if resource.mode == 'data' else ''}{resource.type}.{resource.name}"
            for one in resource.instances:
                if not one.deposed:
                    address, provider = (
                        Address(module, name, one.index_key),
                        one.provider or resource.provider,
                    )
                    yield Instance(
                        address, provider, one.status == "tainted", one.dependencies, one.attributes
                    )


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


def graft(
    current: bytes, plan_file: Path, addresses: Collection[Address], tainted: Collection[Address]
) -> bytes:
    """The next version of a state: `current`, with these objects as a plan has imported them."""
    decoder = msgspec.json.Decoder(float_hook=Raw)  # numbers stay as they are written
    with zipfile.ZipFile(plan_file) as archive:
        imported = decoder.decode(archive.read("tfstate"))
    state = decoder.decode(current) if current.strip() else {**imported, "outputs": {}, "resources": []}

    def name(resource: dict[str, Any]) -> str:
        return ".".join(
            filter(
                None,
                (
                    resource.get("module"),
                    "data" * (resource["mode"] == "data"),
                    resource["type"],
                    resource["name"],
                ),
            )
        )

    resources = {name(resource): resource for resource in state.get("resources") or ()}
    for resource in imported["resources"]:
        for instance in resource["instances"]:
            address = parse_address(name(resource))._replace(key=instance.get("index_key"))
            if address in addresses and not instance.get("deposed"):
                home = resources.setdefault(name(resource), {**resource, "instances": []})
                home["instances"].append(instance | ({"status": "tainted"} if address in tainted else {}))
    stamp = {"lineage": state.get("lineage") or str(uuid.uuid4()), "serial": state.get("serial", 0) + 1}
    return msgspec.json.encode(state | stamp | {"resources": list(resources.values())})

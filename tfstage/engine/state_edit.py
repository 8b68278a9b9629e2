"""New versions of a state, for edits that the engine's commands cannot make in one write."""

import uuid
import zipfile
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import msgspec

from tfstage.graph.address import Address, parse_address

Json = dict[str, Any]
Entry = tuple[Address, Json, Json]  # with its resource and its instance

_DECODER = msgspec.json.Decoder(float_hook=msgspec.Raw)  # numbers stay as they are written


def with_imports(
    current: bytes, plan_file: Path, addresses: Collection[Address], tainted: Collection[Address]
) -> bytes:
    """`current`, with these objects as a plan has imported them."""
    with zipfile.ZipFile(plan_file) as archive:
        imported = _DECODER.decode(archive.read("tfstate"))
    state = _DECODER.decode(current) if current.strip() else {**imported, "outputs": {}, "resources": []}
    added = [
        (address, resource, instance | ({"status": "tainted"} if address in tainted else {}))
        for address, resource, instance in _entries(imported)
        if address in addresses and not instance.get("deposed")
    ]
    return _next_version(state, [*_entries(state), *added])


def with_moves(current: bytes, moves: Mapping[Address, Address]) -> bytes:
    """`current` after all these moves.

    `state mv` will not do. It erases the dependencies of other objects, which order their destruction, and a
    run that dies between two of them leaves a `moved` block that the engine no longer finishes.
    """
    state = _DECODER.decode(current)
    renamed: dict[str, set[str]] = {}
    for address, _, _ in _entries(state):
        renamed.setdefault(address.block, set()).add(moves.get(address, address).block)
    entries = []
    for address, resource, instance in _entries(state):
        if dependencies := instance.get("dependencies"):
            instance["dependencies"] = sorted(
                {new for old in dependencies for new in renamed.get(old, (old,))}
            )
        entries.append((moves.get(address, address), resource, instance))
    return _next_version(state, entries)


def _entries(state: Json) -> Iterator[Entry]:
    for resource in state.get("resources") or ():
        parts = (
            resource.get("module"),
            "data" * (resource["mode"] == "data"),
            resource["type"],
            resource["name"],
        )
        whole = parse_address(".".join(filter(None, parts)))
        for instance in resource["instances"]:
            yield whole._replace(key=instance.get("index_key")), resource, instance


def _next_version(state: Json, entries: Iterable[Entry]) -> bytes:
    resources: dict[Address, Json] = {}
    for address, resource, instance in entries:
        place = {"module": str(Address(address.module)), "name": address.resource.rpartition(".")[2]}
        home = resources.setdefault(address._replace(key=None), resource | place | {"instances": []})
        home["instances"].append(instance | {"index_key": address.key})
    stamp = {"lineage": state.get("lineage") or str(uuid.uuid4()), "serial": state.get("serial", 0) + 1}
    return msgspec.json.encode(state | stamp | {"resources": list(resources.values())})

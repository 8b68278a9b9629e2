"""The file of a staged plan: a line with the format's version and a checksum, then a zip archive.

The engine rejects it, since it is no zip archive from its first byte. Values stay in the engine's own plan
files inside it, which OpenTofu encrypts if the configuration says so.
"""

import hashlib
import io
import re
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from tfstage.changes import Problem, Stage
from tfstage.engine.archive import MAX_PLAN_BYTES, DamagedArchive, PlanTooLarge, opened, read_entry
from tfstage.engine.request import Request
from tfstage.engine.state import Stamp
from tfstage.errors import TfstageError
from tfstage.planner.facts.phase import Phase
from tfstage.planner.schedule.preview_table import Sources
from tfstage.remains import Charts, ClusterObject
from tfstage.settings.model import OnReplace, Until
from tfstage.settings.values import Input
from tfstage.upgrades import Upgrade

VERSION = 2
MAGIC = b"tfstage-plan "
MAX_MANIFEST_BYTES = 32 * 2**20
_MANIFEST = "manifest.json"
_NEW = "Make a new one with `plan -out`."
AGAIN = f"Nothing in it was applied. {_NEW}"


class HeldFiles(Struct):
    """Files that the configuration reads, where the preview does not hold what comes of them."""

    digests: dict[str, str]  # by path from the root module
    readers: list[tuple[str, str]]  # an address and one of its arguments
    is_listed: bool = False  # no file may come or go. Otherwise the run may be what writes one.


class SavedRoot(Struct):
    """One root's part of a saved plan."""

    name: str
    selected: bool
    digest: str  # of the configuration
    stamp: Stamp
    request: Request
    preview: list[Stage]
    workspace: str = "default"
    first: Request | None = None  # what the entry "first" was planned with
    plans: dict[str, str] = {}  # entries of the archive, by their role in the preview
    sources: Sources | None = None  # which of them has each object's reviewed values; not in format 1
    whole: bool = False  # the entry "first" is all of this root's run
    held_files: dict[str, HeldFiles] = {}  # by a glob from the root module
    encrypted: bool = False  # the preview then has no diffs, which would be in the clear
    inputs: dict[str, Input] = {}  # as in stages.yaml
    deleted_first: list[ClusterObject] = []  # load balancers, ingresses and gateways that no state has
    rest: Phase = Phase.RETIRE  # the phase after which its upgrades are to rest
    upgrades: list[Upgrade] = []  # those that were unfinished when it was made
    charts: Charts = {}  # without values if it is encrypted
    incomplete: list[str] = []  # the releases that could not be rendered in full
    losses: list[str] = []
    drift: dict[str, str] = {}
    # These three are for a root that has no plan to hold its variables.
    variables: list[str] = []  # the -var and -var-file flags, in order
    environment: dict[str, str] = {}  # TF_VAR_*
    var_files: dict[str, str] = {}  # a digest of each file that it reads them from
    # These two are not stored. `unpack` works them out.
    holds_inputs: bool = True  # other `inputs` make the plan stale
    holds_all_variables: bool = True  # otherwise a later value may fill any gap in `variables`

    @property
    def involved(self) -> bool:
        return self.selected or bool(self.preview)


class Manifest(Struct):
    """All of a saved plan but the engine's own files."""

    engine: str
    roots: list[SavedRoot]
    warnings: list[Problem] = []
    allow_replace: tuple[str, ...] = ()
    on_replace: OnReplace | None = None
    keep_load_balancers: bool = True  # as a plan of format 1 does
    stages: str = ""
    command: tuple[str, ...] = ()  # that made it, without secrets
    hides_inputs: bool = False  # every secret input went to a sensitive variable. Older plans do not say.
    until: Until | None = None


def is_staged(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            start = file.read(len(MAGIC))
    except OSError:
        return False
    return len(start) > 2 and MAGIC.startswith(start)


def pack(manifest: Manifest, files: Mapping[str, Path]) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(_MANIFEST, _encode(manifest))
        for name, path in files.items():
            archive.writestr(name, path.read_bytes(), zipfile.ZIP_STORED)
        _check_sizes(archive, "The plan")
    body = buffer.getvalue()
    return b"%s%d %s\n%s" % (MAGIC, VERSION, hashlib.sha256(body).hexdigest().encode(), body)


def unpack(path: Path) -> tuple[Manifest, dict[str, bytes]]:
    damaged = TfstageError(f"The saved plan {path} is damaged", f"It was cut short or altered. {_NEW}")
    if path.stat().st_size > MAX_PLAN_BYTES + MAX_MANIFEST_BYTES:
        raise PlanTooLarge(path, MAX_PLAN_BYTES)
    with path.open("rb") as file:
        header, body = file.readline(1024), file.read()
    found = re.fullmatch(rb"tfstage-plan (\d{1,9})(?: (\S*))?.*\n?", header)
    if found and int(found[1]) > VERSION:
        raise TfstageError(
            f"The saved plan {path} has a newer format, version {int(found[1])}",
            f"This tfstage reads up to version {VERSION}. Upgrade tfstage, or plan again with this one.",
        )
    if not found or found[2] != hashlib.sha256(body).hexdigest().encode():
        raise damaged
    try:
        with opened(io.BytesIO(body)) as archive:
            _check_sizes(archive, path)
            manifest = _decode(read_entry(archive, _MANIFEST))
            names = {name for root in manifest.roots for name in root.plans.values()}
            files = {name: read_entry(archive, name) for name in names}
    except (DamagedArchive, msgspec.DecodeError):
        raise damaged from None
    if not manifest.roots or any(root.plans and "probe" not in root.plans for root in manifest.roots):
        raise damaged
    return manifest, files


def _check_sizes(archive: zipfile.ZipFile, name: object) -> None:
    if archive.getinfo(_MANIFEST).file_size > MAX_MANIFEST_BYTES:
        raise PlanTooLarge(f"{name}'s preview", MAX_MANIFEST_BYTES)
    if sum(entry.file_size for entry in archive.infolist()) > MAX_PLAN_BYTES:
        raise PlanTooLarge(name, MAX_PLAN_BYTES)


def _decode(data: bytes) -> Manifest:
    """Read a manifest of any format. Format 1 has no `inputs`, and so promises less."""
    stored = msgspec.json.decode(data, type=dict[str, Any])
    stored["roots"] = msgspec.convert(stored["roots"], list[dict[str, Any]])
    for root in stored["roots"]:
        has_inputs = root.get("inputs") is not None
        root["holds_inputs"] = root["holds_all_variables"] = has_inputs
        if not has_inputs:
            root["inputs"] = {}
    return msgspec.convert(stored, Manifest)


def _encode(manifest: Manifest) -> bytes:
    """Write a manifest as JSON, without the fields that `_decode` works out."""
    stored = msgspec.to_builtins(manifest)
    for root in stored["roots"]:
        del root["holds_all_variables"]
        if not root.pop("holds_inputs"):
            root["inputs"] = None
    return msgspec.json.encode(stored)

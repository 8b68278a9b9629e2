"""The file of a staged plan: a line with the format's version and a checksum, then a zip archive.

The engine rejects it, since it is no zip archive from its first byte. Values stay in the engine's own plan
files inside it, which OpenTofu encrypts if the configuration says so.
"""

import hashlib
import io
import re
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path

import msgspec
from msgspec import Struct

from tfstage.changes import Problem, Stage
from tfstage.engine.request import Request
from tfstage.engine.state import Stamp
from tfstage.errors import TfstageError
from tfstage.planner.schedule.preview_table import Sources
from tfstage.remains import ClusterObject
from tfstage.report.secrets import Keyed
from tfstage.settings.model import OnReplace
from tfstage.settings.values import Input

VERSION = 2
MAGIC = b"tfstage-plan "
MAX_UNPACKED_BYTES = 1024 * 2**20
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
    inputs: dict[str, Input] | None = None  # as in stages.yaml; not in format 1
    deleted_first: list[ClusterObject] = []  # load balancers and ingresses that no state has
    # For a root that has no plan to hold its variables:
    variables: list[str] = []  # the -var and -var-file flags, in order
    environment: dict[str, str] = {}  # TF_VAR_*
    var_files: dict[str, str] = {}  # a digest of each file that it reads them from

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
    secrets: list[Keyed] | None = None  # the sensitive keys in the preview's addresses, for `show` to mask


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
        archive.writestr(_MANIFEST, msgspec.json.encode(manifest))
        for name, path in files.items():
            archive.writestr(name, path.read_bytes(), zipfile.ZIP_STORED)
    body = buffer.getvalue()
    return b"%s%d %s\n%s" % (MAGIC, VERSION, hashlib.sha256(body).hexdigest().encode(), body)


def unpack(path: Path) -> tuple[Manifest, dict[str, bytes]]:
    too_large = TfstageError(f"{path} is larger than {MAX_UNPACKED_BYTES // 2**20} MiB when unpacked", _NEW)
    damaged = TfstageError(f"The saved plan {path} is damaged", f"It was cut short or altered. {_NEW}")
    if path.stat().st_size > MAX_UNPACKED_BYTES:
        raise too_large
    header, _, body = path.read_bytes().partition(b"\n")
    found = re.fullmatch(rb"tfstage-plan (\d{1,9})(?: (\S*))?.*", header)
    if found and int(found[1]) > VERSION:
        raise TfstageError(
            f"The saved plan {path} has a newer format, version {int(found[1])}",
            f"This tfstage reads up to version {VERSION}. Upgrade tfstage, or plan again with this one.",
        )
    if not found or found[2] != hashlib.sha256(body).hexdigest().encode():
        raise damaged
    try:
        with zipfile.ZipFile(io.BytesIO(body)) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise too_large
            manifest = msgspec.json.decode(archive.read(_MANIFEST), type=Manifest)
            return manifest, {
                name: archive.read(name) for root in manifest.roots for name in root.plans.values()
            }
    except (zipfile.BadZipFile, KeyError, msgspec.DecodeError, zlib.error):
        raise damaged from None

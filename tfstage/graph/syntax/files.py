"""Which files of a folder the engine loads, and their text."""

import json
import os
from pathlib import Path

from tfstage.errors import TfstageError
from tfstage.graph.model import Place

# The parser takes up to 550 bytes for a byte of native syntax, and the graph keeps about 50.
MAX_FILE_BYTES = 2 * 2**20
MAX_JSON_BYTES = 8 * 2**20
MAX_TOTAL_BYTES = 16 * 2**20

_SHADOWED_BY = {".tf": ".tofu", ".tf.json": ".tofu.json"}


def configuration_files(folder: Path, *, tofu: bool) -> list[str]:
    """Return the file names in the order that the engine reads them: override files last."""
    try:
        with os.scandir(folder) as entries:
            names = {entry.name for entry in entries if not entry.name.startswith(".") and not entry.is_dir()}
    except OSError as error:
        raise TfstageError(
            f"Cannot read the folder {folder}", f"{error.strerror}. Check its path and its permissions."
        ) from None
    chosen: list[str] = []
    for suffix, tofu_suffix in _SHADOWED_BY.items():
        shadows = {name for name in names if name.endswith(tofu_suffix)} if tofu else set()
        chosen += shadows
        chosen += [n for n in names if n.endswith(suffix) and n[: -len(suffix)] + tofu_suffix not in shadows]
    return sorted(chosen, key=lambda name: (is_override(name), name))


def is_override(name: str) -> bool:
    stem = name.removesuffix(".json").rpartition(".")[0]
    return stem == "override" or stem.endswith("_override")


def require_configuration(folder: Path, *, tofu: bool) -> None:
    if configuration_files(folder, tofu=tofu):
        return
    if configuration_files(folder, tofu=True):
        raise TfstageError(
            f"Only .tofu files in {folder}",
            "Terraform does not read them. To use OpenTofu, set TFSTAGE_BINARY=tofu.",
        )
    raise TfstageError(
        f"No configuration files in {folder}",
        "Run tfstage in the folder that holds the root module's .tf files, or name it with -chdir=DIR.",
    )


def read_text(path: Path, file: str) -> str:
    """Read a file without its BOM, and with LF for CRLF. `file` is the file's name in messages."""
    limit = MAX_JSON_BYTES if path.suffix == ".json" else MAX_FILE_BYTES
    try:
        if path.exists() and not path.is_file():
            raise TfstageError(f"Cannot read {file}", "It is not a regular file. Remove it.", file=file)
        with path.open("rb") as stream:
            too_large = os.fstat(stream.fileno()).st_size > limit
            data = b"" if too_large else stream.read()
    except OSError as error:
        detail = f"{error.strerror}. Check its permissions and, if it is a link, its target."
        raise TfstageError(f"Cannot read {file}", detail, file=file) from None
    if too_large:
        raise TfstageError(
            f"{file} is larger than {limit // 2**20} MiB",
            "Split it, or move its data to a file that file() reads.",
            file=file,
        )
    try:
        return data.decode("utf-8-sig").replace("\r\n", "\n")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise TfstageError(f"{file} is not UTF-8", "Save it as UTF-8.", file=file, line=line) from None


class SourceReader:
    """Reads the files of one root module and of the modules that it calls, up to a limit for them all.

    Copies count once, since `init` makes one for each call of a remote module.
    """

    def __init__(self, root: Path) -> None:
        self._root, self._seen, self._size = root, set[int](), 0

    def read(self, file: str) -> str:
        text = read_text(self._root / file, file)
        self._size += 0 if hash(text) in self._seen else len(text)
        self._seen.add(hash(text))
        if self._size > MAX_TOTAL_BYTES:
            raise TfstageError(
                f"The configuration's files are larger than {MAX_TOTAL_BYTES // 2**20} MiB in all",
                "Its modules count too. Split the root module, or move data to files that file() reads.",
                file=file,
            )
        return text


def installed_modules(data_dir: Path) -> dict[str, str]:
    """Return the folder of each module that `init` installed, by its call names joined with dots."""
    path = data_dir / "modules" / "modules.json"
    if not path.exists():
        return {}
    try:
        modules = json.loads(read_text(path, str(path)) or "{}").get("Modules") or ()
        return {module["Key"]: os.path.normpath(module["Dir"]) for module in modules}
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise TfstageError(
            f"{path} is not a valid list of modules", "Delete it, and run `init` again.", file=str(path)
        ) from None


def lines_at(root: Path, place: Place) -> list[str]:
    return read_text(root / place.file, place.file).split("\n")[place.line - 1 : place.end_line]

"""Finds the engine, past shims that lead back to tfstage and wrappers that record its output."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from zlib import crc32

from tfstage.errors import TfstageError

_CALLS_TFSTAGE = re.compile(
    rb"""^[^#\n]*?(?:^|[\s/"'])tfstage["']?[ \t]+["']?(?:\$@|\$\{@|\$\*)|^from tfstage\.cli|-m tfstage\b""",
    re.M,
)
_CALLED = "TFSTAGE_CALLED"  # the engine command that led to this process


def find_engine(configured: str | None, environ: Mapping[str, str]) -> str:
    """The absolute path of TFSTAGE_BINARY, else of `configured`, else of terraform, else of tofu."""
    named = environ.get("TFSTAGE_BINARY") or configured
    names = [named] if named else ["terraform", "tofu"]
    for name in names:
        for path in _candidates(name, environ):
            if found := _behind(path, environ):
                return str(found)
    if named:
        source = "TFSTAGE_BINARY" if environ.get("TFSTAGE_BINARY") else "`binary` in stages.yaml"
        raise TfstageError(
            f"Cannot find the engine {named}",
            f"{source} must name an executable terraform or tofu, and not a shim for tfstage.",
        )
    raise TfstageError(
        "Cannot find terraform or tofu on PATH",
        "Install Terraform 1.5.7 or later or OpenTofu 1.9 or later, or set TFSTAGE_BINARY to its path.",
    )


def mark_call(argv: list[str], folder: Path, environ: Mapping[str, str]) -> dict[str, str]:
    """The environment for an engine, in which tfstage would notice being that engine."""
    return {**environ, _CALLED: f"{_fingerprint(argv[1:], folder)}:{argv[0]}"}


def refuse_recursion(arguments: list[str], environ: Mapping[str, str]) -> None:
    """Stop if tfstage started a shim that `find_engine` could not see through, and that led here."""
    fingerprint, _, shim = environ.get(_CALLED, "").partition(":")
    if shim and fingerprint == _fingerprint(arguments, Path()):
        raise TfstageError(
            f"{shim} calls tfstage, so it cannot be the engine",
            "Set TFSTAGE_BINARY to the path of the real terraform or tofu.",
        )


def _fingerprint(arguments: list[str], folder: Path) -> str:
    return str(crc32(os.fsencode("\0".join([*arguments, str(folder.resolve())]))))


def _candidates(name: str, environ: Mapping[str, str]) -> Iterator[Path]:
    folders = [""] if os.sep in name else environ.get("PATH", os.defpath).split(os.pathsep)
    for folder in folders:
        path = Path(folder, name).absolute()
        if os.access(path, os.X_OK) and path.is_file():
            yield path


def _behind(path: Path, environ: Mapping[str, str]) -> Path | None:
    try:
        with path.open("rb") as file:
            start = file.read(4096)
    except OSError:
        return path
    if not start.startswith(b"#!"):
        return path
    # The wrappers of setup-terraform and setup-opentofu turn exit 2 into 0 and save all output.
    folders = [environ.get("TERRAFORM_CLI_PATH"), environ.get("TOFU_CLI_PATH"), path.parent]
    for folder in filter(None, folders):
        real = Path(folder, f"{path.name}-bin")
        if os.access(real, os.X_OK):
            return real.absolute()
    return None if _CALLS_TFSTAGE.search(start) else path

"""What a variable file sets."""

from collections.abc import Mapping
from pathlib import Path

import msgspec

from tfstage.errors import TfstageError
from tfstage.graph.syntax.arguments import written_texts
from tfstage.graph.syntax.files import read_text
from tfstage.graph.syntax.hcl import error_line, parse_file


def assigned_in(path: Path, file: str) -> set[str]:
    """Return the names of the variables that a file sets. `file` is the file's name in messages."""
    return set(values_in(path, file))


def values_in(path: Path, file: str) -> Mapping[str, object]:
    """Return the values that a file gives to variables. Of one in HCL, that is only a list of its texts."""
    text = read_text(path, file)
    if path.suffix == ".json":
        try:
            return msgspec.json.decode(text, type=dict[str, object])
        except (msgspec.DecodeError, RecursionError) as error:
            raise TfstageError(
                f"{file} is no JSON object", f"{error}. Correct the file.", file=file
            ) from None
    if not (parsed := parse_file(text, file)):
        raise TfstageError(f"{file} is not valid HCL", "Correct the file.", file=file, line=error_line(text))
    return {name: written_texts(given.value) for name, given in parsed.attributes.items()}


def automatic_files(folder: Path) -> list[Path]:
    """Return the variable files that the engine reads without being told to."""
    found = (path for pattern in ("terraform.tfvars*", "*.auto.tfvars*") for path in folder.glob(pattern))
    return sorted(path for path in found if path.name.endswith((".tfvars", ".tfvars.json")))

"""What a run left behind, read without starting an engine."""

import io
import json
import subprocess
import time
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from tests.lab.project import Project

Json = dict[str, Any]
PATIENCE_SECONDS = 120


def instances(state: Json) -> dict[str, Json]:
    """A state's managed instances by address. A deposed one has its key appended. The journal is left out."""
    found = {}
    for block in state.get("resources", []):
        if block.get("module", "").startswith("module.tfstage_"):
            continue
        address = ".".join(filter(None, [block.get("module"), block["type"], block["name"]]))
        for instance in block["instances"] if block["mode"] == "managed" else []:
            key = f"[{json.dumps(instance['index_key'])}]" if "index_key" in instance else ""
            found[address + key + instance.get("deposed", "")] = instance
    return found


def local_state(project: Project, root: str = ".") -> Json:
    path = project.dir / root / "terraform.tfstate"
    return json.loads((path.read_text() if path.exists() else "") or "{}")


def ids(project: Project, root: str = ".") -> dict[str, str]:
    """The ID of each instance in the local state."""
    return {
        address: one["attributes"]["id"] for address, one in instances(local_state(project, root)).items()
    }


def outputs(project: Project, root: str = ".") -> Json:
    return {name: one["value"] for name, one in local_state(project, root).get("outputs", {}).items()}


def report(project: Project) -> Json:
    """What `--report run.json` wrote."""
    return json.loads(project.read("run.json"))


def lines_starting(output: str, start: str) -> list[str]:
    return [line for line in output.splitlines() if line.startswith(start)]


def files_under(top: Path) -> list[Path]:
    """Every file but those that `init` installs."""
    return [path for path in top.rglob("*") if path.is_file() and "providers" not in path.parts]


def unpacked(data: bytes) -> bytes:
    """The bytes of every file in a zip, and in the zips that it holds."""
    if not zipfile.is_zipfile(io.BytesIO(data)):
        return data
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return b"".join(unpacked(archive.read(name)) for name in archive.namelist())


def mode(path: Path) -> int:
    return path.stat().st_mode & 0o777


def wait_until(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < deadline, "what the test waits for never happened"
        time.sleep(0.02)


def wait_for_output(project: Project, run: subprocess.Popen[bytes], words: str) -> None:
    """Wait until a run in the background has printed these words."""
    log = project.scratch / "background.log"
    wait_until(lambda: run.poll() is not None or words in log.read_text())
    assert words in log.read_text(), log.read_text()

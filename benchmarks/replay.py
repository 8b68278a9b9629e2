#!/usr/bin/env python3
"""A stand-in engine. Runs each new command on REPLAY_ENGINE, and replays it from REPLAY_FOLDER ever after.

It suits only commands that change nothing. It is run as a file, so it imports only the standard library.
"""

import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

OUT = "-out="


def identity(arguments: list[str]) -> str:
    """Temporary files have new names in every run, so a file counts by its content."""
    digest = hashlib.sha256()
    for argument in sorted(arguments, key=lambda word: word.partition("=")[0]):
        flag, _, value = argument.rpartition("=")
        if argument.startswith(OUT):
            digest.update(OUT.encode())
        elif os.path.isfile(value):  # noqa: PTH113 (never raises)
            digest.update(flag.encode() + Path(value).read_bytes())
        else:
            digest.update(argument.encode())
        digest.update(b"\0")
    return digest.hexdigest()[:20]


def record(arguments: list[str], recording: Path) -> None:
    recording.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=recording.parent) as scratch:
        draft = Path(scratch, "draft")
        draft.mkdir()
        redirected = [f"{OUT}{draft}/plan" if word.startswith(OUT) else word for word in arguments]
        with (draft / "stdout").open("wb") as stdout, (draft / "stderr").open("wb") as stderr:
            code = subprocess.call([os.environ["REPLAY_ENGINE"], *redirected], stdout=stdout, stderr=stderr)
        if code not in (0, 2):  # an interruption or an error must not be kept
            sys.exit((draft / "stdout").read_text()[-2000:] + (draft / "stderr").read_text())
        (draft / "code").write_text(str(code))
        if not recording.exists():
            draft.rename(recording)


def main(arguments: list[str]) -> int:
    recording = Path(os.environ["REPLAY_FOLDER"], identity(arguments))
    if not recording.exists():
        record(arguments, recording)
    for argument in arguments:
        if argument.startswith(OUT):
            shutil.copyfile(recording / "plan", argument.removeprefix(OUT))
    sys.stdout.buffer.write((recording / "stdout").read_bytes())
    sys.stderr.buffer.write((recording / "stderr").read_bytes())
    return int((recording / "code").read_text())


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))

"""The last step of action.yml: run tfstage, pass cancel signals on, and record the exit code."""

import os
import shlex
import signal
import subprocess
import sys
from pathlib import Path


def main() -> int:
    try:
        args = shlex.split(os.environ.pop("ACTION_ARGS").replace("\\\n", ""))
    except ValueError as error:
        print(f"::error::Cannot read the action's args: {error}")
        return finish(1)
    if binary := os.environ.pop("ACTION_BINARY", ""):
        os.environ["TFSTAGE_BINARY"] = binary
    code = finish(run(["tfstage", *args]))
    return 0 if code == 2 and "plan" in args else code


def run(argv: list[str]) -> int:
    # In a group of its own, tfstage gets a signal once whether it was sent to this process or to its group.
    with subprocess.Popen(argv, stdin=subprocess.DEVNULL, process_group=0) as child:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda received, _: child.send_signal(received))
        code = child.wait()
    return code if code >= 0 else 1


def finish(code: int) -> int:
    with Path(os.environ["GITHUB_OUTPUT"]).open("a") as outputs:
        outputs.write(f"exit-code={code}\n")
    return code


if __name__ == "__main__":
    sys.exit(main())

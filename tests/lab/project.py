"""A throwaway root module, and the commands that a user would run in it."""

import json
import re
import shlex
import shutil
import subprocess
import tempfile
import textwrap
from contextlib import AbstractContextManager, ExitStack
from functools import cached_property
from pathlib import Path
from typing import Any

from tests.lab.cloud import Cloud
from tests.lab.cluster import Cluster
from tests.lab.kubernetes import TOKEN_PREFIX, Datacentre
from tests.lab.reasons import assert_exit
from tests.lab.tools import Tools

PARTS = Path(__file__).parent / "parts"
HUNG_AFTER_SECONDS = 600


class Project:
    """`dir` is the root module, `scratch` its parent, `engine` a path, and `env` is yours to change.

    Commands return stdout and stderr as one string, and print it for pytest's failure report. They
    fail the test on an exit code other than `expect` (None accepts any), a traceback or a cluster token.
    For exit 1 there is no `expect=1`: write `fails="words that name the cause"`. See reasons.py.
    """

    def __init__(self, tools: Tools, engine: Path, datacentre: Datacentre, scratch: Path) -> None:
        self.tools, self.engine, self.scratch = tools, engine, scratch
        self.dir = scratch / "root"
        self.dir.mkdir()
        self.env = {**tools.env, "TFSTAGE_BINARY": str(engine), "LAB_LOGS": str(scratch)}
        self._datacentre = datacentre
        self._cleanup = ExitStack()

    def close(self) -> None:
        self._cleanup.close()

    @cached_property
    def cloud(self) -> Cloud:
        """This test's own mini cloud, started on first use."""
        cloud = Cloud(self._datacentre)
        self._cleanup.callback(cloud.close)
        self.env |= {**cloud.env, "LAB_CLOUD_URL": cloud.url}
        return cloud

    # Files

    def write(self, name: str, text: str) -> None:
        """Write a file, dedented, and any folders above it."""
        (self.dir / name).parent.mkdir(parents=True, exist_ok=True)
        (self.dir / name).write_text(textwrap.dedent(text))

    def read(self, name: str) -> str:
        return (self.dir / name).read_text()

    def edit(self, name: str, old: str, new: str) -> None:
        text = self.read(name)
        assert old in text, f"{old!r} is not in {name}"
        (self.dir / name).write_text(text.replace(old, new))

    def remove(self, *names: str) -> None:
        for name in names:
            (self.dir / name).unlink()

    def use(self, *parts: str, into: str = ".") -> None:
        """Copy parts/PART.tf into the root module, or a folder of it, with what each part needs."""
        for part in parts:
            self.write(f"{into}/{part}.tf", (PARTS / f"{part}.tf").read_text())
            if part == "cluster":
                self.env |= self.cloud.env
            elif part == "stand_in":
                self.use("regions", into=into)
            elif part == "regions":
                self.write(f"{into}/regions.auto.tfvars.json", json.dumps(self.cloud.stand_in_variables))
            elif "/chart" in self.read(f"{into}/{part}.tf"):
                shutil.copytree(PARTS / "chart", self.dir / into / "chart", dirs_exist_ok=True)

    def remote_state(self, name: str = "main", into: str = ".") -> None:
        """Keep the state in `cloud.states[name]`. Call it before `init`."""
        url = f"{self.cloud.url}/state/{name}"
        keys = "".join(f'    {key} = "{url}"\n' for key in ("address", "lock_address", "unlock_address"))
        self.write(f"{into}/backend.tf", f'terraform {{\n  backend "http" {{\n{keys}  }}\n}}\n')

    def new_checkout(self, *roots: str) -> None:
        """Move to an initialised copy of the configuration, as the next job of a pipeline would."""
        fresh = Path(tempfile.mkdtemp(dir=self.scratch)) / "root"
        shutil.copytree(self.dir, fresh, ignore=shutil.ignore_patterns(".terraform", "*tfstage*"))
        self.dir = fresh
        for root in roots or ["."]:
            self.init(root)

    # Commands

    def run(
        self, argv: list[str | Path], expect: int | None = 0, stdin: str = "", fails: str | None = None
    ) -> str:
        done = subprocess.run(
            argv, cwd=self.dir, env=self.env, input=stdin, text=True, timeout=HUNG_AFTER_SECONDS,
            stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
        )  # fmt: skip
        command = shlex.join([Path(argv[0]).name, *map(str, argv[1:])])
        print(f"$ {command}\n{done.stdout}")
        assert_exit(command, done.returncode, done.stdout, expect, fails)
        assert "Traceback (most recent" not in done.stdout, f"`{command}` printed a traceback"
        assert TOKEN_PREFIX not in done.stdout, f"`{command}` printed a cluster's token"
        return done.stdout

    def terraform(self, *args: str, expect: int | None = 0, fails: str | None = None) -> str:
        """Run the engine alone, whichever engine it is."""
        return self.run([self.engine, *args], expect, fails=fails)

    def tfstage(self, *args: str, expect: int | None = 0, stdin: str = "", fails: str | None = None) -> str:
        return self.run([self.tools.tfstage, *args], expect, stdin, fails)

    def apply(self, *args: str, expect: int | None = 0, fails: str | None = None) -> str:
        return self.tfstage("apply", "-auto-approve", *args, expect=expect, fails=fails)

    def destroy(self, *args: str, expect: int | None = 0, fails: str | None = None) -> str:
        return self.tfstage("destroy", "-auto-approve", *args, expect=expect, fails=fails)

    def start(self, *args: str, log: str = "background.log") -> subprocess.Popen[bytes]:
        """Start tfstage in a session of its own, writing to `scratch / log`."""
        with (self.scratch / log).open("wb") as out:
            process = subprocess.Popen(
                [self.tools.tfstage, *args], cwd=self.dir, env=self.env, start_new_session=True,
                stdin=subprocess.DEVNULL, stdout=out, stderr=out,
            )  # fmt: skip
        self._cleanup.callback(process.wait)
        self._cleanup.callback(process.terminate)
        return process

    def wait_for_failure(
        self, process: subprocess.Popen[bytes], fails: str, seconds: float = HUNG_AFTER_SECONDS
    ) -> str:
        """Wait for a process that writes to background.log. It must exit 1 with these words."""
        code = process.wait(seconds)
        output = (self.scratch / "background.log").read_text()
        print(output)
        assert_exit("tfstage", code, output, fails=fails)
        return output

    def init(self, root: str = ".") -> None:
        self.terraform(f"-chdir={root}", "init", "-no-color")
        # With no checksums to verify, the engine does not hash every provider on every command.
        lock = self.dir / root / ".terraform.lock.hcl"
        if lock.exists():
            lock.write_text(re.sub(r"  hashes = \[.*?\]\n", "", lock.read_text(), flags=re.DOTALL))

    def on_close(self, context: AbstractContextManager[Any]) -> Any:
        """Enter a context until the project is closed."""
        return self._cleanup.enter_context(context)

    def deploy(self, *parts: str) -> None:
        """Use these parts, then reach a working deployment with the engine alone."""
        self.use(*parts)
        self.init()
        if "operator" in parts:
            self.terraform("apply", "-auto-approve", "-no-color", "-target=helm_release.operator")
        self.terraform("apply", "-auto-approve", "-no-color")

    # Observations

    def addresses(self) -> set[str]:
        """Every address in the state."""
        return set(self.terraform("state", "list").splitlines())

    def converged(self, *args: str) -> None:
        """Assert that the engine alone has nothing left to do."""
        self.terraform("plan", "-detailed-exitcode", "-no-color", *args)

    def cluster(self, name: str = "main") -> Cluster:
        found = self.cloud.named(name)
        assert found, f"no cluster is named {name}"
        return found

    def uid(self, path: str, cluster: str = "main") -> str:
        """The UID of the Kubernetes object at an API path. Asserts that it exists."""
        status, body = self.cluster(cluster).request(path)
        assert status == 200, f"{path} is not in cluster {cluster}"
        return str(body["metadata"]["uid"])

    def log(self, name: str) -> list[str]:
        """The lines that provisioners and hooks appended to "$LAB_LOGS/NAME"."""
        path = self.scratch / name
        return path.read_text().splitlines() if path.exists() else []

    def runs(self, name: str) -> int:
        return len(self.log(name))

"""`make demo`: the engine fails on an example, then tfstage creates, changes, upgrades and destroys it."""

import os
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from tests.lab import install
from tests.lab.actors import create, load_balancer
from tests.lab.cloud import Cloud
from tests.lab.kubernetes import Datacentre

EXAMPLES = Path(__file__).resolve().parent.parent / "examples"
TFSTAGE = Path(sys.executable).parent / "tfstage"
SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
APPLY = ("apply", "-auto-approve")
WIDGET = "/apis/example.com/v1/namespaces/shop/widgets/first"


class Shell:
    """Runs commands in a copy of an example, with none of the user's credentials or kubeconfig."""

    def __init__(self, scratch: Path, example: str, engine: Path, env: dict[str, str]) -> None:
        leftovers = shutil.ignore_patterns(".terraform*", ".tfstage", "*.tfstate*")
        self._folder = shutil.copytree(EXAMPLES / example, scratch / example, ignore=leftovers)
        kept = {name: os.environ[name] for name in ("PATH", "TERM", "LANG", "NO_COLOR") if name in os.environ}
        self._env = {
            **kept,
            "HOME": str(scratch),
            "CHECKPOINT_DISABLE": "1",
            "TFSTAGE_BINARY": str(engine),
            **env,
        }

    def step(self, story: str, program: Path, *args: str, expect: int = 0) -> None:
        say(f"{story}\n\n$ {shlex.join([program.name, *args])}")
        self.run(program, *args, expect=expect)

    def run(self, program: Path, *args: str, expect: int = 0, quiet: bool = False) -> None:
        with subprocess.Popen(
            [program, *args], cwd=self._folder, env=self._env, start_new_session=True,
            stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL if quiet else None,
        ) as child:  # fmt: skip
            try:
                code = child.wait()
            except SystemExit:
                # The servers must outlive the engine, or it would wait for them.
                child.send_signal(signal.SIGINT)
                raise
        if code != expect:
            sys.exit(f"The demo expected {program.name} to exit with {expect}, not {code}.")


def say(text: str) -> None:
    print(f"\n\033[1;36m=== {text}\033[0m\n" if sys.stdout.isatty() else f"\n=== {text}\n", flush=True)


def show_widget(cloud: Cloud) -> None:
    (cluster,) = cloud.clusters.values()
    status, widget = cluster.request(WIDGET)
    if status != 200:
        sys.exit(f"The demo expected a Widget in the cluster, but the API server answered {status}.")
    say(f"The API server of {cluster.name}, at {cluster.url}, has a Widget of size {widget['spec']['size']}.")


def with_cluster(scratch: Path, terraform: Path, cli_config: Path) -> None:
    grown = ("-var=nodes=3", "-var=widget_size=7")
    moved = (*grown, "-var=region=ams3")
    with closing(Datacentre()) as datacentre, closing(Cloud(datacentre)) as cloud:
        shell = Shell(scratch, "cluster", terraform, {**cloud.env, "TF_CLI_CONFIG_FILE": str(cli_config)})
        say(
            "examples/cluster has a cluster, a Helm chart and a custom resource in one root module.\n"
            "The providers and the Kubernetes API servers are real. Only the cloud's API is simulated."
        )
        shell.run(terraform, "init", quiet=True)
        shell.step("1 of 5: Terraform alone cannot plan it.", terraform, *APPLY, expect=1)

        shell.step("2 of 5: One command creates everything.", TFSTAGE, *APPLY)
        show_widget(cloud)

        shell.step(
            "3 of 5: A review shows the cluster's change and those inside it.",
            TFSTAGE,
            "plan",
            *grown,
            "-out=reviewed",
        )
        shell.step("Each stage is held to what was reviewed.", TFSTAGE, "apply", "reviewed")
        show_widget(cloud)

        shell.step(
            "4 of 5: A new region means a new cluster. The upgrade rests once that is filled.",
            TFSTAGE, *APPLY, *moved, "--until=fill", "--allow-replace=digitalocean_kubernetes_cluster.main",
        )  # fmt: skip
        shell.step("Days later, anyone can ask where it stands.", TFSTAGE, "status")
        shell.step("The nightly drift check stays green.", TFSTAGE, "plan", "-detailed-exitcode", *moved)
        shell.step(
            "DNS moves, and only then does the old cluster go.", TFSTAGE, *APPLY, *moved, "--until=retire"
        )
        show_widget(cloud)

        say("Somebody makes a load balancer that Terraform does not know.")
        create(*cloud.clusters.values(), load_balancer("side-door"), "default")
        shell.step("5 of 5: A destroy frees that too.", TFSTAGE, "destroy", "-auto-approve", *moved)
        leaks = [event for event in cloud.events if event.startswith("leak")]
        say(f"The cloud has {len(cloud.clusters)} clusters and {len(leaks)} leaked load balancers.")


def without_providers(scratch: Path) -> None:
    found = shutil.which("terraform") or shutil.which("tofu")
    if not found:
        sys.exit("The demo needs either a conda client on Linux x86-64, or terraform or tofu on PATH.")
    engine = Path(found).absolute()
    # A version manager's shim finds the real engine through the user's home.
    shell = Shell(scratch, "no-providers", engine, {"HOME": str(Path.home())})
    say(f"Running examples/no-providers with {engine} instead. It has two stages, but no cluster.")
    shell.run(engine, "init", quiet=True)
    shell.step(f"{engine.name} alone cannot plan it.", engine, *APPLY, expect=1)
    shell.step("One command creates everything.", TFSTAGE, *APPLY)
    shell.step("One command replaces everything.", TFSTAGE, *APPLY, "-var=generation=2")
    shell.step(
        f"{engine.name} agrees with the result.", engine, "plan", "-detailed-exitcode", "-var=generation=2"
    )


def leave(number: int, _frame: object) -> None:
    for each in SIGNALS:
        signal.signal(each, lambda *_: None)
    sys.exit(128 + number)


def main() -> None:
    for number in SIGNALS:
        signal.signal(number, leave)
    with tempfile.TemporaryDirectory(prefix="tfstage-demo-") as scratch:
        say("The first run downloads Terraform, its providers and a Kubernetes API server.")
        try:
            terraform = install.prefix("terraform") / "bin/terraform"
            cli_config = install.cli_config(["cloud-provider", "cluster-providers"])
            install.prefix("kubernetes")
        except install.Unavailable as reason:
            say(str(reason))
            without_providers(Path(scratch))
        else:
            with_cluster(Path(scratch), terraform, cli_config)


if __name__ == "__main__":
    main()

"""Installs the lab's programs from conda-forge into a cache folder. Needs only the standard library.

    python3 -m tests.lab.install [BUNDLE ...]     # all of them by default

Each bundle gets a conda prefix named after its package list, so a changed list is installed
afresh and two checkouts never disturb each other. The folder is ~/.cache/tfstage-dev, or
/var/cache/tfstage-dev for root, unless TFSTAGE_LAB_HOME names another.
"""

import fcntl
import hashlib
import os
import platform
import shutil
import subprocess
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from tests.lab.network import package_access

BUNDLES = {
    "terraform": ["terraform=1.15.5"],
    "tofu": ["opentofu=1.11.5"],
    "oldest": ["terraform=1.5.7"],
    "oldest-tofu": ["opentofu=1.9.1"],
    "terragrunt": ["terragrunt=1.0.6"],
    "actionlint": ["actionlint"],
    "conftest": ["conftest=0.68.0"],
    "kubernetes": ["kubernetes-server=1.34.3", "etcd=3.4.16", "openssl"],
    "postgresql": ["postgresql=17"],
    "cluster-providers": ["terraform-provider-kubernetes=3.1.0", "terraform-provider-helm=3.1.2"],
    "helm-2": ["terraform-provider-helm=2.17.0"],
    # This package requires Terraform 0.12, so it cannot share a prefix with an engine.
    "cloud-provider": ["terraform-provider-digitalocean=1.20.0"],
    "aws-provider": ["terraform-provider-aws=6.46.0"],
    "azure-provider": ["terraform-provider-azurerm=4.74.0"],
    "other-providers": [
        "terraform-provider-external=2.4.0",
        "terraform-provider-local=2.9.0",
        "terraform-provider-null=3.3.0",
        "terraform-provider-postgresql=1.26.0",
        "terraform-provider-random=3.9.0",
        "terraform-provider-time=0.14.0",
    ],
}
PROVIDER_BUNDLES = ("cluster-providers", "cloud-provider", "other-providers")
NAMESPACES = {"digitalocean": "digitalocean", "postgresql": "cyrilgdn"}
# Terraform and OpenTofu look for the same providers under different registry names.
REGISTRIES = ("registry.terraform.io", "registry.opentofu.org")


class Unavailable(Exception):
    """This machine cannot get the programs."""


def home() -> Path:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    if os.geteuid() == 0:
        # PostgreSQL refuses to run as root, and the user that runs it cannot read root's home.
        cache = Path("/var/cache")
    return Path(os.environ.get("TFSTAGE_LAB_HOME") or cache / "tfstage-dev").absolute()


def prefix(bundle: str) -> Path:
    """The conda prefix of a bundle, installed first if need be."""
    folder = home() / f"{bundle}-{_digest(BUNDLES[bundle])}"
    if not _finished(folder):
        client = _conda_client()
        with _building(folder) as needed:
            if needed:
                _create(client, folder, BUNDLES[bundle])
    return folder


def cli_config(bundles: Iterable[str] = PROVIDER_BUNDLES) -> Path:
    """An engine configuration file that takes these bundles' providers from disk, and no others."""
    prefixes = {bundle: prefix(bundle) for bundle in bundles}
    folder = home() / f"mirror-{_digest(p.name for p in prefixes.values())}"
    if not _finished(folder):
        with _building(folder) as needed:
            if needed:
                _mirror(folder, prefixes)
    return folder / "cli.tfrc"


def _digest(words: Iterable[str]) -> str:
    return hashlib.sha256(" ".join(sorted(words)).encode()).hexdigest()[:10]


def _finished(folder: Path) -> bool:
    return (folder / ".finished").exists()


@contextmanager
def _building(folder: Path) -> Iterator[bool]:
    """Hold the cache's lock. Yields whether the folder still has to be made."""
    home().mkdir(parents=True, exist_ok=True)
    with (home() / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        needed = not _finished(folder)
        if needed:
            shutil.rmtree(folder, ignore_errors=True)
        yield needed
        (folder / ".finished").touch()


def _conda_client() -> str:
    if (platform.system(), platform.machine()) != ("Linux", "x86_64"):
        raise Unavailable("The lab's programs need Linux on x86-64.")
    for name in ("micromamba", "mamba", "conda"):
        if found := shutil.which(name):
            return found
    raise Unavailable(
        "The lab's programs come from conda-forge, and no micromamba, mamba or conda is on PATH."
    )


def _create(client: str, folder: Path, packages: list[str]) -> None:
    print(f"Installing {', '.join(packages)} from conda-forge", file=sys.stderr, flush=True)
    argv = [client, "create", "-q", "-y", "-p", str(folder), "--override-channels", "-c", "conda-forge"]
    argv += ["--no-deps"] if packages == BUNDLES["azure-provider"] else []  # it would bring an engine along
    with package_access():
        done = subprocess.run([*argv, *packages], stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if done.returncode:
        raise Unavailable(f"{client} could not install {', '.join(packages)}:\n{done.stdout}{done.stderr}")


def _mirror(folder: Path, prefixes: dict[str, Path]) -> None:
    for bundle, source in prefixes.items():
        for package in BUNDLES[bundle]:
            program, version = package.split("=")
            name = program.removeprefix("terraform-provider-")
            binary = next(p for p in source.rglob(f"{program}_v*") if p.is_file()).resolve()
            for registry in REGISTRIES:
                namespace = NAMESPACES.get(name, "hashicorp")
                target = folder / "providers" / registry / namespace / name / version / "linux_amd64"
                target.mkdir(parents=True)
                (target / binary.name).hardlink_to(binary)
    (folder / "cli.tfrc").write_text(
        "disable_checkpoint = true\n"
        f'provider_installation {{\n  filesystem_mirror {{ path = "{folder}/providers" }}\n}}\n'
    )


def main(bundles: list[str]) -> None:
    if unknown := set(bundles) - set(BUNDLES):
        sys.exit(f"Unknown bundle {', '.join(sorted(unknown))}. Choose from {', '.join(BUNDLES)}.")
    try:
        for bundle in bundles or BUNDLES:
            prefix(bundle)
    except Unavailable as reason:
        sys.exit(str(reason))


if __name__ == "__main__":
    main(sys.argv[1:])

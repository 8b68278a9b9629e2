"""Read stages.yaml into `Settings`, or raise an error with the file and the line."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from pydantic import ValidationError

from tfstage.graph.address import parse_address
from tfstage.settings import shape
from tfstage.settings.document import Value, read_document
from tfstage.settings.faults import explain
from tfstage.settings.model import (
    Check,
    HostSettings,
    Input,
    Keys,
    LivesIn,
    RetrySettings,
    RootSettings,
    Settings,
)


def load_settings(path: Path) -> Settings:
    """Addresses are kept as written: compare them after `parse_address`."""
    document = read_document(path)
    source = Settings(path=path, lines=document.lines)
    _check_version(document.value, source)
    try:
        file = shape.StagesFile.model_validate(document.value)
    except ValidationError as invalid:
        raise explain(invalid, source) from None
    if file.hosts and file.roots:
        raise source.error(
            ("hosts",),
            "`hosts` cannot stand at the top level together with `roots`",
            "Move each host into the `hosts` of the root that creates it.",
        )
    folder = path.absolute().parent
    settings = replace(
        source,
        binary=file.binary,
        retry=_retry(file.retry, source),
        hosts=_hosts(file.hosts, ("hosts",), source),
        roots={name: _root(name, root, folder, source) for name, root in file.roots.items()},
    )
    _check_root_names(settings)
    return settings


def _check_version(value: Value, source: Settings) -> None:
    """Comes first, so that a newer file is not reported as a list of unknown keys."""
    version = value.get("version") if isinstance(value, dict) else None
    if not isinstance(version, str) or version in (f"{shape.VERSION}", f"{shape.VERSION}.0"):
        return
    newer = version.replace(".", "", 1).isdecimal() and float(version) > shape.VERSION
    advice = "Upgrade tfstage to read this file." if newer else f"Write `version: {shape.VERSION}`."
    raise source.error(
        ("version",),
        f'Unsupported version "{version}"',
        f"This tfstage reads version {shape.VERSION}. {advice}",
    )


def _retry(retry: shape.Retry, source: Settings) -> RetrySettings:
    delay, max_delay = retry.delay, retry.max_delay
    if delay > max_delay:
        if {"delay", "max_delay"} <= retry.model_fields_set:
            raise source.error(
                ("retry", "max_delay"), "Invalid retry.max_delay", "It is shorter than `delay`."
            )
        delay = max_delay = delay if "delay" in retry.model_fields_set else max_delay
    return RetrySettings(retry.attempts, delay, max_delay, tuple(retry.transient), tuple(retry.permanent))


def _hosts(hosts: Mapping[str, shape.Host], keys: Keys, source: Settings) -> dict[str, HostSettings]:
    spellings = {parse_address(address): address for address in reversed(list(hosts))}
    for address in hosts:
        if (first := spellings[parse_address(address)]) != address:
            where = f"It is already set on line {source.line((*keys, first))}."
            raise source.error((*keys, address), f'Duplicate key "{address}"', where)
    return {address: _host(host, (*keys, address), source) for address, host in hosts.items()}


def _host(host: shape.Host, keys: Keys, source: Settings) -> HostSettings:
    rerun = {parse_address(address) for address in host.rerun}
    for at, address in enumerate(host.keep):
        if parse_address(address) in rerun:
            raise source.error((*keys, "keep", at), f"{address} is in both `rerun` and `keep`", "Remove one.")
    ready, before = host.ready, host.before_destroy
    return HostSettings(
        providers=tuple(host.providers),
        rerun=tuple(host.rerun),
        keep=tuple(host.keep),
        on_replace=host.on_replace,
        ready=Check(tuple(ready.command), ready.url, ready.timeout) if ready else None,
        before_destroy=Check(tuple(before.command), timeout=before.timeout) if before else None,
    )


def _root(name: str, root: shape.Root, folder: Path, source: Settings) -> RootSettings:
    path = Path(os.path.realpath(folder / (root.path or name)))  # Path.resolve raises on a symlink loop
    if not os.path.isdir(path):  # noqa: PTH112 - Path.is_dir raises on a name that is too long
        raise source.error(
            ("roots", name, "path"),
            f'The folder of root "{name}" does not exist',
            f"There is no folder {path}. `path` is relative to this file, and defaults to the root's name.",
        )
    return RootSettings(
        path=path,
        var_files=tuple(path / file for file in root.var_files),
        workspace=root.workspace,
        backend_config=root.backend_config,
        env=root.env,
        needs=tuple(root.needs),
        lives_in=LivesIn(*root.lives_in.split(":", 1)) if root.lives_in else None,
        inputs={variable: Input(*output.split(".")) for variable, output in root.inputs.items()},
        hosts=_hosts(root.hosts, ("roots", name, "hosts"), source),
    )


def _check_root_names(settings: Settings) -> None:
    for name, root in settings.roots.items():
        named: dict[Keys, str] = {("needs", at): other for at, other in enumerate(root.needs)}
        named |= {("inputs", variable): given.root for variable, given in root.inputs.items()}
        if root.lives_in:
            named["lives_in",] = root.lives_in.root
        for keys, other in named.items():
            if other not in settings.roots:
                raise settings.unknown(("roots", name, *keys), "root", other, settings.roots.keys() - {name})

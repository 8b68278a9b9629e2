"""Read stages.yaml into `Settings`, or raise an error with the file and the line."""

import os
from dataclasses import replace
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from tfstage.graph.address import parse_address
from tfstage.settings.document import Document, Value, read_document
from tfstage.settings.faults import explain
from tfstage.settings.model import (
    Keys,
    RetrySettings,
    RootSettings,
    Settings,
    StagesFile,
    section_keys,
)
from tfstage.settings.values import VERSION


def load_settings(path: Path) -> Settings:
    """Read and check a settings file. Addresses are kept as written: compare them after `parse_address`."""
    document = read_document(path)
    settings = Settings(path=path, lines=document.lines)
    _check_version(document.text("version"), settings)
    try:
        file = TypeAdapter(StagesFile).validate_python(_without_empty_keys(document.value, ()))
    except ValidationError as invalid:
        raise explain(invalid, settings) from None
    settings = replace(settings, **vars(file))
    for key in ("hosts", "not_hosts"):
        if settings.roots and getattr(settings, key):
            raise settings.error(
                (key,),
                f"`{key}` cannot stand at the top level together with `roots`",
                f"Move each entry into the `{key}` of the root that creates it.",
            )
    _check_hosts(settings, (), settings)
    for name, root in settings.roots.items():
        _check_hosts(root, ("roots", name), settings)
        _check_root_names(name, root, settings)
    for at, entry in enumerate(settings.review.ignore):
        if entry.root and entry.root not in settings.roots:
            raise settings.unknown(("review", "ignore", at), "root", entry.root, settings.roots)
    roots = {name: _located(name, path.absolute().parent, document, settings) for name in settings.roots}
    return replace(settings, retry=_with_ordered_delays(document, settings), roots=roots)


def _without_empty_keys(value: Value, place: Keys) -> Value:
    """Drop each known key that has no value, so that an empty key or section means its default."""
    known = section_keys(place)
    if not isinstance(value, dict):
        return {} if known and value is None else value
    kept = ((key, inner) for key, inner in value.items() if inner is not None or key not in known)
    return {key: _without_empty_keys(inner, (*place, key)) for key, inner in kept}


def _check_version(version: str | None, settings: Settings) -> None:
    """Refuse a file of another version.

    This check comes first, so that a newer file is not reported as a list of unknown keys.
    """
    if version is None or version in (f"{VERSION}", f"{VERSION}.0"):
        return
    newer = version.replace(".", "", 1).isdecimal() and float(version) > VERSION
    advice = "Upgrade tfstage to read this file." if newer else f"Write `version: {VERSION}`."
    raise settings.error(
        ("version",), f'Unsupported version "{version}"', f"This tfstage reads version {VERSION}. {advice}"
    )


def _with_ordered_delays(document: Document, settings: Settings) -> RetrySettings:
    """Return the retry settings with `delay` no longer than `max_delay`.

    Where only one of the two is set, the other gives way to it.
    """
    retry = settings.retry
    if retry.delay <= retry.max_delay:
        return retry
    if not document.text("retry", "delay"):
        return replace(retry, delay=retry.max_delay)
    if not document.text("retry", "max_delay"):
        return replace(retry, max_delay=retry.delay)
    raise settings.error(("retry", "max_delay"), "Invalid retry.max_delay", "It is shorter than `delay`.")


def _check_hosts(owner: RootSettings | StagesFile, top: Keys, settings: Settings) -> None:
    hosts, keys = owner.hosts, (*top, "hosts")
    for at, denied in enumerate(owner.not_hosts):
        if parse_address(denied).keys:
            detail = "A provider's hosts are found by block. Leave out the instance key."
            raise settings.error((*top, "not_hosts", at), f"{denied} is one instance", detail)
        if any(parse_address(denied).matches(parse_address(host)) for host in hosts):
            summary = f"{denied} is in both `hosts` and `not_hosts`"
            raise settings.error((*top, "not_hosts", at), summary, "Remove one.")
    spellings = {parse_address(address): address for address in reversed(list(hosts))}
    for address, host in hosts.items():
        if (first := spellings[parse_address(address)]) != address:
            where = f"It is already set on line {settings.line((*keys, first))}."
            raise settings.error((*keys, address), f'Duplicate key "{address}"', where)
        rerun = set(map(parse_address, host.rerun))
        for at, kept in enumerate(host.keep):
            if parse_address(kept) in rerun:
                summary = f"{kept} is in both `rerun` and `keep`"
                raise settings.error((*keys, address, "keep", at), summary, "Remove one.")


def _check_root_names(name: str, root: RootSettings, settings: Settings) -> None:
    named: dict[Keys, str] = {("needs", at): other for at, other in enumerate(root.needs)}
    named |= {("inputs", variable): given.root for variable, given in root.inputs.items()}
    if root.lives_in:
        named["lives_in",] = root.lives_in.root
    for keys, other in named.items():
        if other not in settings.roots:
            raise settings.unknown(("roots", name, *keys), "root", other, settings.roots.keys() - {name})


def _located(name: str, folder: Path, document: Document, settings: Settings) -> RootSettings:
    root, written = settings.roots[name], document.text("roots", name, "path") or name
    path = Path(os.path.realpath(folder / written))  # Path.resolve raises on a symlink loop
    if not os.path.isdir(path):  # noqa: PTH112 - Path.is_dir raises on a name that is too long
        raise settings.error(
            ("roots", name, "path"),
            f'The folder of root "{name}" does not exist',
            f"There is no folder {path}. `path` is relative to this file, and defaults to the root's name.",
        )
    return replace(root, path=path, var_files=tuple(path / file for file in root.var_files))

"""What stages.yaml says. pydantic validates these classes, but only a run that has such a file imports it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields, is_dataclass
from pathlib import Path
from typing import Any, ClassVar, Literal, TypeVar, get_args, get_origin

from tfstage.errors import TfstageError
from tfstage.settings import values
from tfstage.words import suggest

Keys = tuple[str | int, ...]  # a place in the file, such as ("hosts", "kind_cluster.main", "rerun", 0)
OnReplace = Literal["recreate", "drain", "refuse"]
Until = Literal["fill", "switch", "retire"]
Default = TypeVar("Default")


class Section:
    """A mapping with fixed keys."""

    __pydantic_config__: ClassVar[dict[str, str]] = {"extra": "forbid"}


def _key(default: Default, help: str) -> Default:
    """Declare a key with a default. `help` is what an editor shows for the key."""
    return field(default=default, metadata={"help": help})


def _names(help: str) -> dict[str, Any]:
    """Declare a key that holds a mapping of names. The key has no repr, since its values may be secret."""
    return field(default_factory=dict, metadata={"help": help}, repr=False)


@dataclass(frozen=True)
class RetrySettings(Section):
    """Which errors are retried, and how often."""

    attempts: values.Attempts = _key(4, "Attempts in all, the first included. 1 turns retries off.")
    delay: values.Duration = _key(5.0, "The wait before the first retry.")
    max_delay: values.Duration = _key(120.0, "The longest wait between tries.")
    wait: values.Duration = _key(600.0, "How long to wait for something that the run has started.")
    transient: tuple[values.Text, ...] = _key((), "Retry errors that hold one of these texts.")
    permanent: tuple[values.Text, ...] = _key((), "Never retry errors that hold one of these texts.")


@dataclass(frozen=True)
class ReadyCheck(Section):
    """A command that must exit 0, or a URL that must answer."""

    command: tuple[values.Scalar, ...] = _key((), "A program and its arguments, run until it exits 0.")
    url: values.Url = _key("", "A URL, requested until it answers.")
    timeout: values.Timeout = _key(300.0, "How long to keep trying.")

    def __post_init__(self) -> None:
        if any(self.command[:1]) == bool(self.url):
            raise ValueError("Give either `command` or `url`.")


@dataclass(frozen=True)
class Hook(Section):
    """A command that runs once."""

    command: tuple[values.Scalar, ...] = _key((), "A program and its arguments. It must exit 0.")
    timeout: values.Timeout = _key(600.0, "How long it may take.")

    def __post_init__(self) -> None:
        if not any(self.command[:1]):
            raise ValueError("Give a `command`.")


@dataclass(frozen=True)
class PolicySettings(Hook):
    """A command that judges plan JSON on its standard input."""

    timeout: values.Timeout = _key(120.0, "How long it may take for one plan.")


@dataclass(frozen=True)
class ReviewSettings(Section):
    """What a preview shows, and how later stages are held to it."""

    ignore: tuple[values.ExemptionText, ...] = _key(
        (), "Attributes that may differ from the review, as [ROOT:]ADDRESS.ATTRIBUTE."
    )
    charts: values.Switch = _key(True, "Show the objects that the change of a Helm release changes.")


@dataclass(frozen=True)
class HostSettings(Section):
    """What cannot be inferred about a cluster, a database server or a vault."""

    providers: tuple[values.Provider, ...] = _key(
        (), "Providers that connect to this host although no reference shows it."
    )
    rerun: tuple[values.AddressText, ...] = _key((), "Resources to run again when this host is lost.")
    keep: tuple[values.AddressText, ...] = _key((), "Resources not to run again when it is lost.")
    on_replace: OnReplace | None = _key(None, "What happens when a plan replaces this host.")
    until: Until | None = _key(None, "The phase after which an upgrade of this host rests.")
    ready: ReadyCheck | None = _key(None, "How to tell that this host answers.")
    before_destroy: Hook | None = _key(None, "Runs before this host is emptied, replaced or destroyed.")
    drain_timeout: values.Timeout | None = _key(None, "How long its load balancers may take to be freed.")


@dataclass(frozen=True)
class RootSettings(Section):
    """One of several root modules. Its paths are absolute once the file has been loaded."""

    path: values.FilePath = _key(Path(), "Its folder, relative to this file. Default: the root's name.")
    var_files: tuple[values.FilePath, ...] = _key((), "Variable files, relative to the root's folder.")
    workspace: values.Text | None = _key(None, "The workspace to use.")
    backend_config: dict[values.Name, values.Scalar] = _names("-backend-config settings for init.")
    env: dict[values.Name, values.Scalar] = _names("Environment variables for this root.")
    needs: tuple[values.Text, ...] = _key((), "Roots to apply before this one.")
    lives_in: values.LivesInText | None = _key(
        None, "The root that owns this root's cluster, as ROOT or ROOT:ADDRESS."
    )
    inputs: dict[values.Name, values.InputText] = _names("VARIABLE: ROOT.OUTPUT pairs.")
    hosts: dict[values.AddressText, HostSettings] = _names("This root's hosts, by resource address.")
    not_hosts: tuple[values.AddressText, ...] = _key((), "Resources that no provider's objects live in.")


@dataclass(frozen=True)
class StagesFile(Section):
    """Optional settings for tfstage."""

    version: values.Version = _key(values.VERSION, "The version of this file's format.")
    binary: values.Text | None = _key(None, "The engine: terraform, tofu or a path.")
    retry: RetrySettings = _key(RetrySettings(), "Which errors are retried, and how often.")
    policy: PolicySettings | None = _key(None, "A command that must pass the preview and each stage's plan.")
    review: ReviewSettings = _key(
        ReviewSettings(), "What a preview shows, and how later stages are held to it."
    )
    hosts: dict[values.AddressText, HostSettings] = _names(
        "Clusters, databases and vaults, by resource address. Not together with `roots`."
    )
    not_hosts: tuple[values.AddressText, ...] = _key(
        (), "Resources that no provider's objects live in. Not together with `roots`."
    )
    roots: dict[values.RootName, RootSettings] = _names("Several root modules to run as one, by name.")


@dataclass(frozen=True)
class Settings(StagesFile):
    """The file's content with the line of each key, so that a fault found later can still point at it."""

    path: Path | None = None
    lines: Mapping[Keys, int] = field(default_factory=dict, repr=False, compare=False)

    def line(self, keys: Keys) -> int:
        """Return the line of `keys`, else of the nearest enclosing key that the file has, else 0."""
        while keys and keys not in self.lines:
            keys = keys[:-1]
        return self.lines.get(keys, 0)

    def error(self, keys: Keys, summary: str, detail: str = "") -> TfstageError:
        return TfstageError(summary, detail, file=str(self.path or ""), line=self.line(keys))

    def unknown(self, keys: Keys, what: str, name: str, valid: Iterable[str]) -> TfstageError:
        """Make the error for a name that matches nothing. `what` is a noun, such as "provider"."""
        return self.error(keys, f'Unknown {what} "{name}"', suggest(name, valid))


def section_keys(place: Keys) -> list[str]:
    """Return the keys that the section at a place in the file accepts, or none if no section is there."""
    kind: Any = StagesFile
    for key in place:
        if is_dataclass(kind):
            kind = next((one.type for one in fields(kind) if one.name == key), None)
        else:
            kind = get_args(kind)[1] if get_origin(kind) is dict else None
        if type(None) in get_args(kind):
            kind = get_args(kind)[0]
    return [one.name for one in fields(kind)] if is_dataclass(kind) else []

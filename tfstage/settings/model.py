"""What stages.yaml says, as plain values. Every run imports this, so it needs neither yaml nor pydantic."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from tfstage.errors import TfstageError

Keys = tuple[str | int, ...]  # a place in the file, such as ("hosts", "kind_cluster.main", "rerun", 0)
OnReplace = Literal["recreate", "drain", "refuse"]

_MOST_NAMES_LISTED = 12


@dataclass(frozen=True)
class RetrySettings:
    attempts: int = 4  # the first one included
    delay: float = 5.0
    max_delay: float = 120.0
    transient: tuple[str, ...] = ()
    permanent: tuple[str, ...] = ()


@dataclass(frozen=True)
class Check:
    """A command that must exit 0 or a URL that must answer, within `timeout` seconds."""

    command: tuple[str, ...] = ()
    url: str = ""
    timeout: float = 300.0


@dataclass(frozen=True)
class HostSettings:
    providers: tuple[str, ...] = ()
    rerun: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    on_replace: OnReplace | None = None
    ready: Check | None = None
    before_destroy: Check | None = None


@dataclass(frozen=True)
class LivesIn:
    root: str
    address: str = ""


@dataclass(frozen=True)
class Input:
    root: str
    output: str


@dataclass(frozen=True)
class RootSettings:
    path: Path = Path()
    var_files: tuple[Path, ...] = ()
    workspace: str | None = None
    backend_config: Mapping[str, str] = field(default_factory=dict, repr=False)
    env: Mapping[str, str] = field(default_factory=dict, repr=False)
    needs: tuple[str, ...] = ()  # as written: `lives_in` and `inputs` imply more
    lives_in: LivesIn | None = None
    inputs: Mapping[str, Input] = field(default_factory=dict)
    hosts: Mapping[str, HostSettings] = field(default_factory=dict)


@dataclass(frozen=True)
class Settings:
    path: Path | None = None
    binary: str | None = None
    retry: RetrySettings = RetrySettings()
    hosts: Mapping[str, HostSettings] = field(default_factory=dict)
    roots: Mapping[str, RootSettings] = field(default_factory=dict)
    lines: Mapping[Keys, int] = field(default_factory=dict, repr=False, compare=False)

    def line(self, keys: Keys) -> int:
        """The line of `keys`, else of the nearest enclosing key that the file has, else 0."""
        while keys and keys not in self.lines:
            keys = keys[:-1]
        return self.lines.get(keys, 0)

    def error(self, keys: Keys, summary: str, detail: str = "") -> TfstageError:
        return TfstageError(summary, detail, file=str(self.path or ""), line=self.line(keys))

    def unknown(self, keys: Keys, what: str, name: str, valid: Iterable[str]) -> TfstageError:
        """An error for a name that matches nothing. `what` is a noun, such as "provider"."""
        return self.error(keys, f'Unknown {what} "{name}"', suggest(name, valid))


def suggest(name: str, valid: Iterable[str]) -> str:
    """A sentence that offers the nearest valid name or, where none is near, lists them."""
    from difflib import get_close_matches

    names = {known.lower(): known for known in sorted(valid)}
    if not names:
        return "There is none to choose from."
    nested = [known for known in names if known.endswith(f".{name.lower()}")]  # its module was left out
    if near := nested or get_close_matches(name.lower(), names, n=1):
        return f'Did you mean "{names[near[0]]}"?'
    listed = ", ".join(list(names.values())[:_MOST_NAMES_LISTED])
    rest = len(names) - _MOST_NAMES_LISTED
    return f"Choose from: {listed}" + (f" and {rest} more." if rest > 0 else ".")

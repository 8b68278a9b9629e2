"""Asks for a release's chart to be rendered with none of its secrets, by the data source `helm_template`.

That data source answers no `lookup`. So nothing that it renders comes from a Secret in the cluster.
"""

from collections.abc import Iterator, Mapping
from typing import Any

from tfstage.engine.plan import Change, decode, dig, marked

_CHART = ("name", "namespace", "repository", "chart", "version", "devel")
_LOGIN = tuple(f"repository_{key}" for key in ("username", "password", "key_file", "cert_file", "ca_file"))
# With `validate` the chart sees the cluster's version and its APIs, as it does when it is installed.
_SETTINGS = {"validate": True, "disable_openapi_validation": True, "disable_webhooks": True}
_STAND_IN = "stand-in-value"  # A chart may insist on a password.


def template_arguments(change: Change) -> Iterator[dict[str, Any]]:
    """The data source's arguments for the release as it is today, and as this change would leave it."""
    delta = change.change
    before, after = decode(delta.before) or {}, decode(delta.after) or {}
    marks = [decode(delta.before_sensitive), decode(delta.after_sensitive)]
    for side in (before, after):
        if side.get("chart") and side.get("name"):
            login = after if after.get("repository") == side.get("repository") else side  # A token expires.
            arguments = {
                **{key: side.get(key) for key in _CHART},
                **{key: login.get(key) for key in (*_LOGIN, "pass_credentials")},
                **_inputs(side, marks),
            }
            yield {key: value for key, value in arguments.items() if value} | _SETTINGS


def _inputs(side: Mapping[str, Any], marks: list[Any]) -> dict[str, list[Any]]:
    """The chart's values, without any that either side of the change has as sensitive."""

    def entries(key: str, *, sensitive: bool) -> list[Any]:
        given = enumerate(side.get(key) or ())
        return [entry for at, entry in given if entry and _is_marked(entry, key, at, marks) == sensitive]

    secret = [*entries("set", sensitive=True), *filter(None, side.get("set_sensitive") or ())]
    return {
        "values": entries("values", sensitive=False),
        "set_list": [
            one for one in entries("set_list", sensitive=False) if one.get("name") and one.get("value")
        ],
        "set": [
            *(_entry(entry, entry.get("value")) for entry in entries("set", sensitive=False)),
            *(_entry(entry, _stand_in(entry.get("value"))) for entry in secret),
        ],
    }


def _is_marked(entry: Any, key: str, at: int, marks: list[Any]) -> bool:
    return any(dig(one, [key]) is True or [*marked(entry, dig(one, [key, at]))] for one in marks)


def _entry(entry: Mapping[str, Any], value: str | None) -> dict[str, str]:
    return {"name": entry.get("name") or "", "value": value or "", "type": entry.get("type") or "auto"}


def _stand_in(value: str | None) -> str:
    """A switch stays as it is, since provider 2 marks every `set` block if one is sensitive."""
    return value if value in ("true", "false") else _STAND_IN

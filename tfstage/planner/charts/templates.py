"""Asks for a release's chart to be rendered with none of its secrets, by the data source `helm_template`.

That data source answers no `lookup`. So nothing that it renders comes from a Secret in the cluster.
"""

from collections.abc import Iterator, Mapping, Set
from typing import Any

from tfstage.engine.plan import Change, decode, dig, leaves, marked
from tfstage.planner.charts.manifests import Revision
from tfstage.planner.charts.secrecy import long_enough, sensitive_inputs

_CHART = ("name", "namespace", "repository", "chart", "version", "devel")
_LOGIN = tuple(f"repository_{key}" for key in ("username", "password", "key_file", "cert_file", "ca_file"))
# With `validate` the chart sees the cluster's version and its APIs, as it does when it is installed.
_SETTINGS = {"validate": True, "disable_openapi_validation": True}
_STAND_IN = "tfstage-stand-in-0123456789abcde"  # A chart may insist on a password, and on a long one.


def template_arguments(change: Change) -> Iterator[dict[str, Any]]:
    """The data source's arguments for the release as it is today, and as this change would leave it."""
    delta = change.change
    before = Revision(decode(delta.before) or {}, decode(delta.before_sensitive))
    after = Revision(decode(delta.after) or {}, decode(delta.after_sensitive))
    for side, other in ((before, after), (after, before)):
        given, newest = side.attributes, after.attributes
        if given.get("chart") and given.get("name"):
            # A stored token may have expired, but the new one is for the new chart's source alone.
            is_same_source = all(newest.get(key) == given.get(key) for key in ("repository", "chart"))
            login = newest if is_same_source else given
            arguments = {
                **{key: given.get(key) for key in _CHART},
                **{key: login.get(key) for key in (*_LOGIN, "pass_credentials")},
                **_inputs(side, long_enough(sensitive_inputs(other) - sensitive_inputs(side))),
            }
            yield {key: value for key, value in arguments.items() if value} | _SETTINGS


def _inputs(side: Revision, unmarked: Set[str]) -> dict[str, list[Any]]:
    """The chart's values without the sensitive ones. `unmarked` are sensitive on the other side alone."""

    def is_sensitive(key: str, at: int, entry: Any) -> bool:
        is_marked = dig(side.sensitive, [key]) is True or [*marked(entry, dig(side.sensitive, [key, at]))]
        return bool(is_marked) or any(secret in text for text in leaves(entry) for secret in unmarked)

    def entries(key: str, *, sensitive: bool) -> list[Any]:
        given = enumerate(side.attributes.get(key) or ())
        return [entry for at, entry in given if entry and is_sensitive(key, at, entry) == sensitive]

    secret = [*entries("set", sensitive=True), *filter(None, side.attributes.get("set_sensitive") or ())]
    sets = [
        *(_entry(entry, entry.get("value")) for entry in entries("set", sensitive=False)),
        *(_entry(entry, _stand_in(entry.get("value"))) for entry in secret),
    ]
    return {
        "values": entries("values", sensitive=False),
        "set_list": [
            one for one in entries("set_list", sensitive=False) if one.get("name") and one.get("value")
        ],
        "set": list({one["name"]: one for one in sets}.values()),  # The data source keeps no order.
    }


def _entry(entry: Mapping[str, Any], value: str | None) -> dict[str, str]:
    return {"name": entry.get("name") or "", "value": value or "", "type": entry.get("type") or "auto"}


def _stand_in(value: str | None) -> str:
    """A switch stays as it is, since provider 2 marks every `set` block if one is sensitive."""
    return value if value in ("true", "false") else _STAND_IN

"""Reads a release's objects from a plan in which the Helm provider has `experiments.manifest`."""

import hashlib
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import yaml

from tfstage.catalog.hosts import has_no_namespace
from tfstage.engine.plan import decode, dig
from tfstage.graph.address import Address
from tfstage.planner.facts.observation import Observation

# The arguments that decide what a release renders.
RELEASE_INPUTS = (
    "name", "namespace", "repository", "chart", "version", "devel",
    "values", "set", "set_list", "set_sensitive", "set_wo_revision", "reuse_values", "reset_values",
)  # fmt: skip
IDENTITY_PATHS = {("apiVersion",), ("kind",), ("metadata", "name"), ("metadata", "namespace")}

Manifest = dict[str, Any]
Steps = tuple[str | int, ...]  # the path to a value in an object
Identity = tuple[str, str, str, str]  # an object's API group, kind, namespace and name


class Revision(NamedTuple):
    """A release as it is today, or as a plan would leave it."""

    attributes: Mapping[str, Any]
    sensitive: Any  # the marks of those

    @property
    def objects(self) -> dict[Identity, Manifest] | None:
        """None if the provider has not rendered them."""
        text = self.attributes.get("manifest") or ""
        # The provider has put a hash in place of each sensitive value or, from version 3, of its name. That
        # also hits keys and names, and a short value can be guessed from it. `Secrecy` hides them instead.
        entries = self.attributes.get("set_sensitive") or ()
        originals = [entry.get(key) or "" for entry in entries for key in ("name", "value")]
        for original in (*originals, *originals):  # One may have been replaced inside another's hash.
            text = text.replace(hashed(original), original)
        try:
            documents = json.loads(text).values()
        except ValueError:
            return None
        found = (one for document in documents for one in _items(document))
        return {self._identity(one): one for one in found}

    @property
    def gap(self) -> str:
        """Why `objects` may be wrong, or ""."""
        if self.attributes.get("set_wo_revision"):
            return "its dry run lacks its write-only values"
        has_a_list = re.search(r'"\w*list/[^"]*/"\s*:', self.attributes.get("manifest") or "")
        return "the provider shows only one of its documents of the kind List" if has_a_list else ""

    def _identity(self, manifest: Manifest) -> Identity:
        kind, namespace = str(manifest["kind"]), dig(manifest, ["metadata", "namespace"])
        return (
            str(manifest.get("apiVersion")).rpartition("/")[0],
            kind,
            "" if has_no_namespace(kind) else str(namespace or self.attributes.get("namespace") or "default"),
            str(dig(manifest, ["metadata", "name"]) or ""),
        )


def hashed(text: str) -> str:
    """What the provider writes in place of a secret."""
    return f"(sensitive value {hashlib.shake_256(text.encode(errors='replace')).hexdigest(8)})"


def before_and_after(
    seen: Observation, addresses: Iterable[Address]
) -> dict[Address, tuple[Revision, Revision]]:
    """Each of these releases on both sides of a plan. A side that the plan lacks has no attributes."""
    values, marks, found = seen.plan.refreshed_values(), seen.plan.refreshed_marks(), {}
    for address in addresses:
        before = after = Revision({}, None)
        if (text := str(address)) in values:
            before = Revision(decode(values[text]), decode(marks[text]))
        if change := seen.changes.get(address):
            after = Revision(decode(change.change.after) or {}, decode(change.change.after_sensitive))
        found[address] = before, after
    return found


class _Loader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
    """Leaves as text what Helm does: a date, and the sign `=`."""


for _tag in ("timestamp", "value"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", _Loader.construct_yaml_str)


def templated_objects(text: str) -> Iterator[Manifest]:
    """The objects in the output of `helm_template`."""
    with suppress(yaml.YAMLError, ValueError, TypeError):  # What cannot be read is then not public.
        for document in yaml.load_all(text, _Loader):
            yield from _items(json.loads(json.dumps(document)))  # As in a release, each key is then a text.


def children(value: Any) -> Iterable[tuple[str | int, Any]]:
    """What is inside a map or a list. The items of a list go by their names, where each has its own."""
    if not isinstance(value, list):
        return value.items() if isinstance(value, dict) else ()
    names = [dig(item, ["name"]) for item in value]
    is_named = len({name for name in names if isinstance(name, str)}) == len(value)
    return zip(names, value, strict=True) if is_named else enumerate(value)


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def _items(document: Any) -> list[Manifest]:
    """The objects in one YAML document, which may be empty or a list of them."""
    if not (isinstance(document, dict) and document.get("kind")):
        return []
    if str(document["kind"]).endswith("List") and isinstance(document.get("items"), list):
        return [one for item in document["items"] for one in _items(item)]
    return [document]

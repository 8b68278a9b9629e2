"""Which blocks are custom resources, and which may install their CRDs."""

import re

from tfstage.catalog.hosts import needs_crd
from tfstage.engine.events import Diagnostic
from tfstage.graph.address import Address, parse_address
from tfstage.planner.facts.facts import Facts
from tfstage.planner.facts.inventory import attribute

_KINDS = (
    re.compile(r'kind "(?P<kind>\w+)" in group "(?P<group>[^"]*)"'),
    re.compile(r'kind "(?P<kind>\w+)" in version "(?:(?P<group>[^"/]*)/)?'),
    re.compile(r"resource \[(?:(?P<group>[^/]*)/)?\w+/(?P<kind>\w+)\] isn.t valid"),
)


def may_install_crds(facts: Facts, block: str) -> bool:
    return parse_address(block).type == "helm_release" or "apiextensions.k8s.io" in _api_groups(facts, block)


def may_be_custom(facts: Facts, block: str) -> bool:
    """Whether a block is a manifest that needs a CRD to be planned, as far as its apiVersion is known."""
    groups = _api_groups(facts, block)
    built_in = bool(groups) and all(
        "." not in g or (g.endswith(".k8s.io") and "gateway" not in g) for g in groups
    )
    return parse_address(block).type == "kubernetes_manifest" and not built_in


def _api_groups(facts: Facts, block: str) -> set[str]:
    if parse_address(block).type != "kubernetes_manifest":
        return set()
    stored = (attribute(instance, "manifest.value.apiVersion") for instance in facts.stored.in_block(block))
    versions = [facts.graph.literals(block).get("manifest.apiVersion"), *stored]
    return {version.rpartition("/")[0] for version in versions if isinstance(version, str)}


def unrefreshed_manifests(facts: Facts) -> list[Address]:
    """The suspects for a missing CRD, which the provider reports without an address."""
    seen = {*facts.probe.changes, *map(parse_address, facts.probe.refreshed)}
    return [a for a in facts.stored.objects if needs_crd(a.type) and a not in seen and facts.selects(a)]


def kind_in(error: Diagnostic) -> tuple[str, str] | None:
    """The kind that an error calls unknown, and its API group, if it names them."""
    if not (
        found := next(filter(None, (one.search(f"{error.summary} {error.detail}") for one in _KINDS)), None)
    ):
        return None
    return found["kind"], found["group"] or ""


def is_misspelt(facts: Facts, error: Diagnostic) -> bool:
    """Whether no CRD can end an error about a kind.

    A CRD's group has a dot. And where an object that exists gets another kind in its group, that is served.
    """
    kind, group = kind_in(error) or ("", ".")
    stored = (i for a, i in facts.stored.objects.items() if kind and str(a) == error.address)
    old = next((attribute(instance, "manifest.value") for instance in stored), None) or {}
    is_renamed = str(old.get("apiVersion")).partition("/")[0] == group and old.get("kind") != kind
    return "." not in group or is_renamed

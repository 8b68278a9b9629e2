"""What part a block can play between a provider and its host."""

from collections.abc import Iterable

from tfstage.catalog import hosts as catalog
from tfstage.graph.address import Address
from tfstage.graph.model import Kind, Node


def can_hold(node: Node, provider_type: str) -> bool:
    """Whether the catalog has a node's type as a host for this type of provider."""
    known = catalog.host_type(node.type)
    return node.kind is Kind.RESOURCE and known is not None and provider_type in known.providers


def is_machine(node: Node) -> bool:
    return node.kind is Kind.RESOURCE and catalog.is_machine(node.type)


def is_installer(node: Node) -> bool:
    return node.kind is Kind.RESOURCE and catalog.is_installer(node.type)


def runs_a_server(node: Node) -> bool:
    return is_machine(node) or is_installer(node)


def leads_on(node: Node) -> bool:
    """Whether a node holds nothing itself, and is about something else."""
    passes = catalog.is_relay(node.type) or catalog.is_attached(node.type) or catalog.is_address(node.type)
    return node.kind is not Kind.RESOURCE or (passes and not is_machine(node))


def is_substantial(node: Node) -> bool:
    """Whether anything can live in a node. That holds for every type that the catalog does not know."""
    if node.kind is not Kind.RESOURCE:
        return False
    empty = leads_on(node) or catalog.is_accessory(node.type)
    return bool(catalog.host_type(node.type)) or is_machine(node) or not empty


def stands_in(node: Node) -> bool:
    """Whether a node may represent a host that a script makes."""
    return node.kind is Kind.RESOURCE and (
        node.type == "terraform_data" or (node.type == "null_resource" and node.provisioned)
    )


def noun_of(host: Address, provider_types: Iterable[str]) -> str:
    if known := catalog.host_type(host.type):
        return known.noun
    return "cluster" if {"kubernetes", "helm", "kubectl"} & set(provider_types) else "server"

"""Has a provider ask its cluster, where tfstage cannot copy the connection, as with an ephemeral token.

A refresh may take a failure for "deleted". A read of the server's version does not, nor does Helm's import.
"""

from collections.abc import Mapping
from pathlib import Path

from tfstage.catalog.signatures import Cause
from tfstage.engine.request import Request
from tfstage.graph.address import quote
from tfstage.graph.model import Node
from tfstage.planner.hosts.questions import IdentityCheck, Sighting
from tfstage.planner.needs import NoShadow
from tfstage.remains import Known
from tfstage.run.observer.shadow_folder import in_a_shadow
from tfstage.run.roots.root import Root

_NAME = "tfstage_witness"
_NO_RELEASE = "release: not found"


def ask_the_provider(root: Root, check: IdentityCheck) -> Sighting:
    """Plan a few added blocks in a shadow, and tell from that whether the provider is let in."""
    files, witnesses = _witnesses(root.topology.graph.nodes[check.provider], check.sought)
    moves = (str(end) for move in root.stored().moves.items() for end in move)
    try:
        request = Request(targets=(*witnesses, *moves))
        log = in_a_shadow(root, files, {})[0].plan(request, "-lock=false").log
    except (NoShadow, OSError) as error:
        return Sighting(None, "silent", f"the provider could not be asked: {error}")
    answered = witnesses.keys() & {*log.refreshed, *(done.resource.addr for done in log.completed)}
    absent = [error for error in log.errors if _NO_RELEASE in f"{error.summary} {error.detail}"]
    if len(answered) + len(absent) >= len(witnesses):
        return Sighting(None, "let in", there={witnesses[name] for name in answered} & check.sought.keys())
    # An error's own text may quote the connection, whose secrets tfstage does not know here.
    if any(error.cause is Cause.UNAUTHORIZED for error in log.errors):
        return Sighting(None, "rejected", "Unauthorized")
    return Sighting(None, "silent", "the provider gets no answer from a Kubernetes API")


def _witnesses(provider: Node, sought: Mapping[str, Known]) -> tuple[dict[str, str], dict[str, str]]:
    """The files to add, and each block to target in them with the address of the release that it imports."""
    prefix, _, reference = provider.name.rpartition("provider.")
    blocks, imports, witnesses = "", "", {}
    if provider.type == "helm":
        for number, (address, known) in enumerate(sought.items()):
            name, found = f"{_NAME}_{number}", f"{known.identity.namespace}/{known.identity.name}"
            blocks += (
                f'resource "helm_release" "{name}" {{\n  provider = {reference}{known.provider_key}\n'
                f'  name = "witness"\n  chart = "./{_NAME}"\n  lifecycle {{ ignore_changes = all }}\n}}\n'
            )
            imports += f"import {{\n  to = {prefix}helm_release.{name}\n  id = {quote(found)}\n}}\n"
            witnesses[f"{prefix}helm_release.{name}"] = address
    else:
        for number, key in enumerate({known.provider_key for known in sought.values()} or [""]):
            kind, name = f"{provider.type}_server_version", f"{_NAME}_{number}"
            blocks += f'data "{kind}" "{name}" {{\n  provider = {reference}{key}\n}}\n'
            witnesses[f"{prefix}data.{kind}.{name}"] = ""
    folder = Path(provider.place.file).parent
    return {str(folder / f"{_NAME}.tf"): blocks, f"{_NAME}_imports.tf": imports}, witnesses

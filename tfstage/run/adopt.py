"""Brings objects that exist into the state, even while other providers cannot be configured."""

import os
from collections.abc import Mapping

from tfstage.catalog.import_ids import import_id
from tfstage.catalog.signatures import Cause, classify
from tfstage.changes import Counts, Item, Stage
from tfstage.engine.client import EngineFailed, Planned
from tfstage.engine.plan import decode, dig
from tfstage.engine.request import Request
from tfstage.engine.state_edit import with_imports
from tfstage.errors import NeedsPerson, TfstageError
from tfstage.graph.address import Address, parse_address, quote
from tfstage.planner.facts.inputs import PlanningInputs
from tfstage.planner.facts.inventory import attribute
from tfstage.planner.stages.deferral import defer
from tfstage.run.backup import back_up
from tfstage.run.probe import observation, run_probe
from tfstage.run.prompt import confirm
from tfstage.run.root import Root
from tfstage.words import suggest


def adoptable(root: Root, failure: EngineFailed) -> dict[Address, str | None]:
    """The objects that a failed apply found already there, with the import ID where it can be derived."""
    exists = [e for e in failure.errors if e.address and classify(e.summary, e.detail).cause is Cause.EXISTS]
    if not (exists and failure.applying and root.failed_plan):
        return {}
    stored = {instance.address for instance in root.state().instances()}
    planned = {change.address: change for change in root.failed_plan.json.resource_changes}
    found = {}
    for error in exists:
        address = parse_address(error.address)
        if address not in stored and error.address in planned:
            after = decode(planned[error.address].change.after) or {}
            found[address] = import_id(address.type, after, f"{error.summary} {error.detail}")
    return found


def adopt_existing(root: Root, failure: EngineFailed) -> bool:
    """For --adopt. Returns whether every error was an object that has now been adopted."""
    ids = {address: found for address, found in adoptable(root, failure).items() if found}
    if not ids:
        return False
    root.session.flush_preview()
    _record(root, _import_plan(root, ids), ids, tainted=root.progress.abandoned & ids.keys())
    root.progress.retrying = False
    failure.errors = [error for error in failure.errors if error.address not in set(map(str, ids))]
    if failure.errors:
        return False
    if root.record.stages and root.record.stages[-1].status == "failed":
        root.record.stages[-1].status = "applied"
    return True


def adopt_one(root: Root, text: str, given_id: str, *, taint: bool) -> None:
    """The `adopt` command."""
    session, address = root.session, parse_address(text)
    if address.block not in root.topology.resources:
        raise TfstageError(
            f"{address} is not a resource in the configuration",
            suggest(address.block, root.topology.resources),
        )
    if any(instance.address == address for instance in root.state().instances()):
        raise NeedsPerson(
            f"{address} is already in the state", "To have it replaced, run `tfstage taint` on it."
        )
    ids = {address: given_id or _derive(root, address)}
    planned = _import_plan(root, ids)
    fate = "as created but tainted: the next apply replaces it" if taint else "as it is"
    root.note(f"{address} will be adopted with the ID {ids[address]}, {fate}.\nNo infrastructure is changed.")
    root.record.preview = [Stage("adopt", "planned", [Item(str(address), "import", imported=True)])]
    if not session.options.auto_approve:
        confirm(session, "Do you want to adopt this object?", "Make sure that nothing else manages it.")
    _record(root, planned, ids, tainted=set(ids) if taint else set())
    root.record.stages = [Stage("adopt", "applied", root.record.preview[0].items)]


def _derive(root: Root, address: Address) -> str:
    change = _settled(root, run_probe(root, Request(targets=(str(address),))), [address]).probe.changes.get(
        address
    )
    if found := change and import_id(address.type, decode(change.change.after) or {}, ""):
        return found
    raise NeedsPerson(
        f"Cannot derive the ID of {address}",
        "Give it after the address. The provider's documentation has its format, under Import.",
    )


def _import_plan(root: Root, ids: Mapping[Address, str]) -> Planned:
    """`terraform import` configures every provider, but a targeted plan with an import block does not."""
    blocks = "".join(
        f"import {{\n  to = {address}\n  id = {quote(found)}\n}}\n" for address, found in ids.items()
    )
    file = root.folder / f"tfstage-adopt-{os.getpid()}.tf"
    _ = root.topology  # read without that file
    try:
        file.touch(0o600, exist_ok=False)
        file.write_text(blocks)
        planned = run_probe(root, Request(targets=tuple(map(str, ids))))
    finally:
        file.unlink(missing_ok=True)
    inputs = _settled(root, planned, list(ids))
    owners = {
        (i.address.type, inputs.stored.provider(i).name, attribute(i, "id")): i.address
        for i in inputs.stored.objects.values()
        if i.address.type in {a.type for a in ids}
    }
    for address in ids:
        change = inputs.probe.changes.get(address)
        if not change or change.change.importing is None:
            raise NeedsPerson(
                f"The engine did not import {address}", "Check the address, with its instance keys."
            )
        found = decode(change.change.before)
        if str(dig(found, ["status"])).lower() in ("deleting", "deleted", "stopping", "terminating"):
            raise NeedsPerson(
                f"The object for {address} is being deleted", "Wait until it has gone, then apply."
            )
        key = (
            address.type,
            root.topology.graph.nodes[address.block].provider,
            dig(found, ["id"]) or ids[address],
        )
        if owners.setdefault(key, address) != address:
            raise NeedsPerson(
                f"{address} and {owners[key]} would be one object",
                "Give one of them another name, or write a `moved` block.",
            )
    return planned


def _settled(root: Root, planned: Planned, addresses: list[Address]) -> PlanningInputs:
    inputs = PlanningInputs(root.topology, planned.request, observation(root, planned), root.state())
    deferral = defer(inputs, [])
    if waiting := [
        address
        for address in addresses
        if root.topology.graph.nodes[address.block].provider in deferral.nodes
    ]:
        reasons = "; ".join(deferral.blockers.values())
        raise NeedsPerson(
            f"{waiting[0]} cannot be adopted yet", f"Its {reasons}. Run `tfstage apply --adopt`."
        )
    planned.checked()
    return inputs


def _record(root: Root, planned: Planned, ids: Mapping[Address, str], tainted: set[Address]) -> None:
    """Write the imported objects to the state, and nothing else that their plan holds."""
    current = back_up(root)
    root.progress.wrote = True
    if planned.embedded:
        root.engine.push(with_imports(current, planned.file, ids.keys(), tainted))
    else:  # an encrypted plan cannot be taken apart
        if all(change.action == "no-op" for change in planned.json.resource_changes):
            log = root.engine.follow(root.engine.start_apply(planned.file, root.apply_variables()))
            if log.errors:
                raise EngineFailed(log.errors, applying=True)
        else:
            for address, found in ids.items():
                root.engine.edit_state("import", "-input=false", str(address), found)
        for address in tainted:
            root.engine.edit_state("taint", str(address), cleanup=True)
    root.written()
    root.session.count(Counts(imported=len(ids)))
    for address, found in ids.items():
        root.approval.note_adopted(address)
        root.progress.half_made.discard(address)
        root.note(f"Adopted {address} (ID {found}){' as tainted' if address in tainted else ''}")

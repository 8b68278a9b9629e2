"""Brings objects that exist into the state."""

from collections.abc import Collection, Iterator, Mapping

from tfstage.catalog.import_ids import import_id
from tfstage.catalog.signatures import Cause
from tfstage.engine.client import ApplyFailed, as_planned
from tfstage.engine.plan import decode
from tfstage.engine.plan_file import EngineFailed, PlanFile
from tfstage.engine.process import interrupted
from tfstage.engine.state import prior_state_in
from tfstage.engine.state_edit import StateEdit
from tfstage.errors import NeedsPerson, TfstageError
from tfstage.graph.address import Address, parse_address
from tfstage.planner.gate.plans import contents_of
from tfstage.planner.gate.writes import Apply, Edit
from tfstage.planner.history import Adopted, StageMended
from tfstage.planner.hosts.parked import is_predecessor
from tfstage.planner.rounds.adoption import found_existing, plan_imports
from tfstage.planner.rounds.failures import is_failed_install
from tfstage.planner.schedule.steps import PlanStep
from tfstage.run.execution.permits import permit_for
from tfstage.run.roots.root import Root
from tfstage.run.run import Run


def adopt_after(run: Run, root: Root, failure: TfstageError) -> bool:
    """Adopt what a failed apply found or left, as far as that is allowed. Tell whether no error remains."""
    if not isinstance(failure, ApplyFailed) or root.history.is_unsaved or interrupted():
        return False
    _take_over_releases(run, root, failure)
    return root.consent.adopt and _adopt_existing(run, root, failure)


def adopt(
    run: Run, root: Root, plan: PlanFile, ids: Mapping[Address, str], *, tainted: Collection[Address]
) -> None:
    """Write the imported objects to the state, and nothing else that their plan holds."""
    importing = None
    if as_planned(plan).embedded:
        change = StateEdit(taints=tainted, imports=ids.keys(), imported_from=prior_state_in(plan.file))
        permit = permit_for(run, Edit(root.name, "adopt", change))
    else:  # An encrypted plan cannot be taken apart.
        permit = permit_for(
            run, Edit(root.name, "adopt", StateEdit(taints=tainted), import_ids=list(ids.items()))
        )
        # The engine's `import` configures every provider. So a plan that only imports is applied instead.
        whole = Apply(PlanStep(root.name, "adopt", plan.request, permit.items), plan)
        contents = run.decide(contents_of(whole))
        if not contents.vanished and set(contents.items) == set(permit.items):
            importing = permit_for(run, whole)
    run.writer.edit(permit, importing)
    for address, found in ids.items():
        root.view.note(f"Adopted {address} (ID {found}){' as tainted' if address in tainted else ''}")


def _adopt_existing(run: Run, root: Root, failure: ApplyFailed) -> bool:
    """Adopt each object that already exists, for --adopt.

    What a failed create left behind comes in as tainted. For a host that takes a person's `adopt --taint`.
    """
    if Cause.EXISTS not in failure.causes:
        return False
    abandoned, stored = root.history.abandoned, root.stored()
    ids = {
        address: found
        for address, found in found_existing(failure.errors, failure.plan.json).items()
        if found and not (address in abandoned and root.topology.is_host(address))
        if address not in stored.addresses and not is_predecessor(stored, address, found)
    }
    if not ids:
        return False
    run.session.flush_preview()
    adopt(run, root, run.decide(plan_imports(root, ids)), ids, tainted=abandoned & ids.keys())
    root.history.add(Adopted(set(ids)))
    failure.errors = [error for error in failure.errors if error.address not in set(map(str, ids))]
    if not failure.errors:
        root.history.add(StageMended())
    return not failure.errors


def _take_over_releases(run: Run, root: Root, failure: ApplyFailed) -> None:
    """Adopt the releases whose install has just failed. Helm keeps them, but its provider records none."""
    for address, found in _failed_releases(failure, root):
        try:
            plan = run.decide(plan_imports(root, {address: found}))
        except (EngineFailed, NeedsPerson):  # It failed before Helm made a record.
            continue
        if is_failed_install(
            run.observer.values(root, as_planned(plan)).changes[address], since=run.session.began
        ):
            adopt(run, root, plan, {address: found}, tainted=[address])
            root.history.add(Adopted({address}, is_own_work=True))


def _failed_releases(failure: ApplyFailed, root: Root) -> Iterator[tuple[Address, str]]:
    """The releases that an apply failed to create and that the state lacks, each with its import ID."""
    failed = {error.address for error in failure.errors if error.cause is not Cause.EXISTS}
    releases = {text for text in failed if ".helm_release." in f".{text}"}
    if not releases:
        return
    for change in failure.plan.json.resource_changes:
        if change.address not in releases or "create" not in change.change.actions:
            continue
        address = parse_address(change.address)
        found = import_id(address.type, decode(change.change.after) or {}, "")
        if found and address not in root.stored().addresses:
            yield address, found

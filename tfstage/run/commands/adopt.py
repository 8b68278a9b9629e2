"""`tfstage adopt`."""

from functools import partial

from tfstage.changes import Item, Stage
from tfstage.errors import NeedsPerson, TfstageError
from tfstage.graph.address import Address, parse_address
from tfstage.planner.history import Adopted, Approved, StageEnded
from tfstage.planner.rounds.adoption import derive_id, plan_imports
from tfstage.run.execution import adoption
from tfstage.run.prompt import confirm
from tfstage.run.roots.open import open_roots
from tfstage.run.roots.root import Root
from tfstage.run.roots.side_by_side import Failures, run_all
from tfstage.run.run import Run
from tfstage.words import suggest


def adopt(run: Run, *, address: str, given_id: str) -> Failures:
    open_roots(run)
    parsed = parse_address(address)
    owners = [r for r in run.selected if len(run.roots) == 1 or parsed.block in r.topology.graph.nodes]
    if len(owners) != 1:
        raise TfstageError(
            f"{'Several roots have' if owners else 'No root has'} {address}",
            "Check the address, and name its root with --root.",
        )
    return run_all(run.session, owners, partial(_adopt_in, run, parsed, given_id))


def _adopt_in(run: Run, address: Address, given_id: str, root: Root) -> None:
    resources, record, taint = root.topology.resources, root.record, root.consent.adopt_tainted
    if address.block not in resources:
        raise TfstageError(
            f"{address} is not a resource in the configuration", suggest(address.block, resources)
        )
    if any(instance.address == address for instance in root.state.current().instances()):
        raise NeedsPerson(
            f"{address} is already in the state",
            f"To have it replaced, run:\n\n  {root.commands.of_the_engine('taint', str(address))}",
        )
    ids = {address: given_id or run.decide(derive_id(root, address))}
    planned = run.decide(plan_imports(root, ids))
    fate = "as created but tainted: the next apply replaces it" if taint else "as it is"
    root.view.note(
        f"{address} will be adopted with the ID {ids[address]}, {fate}.\nNo infrastructure is changed."
    )
    record.preview = [Stage("adopt", "planned", [Item(str(address), "import", imported=True)])]
    if root.manner == "prompt":
        confirm(run.session, "Do you want to adopt this object?", "Make sure that nothing else manages it.")
    root.history.add(Approved(record.preview[0].items))
    adoption.adopt(run, root, planned, ids, tainted=set(ids) if taint else set())
    root.history.add(Adopted(set(ids)))
    root.history.add(StageEnded(Stage("adopt", "applied", record.preview[0].items)))

"""The edits that tfstage makes to a state, other than by applying a plan."""

from collections.abc import Mapping, Sequence

from tfstage.catalog.signatures import Cause, classify
from tfstage.engine.client import EngineFailed
from tfstage.engine.plan import decode, dig
from tfstage.engine.state import Instance, State
from tfstage.engine.state_edit import with_moves
from tfstage.errors import TfstageError
from tfstage.graph.address import Address
from tfstage.planner.facts.inventory import Inventory
from tfstage.planner.hosts.losses import Loss
from tfstage.planner.stages.round import Step
from tfstage.planner.stages.targets import batches
from tfstage.run.backup import back_up
from tfstage.run.root import Root
from tfstage.words import counted, listed

Taints = Mapping[str, list[str]]  # by root name


def make_moves(root: Root, moves: Sequence[tuple[Address, Address]]) -> None:
    """The engine refuses a targeted plan while a move outside its targets is pending."""
    stored = {instance.address for instance in root.state().instances()}
    if pending := {old: new for old, new in moves if old in stored}:
        state = back_up(root)
        root.progress.wrote = True
        root.engine.push(with_moves(state, pending))
        root.written()
        root.note(f"Moved in the state:\n{listed(f'{old} to {new}' for old, new in pending.items())}")


def forget(root: Root, addresses: Sequence[str]) -> None:
    back_up(root)
    root.progress.wrote = True
    for batch in batches(_as_stored(root, addresses)):
        root.engine.edit_state("state rm", *batch)
    root.written()
    root.note(f"Removed {counted(len(addresses), 'resource')} from the state:\n{listed(addresses)}")


def taint(root: Root, step: Step, done: dict[str, list[str]]) -> None:
    """`done` gets each address as it is tainted, so that a failure halfway can be undone."""
    # A root that is not in this run has no later stage to carry a -replace to.
    absent = {
        name: addresses for name, addresses in step.carried.items() if name and not root.peers[name].selected
    }
    for name in dict.fromkeys([*step.taints, *absent]):
        addresses = list(dict.fromkeys([*step.taints.get(name, ()), *absent.get(name, ())]))
        owner = root.peers[name or root.name]
        with owner.lock:
            owner.verify(owner.engine.state().stamp)
            try:
                for address in _as_stored(owner, addresses):
                    owner.engine.edit_state("taint", address)
                    done.setdefault(owner.name, []).append(address)
            finally:
                owner.written()


def untaint_survivors(
    root: Root, losses: Sequence[Loss], tainted: Taints, before: State, error: BaseException
) -> None:
    """After a failure, blind resources need not run again if their host is still the old one."""
    errors = error.errors if isinstance(error, EngineFailed) else []
    causes = {found.address: classify(found.summary, found.detail).cause for found in errors}
    if not tainted or Cause.STATE_NOT_SAVED in causes.values():
        return
    try:
        old, new = (
            Inventory(root.topology, state).objects for state in (before, root.engine.state(cleanup=True))
        )
        lost = [
            loss
            for loss in losses
            if not _survives(loss, old, new) and causes.get(str(loss.host)) is not Cause.EXISTS
        ]
        for name, addresses in tainted.items():
            owner = root.peers[name]
            blind = (
                i
                for loss in lost
                for i in (
                    loss.blind
                    if owner is root
                    else [i for t in loss.tenants if t.root == name for i in t.blind]
                )
            )
            spared = set(addresses) - set(_as_stored(owner, [str(instance.address) for instance in blind]))
            for instance in owner.engine.state(cleanup=True).instances():
                if instance.tainted and str(instance.address) in spared:
                    owner.engine.edit_state("untaint", str(instance.address), cleanup=True)
            owner.written()
    except TfstageError as failure:
        lines = listed(address for addresses in tainted.values() for address in addresses)
        root.note(
            f"These may still be tainted, so the next apply replaces them ({failure.summary}):\n{lines}"
        )


def _survives(loss: Loss, old: Mapping[Address, Instance], new: Mapping[Address, Instance]) -> bool:
    if not loss.live or loss.host not in new or loss.host not in old:
        return False
    before, after = decode(old[loss.host].attributes), decode(new[loss.host].attributes)
    # A new cluster may have the old one's ID, where that is its name.
    marks = ("id", "endpoint", "created_at")
    return old[loss.host].tainted == new[loss.host].tainted and all(
        dig(before, [m]) == dig(after, [m]) for m in marks
    )


def _as_stored(root: Root, addresses: Sequence[str]) -> list[str]:
    """Those that the state has, at the address that it has them at if a move is pending."""
    stored = Inventory(root.topology, root.state())
    now = {str(instance.address): str(instance.address) for instance in root.state().instances()}
    now |= {str(new): str(old) for old, new in stored.moves.items()}
    return [now[address] for address in addresses if address in now]

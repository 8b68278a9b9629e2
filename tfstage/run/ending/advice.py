"""Help for the engine's errors, from the state as it is now."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from tfstage.catalog.hosts import can_be_asked, host_type
from tfstage.catalog.import_ids import how_to_find, import_id
from tfstage.catalog.signatures import Cause, Lack, Signature
from tfstage.engine.client import ApplyFailed
from tfstage.engine.events import Diagnostic
from tfstage.engine.plan import decode, dig
from tfstage.engine.plan_file import EngineFailed
from tfstage.engine.request import assignment
from tfstage.graph.address import Address, parse_address
from tfstage.planner.facts.providing import empty_values
from tfstage.planner.history import Applied
from tfstage.planner.hosts.parked import is_predecessor
from tfstage.planner.rounds.adoption import found_existing
from tfstage.planner.rounds.failures import signatures
from tfstage.run.ending.next_command import again, typed_words
from tfstage.run.ending.which_host import with_its_host
from tfstage.run.execution.retry import lock_holder
from tfstage.run.roots.root import Root
from tfstage.run.run import Run
from tfstage.words import listed


class Advice(NamedTuple):
    """A paragraph of help, and the command that it makes the next one, if any."""

    text: str
    command: str = ""
    first: str = ""  # what a person must do before that command


def advice_for(run: Run, root: Root, failure: EngineFailed) -> Iterator[Advice]:
    found = signatures(failure.errors, run.session.settings.retry)
    yield from (Advice(lock_holder(error)) for error in failure.errors)
    helps = (
        with_its_host(run, root, error.address, signature.help)
        for error, signature in zip(failure.errors, found, strict=True)
    )
    yield from map(Advice, dict.fromkeys([*helps, *failure.advice]))
    yield from _unlocking(root, failure)
    if root.history.is_unsaved:
        push = root.commands.state_push("errored.tfstate", encrypted=root.encrypted)
        told = "The engine has written the unsaved state to errored.tfstate. To save it, run:"
        yield Advice(f"{told}\n  {push}", push)
        return
    if Cause.UNINITIALIZED in failure.causes:
        yield Advice("", root.commands.init)
    yield from _without_a_provider(run, root, failure)
    yield from _for_an_early_output(root, failure)
    yield from _hanging(run, root, failure)
    existing = {}
    if isinstance(failure, ApplyFailed) and Cause.EXISTS in failure.causes:
        existing = found_existing(failure.errors, failure.plan.json)
    yield from (_already_there(run, root, *pair) for pair in existing.items())
    for error, signature in zip(failure.errors, found, strict=True):
        if error.address and not error.address.startswith("provider["):
            address = parse_address(error.address)
            if address not in existing and (host_type(address.type) or root.topology.is_host(address)):
                yield from _about_a_host(run, root, error, signature, failure)


def _unlocking(root: Root, failure: EngineFailed) -> Iterator[Advice]:
    about_locks = (error for error in failure.errors if "state lock" in error.summary)
    for lock in {
        lock for error in about_locks for lock in re.findall(r"^\s*ID:\s+(\S+)$", error.detail, re.M)
    }:
        command = root.commands.of_the_engine("force-unlock", lock)
        yield Advice(f"Only if you know that no run holds it any more, remove the lock:\n  {command}")


def _without_a_provider(run: Run, root: Root, failure: EngineFailed) -> Iterator[Advice]:
    """The way out where a provider block has left the configuration before its objects."""
    lacking = (error.signature for error in failure.errors if error.signature.lacks is Lack.PROVIDER)
    paths = [parse_address(f"{one.name or 'provider'}.block").modules for one in lacking]
    gone = (next((name for name in path if name not in root.topology.graph.nodes), "") for path in paths)
    if modules := sorted(set(filter(None, gone))):
        names = " and ".join(modules)
        destroy = root.commands.for_the_root("destroy", *(f"-target={name}" for name in modules))
        yield Advice(
            "No plan can destroy a module's objects once its provider block has gone with it. If the "
            "module has only been renamed, add a `moved` block. Otherwise destroy it first, and remove it "
            "after that.",
            f"{root.commands.init} && {destroy}",
            f"put {names} back in the configuration",
        )
    elif paths:
        told = "Objects can be destroyed only through their provider block. Remove that after them."
        yield Advice(told, again(run), "put the provider block back")


def _for_an_early_output(root: Root, failure: EngineFailed) -> Iterator[Advice]:
    """The engine evaluates an output in any plan that holds all it reads, so no stage can come first."""
    graph = root.topology.graph
    for error in failure.errors:
        is_empty = error.signature.lacks is Lack.VALUE
        for node in (
            graph.at(error.range.filename, error.range.start.line) if error.range and is_empty else ()
        ):
            is_output = any(name.startswith("output.") for name in graph.readers([node.name]))
            if is_output and not node.provider and empty_values(graph, node, error):
                yield Advice("If this value comes only with the apply, wrap the expression in try().")
                return


def _hanging(run: Run, root: Root, failure: EngineFailed) -> Iterator[Advice]:
    """Explain each deletion that began and did not end. A finalizer may have held it."""
    stored, failed = root.stored(), {error.address for error in failure.errors}
    applied = root.history.last(Applied)
    if not applied:
        return
    for text in sorted(applied.unfinished("delete")):
        instance = stored.objects.get(parse_address(text))
        if instance and failed & {"", text} and can_be_asked(stored.provider(instance).type):
            yield Advice(run.observer.clusters(root.name).why_it_hangs(instance))


def _already_there(run: Run, root: Root, address: Address, found: str | None) -> Advice:
    if address in root.stored().objects:
        return Advice(_name_is_taken(root, address, found))
    if address in root.history.abandoned:
        told = f"A failed create left this object behind: {address}. If it belongs to this configuration"
        return _adopting(run, root, told, address, found, "--taint")
    told = (
        f"This object exists, but the state does not have it: {address}. If it belongs to this configuration"
    )
    advice = _adopting(run, root, told, address, found)
    if not found or run.session.options.own.adopt:
        return advice
    also = "or add --adopt, which adopts every such object whose ID can be derived."
    return Advice(f"{advice.text}\n{also}", again(run, ["--adopt"]))


def _adopting(
    run: Run, root: Root, condition: str, address: Address, found: str | None, *flags: str
) -> Advice:
    how = "adopt it as tainted, and the next apply replaces it" if flags else "adopt it"
    command = root.commands.for_the_root("adopt", *flags, str(address), *filter(None, [found]))
    if found:
        return Advice(f"{condition}, {how}:\n  {command}", command)
    finding = with_its_host(run, root, str(address), how_to_find(address.type))
    return Advice(
        f"{condition}, {how}.\ntfstage cannot tell its ID. {finding}\n"
        f"Add the ID to the end of this command:\n  {command}"
    )


def _name_is_taken(root: Root, address: Address, found: str | None) -> str:
    """Advise on a name that is taken while the old object is at its address, where `adopt` has no place."""
    if not found or is_predecessor(root.stored(), address, found):
        return (
            f"With create_before_destroy the new {address} exists beside the old one, so it needs "
            "another name. If it has one, an earlier try has left an object of that name: delete it."
        )
    return (
        f"An earlier try may have left this successor of {address} behind (ID {found}). "
        "Delete it or, if it is sound and belongs to this configuration, add --adopt."
    )


def _about_a_host(
    run: Run, root: Root, error: Diagnostic, signature: Signature, failure: EngineFailed
) -> Iterator[Advice]:
    address, stored = parse_address(error.address), root.stored()
    if not isinstance(failure, ApplyFailed):
        # A cluster that cannot even be read, as with wrong credentials, has no fault that a taint would mend.
        invalid = error.address in failure.refreshed or signature.rejects
        if invalid and address in stored.objects and signature.cause in (Cause.PERMANENT, Cause.UNKNOWN):
            yield _tainting(root, address)
        return
    changes = (change for change in failure.plan.json.resource_changes if change.address == error.address)
    planned = next((decode(change.change.after) for change in changes), None) or {}
    if signature.rejects:
        yield _correcting(run, root, address, signature.rejects, planned)
    elif address in root.history.half_made - stored.objects.keys() and signature.may_leave_an_object:
        told = (
            f"The create of {address} failed, and the state does not have it. "
            "If the cloud shows that it was left behind"
        )
        found = import_id(address.type, planned, f"{error.summary} {error.detail}")
        yield Advice(_adopting(run, root, told, address, found, "--taint").text)


def _correcting(run: Run, root: Root, address: Address, path: str, planned: Any) -> Advice:
    steps = path.split(".")
    value, feeds = dig(planned, steps), root.topology.graph.upstream([address.block])
    given = {word: assignment(word) for word in typed_words(run)}
    flags = [word for word, (name, text) in given.items() if f"var.{name}" in feeds and text == value]
    if flags:
        told = f"The rejected {steps[-1]} comes from {flags[0]}, so the next command leaves that out."
        return Advice(told, again(run, without=flags))
    if address in root.stored().objects:
        return _tainting(root, address)
    place = root.topology.graph.nodes[address.block].place
    return Advice(f"The state does not have {address}, so the rejected {steps[-1]} comes from {place}.")


def _tainting(root: Root, address: Address) -> Advice:
    inside = [
        str(instance.address)
        for instance in root.stored().objects.values()
        if address.block in instance.dependencies and root.topology.depths.get(instance.address.block)
    ]
    return Advice(
        "If the provider rejects a value that is left in the state,\n"
        f"  {root.commands.of_the_engine('taint', str(address))}\n"
        "makes it plan from an empty object, which -replace does not. The next apply then destroys it"
        + (f", and with it:\n{listed(inside)}" if inside else ".")
    )

"""How a failure ends: the errors with their help, what was and was not done, and the next command."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import cast

from tfstage.catalog.signatures import Cause
from tfstage.changes import Invocation
from tfstage.engine.plan_file import EngineFailed
from tfstage.errors import Cancelled, ForeignWrite, NotApplied, Refused, TfstageError
from tfstage.graph.address import Address, parse_address
from tfstage.planner.gate.writes import FlagsRefused, NotAllowed, NotApproved
from tfstage.planner.history import Applied
from tfstage.planner.hosts.losses import Loss
from tfstage.planner.rounds.failures import signatures
from tfstage.report.record import Outcome
from tfstage.run.ending.advice import advice_for
from tfstage.run.ending.next_command import again, without_flags
from tfstage.run.roots.root import Root
from tfstage.run.run import Run
from tfstage.run.session import Halted, diagnostic_of
from tfstage.words import counted, listed

_PERSON = (Cause.PERMANENT, Cause.EXISTS, Cause.STATE_NOT_SAVED, Cause.CONDITION, Cause.ACTION)
_MISTAKES = (
    Cause.UNKNOWN,
    Cause.UNAUTHORIZED,
    Cause.UNCONFIGURED,
    Cause.UNKNOWN_KEYS,
    Cause.MISSING_CRD,
    Cause.INVALID_MOVE,
)
_NO_VARIABLES = "The engine's plan file does not say which -var and -var-file flags made it. Add those."
_GRAVEST_FIRST = ("interrupted", "needs_person", "refused", "failed", "retries_exhausted", "timed_out")


def explain(run: Run, failures: Mapping[str, TfstageError]) -> None:
    """Report the failures, which are by root. The key "" is for one of the run as a whole."""
    session, commands, outcomes = run.session, [], []
    first_steps: dict[str, str] = {}  # by command
    unsaved = {name for name, root in run.roots.items() if root.history.is_unsaved}
    for name, error in sorted(failures.items(), key=lambda failure: failure[0] not in unsaved):
        root = run.roots.get(name)
        if isinstance(error, Halted):
            continue
        if not (root and isinstance(error, EngineFailed)):
            errors = error.errors if isinstance(error, EngineFailed) else [diagnostic_of(error)]
            session.tell(
                name, root.folder if root and not error.file.endswith((".yaml", ".yml")) else Path(), errors
            )
            outcomes.append(error.outcome)
            if isinstance(error, NotAllowed):
                commands.append(again(run, error.flags))
            elif isinstance(error, FlagsRefused):
                commands.append(without_flags(run, error.flags))
            elif isinstance(error, ForeignWrite):
                # Applying again at once could undo what the other write did.
                commands.append(again(run, review=True))
            continue
        root.view.warn(error.warnings)
        session.tell(name, root.folder, error.errors)
        found = signatures(error.errors, session.settings.retry)
        needs_person = error.outcome == "failed" and any(signature.cause in _PERSON for signature in found)
        outcomes.append("needs_person" if needs_person else error.outcome)
        with suppress(TfstageError):
            for advice, command, step in advice_for(run, root, error):
                if advice:
                    root.view.note(advice)
                if command:
                    commands.append(command)
                    first_steps.setdefault(command, step)
    owed = []
    for root in run.roots.values():
        if root.history.is_unsaved:
            continue
        for advice in _about_missed_actions(root):
            root.view.note(advice)
        owed += _invoking(root, (one for one in root.history.missed_actions if one.certain))
    record = session.record
    record.outcome = cast(Outcome, min(outcomes, key=_GRAVEST_FIRST.index, default="failed"))
    if not record.state_saved:
        record.outcome = "needs_person"
    if session.planned_with or any(root.view.has_been_probed for root in run.roots.values()):
        record.next_command = " && ".join(
            [*([] if unsaved else owed), commands[0] if commands else again(run)]
        )
        if commands:
            record.next_step = first_steps.get(commands[0], "")
        elif record.outcome == "needs_person" or any(_would_recur(run, e) for e in failures.values()):
            record.next_step = "deal with the cause above"
        lacks_variables = not commands and session.options.plan_file and not session.planned_with
        step = f"{record.next_step}, then run:\n  " if record.next_step else ""
        lines = [
            *situation(run),
            *([_NO_VARIABLES] if lacks_variables else []),
            f"Next: {step}{record.next_command}",
        ]
        session.view.note("", "\n".join(lines))


def _would_recur(run: Run, error: TfstageError) -> bool:
    """Whether the same command is sure to end in the same way. After a saved plan, a new plan comes next."""
    if isinstance(error, EngineFailed):
        found = signatures(error.errors, run.session.settings.retry)
        return (
            error.outcome == "failed"
            and not error.is_of_an_apply
            and any(one.cause in _MISTAKES for one in found)
        )
    is_spent = isinstance(error, Cancelled | NotApproved) or bool(run.session.options.plan_file)
    return isinstance(error, Refused | NotApplied) and not is_spent


def _invoking(root: Root, missed: Iterable[Invocation]) -> list[str]:
    """The commands that invoke these actions. The engine takes one at a time."""
    approval = ["-auto-approve"] if root.consent.unattended else []
    addresses = dict.fromkeys(one.address for one in missed)
    return [root.commands.for_the_root("apply", *approval, f"-invoke={address}") for address in addresses]


def _about_missed_actions(root: Root) -> Iterator[str]:
    advice = {
        True: "These actions did not finish. Their triggers are done, so no later apply invokes them:",
        False: "These actions did not start, but their triggers may be done. "
        "If the next plan lacks them, run:",
    }
    for certain, text in advice.items():
        if commands := _invoking(
            root, (one for one in root.history.missed_actions if one.certain == certain)
        ):
            yield "\n  ".join([text, *commands])


def situation(run: Run) -> Iterator[str]:
    for root in run.roots.values():
        only_refused = run.session.record.outcome == "refused" and not root.history.wrote
        if (
            root.view.has_been_probed
            and root.request.mode == "normal"
            and not (root.history.is_unsaved or only_refused)
        ):
            with suppress(TfstageError):
                yield from _parked(root)
                yield from _owed(root)
    yield from _stages(run)


def _parked(root: Root) -> Iterator[str]:
    stored = root.stored()
    if not any(new in stored.objects for new in stored.parked.values()):
        return
    parked = listed(map(str, stored.parked))
    applies = (applied for applied in root.history.of(Applied) if applied.step.limit is None)
    deleting = {text for applied in applies for text, action in applied.log.unfinished if action == "delete"}
    if any(str(old) in deleting for old, new in stored.parked.items() if new in stored.objects):
        yield f"These old objects are not deleted yet. An apply tries again:\n{parked}\n"
        return
    lines = [upgrade.standing for upgrade in root.record.upgrades]
    yield from lines or ["The old objects still serve all that has not moved to their successors."]
    yield f"Parked in the state:\n{parked}"
    if not any(upgrade.reached or upgrade.going_back for upgrade in root.record.upgrades):
        yield "To finish, apply again."
    if stored.journal.has_stop:
        yield "While something is parked, plain `terraform apply` stops with `Error: Cycle`."
    yield "To go back to what is parked, run this, then apply the configuration that made it:"
    yield f"  {root.commands.for_the_root('rollback')}\n"


def _owed(root: Root) -> Iterator[str]:
    if root.history.wrote and (owed := root.stored().journal.owed()):
        yield f"These are still to be replaced, which tfstage's next apply does:\n{listed(map(str, owed))}\n"


def _emptied_hosts(run: Run) -> list[Loss]:
    """The hosts that the run has emptied or replaced, and into which it has put nothing since."""
    found: dict[tuple[str, Address], Loss] = {}
    for name, applied in run.events:
        if not (isinstance(applied, Applied) and applied.touched):
            continue
        root, step = run.roots[name], applied.step
        created = [parse_address(text) for text in applied.completed("create")]
        filled = [name] if any(root.topology.depths.get(address.block) for address in created) else []
        if created and root.relations.home:
            filled.append(root.relations.home.root)
        found = {key: loss for key, loss in found.items() if loss.root not in filled}
        for loss in step.lost:
            is_emptied = step.tears_down or (loss.returns and str(loss.host) in applied.touched)
            if loss.population and not loss.parked and is_emptied:
                found[loss.root, loss.host] = loss
    return list(found.values())


def _stages(run: Run) -> Iterator[str]:
    session, roots = run.session, run.roots.values()
    if not any(root.history.wrote for root in roots):
        yield "Nothing was changed."
        return
    finished, failed, waiting = [], [], []
    for root in roots:
        prefix = "" if root.name == "." else f"{root.name}: "
        stages = root.history.stages
        finished += [
            f"{prefix}{s.name} ({counted(len(s.items), 'change')})" for s in stages if s.status == "applied"
        ]
        failed += [prefix + stage.name for stage in stages[-1:] if stage.status == "failed"]
        begun = {(item.address, item.action == "delete") for stage in stages for item in stage.items}
        if root.record.status == "applied":
            continue
        for stage in root.record.preview:
            if not any((item.address, item.action == "delete") in begun for item in stage.items):
                waiting.append(prefix + stage.name)
    yield f"Finished: {', '.join(finished) or 'no stage'}."
    if failed:
        yield f"Stopped partway: {', '.join(failed)}."
    yield f"Never started: {', '.join(waiting) or 'nothing'}."
    for loss in _emptied_hosts(run):
        yield f"The {loss.noun} {loss.host} has lost its contents. An apply creates them again."
    yield (
        "The state was saved."
        if session.record.state_saved
        else "The state was NOT saved. It is in errored.tfstate."
    )

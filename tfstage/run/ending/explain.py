"""How a failure ends: the errors with their help, what was and was not done, and the next command."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import cast

from tfstage.catalog.signatures import Cause
from tfstage.changes import Invocation
from tfstage.engine.plan_file import EngineFailed
from tfstage.errors import ForeignWrite, TfstageError
from tfstage.planner.gate.writes import FlagsRefused, NotAllowed
from tfstage.planner.retries import signatures
from tfstage.report.record import Outcome
from tfstage.run.ending.advice import advice_for
from tfstage.run.ending.next_command import again, without_flags
from tfstage.run.ending.situation import situation
from tfstage.run.roots.root import Root
from tfstage.run.run import Run
from tfstage.run.session import Halted, diagnostic_of

_PERSON = (Cause.PERMANENT, Cause.EXISTS, Cause.STATE_NOT_SAVED, Cause.CONDITION, Cause.ACTION)
_GRAVEST_FIRST = ("interrupted", "needs_person", "refused", "failed", "retries_exhausted", "timed_out")


def explain(run: Run, failures: Mapping[str, TfstageError]) -> None:
    """Report the failures, which are by root. The key "" is for one of the run as a whole."""
    session, commands, outcomes = run.session, [], []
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
            for advice, command in advice_for(run, root, error):
                if advice:
                    root.view.note(advice)
                if command:
                    commands.append(command)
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
    if session.planned_with or any(root.view.probed for root in run.roots.values()):
        record.next_command = " && ".join(
            [*([] if unsaved else owed), commands[0] if commands else again(run)]
        )
        first = [] if commands else list(_before_trying_again(run))
        session.view.note("", "\n".join([*situation(run), *first, f"Next: {record.next_command}"]))


def _before_trying_again(run: Run) -> Iterator[str]:
    session = run.session
    if session.record.outcome == "needs_person":
        yield "Trying again will not help until the cause above is dealt with."
    if session.options.plan_file and not session.planned_with:
        yield "The engine's plan file does not say which -var and -var-file flags made it. Add those."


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

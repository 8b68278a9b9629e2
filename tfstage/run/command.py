"""plan, apply, destroy and adopt: what each does with the roots."""

import shlex
from collections.abc import Callable, Sequence

from tfstage.engine import process
from tfstage.errors import TfstageError
from tfstage.graph.address import parse_address
from tfstage.planner.approval import Approval
from tfstage.run.adopt import adopt_one
from tfstage.run.conclusion import conclude
from tfstage.run.loop import converge
from tfstage.run.planfile import is_staged, unpack
from tfstage.run.preview import first_look, has_changes, outline, show_preview
from tfstage.run.prompt import confirm
from tfstage.run.remote import HandOver
from tfstage.run.root import Root
from tfstage.run.saved import check_against_saved, take_engine_plan, take_staged_plan
from tfstage.run.saving import save_plan
from tfstage.run.schedule import run_all
from tfstage.run.session import Session
from tfstage.run.tenants import pass_inputs
from tfstage.run.workspace import open_roots

Failures = dict[str, TfstageError]
Work = Callable[[Session, list[Root]], Failures]  # adds the roots to the list as it opens them


def conduct(session: Session, work: Work | None) -> int | None:
    """The exit code, or None if the engine is to run the user's command itself."""
    roots: list[Root] = []
    try:
        session.open_json_into()
        failures = (work or (_apply_saved if session.options.plan_file else _plan_and_apply))(session, roots)
    except TfstageError as error:
        failures = {roots[0].name if len(roots) == 1 else "": error}
    except OSError as error:
        detail = f"{error.strerror}. Check its path and its permissions."
        failures = {"": TfstageError(f"Cannot use {error.filename or 'a file'}", detail)}
    except HandOver:
        return None
    return conclude(session, roots, failures)


def adopt(session: Session, roots: list[Root], *, address: str, given_id: str, taint: bool) -> Failures:
    roots += open_roots(session)
    block = parse_address(address).block
    owners = [root for root in _selected(roots) if len(roots) == 1 or block in root.topology.graph.nodes]
    if len(owners) != 1:
        raise TfstageError(
            f"{'Several roots have' if owners else 'No root has'} {address}",
            "Check the address, and name its root with --root.",
        )
    pass_inputs(owners[0])
    return run_all(owners, lambda root: adopt_one(root, address, given_id, taint=taint))


def _plan_and_apply(session: Session, roots: list[Root]) -> Failures:
    options = session.options
    planning = options.command == "plan"
    roots += open_roots(session)
    for root in roots:
        root.consent = root.consent._replace(unattended=options.auto_approve and not planning)
        root.approval = Approval("auto" if options.auto_approve else "prompt")
    reviewed = planning or not options.auto_approve
    failures = run_all(_selected(roots), lambda root: first_look(root, reviewed=reviewed))
    all_or_nothing = len(roots) == 1 or options.own.fail_fast or options.request.mode == "destroy"
    if failures and (all_or_nothing or process.interrupted()):
        return failures
    _leave_out(roots, failures)
    outline(roots)
    refusals: Failures = {
        root.name: root.round.refusal for root in roots if root.round and root.round.refusal
    }
    for root in roots:
        root.approval.grant(item for stage in root.record.preview for item in stage.items)
    session.pending_preview = lambda: show_preview(session, roots)
    if reviewed or refusals or len(roots) > 1:
        session.flush_preview()
    if refusals or planning:
        if options.out and not (refusals or failures):
            save_plan(session, roots)
            hint = f"\n\nTo apply it, run:\n    tfstage apply {shlex.quote(options.out)}"
            session.view.note(
                "",
                f"Saved the plan to: {options.out}{'' if session.environ.get('TF_IN_AUTOMATION') else hint}",
            )
        return failures | refusals
    if reviewed and any(map(has_changes, roots)):
        for root in (root for root in roots if root.name in failures):
            root.note(f"This root could not be planned, and is left out: {failures[root.name].summary}")
        _ask(session)
    return failures | _execute(session, roots)


def _apply_saved(session: Session, roots: list[Root]) -> Failures:
    options = session.options
    path = options.folder / options.plan_file
    manifest, files = unpack(path) if is_staged(path) else (None, {})
    if manifest:
        allowed = (*options.own.allow_replace, *manifest.allow_replace)
        own = options.own._replace(
            allow_replace=allowed,
            on_replace=options.own.on_replace or manifest.on_replace,
            stages=options.own.stages or manifest.stages,
        )
        session.options, session.planned_with = options._replace(own=own), manifest.command
    roots += open_roots(session)
    for root in roots:
        root.consent = root.consent._replace(unattended=True)
    if manifest:
        take_staged_plan(session, roots, manifest, files)
        failures = run_all(_selected(roots), check_against_saved)
        failures |= {root.name: root.round.refusal for root in roots if root.round and root.round.refusal}
        if failures:
            return failures
    elif roots[0].name != ".":
        raise TfstageError(
            f"{path} is not a plan for several roots", "Apply it in its own root's folder, with -chdir."
        )
    else:
        take_engine_plan(roots[0], path)
    return _execute(session, roots)


def _execute(session: Session, roots: Sequence[Root]) -> Failures:
    destroying = any(root.request.mode == "destroy" for root in _selected(roots))

    def work(root: Root) -> None:
        outdated = not destroying and any(root.peers[name].record.stages for name in root.needs)
        root.record.status = "failed"
        converge(root, fresh=not outdated and not root.progress.wrote)
        root.record.status = "applied"

    for root in roots:
        root.record.status = "not_started" if root.record.status != "failed" else "failed"
    return run_all(_selected(roots), work, reverse=destroying)


def _selected(roots: Sequence[Root]) -> list[Root]:
    return [root for root in roots if root.selected]


def _leave_out(roots: Sequence[Root], failures: Failures) -> None:
    """Roots that could not be planned, and those that must wait for them. The others go on."""
    stopped = set(failures)
    for root in roots:
        if root.name in stopped or root.needs & stopped:
            stopped.add(root.name)
            root.selected, root.round, root.waits_for = False, None, ""


def _ask(session: Session) -> None:
    product, mode = session.version().product, session.options.request.mode
    if mode == "destroy":
        question, detail = (
            "Do you really want to destroy all resources?",
            f"{product} will destroy what is shown above. There is no undo.",
        )
    elif mode == "refresh-only":
        question, detail = (
            "Would you like to update the state to reflect these detected changes?",
            "No real infrastructure is changed. There is no undo.",
        )
    else:
        question, detail = (
            "Do you want to perform these actions?",
            f"{product} will perform the actions described above.",
        )
    confirm(session, question, detail)

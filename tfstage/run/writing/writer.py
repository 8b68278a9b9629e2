"""The only code that changes a state, a cluster or infrastructure."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from tfstage.catalog.signatures import Cause
from tfstage.changes import Item
from tfstage.engine import process, writing
from tfstage.engine.client import Planned, as_planned
from tfstage.engine.events import Diagnostic, Log
from tfstage.engine.plan_file import EngineFailed
from tfstage.engine.scratch import NoRoom, require_room
from tfstage.engine.state import State, parse_state
from tfstage.engine.state_edit import StateEdit, edited
from tfstage.errors import ForeignWrite, NeedsPerson, TfstageError
from tfstage.planner.facts.inventory import attribute
from tfstage.planner.gate.read_back import unexplained_by_apply, unexplained_by_edit
from tfstage.planner.gate.writes import Apply, DueHook, Edit, Freeing, Permit
from tfstage.planner.history import HookRan, Wrote
from tfstage.run.host_checks import command_failure
from tfstage.run.roots.root import OpenRoots, Root
from tfstage.run.writing.backup import encrypting_engine, save_backup
from tfstage.run.writing.variables import variables_for
from tfstage.settings.durations import parse_duration

if TYPE_CHECKING:
    from tfstage.kubernetes.client import ApiClient

_UNSAVED = "errored.tfstate"


class StateWriter:
    """Makes the writes that `authorize` has permitted, each in the same way.

    It confirms that the state is the known one, backs it up before an edit, writes, and has the state that is
    read back compared with what the write should have left.
    """

    def __init__(self, run: OpenRoots) -> None:
        self._session, self._roots = run.session, run.roots

    def apply(self, permit: Permit[Apply], *, meanwhile: Callable[[], None] | None = None) -> Log:
        """Apply a plan. The log has the errors, if it failed. `meanwhile` runs while the engine starts."""
        root, planned = self._roots[permit.write.root], as_planned(permit.write.plan)
        root.state.confirm(planned)
        flags, env = variables_for(root, planned)
        self.run_hooks(permit)
        self._session.may_start()
        started, child = time.time(), writing.start_apply(root.engine, planned.file, flags, env)
        try:
            if meanwhile:
                meanwhile()
        finally:
            log = writing.finish_apply(root.engine, child)
            self._session.waited_until = time.monotonic()
            idle = bool(log.errors or not permit.items)
            root.state.written(partial(_unexplained, permit.items, planned, log), maybe=idle)
            if log.unfinished or not log.errors:
                root.history.add(Wrote())
        self._check_saved(root, log, started)
        return log

    def run_hooks(self, permit: Permit[Apply]) -> None:
        """Run the before_destroy commands that a plan needs first. Each runs once in a run."""
        for due in permit.hooks:
            self._run_hook(due)

    def put_up_fence(self, permit: Permit[Freeing], client: "ApiClient", seconds: float) -> None:
        """Put up a fence that holds this long, in place of any that an earlier run has left."""
        from tfstage.kubernetes import fence

        self._session.may_start()
        self._roots[permit.write.root].history.add(Wrote())
        self.take_down_fence(permit, client)
        for collection, part in fence.parts(time.time() + seconds, bool(permit.write.external_dns)).items():
            client.create_object(collection, part)

    def take_down_fence(self, permit: Permit[Freeing], client: "ApiClient") -> None:
        """Remove the fence. Only a caller with a permit may do this, and it also works after a signal."""
        from tfstage.kubernetes import fence

        for collection in (fence.POLICIES, fence.BINDINGS):
            client.delete_object(f"{collection}/{fence.NAME}")

    def stop_external_dns(self, permit: Permit[Freeing], client: "ApiClient") -> None:
        self._session.may_start()
        self._roots[permit.write.root].history.add(Wrote())
        for live in permit.write.external_dns:
            client.scale_to_zero(live.path, live.identity.namespace, live.identity.name)

    def free(self, permit: Permit[Freeing], client: "ApiClient") -> None:
        self._session.may_start()
        self._roots[permit.write.root].history.add(Wrote())
        for live in permit.write.objects:
            client.delete_object(live.path, live.uid)

    def edit(self, permit: Permit[Edit], importing: Permit[Apply] | None = None) -> None:
        """Push an edit. `importing` is a plan of just the edit's imports, for the engine to apply instead."""
        edit, root = permit.write, self._roots[permit.write.root]
        if edit.purpose not in ("repair", "put back"):  # A run that has been stopped still repairs.
            self._session.may_start()
        with root.state.lock:
            before = root.state.read_again()
            self._back_up(root, before)
            if importing and (errors := self.apply(importing).errors):
                raise EngineFailed(errors)
            if edit.import_ids and not importing:
                self._import(root, edit, before)
            if edit.import_ids:
                before = root.state.read_again()
            if edit.change:
                self._push(root, before, edit.change)

    def _import(self, root: Root, edit: Edit, before: bytes) -> None:
        root.history.add(Wrote())
        try:
            for address, import_id in edit.import_ids:
                writing.import_object(root.engine, str(address), import_id)
        finally:
            root.state.written(
                partial(unexplained_by_edit, parse_state(before), imported=edit.adopted), maybe=True
            )

    def _push(self, root: Root, before: bytes, change: StateEdit) -> None:
        pushed = edited(before, change)
        unexplained = partial(unexplained_by_edit, parse_state(pushed))
        try:
            _push_once_unlocked(root, pushed)
        except TfstageError as error:
            if not (_is_locked(error) or isinstance(error, ForeignWrite)):
                root.state.written(unexplained, maybe=True)
                with suppress(EngineFailed):
                    root.state.current()  # the engine may have refused it because of someone else's write
            raise
        root.history.add(Wrote())
        root.state.written(unexplained, maybe=False)
        root.state.current()

    def _back_up(self, root: Root, state: bytes) -> None:
        if state.strip():
            content = writing.encrypt_state(encrypting_engine(root), state) if root.encrypted else state
            save_backup(root, content, parse_state(state).serial)

    def _run_hook(self, due: DueHook) -> None:
        root = self._roots[due.root]
        with root.state.lock:
            if HookRan(due.host) in root.history.of(HookRan):
                return
            self._session.may_start()
            self._session.flush_preview()
            root.view.note(f"Running before_destroy for {due.host}...")
            root.history.add(Wrote())
            marks = {
                f"TFSTAGE_HOST_{n.upper()}": str(attribute(due.instance, n) or "") for n in ("id", "name")
            }
            env = {**root.engine.env, "TFSTAGE_HOST": str(due.instance.address), **marks}
            if failure := command_failure(due.hook.command, root.folder, env, due.hook.timeout):
                detail = f"The command {failure}\n\nNothing in it was destroyed."
                raise NeedsPerson(f"before_destroy failed for {due.host}", detail)
            root.history.add(HookRan(due.host))

    def _check_saved(self, root: Root, log: Log, started: float) -> None:
        """Stop every root if the state was not saved. On a full disk the engine could not even say so."""
        unsaved = root.folder / _UNSAVED
        try:
            require_room()
        except NoRoom as full:
            log.errors.insert(0, Diagnostic("error", full.summary, full.detail))
            root.history.add(Wrote())
            if unsaved.exists() and unsaved.stat().st_mtime >= started - 1:
                log.errors.append(Diagnostic("error", "Failed to persist state", f"It is in {unsaved}."))
        if any(error.cause is Cause.STATE_NOT_SAVED for error in log.errors):
            self._session.halted, self._session.record.state_saved = True, False
            root.history.add(Wrote(is_saved=False))
            with suppress(OSError):
                unsaved.chmod(0o600)


def _push_once_unlocked(root: Root, state: bytes) -> None:
    """Push a state, waiting as -lock-timeout says. The lock's holder may have written, so each try checks."""
    from tenacity import Retrying, retry_if_exception, stop_after_delay, wait_exponential

    patience = 0.0
    with suppress(TfstageError):
        patience = parse_duration(root.engine.flags.lock_timeout)
    for attempt in Retrying(
        retry=retry_if_exception(_is_locked),
        stop=stop_after_delay(patience),
        wait=wait_exponential(multiplier=0.5, max=min(8.0, patience)),
        sleep=process.sleep,
        reraise=True,
    ):
        with attempt:
            if attempt.retry_state.attempt_number > 1:
                root.state.read_again()
            writing.push_state(root.engine, state, root.state.require)


def _is_locked(error: BaseException) -> bool:
    return isinstance(error, EngineFailed) and error.causes == {Cause.LOCKED}


def _unexplained(items: Sequence[Item], planned: Planned, log: Log, after: State) -> Sequence[str]:
    if writing.never_began(log):
        raise ForeignWrite("It was written between this stage's plan and its apply.")
    return unexplained_by_apply(planned.prior_objects(), items, log, after)

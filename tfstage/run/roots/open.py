"""Opens the roots of a run."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import replace

from tfstage.engine.client import Engine
from tfstage.engine.plan_file import EngineFailed
from tfstage.engine.request import Request
from tfstage.engine.scratch import new_folder
from tfstage.engine.state import parse_state
from tfstage.errors import TfstageError
from tfstage.planner.configuration.relations import RootFiles, require_sensitive, secret_inputs
from tfstage.planner.configuration.topology import Topology
from tfstage.planner.facts.lookups import loose_lookups, with_found_hosts
from tfstage.planner.history import History
from tfstage.planner.hosts.consent import Consent, root_named_by
from tfstage.planner.roots import Manner
from tfstage.report.record import RootRecord
from tfstage.run.options import Options
from tfstage.run.roots.files import read_roots
from tfstage.run.roots.flags_per_root import check_shared, engine_flags, flags_for, request_for, unknown_flags
from tfstage.run.roots.known_state import KnownState
from tfstage.run.roots.printed_commands import commands_for
from tfstage.run.roots.root import OpenRoots, Root, RootView
from tfstage.run.settings import root_environment, unknown_root


def open_roots(run: OpenRoots, saved: Mapping[str, Request] | None = None) -> None:
    """Read the roots' files, and give each its engine.

    `saved` has the requests of a saved plan, which stand in for the command's.
    """
    session = run.session
    options, settings = session.options, session.settings
    for name in (*options.own.roots, *filter(None, map(root_named_by, options.own.allow_replace))):
        if name not in (settings.roots or ["."]):
            raise unknown_root(name, settings)
    if options.own.until and options.request.mode != "normal":
        raise TfstageError(
            "--until is only for an upgrade", "It cannot be used to destroy, or with -refresh-only."
        )
    found = read_roots(options.folder, settings, session.environ, tofu=session.version().tofu)
    by_name = {name: files.topology for name, files in found.items()}
    topologies = list(by_name.values())
    if options.makes_plans:  # A root that is left out counts too, since it may hand the secret on.
        for files in found.values():
            require_sensitive(files.settings, files.topology, secret_inputs(files.settings, by_name))
    if settings.roots:
        check_shared(options, settings, topologies)
    for name, files in found.items():
        request = (saved or {}).get(name) or request_for(options.request, files.topology)
        run.roots[name] = root = _open_root(run, files, request, topologies)
        if (options.makes_plans or options.command == "rollback") and loose_lookups(root.topology):
            with suppress(EngineFailed):  # The first plan reports that, if the run needs this root.
                state = parse_state(root.engine.start_pull()())
                run.roots[name] = replace(root, topology=with_found_hosts(root.topology, state))
        untargeted = options.request.targets and not request.targets
        uninvoked = options.flags.invokes and not run.roots[name].engine.flags.invokes
        if untargeted or uninvoked or name not in (options.own.roots or found):
            run.left_out.add(name)
    session.record.roots = [root.record for root in run.roots.values()]
    if any(root.request.mode == "destroy" for root in run.roots.values()):
        session.record.roots.reverse()


def _open_root(run: OpenRoots, files: RootFiles, request: Request, every_root: Collection[Topology]) -> Root:
    session = run.session
    options, given, name = session.options, files.settings, files.topology.root
    scratch, flags = new_folder(session.scratch), flags_for(options, files)
    if files.backend.type != "local":  # the engine ignores them, so that file is not the state
        flags = flags._replace(state="", state_out="")
    view = RootView(session, name, given.path, targeted=request.narrowed)
    engine = Engine(
        session.binary,
        session.version,
        given.path,
        root_environment(name, given, session.environ),
        flags if name == "." else engine_flags(flags, options.folder, given, scratch),
        scratch,
        view,
        has_constants=any(variable.const for variable in files.topology.variables.values()),
        needs_login=files.backend.type in ("cloud", "remote"),
    )
    own, unattended = options.own, bool(options.plan_file or options.auto_approve)
    adopts = own.adopt or options.command == "adopt"
    judged = bool(session.settings.policy) and options.command not in ("adopt", "rollback", "restore")
    consent = Consent(
        request,
        own.allow_replace,
        own.on_replace,
        unattended=unattended,
        adopt=adopts,
        adopt_tainted=own.taint,
        policy=judged,
        rollback=options.command == "rollback",
        restore=options.command == "restore",
        invokes=bool(flags.invokes),
        keep_load_balancers=own.keep_load_balancers,
        unknown_flags=unknown_flags(options, session.settings),
        until=own.until,
    )
    return Root(
        given,
        files.topology,
        files.relations,
        consent,
        _manner_of(options),
        commands_for(session, name, engine, every_root),
        History(name, run.events),
        flags.variables,
        engine,
        view,
        KnownState(engine),
        RootRecord(name, workspace=files.backend.workspace),
    )


def _manner_of(options: Options) -> Manner:
    if options.plan_file:
        return "saved"
    return "auto" if options.auto_approve else "prompt"

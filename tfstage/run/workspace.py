"""The roots of a run, each with its share of the user's flags."""

from collections.abc import Sequence

from tfstage.engine.request import Request, anchored
from tfstage.errors import TfstageError
from tfstage.graph.address import parse_address
from tfstage.planner.hosts.guards import Consent, root_named_by
from tfstage.run.root import Root
from tfstage.run.session import Session
from tfstage.run.tenants import INPUTS_FILE
from tfstage.settings.model import RootSettings
from tfstage.words import suggest


def open_roots(session: Session) -> list[Root]:
    """In an order in which each root comes after those that it needs."""
    options, settings = session.options, session.settings
    named = [*options.own.roots, *filter(None, map(root_named_by, options.own.allow_replace))]
    for name in named:
        if name not in (settings.roots or ["."]):
            detail = (
                suggest(name, settings.roots)
                if settings.roots
                else "Roots are listed under `roots` in stages.yaml."
            )
            raise TfstageError(f'Unknown root "{name}"', detail)
    roots = (
        _several(session)
        if settings.roots
        else [Root(session, ".", RootSettings(options.folder), options.flags)]
    )
    if not settings.roots:
        ask_of(roots[0], options.request)
    _ = session.version_call
    if settings.hosts:
        _ = roots[0].topology  # a fault in them stops the run before it starts a plan
    session.record.roots = [root.record for root in roots]
    return roots


def ask_of(root: Root, request: Request) -> None:
    own = root.session.options.own
    replaces = tuple(str(parse_address(text)) for text in request.replaces)
    root.request, root.progress.replaces = request, list(replaces)
    root.consent = Consent(root.name, own.allow_replace, own.on_replace, root.consent.unattended, replaces)


def _several(session: Session) -> list[Root]:
    from tfstage.run.sites import read_sites

    options, settings = session.options, session.settings
    flags = options.flags._replace(chdir="")
    if flags.state or flags.state_out or flags.backup or options.generate_config_out:
        raise TfstageError(
            "-state, -state-out, -backup and -generate-config-out cannot be used with several roots",
            "Use -chdir to run in one root's folder.",
        )
    roots = {name: Root(session, name, given, flags) for name, given in settings.roots.items()}
    sites, relations = read_sites(options.folder, settings, session.environ, tofu=session.version().tofu)
    for name, root in roots.items():
        root.peers, root.needs, root.reads_state_of = (
            roots,
            relations.needs[name],
            relations.reads_state_of[name],
        )
        root.home = relations.homes.get(name)
        root.selected = name in (options.own.roots or roots)
        root.topology = sites[name].topology
    ordered = [roots[name] for name in relations.order]
    _share_variables(session, ordered)
    _share_addresses(session, ordered)
    return ordered


def _share_variables(session: Session, roots: Sequence[Root]) -> None:
    """A -var goes to each root that declares it, and wins over that root's files and inputs."""
    words, folder = session.options.flags.variables, session.options.folder

    def name(word: str) -> str:
        return word.removeprefix("-var=").partition("=")[0]

    declared = {variable for root in roots for variable in root.variables}
    for word in words:
        if word.startswith("-var=") and name(word) not in declared:
            raise TfstageError(f'No root declares the variable "{name(word)}"', suggest(name(word), declared))
    for root in roots:
        for index, file in enumerate(root.settings.var_files):
            if not file.is_file():
                keys = ("roots", root.name, "var_files", index)
                raise session.settings.error(
                    keys, f"There is no file {file}", "It is relative to the root's folder."
                )
        files = [
            *root.settings.var_files,
            *([root.private_file(INPUTS_FILE, b"{}")] if root.settings.inputs else []),
        ]
        given = (
            anchored(word, folder)
            for word in words
            if not word.startswith("-var=") or name(word) in root.variables
        )
        root.engine.flags = root.engine.flags._replace(
            variables=(*(f"-var-file={file}" for file in files), *given)
        )


def _share_addresses(session: Session, roots: Sequence[Root]) -> None:
    """An address goes to each root that has it, or with `ROOT:` to one. -target leaves the rest out."""
    request = session.options.request

    def belongs(text: str, root: Root) -> str:
        named = root_named_by(text)
        address = text.partition(":")[2] if named else text
        return (
            address
            if (named == root.name if named else parse_address(text).block in root.topology.graph.nodes)
            else ""
        )

    for text in (*request.targets, *request.excludes, *request.replaces):
        if not any(belongs(text, root) for root in roots):
            raise TfstageError(
                f"No root has {text}", "For one that has left the configuration, write ROOT:ADDRESS."
            )
    for root in roots:
        targets, excludes, replaces = (
            tuple(filter(None, (belongs(text, root) for text in texts)))
            for texts in (request.targets, request.excludes, request.replaces)
        )
        root.selected &= bool(targets or not request.targets)
        ask_of(root, request._replace(targets=targets, excludes=excludes, replaces=replaces))

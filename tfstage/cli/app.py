"""tfstage's own commands, options and help. Terraform's flags pass through in order, for flags.py to read."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal

import typer

from tfstage.cli import runs
from tfstage.errors import TfstageError
from tfstage.report.files import ReportTarget, parse_report_target
from tfstage.run.options import DEFAULT_JOBS, Own
from tfstage.run.settings import find_settings
from tfstage.settings.durations import parse_duration
from tfstage.settings.model import OnReplace, Until

# No one-letter option may be declared: typer would find it inside Terraform's flags, as `h` in -refresh.
app = typer.Typer(
    help="Runs Terraform or OpenTofu in stages, for a root module that creates a cluster and fills it.\n\n"
    "Write -chdir=DIR before the command. Any command that is not listed here goes to the engine untouched. "
    "Where stages.yaml lists several roots, `validate` checks them all, and the others need --root=NAME "
    "first.",
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
_FORWARD = {"ignore_unknown_options": True, "allow_extra_args": True}
_SHARED_FLAGS = {
    "-var=NAME=VALUE": "Set a variable. Repeatable.",
    "-var-file=FILE": "Read variables from a file. Repeatable.",
    "-target=ADDRESS": "Only this and what it needs. Repeatable.",
    "-refresh=false": "Do not read existing objects first.",
    "-lock-timeout=DURATION": "Wait this long for the state lock.",
    "-parallelism=N": "How many objects change at once.",
    "-input=false": "Ask for no variable.",
    "-json": "Print events instead of text.",
    "-no-color": "Print no colour.",
}
_CHANGING_FLAGS = {
    "-replace=ADDRESS": "Replace this object. Repeatable.",
    "-refresh-only": "Only record what changed outside.",
    "-destroy": "Destroy everything instead.",
}
_APPROVING_FLAGS = {"-auto-approve": "Do not ask for approval."}
_PLANNING_FLAGS = {
    "-out=FILE": "Save the plan, for `tfstage apply FILE`.",
    "-detailed-exitcode": "Exit 2 if there are changes.",
}

Stages = Annotated[str, typer.Option(metavar="FILE", help="The settings file, instead of stages.yaml.")]
Roots = Annotated[
    list[str] | None, typer.Option("--root", metavar="NAME", help="Only this root. Repeatable.")
]
Jobs = Annotated[int, typer.Option(min=1, metavar="N", help="How many roots run at once.")]
FailFast = Annotated[bool, typer.Option("--fail-fast", help="Start nothing more once a root has failed.")]
Verbose = Annotated[bool, typer.Option("--verbose", help="Print each engine command, redacted.")]
Reports = Annotated[
    list[str] | None,
    typer.Option("--report", metavar="FILE", help="Write a Markdown, JSON or GitLab report. Repeatable."),
]


def _engine_flags(flags: dict[str, str]) -> str:
    lines = "".join(f"\n  {flag:<24}{meaning}" for flag, meaning in (flags | _SHARED_FLAGS).items())
    return f"\b\nCommon Terraform flags, with one dash:{lines}"  # \b keeps the lines as they are


@app.command(
    "destroy",
    context_settings=_FORWARD,
    epilog=_engine_flags(_APPROVING_FLAGS),
    help="Destroy the contents of each cluster, then the rest. Takes the flags of `terraform destroy`.",
)
@app.command(
    "apply",
    context_settings=_FORWARD,
    options_metavar="[OPTIONS] [FILE]",
    epilog=_engine_flags(_APPROVING_FLAGS | _CHANGING_FLAGS),
    help="Apply in as many stages as it takes. Takes the flags of `terraform apply`, or a saved plan.",
)
@app.command(
    "plan",
    context_settings=_FORWARD,
    epilog=_engine_flags(_PLANNING_FLAGS | _CHANGING_FLAGS),
    help="Show every stage of a run, and change nothing. Takes the flags of `terraform plan`.",
)
def _own_options(
    context: typer.Context,
    allow_replace: Annotated[
        list[str] | None,
        typer.Option(metavar="ADDRESS", help="Let an unattended run destroy this live cluster. Repeatable."),
    ] = None,
    on_replace: Annotated[
        OnReplace | None, typer.Option(help="What happens to the contents of a cluster that is replaced.")
    ] = None,
    until: Annotated[
        Until | None,
        typer.Option(help="The phase after which an upgrade with no gap rests, or retire to end it."),
    ] = None,
    adopt: Annotated[
        bool, typer.Option("--adopt", help="Import objects that a create finds already there.")
    ] = False,
    keep_load_balancers: Annotated[
        bool,
        typer.Option("--keep-load-balancers", help="Do not free the load balancers before a cluster goes."),
    ] = False,
    max_duration: Annotated[
        str, typer.Option(metavar="DURATION", help="Start no stage or retry after this long, such as 45m.")
    ] = "",
    report: Reports = None,
    stages: Stages = "",
    root: Roots = None,
    jobs: Jobs = DEFAULT_JOBS,
    fail_fast: FailFast = False,
    verbose: Verbose = False,
) -> Own:
    limit = parse_duration(max_duration) if max_duration else None
    return Own(
        stages,
        tuple(root or ()),
        _reports(context, report),
        verbose,
        tuple(allow_replace or ()),
        on_replace,
        adopt,
        jobs,
        fail_fast,
        limit,
        keep_load_balancers=keep_load_balancers,
        until=until,
    )


@app.command("adopt", context_settings=_FORWARD, options_metavar="[OPTIONS] [-auto-approve] ADDRESS [ID]")
def _adopt(
    context: typer.Context,
    taint: Annotated[bool, typer.Option("--taint", help="Have the next apply replace it.")] = False,
    report: Reports = None,
    stages: Stages = "",
    root: Roots = None,
    verbose: Verbose = False,
) -> int:
    """Bring an object that exists into the state."""
    own = Own(stages, tuple(root or ()), _reports(context, report), verbose, taint=taint)
    return runs.run_adopt(context.args, context.obj, own)


@app.command("rollback", context_settings=_FORWARD, options_metavar="[OPTIONS] [-auto-approve] [ADDRESS]")
def _rollback(
    context: typer.Context,
    report: Reports = None,
    stages: Stages = "",
    root: Roots = None,
    verbose: Verbose = False,
) -> int:
    """Go back to the old cluster of an upgrade. It may rest or have failed. Only the state changes."""
    own = Own(stages, tuple(root or ()), _reports(context, report), verbose)
    return runs.run_rollback(context.args, context.obj, own)


@app.command("status", context_settings=_FORWARD, options_metavar="[OPTIONS] [-json]")
def _status(context: typer.Context, stages: Stages = "", root: Roots = None) -> None:
    """Say where an upgrade stands, and what is owed. Reads only the state."""
    from tfstage.cli.flags import parse_options
    from tfstage.run.commands.status import status

    own = Own(stages, tuple(root or ()))
    status(parse_options("status", context.args, os.environ, chdir=context.obj, own=own)[0], os.environ)


@app.command("restore", context_settings=_FORWARD, options_metavar="[OPTIONS] [-auto-approve] FILE")
def _restore(
    context: typer.Context, stages: Stages = "", root: Roots = None, verbose: Verbose = False
) -> int:
    """Put a backup in the state's place, after backing that up. Only the state changes."""
    return runs.run_restore(context.args, context.obj, Own(stages, tuple(root or ()), verbose=verbose))


@app.command("init", context_settings=_FORWARD)
def _init(
    context: typer.Context,
    stages: Stages = "",
    root: Roots = None,
    jobs: Jobs = DEFAULT_JOBS,
    fail_fast: FailFast = False,
    verbose: Verbose = False,
) -> int:
    """Initialise every root in stages.yaml. Takes the flags of `terraform init`."""
    folder = Path(context.obj)
    if not root and not find_settings(folder, stages).roots:
        from tfstage.cli.passthrough import pass_on

        pass_on([*([f"-chdir={context.obj}"] if context.obj else []), "init", *context.args], folder, stages)
    return runs.run_in_each_root(
        "init",
        context.args,
        context.obj,
        Own(stages, tuple(root or ()), verbose=verbose, jobs=jobs, fail_fast=fail_fast),
    )


@app.command("show", context_settings=_FORWARD, options_metavar="[-json] FILE")
def _show(context: typer.Context) -> None:
    """Print a saved plan, staged or not."""
    from tfstage.cli.flags import from_environment, parse_options, split_flags
    from tfstage.run.commands.show import show_plan

    flags, files = split_flags([*from_environment("show", os.environ), *context.args], operands=1)
    kept = [str(flag) for flag in flags if flag.name in ("no-color", "var", "var-file")]
    options, _ = parse_options(
        "apply", [*kept, *files], {"NO_COLOR": os.environ.get("NO_COLOR", "")}, chdir=context.obj
    )
    show_plan(options, os.environ, as_json=any(flag.name == "json" for flag in flags))


@app.command("decrypt", context_settings=_FORWARD, options_metavar="[OPTIONS] [-var ...] FILE")
def _decrypt(context: typer.Context, stages: Stages = "", root: Roots = None) -> None:
    """Print an encrypted backup as plaintext. It has the secrets too, for `state push -`."""
    from tfstage.cli.flags import parse_options
    from tfstage.run.commands.restore import WHICH_FILE, decrypt

    own = Own(stages, tuple(root or ()))
    options, files = parse_options("restore", context.args, os.environ, chdir=context.obj, own=own)
    if not files:
        raise TfstageError("decrypt needs a file", WHICH_FILE)
    typer.echo(decrypt(options, os.environ, files[0]))


@app.command("layers")
def _layers(
    context: typer.Context,
    format: Literal["text", "json", "mermaid", "dot"] = "text",
    stages: Stages = "",
    root: Roots = None,
) -> None:
    """Explain which provider waits for what. Needs no state, provider or network."""
    from tfstage.run.commands.describe import layers

    typer.echo(layers(Path(context.obj), stages, root or (), format))


@app.command("pipeline", context_settings=_FORWARD)
def _pipeline(
    context: typer.Context,
    system: Literal["github", "gitlab"],
    review: Annotated[
        bool,
        typer.Option("--review", help="Plan on each pull request, with a report, and apply after the merge."),
    ] = False,
    branch: Annotated[
        str | None, typer.Option(help="With --review: the branch that is applied. Default: main.")
    ] = None,
    stages: Stages = "",
) -> None:
    """Print a CI pipeline. Without --review, each root gets a job that applies. Other options go to each."""
    from tfstage.run.commands.describe import pipeline

    if branch is not None and not review:
        raise TfstageError("--branch needs --review", "Add that option.")
    applied = ("main" if branch is None else branch) if review else None
    typer.echo(pipeline(system, context.obj, stages, context.args, applied), nl=False)


@app.command("check-stages")
def _check_stages(context: typer.Context, files: list[Path]) -> None:
    """Check settings files without running anything."""
    from tfstage.planner.configuration.relations import check_order

    for file in files:
        check_order(find_settings(Path(context.obj), str(file)))


@app.command("completion")
def _completion(shell: Literal["bash", "zsh", "fish"]) -> None:
    """Print a completion script."""
    from tfstage.cli.completion import script

    typer.echo(script(shell, typer.main.get_command(app)))


@app.command("about")
def _about(context: typer.Context, stages: Stages = "") -> None:
    """Print tfstage's version and the engine's. -version prints the engine's alone."""
    from tfstage.run.commands.describe import about

    typer.echo(about(Path(context.obj), stages, os.environ))


def run_app(words: Sequence[str], chdir: str) -> object:
    """Run one of tfstage's own commands through typer, and return the command's result."""
    try:
        return app(list(words), prog_name="tfstage", obj=chdir, standalone_mode=False)
    except Exception as error:  # typer's usage errors would exit 2, which means "changes" to a pipeline
        if not hasattr(error, "format_message"):
            raise
        raise TfstageError(error.format_message(), f"See `tfstage {words[0]} -help`.") from None


def _reports(context: typer.Context, names: list[str] | None) -> tuple[ReportTarget, ...]:
    return tuple(parse_report_target(name, Path(context.obj)) for name in names or ())

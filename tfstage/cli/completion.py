"""Shell completion. The scripts are static, so a key press does not wait for Python."""

from typing import Any

from tfstage.cli.commands import RUNS
from tfstage.cli.flags import flags_of

_ENGINE_COMMANDS = (
    "console", "fmt", "force-unlock", "get", "graph", "import", "output", "providers", "state", "taint",
    "test", "untaint", "validate", "version", "workspace",
)  # fmt: skip
_BASH = """\
_tfstage() {{
  local current="${{COMP_WORDS[COMP_CWORD]}}" words="{commands}" word
  for word in "${{COMP_WORDS[@]:1:COMP_CWORD-1}}"; do
    case "$word" in
{cases}
    esac
  done
  COMPREPLY=($(compgen -W "$words" -- "$current"))
}}
complete -o default -F _tfstage tfstage"""


def script(shell: str, group: Any) -> str:
    """Return a shell's completion script. `group` is the command tree that typer builds."""
    words = {
        name: [
            *(option for parameter in command.params for option in parameter.opts if option.startswith("--")),
            *(flags_of(name) if name in RUNS else ()),
        ]
        for name, command in group.commands.items()
    }
    commands = " ".join(sorted({*words, *_ENGINE_COMMANDS}))
    if shell == "fish":
        lines = (
            f"complete -c tfstage -n '__fish_seen_subcommand_from {name}' -a '{' '.join(flags)}'"
            for name, flags in words.items()
        )
        return "\n".join([f"complete -c tfstage -n __fish_use_subcommand -a '{commands}'", *lines])
    cases = "\n".join(f'      {name}) words="{" ".join(flags)}"; break ;;' for name, flags in words.items())
    prelude = "autoload -U +X bashcompinit && bashcompinit\n" if shell == "zsh" else ""
    return prelude + _BASH.format(commands=commands, cases=cases)

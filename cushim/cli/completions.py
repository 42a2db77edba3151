"""`cushim completions`."""

from __future__ import annotations

from collections.abc import Sequence

from cushim.base.context import Context
from cushim.cli.command import Given, Misuse, Subcommand, split
from cushim.cli.names import NAMES, command_named
from cushim.cli.output import say, say_exactly
from cushim.cuda import releases
from cushim.cuda.gpus import NATIVE
from cushim.settings.flags import Option
from cushim.settings.rule_names import RULE_NAMES
from cushim.settings.values import known

_HELP = """
Print the script that completes cushim's commands and options in a shell.

Examples:
    eval "$(cushim completions bash)"    # in ~/.bashrc
    eval "$(cushim completions zsh)"     # in ~/.zshrc, after compinit
    cushim completions fish | source     # in ~/.config/fish/config.fish
"""
# Each asks cushim for the words, so it is never stale. With none, the shell offers files.
_SCRIPTS = {
    "bash": """\
_cushim() {
    local typed=("${COMP_WORDS[@]:1:COMP_CWORD}")
    mapfile -t COMPREPLY < <(cushim completions --after -- "${typed[@]}" 2>/dev/null)
}
complete -o default -F _cushim cushim""",
    "zsh": """\
#compdef cushim
_cushim() {
    local -a offered
    offered=(${(f)"$(cushim completions --after -- "${(@)words[2,CURRENT]}" 2>/dev/null)"})
    if (( $#offered )); then compadd -a offered; else _default; fi
}
if [[ $funcstack[1] == _cushim ]]; then _cushim; else compdef _cushim cushim; fi""",
    "fish": """\
function __cushim_words
    set -l typed (commandline -opc) (commandline -ct | string collect -a)
    cushim completions --after -- $typed[2..] 2>/dev/null
end
complete -c cushim -e
complete -c cushim -f -n 'count (__cushim_words) >/dev/null' -a '(__cushim_words)'""",
}


def main(ctx: Context, given: Given) -> int:
    if given.after:
        *before, typed = given.words or [""]
        say(*(word for word in _offered(ctx, before, typed) if word.startswith(typed)))
    elif len(given.words) == 1:
        say_exactly(_SCRIPTS[known(given.words[0], _SCRIPTS, "there is no script for")])
    else:
        raise Misuse(f"name one shell: {', '.join(_SCRIPTS)}")
    return 0


def _offered(ctx: Context, before: Sequence[str], typed: str) -> Sequence[str]:
    if list(before) in ([], ["help"]):
        return ["--help", "--version"] if typed.startswith("-") else [*NAMES, "help"]
    if before[0] not in NAMES:
        return []
    command = command_named(before[0])
    options = command.spellings
    if split(command, before[1:])[1] is not None:
        return []
    if before[-1] in options and (kind := options[before[-1]].argument):
        gpus = [NATIVE, *(f"sm_{number}" for number in releases.GPUS)]
        return {"GPU": gpus, "RULE": list(RULE_NAMES)}.get(kind, [])
    return [*options, "--help"] if typed.startswith("-") else command.offered(ctx)


COMMAND = Subcommand(main, _HELP, {"after": Option("", "")}, "[SHELL...]", lambda _: list(_SCRIPTS))

"""`cushim env`."""

from __future__ import annotations

import os

from cushim.base.context import Context
from cushim.cli.command import JSON, TOOLKIT_KEYS, Given, Subcommand, flags_of, options_of_run
from cushim.cli.output import Failure, say_exactly, say_json
from cushim.environment import shells, variables
from cushim.environment.plan import BuildPlan
from cushim.settings.flags import Option

_HELP = """
Print the set-up of `cushim run` as shell code, for a shell or an IDE that builds often.

Examples:
    eval "$(cushim env --arch H100)"    # bash, zsh
    cushim env | source                 # fish
    eval "`cushim env`"                 # tcsh
    eval "$(cushim env --undo)"
"""
_OPTIONS = {
    "shell": Option("NAME", "bash, zsh, fish or tcsh"),
    "undo": Option("", "Print code that takes the set-up back"),
    **options_of_run(*TOOLKIT_KEYS, "adapt", "narrow", "enable", "disable"),
    **JSON,
}


def main(ctx: Context, given: Given) -> int:
    shell = "" if given.json else os.path.basename(given.shell or _detected_shell()).lower()
    if shell and shell not in shells.SHELLS:
        raise Failure(f"cannot write for {shell}: pass --shell with {', '.join(shells.SHELLS)}")
    after = variables.undone(ctx) if given.undo else BuildPlan(ctx, flags_of(given)).for_build
    changes = variables.difference(ctx, after)
    if given.json:
        say_json(changes)
    elif changes:
        say_exactly("\n".join(shells.script(shell, changes)))
    return 0


def _detected_shell() -> str:
    import shellingham

    try:
        return str(shellingham.detect_shell()[0])
    except shellingham.ShellDetectionFailure as error:
        raise Failure("cannot tell which shell this is: pass --shell") from error


COMMAND = Subcommand(main, _HELP, _OPTIONS)

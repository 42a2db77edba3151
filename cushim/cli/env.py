from __future__ import annotations

import os

import shellingham
from plumbum import cli

from cushim.cli.base import Reporting
from cushim.cli.options import flags_of, taking
from cushim.cli.output import Failure, say_exactly, say_json
from cushim.environment import shells
from cushim.environment import variables as environment


@taking("arch", "driver", "cuda_path", "adapt", "narrow", "enable", "disable")
class Env(Reporting):
    """Print the set-up of `cushim run` as shell code, for a shell or an IDE that builds often.

    Examples:
        eval "$(cushim env --arch H100)"    # bash, zsh
        cushim env | source                 # fish
        eval "`cushim env`"                 # tcsh
        eval "$(cushim env --undo)"
    """

    shell = cli.SwitchAttr("--shell", str, argname="NAME", help="bash, zsh, fish or tcsh")
    undo = cli.Flag("--undo", help="Print code that takes the set-up back")

    def main(self) -> None:
        ctx, shell = self.ctx, "" if self.as_json else self._shell()
        after = environment.undone(ctx) if self.undo else environment.for_build(ctx, flags_of(self))
        changes = environment.difference(ctx, after)
        if self.as_json:
            say_json(changes)
        elif changes:
            say_exactly("\n".join(shells.script(shell, changes)))

    def _shell(self) -> str:
        try:
            name = os.path.basename(self.shell or shellingham.detect_shell()[0]).lower()
        except shellingham.ShellDetectionFailure as error:
            raise Failure("cannot tell which shell this is: pass --shell") from error
        if name not in shells.SHELLS:
            raise Failure(f"cannot write for {name}: pass --shell with {', '.join(shells.SHELLS)}")
        return name

from __future__ import annotations

from typing import NoReturn

from cushim.cli.base import Subcommand
from cushim.cli.options import flags_of, taking
from cushim.cli.running import run
from cushim.settings.flags import OPTIONS


@taking(*OPTIONS)
class Run(Subcommand):
    """Run a build with the shims in place, and name the cause if it fails.

    Nothing is downloaded or run twice without --fix. The exit status is the command's, or 127 if
    there is no such command, or 2 if a setting is invalid.

    Examples:
        cushim run -- make
        cushim run --fix -- sh -c 'cmake -B build && cmake --build build'
        cushim run --arch H100 --adapt -- make -j8
    """

    ARGUMENTS = "-- COMMAND..."

    def main(self, *command: str) -> NoReturn:
        run(self.ctx, flags_of(self), command)

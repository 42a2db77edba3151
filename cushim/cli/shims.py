from __future__ import annotations

from cushim.cli.base import Subcommand
from cushim.cli.output import say_exactly
from cushim.environment.shim_folder import make_shims


class Shims(Subcommand):
    """Make the folder of shims for this environment, and print it.

    Examples:
        export PATH="$(cushim shims):$PATH"
    """

    def main(self) -> None:
        say_exactly(make_shims(self.ctx, self.settings).for_path(self.ctx))

"""`cushim shims`."""

from __future__ import annotations

from cushim.base.context import Context
from cushim.cli.command import Given, Subcommand
from cushim.cli.output import say_exactly
from cushim.environment.plan import BuildPlan
from cushim.settings.flags import Flags

_HELP = """
Make the folder of shims for this environment, and print it.

Examples:
    export PATH="$(cushim shims):$PATH"
"""


def main(ctx: Context, _: Given) -> int:
    say_exactly(BuildPlan(ctx, Flags()).shims.for_path(ctx))
    return 0


COMMAND = Subcommand(main, _HELP)

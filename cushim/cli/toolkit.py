"""`cushim toolkit`."""

from __future__ import annotations

from typing import Any

from cushim.base.context import Context
from cushim.base.text import dotted
from cushim.cli.command import JSON, TOOLKIT_KEYS, Given, Subcommand, flags_of, options_of_run
from cushim.cli.output import say_exactly, say_json, warn
from cushim.diagnosis.doctor import missing_pieces
from cushim.environment.plan import BuildPlan
from cushim.overlay import view
from cushim.settings.load import Settings
from cushim.toolkit import abilities, layout
from cushim.toolkit.discover import NO_TOOLKIT
from cushim.toolkit.rank import best, general_want

_HELP = """
Print the root of the chosen toolkit, for CUDA_HOME or CUDAToolkit_ROOT.

The exit status is 1 if there is no toolkit.

Examples:
    cmake -B build -DCUDAToolkit_ROOT="$(cushim toolkit)"
"""


def main(ctx: Context, given: Given) -> int:
    plan = BuildPlan(ctx, flags_of(given))
    if (toolkit := plan.toolkit) is None:
        warn(NO_TOOLKIT.sentence)
        return 1
    root = view.root_for_builds(toolkit)
    if given.json:
        say_json({**described(toolkit, toolkit, plan.settings), "home": root})
    else:
        say_exactly(root)
    return 0


def described(
    toolkit: layout.Toolkit, chosen: layout.Toolkit | None, settings: Settings
) -> dict[str, Any]:
    ctx, is_chosen = toolkit.ctx, toolkit.is_same(chosen)
    return {
        "root": toolkit.root,
        "layout": toolkit.layout,
        "version": dotted(abilities.version(toolkit)) or "unknown",
        "found": toolkit.found.words,
        "gpus": abilities.gpus(toolkit),
        "missing": missing_pieces(toolkit),
        "chosen": is_chosen,
        "why": best(ctx, settings, general_want(ctx, settings))[1] if is_chosen else "",
    }


COMMAND = Subcommand(main, _HELP, {**options_of_run(*TOOLKIT_KEYS), **JSON})

"""`cushim explain`."""

from __future__ import annotations

import os
from collections.abc import Sequence

from cushim.argv.names import family_of
from cushim.base.context import Context
from cushim.base.files import is_shim_folder
from cushim.base.text import pasteable
from cushim.call.call import Call
from cushim.cli.command import JSON, TOOLKIT_KEYS, Given, Subcommand, flags_of, options_of_run
from cushim.cli.log import remarks
from cushim.cli.output import Failure, heading, say_json
from cushim.environment.plan import BuildPlan
from cushim.overlay.shims import OFFERED
from cushim.planner.answer import record_of, variables_set
from cushim.planner.plan import Plan, plan
from cushim.rules.finding import REFUSAL

_HELP = """
Show what cushim would make of one compiler command, and build nothing.

The exit status is 2 if an invalid setting would stop that command.

Examples:
    cushim explain -- clang++ kernel.cu -o app
"""
_OPTIONS = {**options_of_run(*TOOLKIT_KEYS, "adapt", "narrow", "enable", "disable"), **JSON}


def main(ctx: Context, given: Given) -> int:
    if not given.words:
        raise Failure("name the command, as in `cushim explain -- clang++ kernel.cu`")
    call = _call(BuildPlan(ctx, flags_of(given)), given.words[0], given.words[1:])
    planned = plan(call)
    record = record_of(call, planned, dry_run=True)
    if given.json:
        say_json({**record, "command": _as_shell_code(call, planned)})
    else:
        heading("Changes" if record["changes"] else "No change", *remarks(record))
        heading("Command", _as_shell_code(call, planned))
    return 2 if planned.said(REFUSAL) else 0


def _call(build: BuildPlan, program: str, argv: Sequence[str]) -> Call:
    folder, name = os.path.split(program)
    if not family_of(name):
        raise Failure(f"{name} is not a compiler that cushim wraps; for a build, use `run`")
    if folder and not os.access(program, os.X_OK):
        raise Failure(f"there is no {program}")
    if folder and not is_shim_folder(folder):
        return Call(build.exported, name, program, argv, lambda: build.settings)
    if not (tool := build.tools.get(name)):
        raise Failure(f"there is no {name} on PATH")
    offered = tool.origin == OFFERED
    return Call(build.exported, name, tool.path, argv, lambda: build.settings, offered=offered)


def _as_shell_code(call: Call, planned: Plan) -> str:
    commands = []
    for step in planned.steps:
        if step.command:  # Its last word is what it makes.
            commands += [("mkdir", "-p", os.path.dirname(step.command[-1])), step.command]
    settings = [f"{name}={value}" for name, value in variables_set(call, planned).items()]
    with_settings = ["env", *settings] if settings else []
    commands.append((*with_settings, planned.call.tool, *planned.call.argv))
    return " && ".join(map(pasteable, commands))


COMMAND = Subcommand(main, _HELP, _OPTIONS, "-- COMPILER ARGUMENTS...")

from __future__ import annotations

import os

from cushim.argv.names import family_of
from cushim.base.files import is_shim_folder
from cushim.base.text import pasteable
from cushim.call.call import Call
from cushim.cli.base import Reporting
from cushim.cli.log import remarks
from cushim.cli.output import Failure, heading, say, say_json
from cushim.environment import variables as environment
from cushim.planner.answer import record_of, variables_set
from cushim.planner.plan import Plan, plan
from cushim.planner.resolve import resolve
from cushim.rules import registry
from cushim.rules.finding import REFUSAL
from cushim.settings.flags import Flags


class Explain(Reporting):
    """Show what cushim would make of one compiler command, and build nothing.

    The exit status is 2 if an invalid setting would stop that command.

    Examples:
        cushim explain -- clang++ kernel.cu -o app
    """

    ARGUMENTS = "-- COMPILER ARGUMENTS..."

    def main(self, *command: str) -> int:
        if not command:
            raise Failure("name the command, as in `cushim explain -- clang++ kernel.cu`")
        call = self._call(command[0], command[1:])
        planned = plan(call)
        record = record_of(call, planned, dry_run=True)
        if self.as_json:
            say_json({**record, "command": _as_shell_code(call, planned)})
        else:
            heading("Changes" if record["changes"] else "No change")
            say(*remarks(record))
            heading("Command")
            say(_as_shell_code(call, planned))
        return 2 if planned.said(REFUSAL) else 0

    def _call(self, program: str, argv: tuple[str, ...]) -> Call:
        folder, name = os.path.split(program)
        if not family_of(name):
            raise Failure(f"{name} is not a compiler that cushim wraps; for a build, use `run`")
        ctx = environment.with_settings(self.ctx, Flags())
        real = registry.settings(ctx).tools.get(name) or next(ctx.on_path(name), "")
        if folder and not is_shim_folder(folder):
            real = program if os.access(program, os.X_OK) else ""
        call = resolve(ctx, name, real, "", argv)
        if not call.tool or (folder and not os.path.exists(program)):
            raise Failure(f"there is no {program}" + ("" if folder else " on PATH"))
        return call


def _as_shell_code(call: Call, planned: Plan) -> str:
    commands = []
    for step in planned.steps:
        if step.command:  # Its last word is what it makes.
            commands += [("mkdir", "-p", os.path.dirname(step.command[-1])), step.command]
    settings = [f"{name}={value}" for name, value in variables_set(call, planned).items()]
    with_settings = ["env", *settings] if settings else []
    commands.append((*with_settings, planned.call.tool, *planned.call.argv))
    return " && ".join(map(pasteable, commands))

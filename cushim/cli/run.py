"""`cushim run`."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Sequence
from typing import NoReturn

from cushim.base.context import Context
from cushim.base.folders import ScratchFolder
from cushim.base.text import pasteable
from cushim.cli.command import Given, Subcommand, flags_of
from cushim.cli.output import RED, YELLOW, Failure, tell, warn
from cushim.environment.plan import BuildPlan
from cushim.environment.shells import SHELLS
from cushim.log import journal
from cushim.run import supervise
from cushim.run.attempt import Outcome, prepare
from cushim.run.build import Result, Round, Session, build
from cushim.settings.flags import OPTIONS, Flags
from cushim.settings.load import flag_of
from cushim.settings.values import InvalidSetting

_HELP = """
Run a build with the shims in place, and name the cause if it fails.

Nothing is downloaded or run twice without --fix. The exit status is the command's, or 127 if
there is no such command, or 2 if a setting is invalid. With --fix it is 1 if the command passed
but its result cannot run on the target GPU.

Examples:
    cushim run -- make
    cushim run --fix -- sh -c 'cmake -B build && cmake --build build'
    cushim run --arch H100 --adapt -- make -j8
"""


def main(ctx: Context, given: Given) -> NoReturn:
    flags, command = flags_of(given), given.words
    _check(ctx, flags, command)
    ctx = ctx.as_started()
    if ctx.is_on("CUSHIM_DISABLE"):
        supervise.become(command, ctx.env)
    run = os.urandom(4).hex()
    with contextlib.ExitStack() as stack:
        try:
            plan = BuildPlan(ctx, flags, command, is_run=True)
            fixes = flags.fix and not plan.settings.dry_run
            prepared = None if fixes else prepare(plan, run)
            if prepared and (flags.exec or _is_interactive_shell(command)):
                supervise.become(prepared.argv, prepared.ctx.changed({journal.JOURNAL: None}).env)
            scratch = stack.enter_context(ScratchFolder(ctx))
        except InvalidSetting:
            raise
        except Exception as error:  # cushim's own failure never fails a build.
            warn(f"warning: the build runs without the shims: {error}")
            supervise.become(command, ctx.env)
        session = Session(run, scratch, (lambda _: None) if flags.quiet else _tell_if_possible)
        if prepared:
            outcome = build(session, prepared)
            result = Result([Round(outcome)], outcome)
        else:
            from cushim.run.fix.loop import fix

            result = fix(session, plan)
        _finish(result)
    supervise.end_like(result.last.status)


def _check(ctx: Context, flags: Flags, command: Sequence[str]) -> None:
    if not command or not command[0].strip():
        raise Failure("name the build, as in `cushim run -- make`")
    for key in ("fix", "report", "compile_commands"):
        if flags.exec and getattr(flags, key):
            raise Failure(f"{flag_of(key)} must watch the build, so it cannot go with --exec")
    for path in filter(None, (flags.report, flags.compile_commands)):
        if os.path.isdir(path):
            raise Failure(f"{path} is a folder: name a file")
    if os.path.exists(command[0]) or ctx.which(command[0]):
        return
    if len(command) == 1 and re.search(r"[\s;&|]", command[0]):
        warn(f"a quoted command needs a shell: cushim run -- sh -c {pasteable(command)}")
    elif re.match(r"\w+=", command[0]):
        warn(f"to set a variable, put `env` first: cushim run -- env {pasteable(command)}")


def _is_interactive_shell(command: Sequence[str]) -> bool:
    """Its job control needs the user's own terminal."""
    has_no_script = all(word in ("-i", "-l", "--login", "--norc") for word in command[1:])
    return os.path.basename(command[0]) in SHELLS and has_no_script and os.isatty(0)


def _tell_if_possible(text: str) -> None:
    with contextlib.suppress(OSError):
        tell(*text.split("\n"))


def _finish(result: Result) -> None:
    """Nothing here may change the build's status."""
    last, flags = result.last, result.last.plan.flags
    sums_up = _sums_up(last)
    has_news = sums_up or last.warnings or last.causes or last.crashes or flags.fix
    if not (has_news or flags.report or flags.compile_commands):
        return
    from cushim.log.crashes import survived
    from cushim.run import ending

    with survived(last.ctx, last.plan.settings.log, "summing up") as crashes:
        lines = [*ending.write_files(result), *ending.last_lines(result, sums_up)]
        if lines and result.rounds[-1].outcome.transcript.ends_within_a_line:
            lines.insert(0, "")
        with contextlib.suppress(OSError):
            tell(*lines, colour=RED if last.status else YELLOW)
    for crash in crashes:
        _tell_if_possible(f"cushim: warning: {crash}")


def _sums_up(outcome: Outcome) -> bool:
    flags = outcome.plan.flags
    return flags.summary or (os.isatty(2) and not outcome.status and not flags.quiet)


COMMAND = Subcommand(main, _HELP, OPTIONS, "-- COMMAND...")

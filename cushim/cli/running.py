"""`cushim run`, once its flags are read: the build, and the last lines."""

from __future__ import annotations

import contextlib
import json
import os
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NoReturn

from cushim.base.context import Context
from cushim.base.files import save
from cushim.cli.output import RED, YELLOW, Failure, tell, warn
from cushim.environment.shells import SHELLS
from cushim.log import journal
from cushim.run import supervise
from cushim.run.attempt import attempt, prepare, start
from cushim.settings.flags import Flags, flag_of
from cushim.settings.values import InvalidSetting

if TYPE_CHECKING:
    from cushim.run.fix.loop import Round


def run(ctx: Context, flags: Flags, command: Sequence[str]) -> NoReturn:
    _check(flags, command)
    ctx = ctx.as_started()
    if ctx.is_on("CUSHIM_DISABLE"):
        supervise.become(command, ctx.env)
    try:
        prepared = prepare(ctx, flags, command)
    except InvalidSetting:
        raise
    except Exception as error:  # cushim's own failure never fails a build.
        warn(f"warning: the build runs without the shims: {error}")
        supervise.become(command, ctx.env)
    if flags.exec or _is_interactive_shell(command):
        start(prepared, {journal.JOURNAL: None})
    rounds: Sequence[Round]
    if flags.fix and not prepared.settings.dry_run:
        from cushim.run.fix.loop import rounds_of

        rounds = rounds_of(ctx, flags, command, prepared, _tell_if_possible)
    else:
        rounds = [(attempt(prepared, flags), ())]
    outcome = rounds[-1][0]
    with contextlib.suppress(Exception):  # Nothing here may change the build's status.
        _write_files(ctx, flags, command, rounds)
        if lines := list(_last_lines(ctx, flags, rounds)):
            tell(
                *[""] * outcome.ends_within_a_line, *lines, colour=RED if outcome.status else YELLOW
            )
    supervise.end_like(outcome.status)


def _check(flags: Flags, command: Sequence[str]) -> None:
    if not command or not command[0].strip():
        raise Failure("name the build, as in `cushim run -- make`")
    for key in ("fix", "report", "compile_commands"):
        if flags.exec and getattr(flags, key):
            raise Failure(f"{flag_of(key)} must watch the build, so it cannot go with --exec")
    for path in filter(None, (flags.report, flags.compile_commands)):
        if os.path.isdir(path):
            raise Failure(f"{path} is a folder: name a file")


def _is_interactive_shell(command: Sequence[str]) -> bool:
    """Its job control needs the user's own terminal."""
    has_no_script = all(word in ("-i", "-l", "--login", "--norc") for word in command[1:])
    return os.path.basename(command[0]) in SHELLS and has_no_script and os.isatty(0)


def _tell_if_possible(line: str) -> None:
    with contextlib.suppress(OSError):
        tell(line)


def _write_files(
    ctx: Context, flags: Flags, command: Sequence[str], rounds: Sequence[Round]
) -> None:
    if flags.report:
        from cushim.run.summary import report

        with _warning_if_unwritten(flags.report):
            save(flags.report, f"{json.dumps(report(command, rounds), indent=2)}\n".encode())
    if flags.compile_commands:
        from cushim.editor import database

        with _warning_if_unwritten(flags.compile_commands):
            calls = [call for outcome, _ in rounds for call in outcome.calls]
            database.add_calls(rounds[-1][0].prepared.ctx, flags.compile_commands, calls)


@contextlib.contextmanager
def _warning_if_unwritten(path: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError) as error:
        warn(f"warning: {path} was not written: {getattr(error, 'strerror', error)}")


def _last_lines(ctx: Context, flags: Flags, rounds: Sequence[Round]) -> Iterator[str]:
    outcome = rounds[-1][0]
    sums_up = flags.summary or (os.isatty(2) and outcome.status == 0)
    if not (sums_up or outcome.warnings or outcome.causes or flags.fix):
        return
    from cushim.run.summary import summary, told

    if sums_up:
        yield from summary(outcome)
    if flags.fix:
        from cushim.run.fix.loop import done_lines

        yield from done_lines(ctx, rounds)
    yield from told(outcome.warnings, "warning: ")
    yield from told(outcome.causes)
    if (outcome.warnings or outcome.causes) and (
        not flags.fix or outcome.prepared.settings.dry_run
    ):
        from cushim.run.fix.loop import cures_for

        if cures := cures_for(outcome):
            steps = " and ".join(dict.fromkeys(cure.text for cure in cures))
            yield f"cushim: `cushim run --fix` would {steps}, and run the command again"

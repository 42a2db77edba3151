"""One run of a build, as a function that returns its outcome. It can be called again."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NoReturn

from cushim.base.context import UNDO, Context
from cushim.base.files import find_in, same_file
from cushim.base.folders import ScratchFolder
from cushim.diagnosis.output.excerpt import Transcript
from cushim.environment import variables as environment
from cushim.log import journal, write
from cushim.overlay.shims import pinned_shim
from cushim.rules import registry
from cushim.run import driver_log, outputs, supervise
from cushim.run.outcome import Outcome, Prepared
from cushim.settings.flags import Flags
from cushim.toolkit.layout import toolkit_at

_WITH_OPTIONS = 200  # Only the last calls keep their words, since a build may have very many.


def prepare(
    before: Context, flags: Flags, command: Sequence[str], more: Mapping[str, str] = {}
) -> Prepared:
    before = before.changed({"CUSHIM_TRACE": "1"} if flags.trace else {})
    ctx = environment.for_build(before, flags, command)
    ctx = ctx.changed({**more, journal.RUN: os.urandom(4).hex()})
    settings = registry.settings(ctx)
    mounts, is_refused = None, False
    if (settings.adapt or settings.narrow) and not settings.dry_run:
        from cushim.run.paths import aliases

        mounts = aliases.planned(ctx, settings, command)
        is_refused = any(mounts) and not aliases.can_be_entered(mounts)
        mounts = mounts if any(mounts) and not is_refused else None
    home = f"{os.path.dirname(ctx.get(environment.SHIMS))}/cuda"
    toolkit = toolkit_at(ctx, home) if os.path.isdir(home) else None
    argv = [_through_a_shim(ctx, command[0]), *command[1:]]
    prepared = Prepared(ctx, settings, toolkit, argv, mounts, is_refused)
    _log(before, prepared, command)
    return prepared


def start(prepared: Prepared, changes: Mapping[str, str | None]) -> NoReturn:
    """Become the build."""
    if prepared.mounts:
        from cushim.run.paths import aliases

        aliases.enter(prepared.mounts)
    supervise.become(prepared.argv, prepared.ctx.changed(changes).env)


def attempt(prepared: Prepared, flags: Flags) -> Outcome:
    ctx, transcript = prepared.ctx, Transcript()
    with contextlib.ExitStack() as stack:
        scratch, began = "/nonexistent", 0
        with contextlib.suppress(OSError):
            scratch = stack.enter_context(ScratchFolder(ctx))
            began = os.stat(scratch).st_ctime_ns  # By the clock that files go by.
        log = driver_log.DriverLog(f"{scratch}/driver")
        changes = {journal.JOURNAL: f"{scratch}/journal"}
        changes[driver_log.VARIABLE] = ctx.env.get(driver_log.VARIABLE, log.path)
        changes |= {journal.EVERY_COMPILE: "1"} if flags.compile_commands else {}
        ended = supervise.watch(lambda: start(prepared, changes), transcript.add, log.collect)
        log.collect()
        calls = list(_calls(f"{scratch}/journal", keeps_all=bool(flags.compile_commands)))
    status = ended.status or (1 << 8 if ended.lost else 0)
    outcome = Outcome(prepared, status, ended.was_asked_to_stop, calls, False)
    with contextlib.suppress(Exception):  # Nothing here may change the build's status.
        root = prepared.toolkit.root if prepared.toolkit else ""
        left = outputs.record(ctx, prepared.settings, root, calls, began)
        is_shown = flags.summary or flags.report or os.isatty(2)
        if not ended.was_asked_to_stop and (status or calls or left or log.lines or is_shown):
            ended.replay(transcript.add)
            from cushim.run.verify import judged

            outcome = judged(outcome, transcript, ended.lost, log.lines, left, began)
    return outcome._replace(ends_within_a_line=transcript.ends_within_a_line)


def _calls(path: str, keeps_all: bool) -> Iterator[journal.Entry]:
    count = 0 if keeps_all else sum(1 for _ in journal.read(path))
    for at, call in enumerate(journal.read(path)):
        yield call if at >= count - _WITH_OPTIONS else call._replace(options=())


def _through_a_shim(ctx: Context, program: str) -> str:
    is_cmake = "/" in program and same_file(program, ctx.which("cmake"))
    shim = find_in([ctx.get(environment.SHIMS)], "cmake") if is_cmake else ""
    return shim or pinned_shim(ctx, program)


def _log(before: Context, prepared: Prepared, command: Sequence[str]) -> None:
    """A record of the run itself. What it exports is no change to any command."""
    ctx, argv = prepared.ctx, prepared.argv
    steps: Iterable[str] = prepared.mounts.titles() if prepared.mounts else ()
    exports = environment.difference(before, ctx).items()
    record = write.record(
        ctx,
        write.RUN_NAME,
        command[0],
        command[1:],
        tool_after=argv[0],
        argv_after=argv[1:],
        env={
            name: to for name, to in exports if to is not None and name not in (UNDO, journal.RUN)
        },
        steps=[{"title": title, "command": []} for title in steps],
        changes=[],
        notes=[],
        probe=False,
        dry_run=prepared.settings.dry_run,
    )
    with contextlib.suppress(OSError):  # A shim that has something to log will warn.
        write.append(ctx, prepared.settings.log, record)

"""One run of a build, as a function that returns its outcome. It can be called again."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from cushim.base.context import UNDO, Context
from cushim.base.files import find_in, read_start, same_file
from cushim.diagnosis.output.excerpt import Transcript
from cushim.environment import variables
from cushim.environment.plan import BuildPlan
from cushim.log import journal, write
from cushim.overlay.shims import pinned_shim
from cushim.project import build_files
from cushim.run import driver_log, supervise

if TYPE_CHECKING:
    from cushim.diagnosis.fault import Diagnosis

_WITH_OPTIONS = 200  # Only the last calls keep their words, since a build may have very many.
FAILED = 1 << 8  # Exit status 1, as `os.wait` gives it.


class Prepared(NamedTuple):
    plan: BuildPlan
    ctx: Context  # The build's.
    argv: Sequence[str]


class Outcome(NamedTuple):
    plan: BuildPlan
    ctx: Context
    status: int  # As `os.wait` gives it.
    was_stopped: bool
    began: int  # In nanoseconds, by the clock that files go by.
    calls: Sequence[journal.Entry]
    transcript: Transcript
    ended: supervise.Ended
    driver_lines: Sequence[str]
    crashes: Sequence[str]  # Of cushim itself.
    causes: Sequence[Diagnosis] = ()  # Of its failure.
    warnings: Sequence[Diagnosis] = ()  # Each proves that the user's own aim is missed.
    doubts: Sequence[Diagnosis] = ()  # For the summary: it may be a cross build, or meant so.

    @property
    def real_calls(self) -> list[journal.Entry]:
        """Those that build the project with CUDA, and are no probes."""
        return [call for call in self.calls if call.uses_cuda and not call.probe]

    def has_written(self, path: str) -> bool:
        return os.path.isfile(path) and os.stat(path).st_mtime_ns >= self.began


def prepare(plan: BuildPlan, run: str, command: Sequence[str] = ()) -> Prepared:
    """For the plan's command, or for another in the same environment. `run` is the log's id."""
    command, settings = command or plan.command, plan.settings
    ctx = plan.for_build.changed({journal.RUN: run})
    aliases: Mapping[str, str] = {}
    lends = settings.rules.get("lend-paths", settings.adapt)
    wraps = settings.rules.get("lend-paths", settings.adapt or settings.narrow)
    if wraps and not settings.dry_run and (plan.toolkit or _names_a_toolkit(plan)):
        from cushim.run.paths import preload
        from cushim.run.paths.aliases import aliases_for

        aliases = aliases_for(plan) if lends else {}
        ctx = ctx.changed(preload.variables(plan, aliases))
    if settings.adapt or settings.rules:
        from cushim.run import gpu_question

        ctx = ctx.changed(gpu_question.variables(plan))
    prepared = Prepared(plan, ctx, [_through_a_shim(ctx, command[0]), *command[1:]])
    _log(prepared, command, aliases)
    return prepared


def _names_a_toolkit(plan: BuildPlan) -> bool:
    roots = build_files.named_roots(build_files.text_of(plan.ctx, plan.command))
    return any(os.path.isfile(f"{root}/bin/nvcc") for root in roots)


def attempt(prepared: Prepared, scratch: str, more: Mapping[str, str] = {}) -> Outcome:
    """What the shims tell of the run goes into a new folder below `scratch`."""
    plan, transcript = prepared.plan, Transcript()
    folder, began = f"{scratch}/{os.urandom(4).hex()}", 0
    with contextlib.suppress(OSError):
        os.mkdir(folder)
        began = os.stat(folder).st_ctime_ns
    log, path = driver_log.DriverLog(f"{folder}/driver"), f"{folder}/journal"
    changes = {**more, journal.JOURNAL: path}
    changes[driver_log.VARIABLE] = prepared.ctx.env.get(driver_log.VARIABLE, log.path)
    if plan.flags.compile_commands:
        changes[journal.EVERY_COMPILE] = "1"
    env = prepared.ctx.changed(changes).env
    ended = supervise.watch(
        lambda: supervise.become(prepared.argv, env), transcript.add, log.collect
    )
    log.collect()
    calls = list(_calls(path, keeps_all=bool(plan.flags.compile_commands)))
    if os.path.exists(f"{path}.asked"):
        from cushim.run import gpu_question

        calls += gpu_question.log_answers(plan, prepared.ctx, path)
    return Outcome(
        plan=plan,
        ctx=prepared.ctx,
        status=ended.status or (FAILED if ended.lost else 0),
        was_stopped=ended.was_asked_to_stop,
        began=began,
        calls=calls,
        transcript=transcript,
        ended=ended,
        driver_lines=log.lines,
        crashes=_crashes(prepared, path, calls),
    )


def _calls(path: str, keeps_all: bool) -> Iterator[journal.Entry]:
    count = 0 if keeps_all else sum(1 for _ in journal.read(path))
    for index, call in enumerate(journal.read(path)):
        yield call if index >= count - _WITH_OPTIONS else call._replace(options=())


def _crashes(prepared: Prepared, path: str, calls: Sequence[journal.Entry]) -> list[str]:
    """Those that the planner logged, and those of which only its launcher could tell."""
    crashes = [said.cause for call in calls for rule, said in call.explanations if rule == "crash"]
    for line in dict.fromkeys(read_start(f"{path}.crashes", 1 << 16).splitlines()):
        from cushim.log.crashes import log_crash

        name, _, status = line.rpartition(" ")
        crashes.append(f"cushim's Python ended with status {status}, and {name} ran as typed")
        ctx = prepared.ctx.changed({journal.JOURNAL: None})
        log_crash(ctx, prepared.plan.settings.log, name, (), crashes[-1], "")
    return crashes


def _through_a_shim(ctx: Context, program: str) -> str:
    is_cmake = "/" in program and same_file(program, ctx.which("cmake"))
    shim = find_in([ctx.get(variables.SHIMS)], "cmake") if is_cmake else ""
    return shim or pinned_shim(ctx, program)


def _log(prepared: Prepared, command: Sequence[str], aliases: Mapping[str, str]) -> None:
    """A record of the run itself. What it exports is no change to any command."""
    plan, ctx, argv = prepared
    exports = variables.difference(plan.given, ctx)
    unlisted = (UNDO, journal.RUN, "CUSHIM_ALIASES")
    first_paths = {target: path for path, target in reversed(list(aliases.items()))}
    titles = (f"let absent paths such as {path} lead to {to}" for to, path in first_paths.items())
    record = write.record(
        ctx,
        write.RUN_NAME,
        command[0],
        command[1:],
        tool_after=argv[0],
        argv_after=argv[1:],
        env={name: to for name, to in exports.items() if to is not None and name not in unlisted},
        steps=[{"title": title, "command": []} for title in titles],
        dry_run=plan.settings.dry_run,
    )
    with contextlib.suppress(OSError):  # A shim that has something to log will warn.
        write.append(ctx, plan.settings.log, record)

"""What `cushim run` writes and says when its last run has ended."""

from __future__ import annotations

import json
from collections.abc import Iterator

from cushim.base.actions import Install
from cushim.base.files import save
from cushim.run.build import Result
from cushim.run.summary import crashed, report, summary, told


def write_files(result: Result) -> Iterator[str]:
    """Yields a warning for each that cannot be written."""
    flags = result.last.plan.flags
    for path, write in ((flags.report, _write_report), (flags.compile_commands, _write_database)):
        try:
            if path:
                write(result, path)
        except (OSError, ValueError) as error:
            yield f"cushim: warning: {path} was not written: {getattr(error, 'strerror', error)}"


def _write_report(result: Result, path: str) -> None:
    data = report(result.last, result.rounds, result.provided)
    save(path, f"{json.dumps(data, indent=2)}\n".encode(), is_private=True)


def _write_database(result: Result, path: str) -> None:
    from cushim.editor import database

    database.add_calls(result.last.ctx, path, result.calls)


def last_lines(result: Result, sums_up: bool) -> Iterator[str]:
    last, flags = result.last, result.last.plan.flags
    if sums_up:
        yield from summary(last, result.calls)
    if flags.fix and not flags.quiet and not last.status and not last.warnings:
        yield from _what_it_took(result)
    yield from told(last.warnings, "warning: ")
    yield from told(last.causes)
    yield from crashed([crash for outcome, _ in result.rounds for crash in outcome.crashes])
    if (last.warnings or last.causes) and (not flags.fix or last.plan.settings.dry_run):
        from cushim.run.fix.cures import first_cures

        if first_cures(last.plan, [*last.causes, *last.warnings]):
            yield "cushim: `cushim run --fix` would apply that, and run the command again"


def _what_it_took(result: Result) -> Iterator[str]:
    """Only what was used in the end, as lines that mean the same on another machine."""
    applied = [*result.provided, *(cure for _, cures in result.rounds for cure in cures)]
    if not applied and not result.has_new_choices:
        return
    from cushim.install.stated import as_lines, not_yet_stated

    plan = result.last.plan.with_choices(result.kept)
    needs_toolkit = any(isinstance(cure.action, Install) for cure in applied)
    lines = as_lines(not_yet_stated(plan, needs_toolkit))
    runs = f" at run {len(result.rounds)}" if result.rounds[1:] else ""
    yield f"cushim: the command passed{runs}; later runs in this project get the same set-up"
    if lines:
        yield "  To share it, put this in cushim.toml; `cushim config --save` adds exact versions:"
        yield from (f"    {line}" for line in lines)

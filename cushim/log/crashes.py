"""cushim's own failures. None may fail a build, and none may go unseen."""

from __future__ import annotations

import contextlib
import sys
import traceback
from collections.abc import Iterator, Sequence

from cushim.base.context import Context
from cushim.base.cure import Problem
from cushim.log import journal, write

CRASH = "crash"  # The kind of its note in the log, and the name that stands where a rule's would.


def log_crash(
    ctx: Context, log: str, name: str, argv: Sequence[str], text: str, trace: str
) -> None:
    note = {"rule": CRASH, "kind": CRASH, "text": text, "cures": [], "traceback": trace}
    if ctx.is_on("CUSHIM_DEBUG"):
        print(f"cushim: {text}\n{trace}", end="", file=sys.stderr, flush=True)
    with contextlib.suppress(OSError):
        write.append(ctx, log, write.record(ctx, name, name, argv, notes=[note]))
    if ctx.get(journal.JOURNAL):
        journal.append(ctx, journal.Entry(name, explanations=[(CRASH, Problem(text))], probe=True))


@contextlib.contextmanager
def survived(ctx: Context, log: str, doing: str) -> Iterator[list[str]]:
    """For a step of `cushim run` that must not change the build's status. It gives what failed."""
    failures: list[str] = []
    try:
        yield failures
    except Exception as error:
        failures.append(f"cushim failed while {doing}: {error!r}")
        log_crash(ctx, log, "cushim", (), failures[0], traceback.format_exc())

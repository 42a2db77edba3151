"""Writing the log: JSON Lines, one record for each changed or explained call."""

from __future__ import annotations

import os
import time

from cushim.base.context import Context
from cushim.base.fast_stdlib import Any, Sequence, as_json, suppress
from cushim.base.files import read_start
from cushim.base.folders import make_own_folder
from cushim.log.journal import RUN

FORMAT = 1
RUN_NAME = "cushim run"  # The name in a run's own record.
ROTATE_BYTES = 16 << 20
KEPT_FILES = 4  # Beside the current one.
RECORD_START = '{"version": '
Record = dict[str, Any]


def record(ctx: Context, name: str, tool: str, argv: Sequence[str], **fields: object) -> Record:
    """Of a call that ran as typed, but for what `fields` say."""
    run = {"run": ctx.get(RUN)} if ctx.get(RUN) else {}
    now = time.time()
    stamp = time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(now)) + f".{int(now % 1 * 1000):03}Z"
    return {
        **{"version": FORMAT, "time": stamp, "host": _host(), "cwd": ctx.cwd, **run},
        **{"name": name, "tool": tool, "tool_after": tool, "argv_before": argv, "argv_after": argv},
        **{"env": {}, "steps": [], "changes": [], "notes": [], "probe": False, "dry_run": False},
        **fields,
    }


def append(ctx: Context, named: str, entry: Record) -> None:
    """Append to the named file, or else to this host's own: NFS mixes up several hosts' appends."""
    if named:
        os.makedirs(os.path.dirname(os.path.abspath(named)), exist_ok=True)
        if not _is_a_log(read_start(named, 1 << 16)):
            raise OSError(f"{named} holds something else than a log of cushim's")
    path = named or os.path.join(make_own_folder(ctx, "state"), f"{_host()}.jsonl")
    line = (as_json(entry) + "\n").encode()  # ASCII escapes carry any byte of an argument.
    descriptor = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT | os.O_NONBLOCK, 0o600)
    try:
        # One write to a file opened for appending stays whole beside other writers.
        if os.write(descriptor, line) < len(line):
            raise OSError(f"no room for a whole record in {path}")
        if not named and os.fstat(descriptor).st_size > ROTATE_BYTES:
            _rotate(path, descriptor)
    finally:
        os.close(descriptor)


def _is_a_log(start: str) -> bool:
    """It may be empty, or begin with a torn record."""
    return RECORD_START.startswith(start.strip()) or f'{RECORD_START}{FORMAT}, "time"' in start


def _host() -> str:
    return os.uname().nodename.replace("/", "_")


def _rotate(path: str, descriptor: int) -> None:
    import fcntl

    # A busy lock means that another call is rotating; a missing file, that it has done so.
    with suppress(BlockingIOError, FileNotFoundError):
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        if os.path.samestat(os.fstat(descriptor), os.stat(path)):
            names = [path, *(f"{path}.{age}" for age in range(1, KEPT_FILES + 1))]
            for newer, older in reversed(list(zip(names, names[1:]))):
                if os.path.exists(newer):
                    os.replace(newer, older)

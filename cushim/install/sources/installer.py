"""Running an installer, with its progress shown."""

from __future__ import annotations

import contextlib
import os
import re
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from cushim.base.context import Context
from cushim.base.files import read_start
from cushim.install import errors

_BAR_WIDTH, _SECONDS_PER_FRAME = 24, 0.25
_CLEAR_LINE = "\r\x1b[K"


class Download(NamedTuple):
    """One install, under the lock of its store."""

    ctx: Context
    store: str
    scratch: str  # On the store's file system. It goes when the install ends.
    say: Callable[[str], None]
    megabytes: int = 0  # What the present step is expected to fetch.


def run(
    download: Download,
    argv: Sequence[str],
    variables: Mapping[str, str | None],
    specs: Sequence[str] = (),
    bytes_so_far: Callable[[], int] | None = None,
) -> str:
    """What it printed. Without `bytes_so_far`, the bar counts all that the installer writes."""
    from plumbum import local

    changes = {"PYTHONHOME": None, "TMPDIR": download.scratch, **variables}
    printed = f"{download.scratch}/output"
    with local.env(), open(printed, "wb") as file:
        local.env.clear()
        local.env.update(download.ctx.changed(changes).env)
        # It runs away from the project, whose files must not steer it.
        process: Any = local[os.path.abspath(argv[0])][argv[1:]].popen(
            cwd=download.scratch, stdin=subprocess.DEVNULL, stdout=file, stderr=file
        )
    try:
        if specs and os.isatty(2) and download.ctx.get("TERM") != "dumb":
            total = download.megabytes if bytes_so_far else 0
            _show_progress(process, bytes_so_far or (lambda: _written_by(process.pid)), total)
        process.wait()
    except BaseException:
        process.kill()
        process.wait()
        raise
    output = read_start(printed, 1 << 24)
    if process.returncode:
        what = " ".join(specs if len(specs) <= 3 else [*specs[:3], "..."])
        raise errors.from_output(what, output, read_start(details_file(download), 1 << 26))
    return output


def details_file(download: Download) -> str:
    return f"{download.scratch}/details"


def progress_line(megabytes: float, total: int, seconds: float) -> str:
    """The total is an estimate, or 0 if there is none."""
    rate = f"{megabytes / max(seconds, _SECONDS_PER_FRAME):.1f} MB/s"
    if total:
        filled = "#" * min(int(_BAR_WIDTH * megabytes / total), _BAR_WIDTH - 1)
        return f"  [{filled:{_BAR_WIDTH}}] {megabytes:.0f} of about {total} MB, {rate}"
    marker = " " * (int(seconds / _SECONDS_PER_FRAME) % (_BAR_WIDTH - 2)) + "###"
    return f"  [{marker:{_BAR_WIDTH}}] {megabytes:.0f} MB written, {rate}"


def _show_progress(
    process: subprocess.Popen[bytes], bytes_so_far: Callable[[], int], total: int
) -> None:
    began = time.monotonic()
    try:
        while process.poll() is None:
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(_SECONDS_PER_FRAME)
            with contextlib.suppress(OSError):  # A file may go while it is measured.
                line = progress_line(bytes_so_far() / 1e6, total, time.monotonic() - began)
                os.write(2, f"{_CLEAR_LINE}{line}".encode())
    finally:
        with contextlib.suppress(OSError):
            os.write(2, _CLEAR_LINE.encode())


def _written_by(process: int) -> int:
    written = re.search(r"wchar: (\d+)", read_start(f"/proc/{process}/io", 4096))
    return int(written[1]) if written else 0

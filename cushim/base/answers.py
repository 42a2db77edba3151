"""Asking tools questions, and remembering their answers."""

from __future__ import annotations

import marshal
import os

from cushim import __version__
from cushim.base.context import NO_NVCC_FLAGS, Context
from cushim.base.fast_stdlib import Callable, Mapping, Sequence, TypeVar, suppress
from cushim.base.files import identity, read_start, short_hash, write_whole
from cushim.base.folders import make_own_folder

Answer = TypeVar("Answer")
_MAX_ENTRY = 1 << 20


def cached(
    ctx: Context, key: Sequence[object], compute: Callable[[], Answer | None]
) -> Answer | None:
    """What `compute` gave for this key before. None, for unknown, lasts only for this process.

    The answer must be plain data. An entry that is damaged, or not the user's own, is no entry.
    """
    text = ascii([__version__, marshal.version, *key])
    return ctx.once(text, lambda: _stored(ctx, text, compute))


def _stored(ctx: Context, text: str, compute: Callable[[], Answer | None]) -> Answer | None:
    path = ""
    with suppress(OSError):
        folder = ctx.once("answers", lambda: make_own_folder(ctx, "cache", "answers"))
        path = f"{folder}/{short_hash(text)}"
        with open(path, "rb", buffering=0) as file:
            check, _, data = file.read(_MAX_ENTRY).partition(b" ")
            ours = os.fstat(file.fileno()).st_uid == os.geteuid()
        if ours and check == _check(text, data):
            known: Answer = marshal.loads(data)
            return known
    fresh = compute()
    if path and fresh is not None:
        with suppress(OSError):
            data = marshal.dumps(fresh)  # type: ignore[arg-type]
            write_whole(path, _check(text, data) + b" " + data, 0o600)
    return fresh


def _check(text: str, data: bytes) -> bytes:
    """Of the key too, since two keys may share a file's name."""
    return short_hash(data, text).encode()


def query_tool(
    ctx: Context,
    argv: Sequence[str],
    read: Callable[[str], Answer],
    depends_on: Sequence[object] = (),
    env: Mapping[str, str] | None = None,
    stdin: str = "",
) -> Answer:
    """What `read` makes of a tool's output, kept until the tool or `depends_on` changes.

    A tool that fails and says nothing of use counts as silent, and is asked again next time.
    """

    def compute() -> Answer | None:
        status, output = ctx.run(argv, {**NO_NVCC_FLAGS, **(env or {})}, stdin=stdin)
        answer = read(output)
        return answer if status == 0 or (status > 0 and answer != read("")) else None

    key = [read.__name__, state_of(ctx, argv[0]), *argv[1:], *depends_on]
    answer = cached(ctx, key, compute)
    return read("") if answer is None else answer


def state_of(ctx: Context, tool: str) -> list[str]:
    """What a tool's answers depend on. A site's wrapper script also reads variables."""

    def script() -> str:
        return read_start(tool, 1 << 16) if read_start(tool, 2) == "#!" else ""

    text = ctx.once(("script", tool), script)
    read = [name for name in ctx.env if len(name) > 3 and name in text] if text else []
    return [identity(tool), *(f"{name}={ctx.env[name]}" for name in sorted(read))]

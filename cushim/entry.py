"""Where the launcher enters Python. A host link must get out again with almost nothing loaded."""

import posix  # Loading `os` would cost a tenth of Python's start.
import sys

from cushim.planner.sniff import may_involve_gpu

_ENCODING = (sys.getfilesystemencoding(), sys.getfilesystemencodeerrors())


def main(name: str, real: str, how: str, reason: str, *argv: str) -> None:
    """Write the launcher's reply, if there is anything to change, and exit.

    `how` is "offered" for an nvcc that the shim recorded and PATH never had. `reason` is why
    the launcher asks: "gpu", "link", "adapt", "trace", or "" when it only lacks a real tool.
    """
    try:
        _reply(name, real, how, reason, argv)
    except Exception as error:
        import traceback

        from cushim.base.context import Context
        from cushim.log.crashes import log_crash
        from cushim.planner.answer import usable_settings

        ctx, text = Context.current(), f"cushim failed, and the command ran as typed: {error!r}"
        log_crash(ctx, usable_settings(ctx).log, name, argv, text, traceback.format_exc())
    posix._exit(0)  # Tearing the interpreter down would cost a sixth of its start.


def _reply(name: str, real: str, how: str, reason: str, argv: tuple[str, ...]) -> None:
    library_path = posix.environ.get(b"LIBRARY_PATH", b"").decode(*_ENCODING)
    plain: dict[str, bool] = {}
    if not real or reason in ("trace", "adapt") or may_involve_gpu(name, argv, library_path, plain):
        import gc

        gc.disable()  # The process is about to end, and makes no garbage to speak of.
        from cushim.base.context import Context
        from cushim.planner.answer import answer

        ctx = Context.current()
        ctx.once("plain files", lambda: plain)
        with open(1, "wb", closefd=False) as reply:
            reply.write(answer(ctx, name, real, how, reason, argv).encode(*_ENCODING))

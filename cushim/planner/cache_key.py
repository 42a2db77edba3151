"""All that a repaired compile depends on, beyond its command and its compiler."""

from __future__ import annotations

import os

from cushim import __version__
from cushim.argv.response import Uninspectable
from cushim.base.context import Context
from cushim.base.fast_stdlib import suppress
from cushim.base.files import identity, short_hash
from cushim.call.call import Call
from cushim.machine.gpu import local_gpus
from cushim.machine.processes import parent_of
from cushim.overlay import bridges
from cushim.settings.load import Settings, load
from cushim.settings.values import InvalidSetting
from cushim.toolkit.rank import all_toolkits


def fingerprint(ctx: Context, settings: Settings) -> str:
    parts: list[object] = [
        *(__version__, settings.arch, sorted(settings.rules.items()), settings.dry_run),
        *(settings.adapt, settings.narrow, settings.components),
        *(ctx.is_on("CUSHIM_DISABLE"), local_gpus(ctx), settings.driver, settings.host_compiler),
    ]
    for toolkit in all_toolkits(ctx, settings):
        pieces = (toolkit.tool("ptxas"), toolkit.libdevice, toolkit.header("cuda.h"))
        statuses = map(os.stat, filter(None, pieces))
        parts += [toolkit.root, *((status.st_size, status.st_mtime_ns) for status in statuses)]
    return ascii(parts)


def as_ccache_must_see_it(call: Call, settings: Settings) -> Call:
    """For the preprocessor's run of a ccache that stands in front of a shim, unknown to it.

    ccache hashes that output, so a line marker in it can carry the fingerprint. The marker names no
    real file, which also keeps ccache from answering later without that run.
    """
    # Our own parent is the launcher.
    parent = os.path.realpath(f"/proc/{parent_of(os.getppid())}/exe")
    with suppress(Uninspectable, InvalidSetting, OSError):
        if call.command.has("-E") and parent.endswith("/ccache"):
            key = short_hash(identity(call.tool), fingerprint(call.ctx, settings))
            text = f'#line 1 "/nonexistent/cushim-{key}"\ntypedef int cushim_{key};\n'
            files = {"key.h": text.encode()}
            bridges.ensure(call.ctx, files)
            forced = ["-include", f"{bridges.path_of(call.ctx, files)}/key.h"]
            return call.rewritten(call.tool, [*forced, *call.argv], {})
    return call


def main() -> None:
    """For identity.sh."""
    ctx = Context.current()
    print(fingerprint(ctx, load(ctx)))

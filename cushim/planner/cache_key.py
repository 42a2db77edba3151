"""All that a repaired compile depends on, beyond its command and its compiler."""

from __future__ import annotations

import os

from cushim import __version__
from cushim.base.context import Context
from cushim.machine.gpu import local_gpus
from cushim.rules import registry
from cushim.settings.load import Settings
from cushim.toolkit.rank import all_toolkits


def fingerprint(ctx: Context, settings: Settings) -> str:
    parts: list[object] = [
        *(__version__, settings.arch, sorted(settings.rules.items()), settings.dry_run),
        *(settings.adapt, settings.narrow),
        *(ctx.is_on("CUSHIM_DISABLE"), local_gpus(ctx), settings.driver, settings.host_compiler),
    ]
    for toolkit in all_toolkits(ctx, settings):
        pieces = (toolkit.tool("ptxas"), toolkit.libdevice, toolkit.header("cuda.h"))
        statuses = map(os.stat, filter(None, pieces))
        parts += [toolkit.root, *((status.st_size, status.st_mtime_ns) for status in statuses)]
    return ascii(parts)


def main() -> None:
    """For identity.sh."""
    ctx = Context.current()
    print(fingerprint(ctx, registry.settings(ctx)))

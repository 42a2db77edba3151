"""`cushim clean`."""

from __future__ import annotations

import os
import shutil

from cushim.base.context import Context
from cushim.base.files import listing
from cushim.base.folders import CACHES, MAX_AGE, own_folder, prune
from cushim.cli.command import JSON, Given, Subcommand
from cushim.cli.output import megabytes, say, say_json
from cushim.install.store import size_of
from cushim.machine import processes

_HELP = """
Clear the caches, and say how much that freed.

It keeps logs, installed toolkits, the shims that build folders have on record, and whatever a
running build uses.

Examples:
    cushim clean
"""


def main(ctx: Context, given: Given) -> int:
    cache, running = own_folder(ctx, "cache"), processes.in_use()
    before = size_of(cache)
    prune(f"{cache}/scratch", min_age=MAX_AGE)  # A build that is running keeps its files there.
    for kind in CACHES:
        for name in listing(f"{cache}/{kind}"):
            if f"/{kind}/{name}" not in running:
                _delete(f"{cache}/{kind}/{name}")
    freed = max(before - size_of(cache), 0)
    if given.json:
        say_json({"folder": cache, "bytes": freed})
    else:
        say(f"Freed {megabytes(freed)} in {cache}.")
    return 0


def _delete(path: str) -> None:
    if os.path.isdir(path) and not os.path.islink(path):
        shutil.rmtree(path, ignore_errors=True)
    else:
        os.unlink(path)


COMMAND = Subcommand(main, _HELP, JSON)

"""`cushim libdevice`."""

from __future__ import annotations

import os

from cushim.base.context import Context
from cushim.cli.command import OUTPUT, Given, Subcommand, options_of_run
from cushim.cli.files import read_input, write_output
from cushim.cli.output import Failure
from cushim.libdevice import LibdeviceError, link_libdevice

MAX_BYTES = 256 << 20
_HELP = """
Make PTX that calls libdevice's `__nv_*` functions self-contained.

Examples:
    cushim libdevice kernel.ptx -o whole.ptx
"""


def main(_: Context, given: Given) -> int:
    [path] = given.words
    try:
        linked = link_libdevice(os.fsdecode(read_input(path, MAX_BYTES)), given.cuda_path)
    except LibdeviceError as error:
        raise Failure(f"{path}: {error}") from error
    write_output(given.output, os.fsencode(linked))
    return 0


COMMAND = Subcommand(main, _HELP, {**OUTPUT, **options_of_run("cuda_path")}, "PTX")

"""`cushim compile-commands`."""

from __future__ import annotations

import os

from cushim.base.context import Context
from cushim.base.files import same_file
from cushim.cli.command import OUTPUT, Given, Subcommand, flags_of, options_of_run
from cushim.cli.files import read_input, write_output
from cushim.cli.output import Failure, warn
from cushim.editor import database, entries
from cushim.environment.plan import BuildPlan

_HELP = """
Rewrite a compilation database, so that clangd and clang-tidy can read its CUDA files.

DATABASE is a compile_commands.json of CMake, Meson or Bear, or its folder. Entries of host
compilers stay as they are. With make, use `cushim run --compile-commands FILE -- make`.

Examples:
    cushim compile-commands build/compile_commands.json -o compile_commands.json
"""


def main(ctx: Context, given: Given) -> int:
    [path] = given.words
    path = os.path.join(path, database.NAME) if os.path.isdir(path) else path
    if given.output and os.path.islink(given.output) and same_file(given.output, path):
        raise Failure(f"{given.output} is a symlink to the database that is read: delete it first")
    ctx = BuildPlan(ctx, flags_of(given)).ctx
    try:
        listed = database.parsed(read_input(path, database.MAX_BYTES))
        rewritten = entries.for_clang(ctx, listed, os.path.dirname(os.path.abspath(path)), warn)
        data = database.as_bytes(rewritten)
    except ValueError as error:
        raise Failure(f"{path}: {error}") from error
    write_output(given.output, data)
    return 0


COMMAND = Subcommand(main, _HELP, {**OUTPUT, **options_of_run("cuda", "cuda_path")}, "DATABASE")

from __future__ import annotations

import os

from plumbum import cli

from cushim.cli.base import Subcommand, read_input, write_output
from cushim.cli.options import flags_of, taking
from cushim.cli.output import Failure, warn
from cushim.editor import database, entries
from cushim.environment import variables as environment


@taking("cuda_path")
class CompileCommands(Subcommand):
    """Rewrite a compilation database, so that clangd and clang-tidy can read its CUDA files.

    DATABASE is a compile_commands.json of CMake, Meson or Bear, or its folder. Entries of host
    compilers stay as they are. With make, use `cushim run --compile-commands FILE -- make`.

    Examples:
        cushim compile-commands build/compile_commands.json -o compile_commands.json
    """

    ARGUMENTS = "DATABASE"
    output = cli.SwitchAttr(["-o", "--output"], str, argname="FILE", help="Instead of stdout")

    def main(self, path: str) -> None:
        path = os.path.join(path, database.NAME) if os.path.isdir(path) else path
        ctx = environment.with_settings(self.ctx, flags_of(self))
        try:
            listed = database.parsed(read_input(path, database.MAX_BYTES))
            rewritten = entries.for_clang(ctx, listed, os.path.dirname(os.path.abspath(path)), warn)
            data = database.as_bytes(rewritten)
        except ValueError as error:
            raise Failure(f"{path}: {error}") from error
        write_output(self.output, data)

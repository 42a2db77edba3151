"""Paths such as /usr/local/cuda, which `cushim run --adapt` lends to one build alone."""

from __future__ import annotations

import os

from cushim.argv.parse import Command
from cushim.call.call import Call
from cushim.rules.finding import Edit
from cushim.rules.rule import ADAPT, Findings, Phase, on_call

LEND_PATHS = "lend-paths"
ALIASES = "CUSHIM_ALIASES"  # As run/paths/paths.c reads it.


@on_call(
    LEND_PATHS,
    Phase.PREPARE,
    when=ADAPT,
    cause="the build names a toolkit that does not exist, such as `/usr/local/cuda`",
    repair="points that path to the toolkit for this build alone, and gives dependency files the "
    "toolkit's lasting path",
    lasting_fix="point the build's own CUDA setting to $(cushim toolkit)",
)
def lasting_includes(call: Call, command: Command) -> Findings:
    if not any(word.startswith(("-M", "-Wp,-M", "--generate-dep")) for word in command.words):
        return
    lent = [arg for arg in command.all("-I", "-isystem") if _is_lent(call, arg.value)]
    lasting = {arg: [arg.name, os.path.realpath(arg.value)] for arg in lent}
    if lasting:
        yield Edit(
            "a dependency file must not name a path that exists only for this build",
            replace=lasting,
        )


def _is_lent(call: Call, folder: str) -> bool:
    aliases = (line.partition("\t")[0] for line in call.ctx.get(ALIASES).splitlines())
    return any(f"{folder}/".startswith(f"{path}/") for path in aliases)


def is_lendable(path: str) -> bool:
    """Not a folder as near the root as /usr or /bin, from which a slip would hide too much."""
    is_plain = os.path.isabs(path) and path.isprintable() and path == os.path.normpath(path)
    return is_plain and (path.count("/") > 1 or "cuda" in path)

"""Paths such as /usr/local/cuda, which `cushim run --adapt` lends to one build alone."""

from __future__ import annotations

import os

from cushim.argv.parse import Command
from cushim.call.call import Call
from cushim.rules.finding import Edit
from cushim.rules.rule import ADAPT, Findings, Phase, on_call
from cushim.toolkit.layout import VIEW_MARKER

LEND_PATHS = "lend-paths"
LENDABLE = ("/usr/local/", "/opt/")


@on_call(
    LEND_PATHS,
    Phase.PREPARE,
    when=ADAPT,
    cause="the build names a toolkit that does not exist, such as `/usr/local/cuda`",
    repair="lends that path to the build in a mount namespace, and gives dependency files the "
    "toolkit's lasting path",
    lasting_fix="point the build's own CUDA setting to $(cushim toolkit)",
)
def lasting_includes(call: Call, command: Command) -> Findings:
    if not any(word.startswith(("-M", "-Wp,-M", "--generate-dep")) for word in command.words):
        return
    lent = [arg for arg in command.all("-I", "-isystem") if _is_lent(arg.value)]
    lasting = {arg: [arg.name, os.path.realpath(arg.value)] for arg in lent}
    if lasting:
        yield Edit("a dependency file must not name a path that is only lent", replace=lasting)


def _is_lent(folder: str) -> bool:
    parts = os.path.normpath(folder).split("/")
    on_the_way = ("/".join(parts[:depth]) for depth in range(3, len(parts)))
    is_cushims = any(
        os.path.islink(at) and os.path.exists(f"{at}/{VIEW_MARKER}") for at in on_the_way
    )
    return folder.startswith(LENDABLE) and is_cushims


def is_lendable(path: str) -> bool:
    return f"{os.path.dirname(path)}/" in LENDABLE and os.path.isdir(os.path.dirname(path))

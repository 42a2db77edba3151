"""Getting between a compiler's preprocessor and the rest of it."""

from __future__ import annotations

import os
import sys

from cushim.argv.names import Family
from cushim.argv.nvcc_args import for_tool
from cushim.base.text import shell_words
from cushim.call.call import Call
from cushim.call.nvcc.host import host_of
from cushim.overlay.compat import forms
from cushim.rules.finding import Edit
from cushim.rules.steps.folders import bridge_of
from cushim.toolkit.layout import Toolkit

_IS_EDITED = "CUSHIM_EDITED"


def with_text_edits(call: Call, toolkit: Toolkit, edit: Edit) -> Edit:
    """The same edit of the command, whose preprocessed text now also goes through edits.py."""
    if call.ctx.get(_IS_EDITED):
        return edit
    edit = edit._replace(env={_IS_EDITED: "1"})
    is_nvcc = call.family == Family.NVCC
    host = host_of(call, toolkit) if is_nvcc else None
    if host and host.kind == "clang":
        script, edit = _script(call, edit, os.path.basename(host.path), "driver", host.path)
        named = {arg: ["-ccbin", script] for arg in call.command.all("-ccbin")}
        return edit._replace(replace=named, add=[*edit.add, *(() if named else ("-ccbin", script))])
    if call.family == Family.CLANG:
        script, edit = _script(call, edit, call.name, "driver", call.compiler)
        return edit._replace(tool=script)
    script, edit = _script(call, edit, "edit", "step")
    words = ["-no-integrated-cpp", "-wrapper", script]
    return edit._replace(add=[*edit.add, *(for_tool("-Xcompiler", *words) if is_nvcc else words)])


def _script(call: Call, edit: Edit, name: str, *arguments: str) -> tuple[str, Edit]:
    python = shell_words([sys.executable, "-IS"])
    line = f'exec {python} "${{0%/*}}/edits.py" {shell_words(arguments)} "$@"'
    files = {name: os.fsencode(f"#!/bin/sh\n{line}\n"), "edits.py": forms.read("edits.py")}
    folder, step = bridge_of(call.ctx, files)
    return f"{folder}/{name}", edit._replace(steps=[*edit.steps, step])

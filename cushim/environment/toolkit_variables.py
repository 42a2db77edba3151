"""The variables that tell a build where the toolkit is.

A build's own default yields to any variable, so one is exported only if the user chose the
toolkit, or if the build is seen to need it.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence

from cushim.base.context import Context
from cushim.base.files import find_in, same_file
from cushim.base.folders import without_spaces
from cushim.base.text import shell_word
from cushim.environment.shim_folder import Shims
from cushim.machine import installed
from cushim.machine.python import OWN_WHEELS
from cushim.machine.torch import installed_torch
from cushim.overlay.shims import pinned_root
from cushim.project import build_files
from cushim.settings.load import Settings
from cushim.toolkit.discover import VARIABLES, discovered
from cushim.toolkit.layout import INSTALLER, Toolkit, toolkit_at

ROOT_VARIABLES = VARIABLES[:2]
_PYTHON_TOOLS = r"\b(pip[\d.]*|python[\d.]*|uv|poetry|pdm|hatch|pytest|jupyter)\b"
_MESON_ASKS = r"dependency\(\s*'cuda'"  # It does not look on PATH.


def is_for_python(ctx: Context, command: Sequence[str]) -> bool:
    return bool(re.search(_PYTHON_TOOLS, " ".join(command)) or find_in([ctx.cwd], "setup.py"))


def toolkit_variables(
    ctx: Context, settings: Settings, shims: Shims, is_forced: bool, command: Sequence[str] = ()
) -> Iterator[tuple[str, str]]:
    """A forced toolkit is one that was chosen for this very build, or for this environment."""
    text = build_files.text_of(ctx, command)
    # A build may record its toolkit's path, or search below it. So a toolkit that is whole keeps
    # its own, unless the options of its nvcc are to be changed, or no other use is in sight.
    uses = [use for name in ROOT_VARIABLES for use in build_files.uses(text, name)]
    runs = [use for use in uses if use.endswith("bin")]
    only_runs = runs and all(use in runs or use[0] == "-" for use in uses)
    for_torch = (is_for_python(ctx, command) or not command) and installed_torch(ctx)
    reaches_nvcc = bool(
        settings.arch or settings.adapt or settings.narrow or only_runs or for_torch
    )
    for name in VARIABLES:
        named = toolkit_at(ctx, ctx.get(name)) if ctx.get(name) else None
        is_its_own = named and same_file(ctx.get(name), named.root) and not named.shares_prefix
        wants_shim = reaches_nvcc and name in ROOT_VARIABLES
        if named and is_its_own and named.tool("nvcc") and (wants_shim or not _is_whole(named)):
            yield name, home_of(ctx, shims) if named.is_same(shims.toolkit) else pinned_root(named)
    toolkit = shims.toolkit
    if not toolkit or not settings.offers_nvcc:
        return
    home = toolkit.root if _is_whole(toolkit) and not reaches_nvcc else home_of(ctx, shims)
    # Builds take CUDA_HOME and CUDA_PATH for a promise of nvcc. MLIR also reads CUDA_ROOT.
    offered = {} if any(map(ctx.get, ROOT_VARIABLES)) else {"CUDA_ROOT": home_of(ctx, shims)}
    if toolkit.tool("nvcc"):
        offered = dict.fromkeys(VARIABLES, home)
        offered["CUDACXX"] = f"{without_spaces(ctx, shims.root)}/bin/nvcc"
    is_alone = _stands_alone(ctx, toolkit)
    # These look for CUDA out of our sight, but only in the variables and in /usr/local/cuda.
    # MLIR looks only in the variables.
    is_sought = (
        is_for_python(ctx, command) or re.search(_MESON_ASKS, text) or not toolkit.tool("nvcc")
    )
    is_sought = (is_sought and not os.path.exists("/usr/local/cuda")) or "mlir-" in text
    by_install = settings.origins.get("cuda_path") == installed.ORIGIN
    for name, value in offered.items():
        is_usual = name in ROOT_VARIABLES or len(offered) == 1
        if ctx.get(name):
            wanted = is_forced
        elif settings.cuda_path and (is_usual or (name == "CUDACXX" and not by_install)):
            wanted = True
        else:
            is_needed = build_files.uses(text, name) or (is_usual and is_sought)
            is_open = is_alone or bool(settings.cuda_path)
            wanted = bool(is_needed) and is_open and build_files.leaves_unset(text, name)
        if wanted:
            yield name, value


def home_of(ctx: Context, shims: Shims) -> str:
    """The chosen toolkit, with a shim for its nvcc."""
    return f"{without_spaces(ctx, shims.root)}/cuda"


def _is_whole(toolkit: Toolkit) -> bool:
    return toolkit.layout == INSTALLER and shell_word(toolkit.root) == toolkit.root


def _stands_alone(ctx: Context, toolkit: Toolkit) -> bool:
    """Is there no other toolkit that a build could be using?"""
    others = (
        one for one in discovered(ctx) if one.found.kind not in (OWN_WHEELS, installed.ORIGIN)
    )
    return all(one.is_same(toolkit) or not one.tool("nvcc") for one in others)

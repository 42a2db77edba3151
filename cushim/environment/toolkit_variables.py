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
from cushim.environment.shim_folder import ShimFolder
from cushim.machine import installed
from cushim.machine.python import OWN_WHEELS
from cushim.machine.torch import installed_torch
from cushim.overlay.shims import pinned_root
from cushim.project import build_files
from cushim.settings.load import Level, Settings
from cushim.toolkit.discover import VARIABLES, discovered
from cushim.toolkit.layout import INSTALLER, Toolkit, toolkit_at

ROOT_VARIABLES = VARIABLES[:2]
_PYTHON_TOOLS = r"\b(pip[\d.]*|python[\d.]*|uv|poetry|pdm|hatch|pytest|jupyter)\b"
_MESON_ASKS = r"dependency\(\s*'cuda'"  # It does not look on PATH.


def is_for_python(ctx: Context, command: Sequence[str]) -> bool:
    return bool(re.search(_PYTHON_TOOLS, " ".join(command)) or find_in([ctx.cwd], "setup.py"))


def toolkit_variables(
    ctx: Context, settings: Settings, shims: ShimFolder, command: Sequence[str] = ()
) -> Iterator[tuple[str, str]]:
    text = build_files.text_of(ctx, command)
    reaches_nvcc = _must_reach_nvcc(ctx, settings, command, text)
    for name in VARIABLES:
        named = toolkit_at(ctx, ctx.get(name)) if ctx.get(name) else None
        if not named or named.shares_prefix or not same_file(ctx.get(name), named.root):
            continue
        wants_shim = reaches_nvcc and name in ROOT_VARIABLES
        if named.tool("nvcc") and (wants_shim or not _is_whole(named)):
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
    # No build has a default that leads to a toolkit which cushim fetched.
    is_fetched = toolkit.found.kind == installed.ORIGIN and is_alone and not _names_one(ctx, text)
    is_chosen_for_project = settings.level("cuda", "cuda_path") not in (
        Level.DEFAULT,
        Level.INSTALL,
    )
    is_sought = _is_sought_unseen(ctx, toolkit, command, text)
    for name, value in offered.items():
        is_usual = name in ROOT_VARIABLES or len(offered) == 1
        if ctx.get(name):
            is_wanted = settings.names_toolkit
        elif (is_usual and (settings.names_toolkit or is_fetched)) or (
            name == "CUDACXX" and is_chosen_for_project
        ):
            is_wanted = True
        else:
            is_needed = bool(build_files.uses(text, name)) or (is_usual and is_sought)
            is_clear = is_alone or settings.names_toolkit
            is_wanted = is_needed and is_clear and build_files.leaves_unset(text, name)
        if is_wanted:
            yield name, value


def _must_reach_nvcc(ctx: Context, settings: Settings, command: Sequence[str], text: str) -> bool:
    """A build may record its toolkit's path, or search below it.

    So a whole toolkit keeps its own path, unless the options of its nvcc are to be changed, or the
    build files use the path only to run nvcc and for -I and -L.
    """
    if settings.arch or settings.adapt or settings.narrow:
        return True
    uses = [use for name in ROOT_VARIABLES for use in build_files.uses(text, name)]
    runs = [use for use in uses if use.endswith("bin")]
    if runs and all(use in runs or use.startswith("-") for use in uses):
        return True
    return (is_for_python(ctx, command) or not command) and bool(installed_torch(ctx))


def _is_sought_unseen(ctx: Context, toolkit: Toolkit, command: Sequence[str], text: str) -> bool:
    """Python builds and Meson look in the variables and /usr/local/cuda, MLIR in the first."""
    looks = is_for_python(ctx, command) or re.search(_MESON_ASKS, text) or not toolkit.tool("nvcc")
    return (bool(looks) and not os.path.exists("/usr/local/cuda")) or "mlir-" in text


def _names_one(ctx: Context, text: str) -> bool:
    return any(os.path.isfile(f"{root}/bin/nvcc") for root in build_files.named_roots(text))


def home_of(ctx: Context, shims: ShimFolder) -> str:
    """The chosen toolkit, with a shim for its nvcc."""
    return f"{without_spaces(ctx, shims.root)}/cuda"


def _is_whole(toolkit: Toolkit) -> bool:
    return toolkit.layout == INSTALLER and shell_word(toolkit.root) == toolkit.root


def _stands_alone(ctx: Context, toolkit: Toolkit) -> bool:
    """Is there no other toolkit that a build could be using?"""
    others = (
        other for other in discovered(ctx) if other.found.kind not in (OWN_WHEELS, installed.ORIGIN)
    )
    return all(other.is_same(toolkit) or not other.tool("nvcc") for other in others)

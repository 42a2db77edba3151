"""The variables that `cushim run` and `cushim env` set, and how they are taken back."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence

from cushim.base.actions import PATH_LISTS
from cushim.base.answers import query_tool
from cushim.base.context import UNDO, Context
from cushim.base.files import read_start, short_hash
from cushim.base.folders import make_own_folder
from cushim.base.text import shell_word
from cushim.environment import torch
from cushim.environment.shim_folder import HOST_BIN, ShimFolder
from cushim.environment.toolkit_variables import toolkit_variables
from cushim.machine.python import ENVIRONMENT, active_prefix
from cushim.overlay import tree
from cushim.overlay.shims import pinned_shim
from cushim.planner.cache_key import fingerprint
from cushim.settings import files
from cushim.settings.load import RULE_VARIABLES, SET_BY, VARIABLES, Settings
from cushim.settings.rule_names import ACT_ON_HOST_FAILURES
from cushim.settings.values import InvalidSetting
from cushim.toolkit.discover import OF_THE_RUN

RETRY = "CUSHIM_RETRY"  # A compile that fails may be adapted. The launcher reads no config.
SHIMS = "CUSHIM_SHIMS"
CARRIED = "CUSHIM_CARRIED"  # A folder on PATH, from which a shim learns the run's settings.
HOST_SHIMS = "CUSHIM_HOST_SHIMS"
_ON_PATH = (HOST_SHIMS, SHIMS, CARRIED)
_MPI_WRAPPERS = {"mpicc": "CC", "mpicxx": "CXX", "mpifort": "FC"}
COMPILER_VARIABLES = (
    *("CC", "CXX", "FC", "CUDACXX", "CUDAHOSTCXX", "PYTORCH_NVCC"),
    *(f"{mpi}_{kind}" for mpi in ("OMPI", "MPICH") for kind in _MPI_WRAPPERS.values()),
)
_ALL_VARIABLES = {**VARIABLES, **RULE_VARIABLES}
_ALSO_CARRIED = (
    *("CUSHIM_CONFIG", "CUSHIM_SITE", "CUSHIM_TRACE", "CUSHIM_DEBUG"),
    *(SET_BY, SHIMS, RETRY, files.OBEYED, files.OF_THE_RUN),
)
# ccache splits this at spaces and runs no shell, so the folder's path must come from a variable.
_CCACHE_CHECK = f'sh -c .${{IFS}}"${SHIMS}/.cushim" sh %compiler%'


def for_build(
    own: Context, ctx: Context, settings: Settings, shims: ShimFolder, command: Sequence[str]
) -> Context:
    """`own` has the user's variables, and `ctx` those of the settings too."""
    wanted = {**dict(_compilers(ctx)), SHIMS: shims.for_path(ctx)}
    if shims.hide_nvcc_from_cmake(ctx):
        wanted[HOST_SHIMS] = os.path.join(os.path.dirname(wanted[SHIMS]), HOST_BIN)
    if any(settings.rules.get(name, settings.adapt) for name in ACT_ON_HOST_FAILURES):
        wanted[RETRY] = "1"
    wanted.update(toolkit_variables(ctx, settings, shims, command))
    wanted.update(torch.torch_variables(ctx, settings, shims, command))
    wanted.update(_caches(ctx, settings))
    ctx = ctx.changed(wanted)
    ctx = ctx.changed({CARRIED: _carried(ctx, shims)})
    changed = (name for name in difference(own, ctx) if name != "PATH")
    record = {name: [own.env.get(name), ctx.get(name)] for name in changed}
    path = ":".join([*filter(None, map(ctx.get, _ON_PATH)), ctx.env.get("PATH", os.defpath)])
    return ctx.changed({"PATH": path, UNDO: json.dumps(record)})


def from_settings(ctx: Context, env: Mapping[str, str]) -> dict[str, str]:
    """A list of folders gains these, and any other variable of the user's wins."""
    exports = {}
    for name, value in env.items():
        if name in PATH_LISTS:
            exports[name] = ":".join(dict.fromkeys([*value.split(":"), *ctx.folders_in(name)]))
        elif not ctx.get(name):
            exports[name] = value
    return exports


def _carried(ctx: Context, shims: ShimFolder) -> str:
    """Its name is the hash of the settings, so Bazel, which keys on PATH, sees them change."""
    folders = (f"XDG_{kind}_HOME" for kind in ("CACHE", "CONFIG", "DATA", "STATE"))
    values = {name: ctx.get(name) for name in (*_ALL_VARIABLES.values(), *_ALSO_CARRIED, *folders)}
    values |= {"CUSHIM_HOME": ctx.home, ENVIRONMENT: active_prefix(ctx)}
    values[OF_THE_RUN] = shims.toolkit.root if shims.toolkit else ""
    lines = (
        f'[ "${{{name}-}}" ] || export {name}={shell_word(to)}\n'
        for name, to in values.items()
        if to
    )
    text = os.fsencode("".join(lines))
    folder = f"{make_own_folder(ctx, 'data', '.carried')}/{short_hash(text)}"
    tree.make(folder, {"settings": text})
    return folder


def undone(ctx: Context) -> Context:
    """Without what `for_build` set, but with whatever the user has changed since."""
    changes: dict[str, str | None] = {UNDO: None}
    folders = ctx.get("PATH").split(":")
    try:
        for name, (old, ours) in json.loads(ctx.get(UNDO) or "{}").items():
            if name in _ON_PATH and ours in folders:
                folders.remove(ours)
                changes["PATH"] = ":".join(folders)
            if ctx.env.get(name) == ours:
                changes[name] = old and "".join(old)
    except (ValueError, TypeError, AttributeError) as error:
        raise InvalidSetting(f"{UNDO} is damaged: unset it") from error
    return ctx.changed(changes)


def difference(before: Context, after: Context) -> dict[str, str | None]:
    names = sorted({*before.env, *after.env})
    changed = (name for name in names if after.env.get(name) != before.env.get(name))
    return {name: after.env.get(name) for name in changed}


def _compilers(ctx: Context) -> Iterator[tuple[str, str]]:
    """A compiler that is named by its path would pass the shims by."""
    behind_mpi = dict(_behind_mpi(ctx))
    for name in COMPILER_VARIABLES:
        value = ctx.get(name) or behind_mpi.get(name, "")
        # It may be a command, such as `ccache /opt/gcc/bin/g++ -m64`.
        words = [value] if os.path.isfile(value) else re.split(r"(\s+)", value)
        if (shimmed := [pinned_shim(ctx, word) for word in words]) != words:
            yield name, "".join(shimmed)


def _behind_mpi(ctx: Context) -> Iterator[tuple[str, str]]:
    """The compiler that each MPI wrapper runs, under the wrapper's own variable for it."""
    for name, kind in _MPI_WRAPPERS.items():
        if wrapper := ctx.which(name):
            steering = [ctx.get(f"{mpi}_{kind}") for mpi in ("OMPI", "MPICH")]
            compiler = query_tool(ctx, [wrapper, "-show"], _compiler_shown, steering)
            is_open_mpi = "opal_wrapper" in os.path.realpath(wrapper) or "OMPI_" in read_start(
                wrapper, 1 << 16
            )
            yield f"{'OMPI' if is_open_mpi else 'MPICH'}_{kind}", compiler


def _compiler_shown(output: str) -> str:
    """Only a lone compiler: the variable would also replace any words that follow it."""
    first, second, *_ = [*output.split(), "", ""]
    return first if second[:1] in ("", "-") else ""


def _caches(ctx: Context, settings: Settings) -> Iterator[tuple[str, str]]:
    """In front of a shim, a compiler cache sees neither the real tool nor what cushim adds."""
    if ccache := next(ctx.on_path("ccache"), ""):
        status, check = ctx.run([ccache, "--get-config", "compiler_check"])
        if check.strip() != _CCACHE_CHECK:
            yield "CUSHIM_CCACHE_CHECK", "mtime" if status else check.strip()
            yield "CCACHE_COMPILERCHECK", _CCACHE_CHECK
    if any(ctx.on_path("sccache")):
        name = "SCCACHE_C_CUSTOM_CACHE_BUSTER"
        yield name, ctx.get(name) + short_hash(fingerprint(ctx, settings))

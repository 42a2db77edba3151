"""The variables that `cushim run` and `cushim env` set, and how they are taken back."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator, Sequence

from cushim.base.answers import query_tool
from cushim.base.context import UNDO, Context
from cushim.base.cure import PATH_LISTS
from cushim.base.files import read_start, short_hash
from cushim.base.folders import make_own_folder
from cushim.base.text import shell_word
from cushim.cuda.releases import first_release
from cushim.environment import torch as python_builds
from cushim.environment.shim_folder import HOST_BIN, Shims, make_shims
from cushim.environment.toolkit_variables import toolkit_variables
from cushim.machine import installed
from cushim.machine.gpu import local_gpus
from cushim.machine.python import ENVIRONMENT, active_prefix
from cushim.overlay import tree
from cushim.overlay.shims import pinned_shim
from cushim.planner.cache_key import fingerprint
from cushim.rules import registry
from cushim.settings import project_state
from cushim.settings.flags import Flags, flag_of
from cushim.settings.load import BY_FIX, RULE_VARIABLES, SET_BY, VARIABLES, Settings
from cushim.settings.values import InvalidSetting
from cushim.toolkit import abilities
from cushim.toolkit.discover import OF_THE_RUN
from cushim.toolkit.rank import all_toolkits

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
_ALSO_CARRIED = ("CUSHIM_CONFIG", "CUSHIM_SITE", "CUSHIM_TRACE", SET_BY, SHIMS)
# ccache splits this at spaces and runs no shell, so the folder's path must come from a variable.
_CCACHE_CHECK = f'sh -c .${{IFS}}"${SHIMS}/.cushim" sh %compiler%'


def with_settings(ctx: Context, flags: Flags) -> Context:
    """The user's own variables, with those for the flags and for what `--fix` chose here."""
    # The flags of a `cushim env` or `cushim run` above still hold.
    earlier = {name: ctx.get(name) for name in (*_ALL_VARIABLES.values(), SET_BY)}
    own = undone(ctx)
    given = flags.settings(own)
    kept = own.changed({name: value for name, value in earlier.items() if value != own.get(name)})
    flagged = _setting(kept, given, {key: flag_of(key) for key in given})
    settings = registry.settings(flagged)
    chosen = project_state.choices(ctx).settings.items()
    left = {key: to for key, to in chosen if key in VARIABLES and settings.is_general(own, key)}
    return _setting(flagged, left, dict.fromkeys(left, BY_FIX))


def _setting(ctx: Context, values: dict[str, str], origins: dict[str, str]) -> Context:
    set_by = dict(word.partition("=")[::2] for word in ctx.get(SET_BY).split()) | origins
    changes = {_ALL_VARIABLES[key]: value for key, value in values.items()}
    listed = " ".join(f"{key}={origin}" for key, origin in sorted(set_by.items()))
    return ctx.changed({**changes, SET_BY: listed or None})


def checked_settings(ctx: Context) -> Settings:
    settings = registry.settings(ctx)
    if settings.narrow and not (settings.arch or local_gpus(ctx)):
        raise InvalidSetting(
            "--narrow finds no GPU here to narrow to: name one, as in --arch sm_90"
        )
    for gpu in settings.arch:
        known = (gpu in abilities.gpus(toolkit) for toolkit in all_toolkits(ctx, settings))
        if not first_release(gpu) and not any(known):
            raise InvalidSetting(f"{settings.origins['arch']}: there is no GPU {gpu}")
    return settings


def for_build(ctx: Context, flags: Flags, command: Sequence[str] = ()) -> Context:
    """The same with the variables for a build. Doing so twice changes nothing."""
    own, ctx = undone(ctx), with_settings(ctx, flags)
    settings = checked_settings(ctx)
    origin = settings.origins.get("cuda_path")
    is_forced = origin in (flag_of("cuda_path"), BY_FIX, installed.ORIGIN)
    ctx = ctx.changed(dict(_extra(ctx, {**project_state.choices(ctx).env, **settings.env})))
    shims = make_shims(ctx, settings, is_forced, python_builds.brings_nvcc(ctx, command))
    wanted = {**dict(_compilers(ctx)), SHIMS: shims.for_path(ctx)}
    if shims.hide_nvcc_from_cmake(ctx):
        wanted[HOST_SHIMS] = os.path.join(os.path.dirname(wanted[SHIMS]), HOST_BIN)
    if settings.adapt:  # The launcher reads no config.
        wanted[VARIABLES["adapt"]] = ctx.get(VARIABLES["adapt"]) or "1"
    wanted.update(toolkit_variables(ctx, settings, shims, is_forced, command))
    wanted.update(python_builds.torch_variables(ctx, settings, shims, command))
    wanted.update(_caches(ctx, settings))
    ctx = ctx.changed(wanted)
    ctx = ctx.changed({CARRIED: _carried(ctx, shims)})
    changed = (name for name in difference(own, ctx) if name != "PATH")
    record = {name: [own.env.get(name), ctx.get(name)] for name in changed}
    path = ":".join([*filter(None, map(ctx.get, _ON_PATH)), ctx.env.get("PATH", os.defpath)])
    return ctx.changed({"PATH": path, UNDO: json.dumps(record)})


def _extra(ctx: Context, variables: dict[str, str]) -> Iterator[tuple[str, str]]:
    """A list of folders gains these, and any other variable of the user's wins."""
    for name, value in variables.items():
        if name in PATH_LISTS:
            yield name, ":".join(dict.fromkeys([*value.split(":"), *ctx.folders_in(name)]))
        elif not ctx.get(name):
            yield name, value


def _carried(ctx: Context, shims: Shims) -> str:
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

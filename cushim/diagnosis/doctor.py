"""The checks behind `cushim doctor`."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from cushim.argv.names import Family, family_of
from cushim.base.context import Context
from cushim.base.cure import either
from cushim.base.files import is_compiler_cache, is_shim_folder
from cushim.base.folders import ScratchFolder
from cushim.cuda.releases import driver_for, shortfall
from cushim.diagnosis import catalogue
from cushim.environment.shim_folder import Shims
from cushim.inspection.files import inspect
from cushim.inspection.verdict import Verdict
from cushim.machine.gpu import TargetMachine, target_machine
from cushim.overlay import shim_recipes
from cushim.overlay.shims import OFFERED
from cushim.settings.load import Settings
from cushim.settings.values import InvalidSetting
from cushim.toolkit import abilities, advice
from cushim.toolkit.layout import Toolkit

_KERNEL = """\
#include <math.h>
__global__ void exponentiate(float *x) { *x = expf(*x); }
int main() { exponentiate<<<1, 1>>>(nullptr); }
"""


class Trial(NamedTuple):
    name: str
    bare: bool
    shimmed: bool
    output: str  # Of the shimmed build, if it failed.
    verdicts: Sequence[Verdict] = ()  # On what that built.


def missing_pieces(toolkit: Toolkit) -> list[str]:
    """One line for each package, however many of the pieces it holds."""
    lacking: dict[str, list[str]] = {}
    for piece in abilities.PIECES:
        if not abilities.has(toolkit, piece):
            lacking.setdefault(either(advice.ways_to_get(toolkit, piece)), []).append(piece)
    return [f"{', '.join(pieces)} ({cures})" for cures, pieces in lacking.items()]


def warnings(ctx: Context, settings: Settings, shims: Shims) -> Iterator[str]:
    first = {name: shutil.which(name, path=ctx.get("PATH")) or "" for name in shims.tools}
    passed_by = [name for name, at in first.items() if not is_shim_folder(os.path.dirname(at))]
    cached = [name for name in passed_by if is_compiler_cache(first[name])]
    if len(passed_by) == len(first) and not cached:
        yield "the shims are not first on PATH: use `cushim run`, or `cushim env`"
    elif names := [name for name in passed_by if name not in cached]:
        yield f"the shims are not first on PATH for {', '.join(names)}"
    if "CUSHIM_CCACHE_CHECK" not in ctx.env and (cached or any(ctx.on_path("ccache"))):
        place = f"stands in front of {', '.join(cached)}" if cached else "may be put in front"
        yield (
            f"ccache {place}, as Meson does unasked; outside `cushim run` and `cushim env` "
            "it can then return an object for another GPU or toolkit"
        )
    target = target_machine(ctx, settings.arch, settings.driver)
    if shims.toolkit and (lack := shortfall(abilities.version(shims.toolkit) or (0,), *target)):
        yield lack
    yield from (f"{path} is ignored: a stranger may write to it" for path in settings.distrusted)
    yield from (f"the site's key {key!r} is not known to this cushim" for key in settings.unknown)
    try:
        catalogue.faults_in([*catalogue.own_files(), *catalogue.site_files(ctx)])
    except InvalidSetting as error:
        yield f"a file of diagnoses is passed over: {error}"
    for folder in shim_recipes.dead_folders(ctx):
        yield f"the shims in {folder} were made by a cushim that has moved or gone: delete them"
    if shims.toolkit and (mixture := advice.mixture(shims.toolkit)):
        yield mixture.sentence
    if ctx.is_on("CUSHIM_DISABLE"):
        yield "CUSHIM_DISABLE is set, so the shims change nothing"


def trials(ctx: Context, shims: Shims, target: TargetMachine) -> list[Trial]:
    """Build one kernel with each CUDA compiler, once however many names it has, and all at once."""
    compilers: dict[str, str] = {}
    for name, tool in sorted(shims.tools.items()):
        real = os.path.realpath(ctx.which(name) if is_compiler_cache(tool.path) else tool.path)
        family = family_of(name)
        if family == Family.NVCC or (family == Family.CLANG and "++" in name) or name == "nvc++":
            compilers.setdefault(real, name)

    def tried(name: str) -> Trial:
        tool = shims.tools[name]
        bare = tool.origin != OFFERED and not _build(ctx, tool.path, target)[0]
        status, output, verdicts = _build(ctx, f"{shims.bin}/{name}", target)
        return Trial(name, bare, not status, output if status else "", verdicts)

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return list(pool.map(tried, compilers.values()))


def verdict(done: Sequence[Trial], target: TargetMachine) -> str:
    """Can this machine build, and will that run?"""
    built = sorted((one for one in done if one.shimmed), key=lambda one: one.name != "nvcc")
    if not built:
        why = "no compiler here builds a kernel" if done else "it has no CUDA compiler"
        return f"This machine cannot build CUDA code: {why}. Run `cushim install`."
    builds = f"This machine can build CUDA code, with {', '.join(one.name for one in built)}."
    if not target.gpus:
        return f"{builds} It has no GPU, so name the one that will run the code with --arch."
    if failing := [one for one in built[0].verdicts if not one.is_good]:
        return f"{builds} That will not run on {failing[0].gpu}: {failing[0].reason}."
    driver = f" with {driver_for(target.driver)}" if target.driver else ""
    return f"{builds} That will run on {', '.join(target.gpus)}{driver}."


def _build(ctx: Context, compiler: str, target: TargetMachine) -> tuple[int, str, list[Verdict]]:
    with ScratchFolder(ctx) as scratch:
        with open(f"{scratch}/kernel.cu", "w", encoding="utf-8") as file:
            file.write(_KERNEL)
        argv = [compiler, f"{scratch}/kernel.cu", "-o", f"{scratch}/app"]
        # The user's log is for the user's builds.
        quiet = {"CUSHIM_LOG": os.devnull, "CUSHIM_DRY_RUN": "0"}
        quiet["CUSHIM_DISABLE"] = ctx.get("CUSHIM_DISABLE")
        status, output = ctx.run(argv, quiet, timeout=600)
        reports = () if status else inspect(ctx, argv[-1], target)
        return status, output, [one for report in reports for one in report.verdicts]

"""The checks behind `cushim doctor`."""

from __future__ import annotations

import contextlib
import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from cushim.argv.names import Family, family_of
from cushim.base.context import Context
from cushim.base.cure import either
from cushim.base.files import is_compiler_cache, is_shim_folder
from cushim.base.folders import ScratchFolder
from cushim.cuda.releases import driver_for, shortfall
from cushim.diagnosis import catalogue
from cushim.environment.plan import BuildPlan
from cushim.inspection.files import inspect
from cushim.inspection.verdict import Verdict
from cushim.machine.gpu import TargetMachine
from cushim.overlay.shims import OFFERED
from cushim.settings.values import InvalidSetting
from cushim.toolkit import abilities, advice
from cushim.toolkit.layout import Toolkit

_KERNEL = """\
#include <math.h>
__global__ void exponentiate(float *x) { *x = expf(*x); }
int main() { exponentiate<<<1, 1>>>(nullptr); }
"""


class KernelBuild(NamedTuple):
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


def fault_of_the_shims(plan: BuildPlan) -> str:
    """A shim whose Python fails runs the compiler as typed, so a build does not show that."""
    name = next((name for name in ("gcc", "cc", "g++", *plan.tools) if name in plan.tools), "")
    if not name or plan.ctx.is_on("CUSHIM_DISABLE"):
        return ""
    with ScratchFolder(plan.ctx) as scratch, _environment(plan.ctx):
        variables = {"CUSHIM_LOG": f"{scratch}/log", "CUSHIM_TRACE": "1", "CUSHIM_DEBUG": "1"}
        _, output = _run([f"{plan.shims.bin}/{name}", "--version"], variables)
        if os.path.exists(f"{scratch}/log") and "Traceback" not in output:
            return ""
    errors = [line for line in output.splitlines() if "Error" in line or "not found" in line]
    why = errors[-1] if errors else "no Python runs"
    return f"The shims cannot start cushim, so they change nothing: {why}"


def warnings(plan: BuildPlan) -> Iterator[str]:
    ctx, settings, shims = plan.given, plan.settings, plan.shims
    first = {name: shutil.which(name, path=ctx.get("PATH")) or "" for name in shims.tools}
    passed_by = [name for name, path in first.items() if not is_shim_folder(os.path.dirname(path))]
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
    if shims.toolkit and (
        lack := shortfall(abilities.version(shims.toolkit) or (0,), *plan.target)
    ):
        yield lack
    yield from settings.ignored
    try:
        catalogue.faults_in([*catalogue.own_files(), *catalogue.site_files(ctx)])
    except InvalidSetting as error:
        yield f"a file of diagnoses is passed over: {error}"
    if shims.toolkit and (mixture := advice.mixture(shims.toolkit)):
        yield mixture.sentence
    if ctx.is_on("CUSHIM_DISABLE"):
        yield "CUSHIM_DISABLE is set, so the shims change nothing"


def trials(plan: BuildPlan) -> list[KernelBuild]:
    """Build one kernel with each CUDA compiler, once however many names it has, and all at once."""
    ctx, shims, target = plan.exported, plan.shims, plan.target
    compilers: dict[str, str] = {}
    for name, tool in sorted(shims.tools.items()):
        real = os.path.realpath(ctx.which(name) if is_compiler_cache(tool.path) else tool.path)
        family = family_of(name)
        if family == Family.NVCC or (family == Family.CLANG and "++" in name) or name == "nvc++":
            compilers.setdefault(real, name)

    def tried(name: str) -> KernelBuild:
        tool = shims.tools[name]
        bare = tool.origin != OFFERED and not _build(ctx, tool.path, target)[0]
        status, output, verdicts = _build(ctx, f"{shims.bin}/{name}", target)
        return KernelBuild(name, bare, not status, output if status else "", verdicts)

    with _environment(ctx), ThreadPoolExecutor(os.cpu_count()) as pool:
        return list(pool.map(tried, compilers.values()))


def verdict(done: Sequence[KernelBuild], target: TargetMachine) -> str:
    """Can this machine build, and will that run?"""
    built = sorted(
        (trial for trial in done if trial.shimmed), key=lambda trial: trial.name != "nvcc"
    )
    if not built:
        why = "no compiler here builds a kernel" if done else "it has no CUDA compiler"
        return f"This machine cannot build CUDA code: {why}. Run `cushim install`."
    builds = f"This machine can build CUDA code, with {', '.join(trial.name for trial in built)}."
    if not target.gpus:
        return f"{builds} It has no GPU, so name the one that will run the code with --arch."
    if failing := [found for found in built[0].verdicts if not found.is_good]:
        return f"{builds} That will not run on {failing[0].gpu}: {failing[0].reason}."
    driver = f" with {driver_for(target.driver)}" if target.driver else ""
    return f"{builds} That will run on {', '.join(target.gpus)}{driver}."


def _build(ctx: Context, compiler: str, target: TargetMachine) -> tuple[int, str, list[Verdict]]:
    with ScratchFolder(ctx) as scratch:
        with open(f"{scratch}/kernel.cu", "w", encoding="utf-8") as file:
            file.write(_KERNEL)
        argv = [compiler, f"{scratch}/kernel.cu", "-o", f"{scratch}/app"]
        # The user's log is for the user's builds.
        status, output = _run(argv, {"CUSHIM_LOG": os.devnull, "CUSHIM_DRY_RUN": "0"})
        reports = () if status else inspect(ctx, argv[-1], target)
        return status, output, [found for report in reports for found in report.verdicts]


@contextlib.contextmanager
def _environment(ctx: Context) -> Iterator[None]:
    from plumbum import local

    with local.env():
        local.env.clear()
        local.env.update(ctx.env)
        yield


def _run(argv: Sequence[str], variables: Mapping[str, str]) -> tuple[int, str]:
    from plumbum import ProcessTimedOut, local

    command = local[os.path.abspath(argv[0])][argv[1:]].with_env(**variables)
    try:
        status, printed, complaint = command.run(retcode=None, timeout=600)
    except (OSError, ProcessTimedOut) as error:
        return -1, str(error)
    return status, printed + complaint

"""Kernels that cannot run: which file holds them, and the cure. The driver logs them too."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from cushim.base.context import Context
from cushim.base.cure import REBUILD, RERUN, Cure, adapting, problem
from cushim.base.files import read_start
from cushim.cuda import releases
from cushim.cuda.gpus import DRIVER_TOO_OLD
from cushim.diagnosis.fault import Diagnosis, diagnosis_of
from cushim.inspection.files import inspect
from cushim.inspection.verdict import NOT_LOADED, Report, Verdict, demangled
from cushim.machine.gpu import TargetMachine, target_machine
from cushim.machine.torch import installed_torch
from cushim.settings.load import Settings
from cushim.toolkit import advice

if TYPE_CHECKING:
    from cushim.diagnosis.failed_build import FailedBuild

_ANOTHER_WHEEL = (
    "install a PyTorch wheel that is built for this GPU: a newer one for a new GPU, and one for "
    "CUDA 12.6 for a GPU before sm_75"
)
PREBUILT_TORCH = problem(
    "PyTorch, or an extension of it, holds no code for the GPU that it ran on",
    _ANOTHER_WHEEL,
    "for an extension, build it again with TORCH_CUDA_ARCH_LIST set to this GPU",
)
_OF_THE_OUTPUT = ("no-kernel-image", "driver-too-old", "torch-lacks-the-gpu")
_MAX_FILES = 50


def cures_for(
    ctx: Context,
    settings: Settings,
    report: Report,
    verdict: Verdict,
    driver: releases.Version,
    was_built: bool,
) -> list[Cure]:
    """`was_built` is for a file of this very build, which `--fix` can make again."""
    gpu = verdict.gpu
    if verdict.fault == NOT_LOADED:
        relink = Cure("link it again with an RPATH", RERUN, ["--adapt"], safe=False)
        return [Cure("put that library's folder in LD_LIBRARY_PATH"), relink]
    if re.search(r"(^|/)torch/lib/", report.name):
        other = "install a PyTorch wheel for the CUDA that the driver serves"
        return [Cure(other if verdict.fault == DRIVER_TOO_OLD else _ANOTHER_WHEEL)]
    is_too_new = () < driver[:1] < report.release[:1]
    settings = settings._replace(arch=(gpu,) if gpu else (), driver=driver)
    if is_too_new:
        cure = advice.another_toolkit(ctx, settings, (), driver, settings.arch)
    elif report.release and not releases.builds_for(report.release, gpu):
        cure = advice.toolkit_for_gpu(ctx, settings, gpu) or Cure("build it with a newer toolkit")
    elif was_built:
        cure = adapting(f"build it again, with code for {gpu} too")
    else:
        cure = Cure(
            f"build it again from clean, with code for {gpu} too", RERUN, ["--adapt", "--arch", gpu]
        )
    cures = [cure._replace(safe=cure.safe and was_built)]
    if re.search(r"\.whl/|/(site|dist)-packages/", report.name):
        cures.insert(0, Cure("install a build of that package that serves this GPU and driver"))
    elif was_built and settings.adapt:
        cures.append(Cure("have it built again", REBUILD))
    return [*cures, *[Cure("update the driver")] * (verdict.fault == DRIVER_TOO_OLD)]


def unfit_files(
    ctx: Context, settings: Settings, paths: Sequence[str], target: TargetMachine, was_built: bool
) -> Iterator[Diagnosis]:
    for report in (one for path in paths for one in inspect(ctx, path, target)):
        for verdict in report.verdicts:
            if not verdict.is_good and verdict.fault != NOT_LOADED:
                name = (
                    os.path.relpath(report.name) if report.name.startswith(ctx.cwd) else report.name
                )
                driver = f" with {releases.driver_for(target.driver)}" if target.driver else ""
                kernels = (
                    f"; {verdict.kernels[0][:80]} is among those kernels" if verdict.kernels else ""
                )
                cause = f"{name} cannot run {verdict.where}{driver}: {verdict.reason}{kernels}"
                cures = cures_for(ctx, settings, report, verdict, target.driver, was_built)
                yield Diagnosis("code-for-another-gpu", cause, cures)


def in_the_command(build: FailedBuild) -> Diagnosis | None:
    """Among the files that this run linked or named, and PyTorch's if it ran Python."""
    if not build.command:
        return None
    ctx, target = build.ctx, target_machine(build.ctx, (), ())
    linked = [call.path for call in build.calls if call.links and not call.probe and call.path]
    words = re.findall(r"[\w./+-]+", " ".join(build.command))
    named = [shutil.which(build.command[0], path=ctx.get("PATH")) or "", *words]
    torch = installed_torch(ctx) if build.mentions(r"\btorch\b|\bpython") else None
    named += [f"{torch.folder}/lib/libtorch_cuda.so"] if torch else []
    for paths, was_built in ((linked, True), (named, False)):
        files = [at for at in dict.fromkeys(paths) if read_start(at, 4) == "\x7fELF"][:_MAX_FILES]
        if found := next(unfit_files(ctx, build.settings, files, target, was_built), None):
            return found
    return None


def from_driver_log(
    build: FailedBuild, lines: Sequence[str], causes: Sequence[Diagnosis]
) -> Iterator[Diagnosis]:
    text = "\n".join(lines)
    kernel = re.search(r"Kernel \((\S+)\) cannot be found.*", text)
    unloaded = ("Returning" in text and kernel) or re.search(r"Returning (209|222) .*", text)
    if unloaded and not any(found.name in _OF_THE_OUTPUT for found in causes):
        what = f"the kernel {demangled(kernel[1])}" if kernel else "a kernel"
        exact = in_the_command(build)
        cause = f"the driver could not load {what}, so it did not run"
        cause += f"; {exact.cause}" if exact else ""
        cures = (
            exact.cures
            if exact
            else [Cure("find the file that lacks this GPU, with `cushim inspect`")]
        )
        yield Diagnosis("kernel-not-loaded", cause, cures, unloaded[0])
    elif not unloaded and (refused := re.search(r"Returning \d+ \((\w+)\) from cuLaunch.*", text)):
        why = re.search(r"(?m)^(One or more of|Requested dynamic).*", text)
        cause = f"the driver refused to launch a kernel ({refused[1]}), so it did not run"
        cure = "correct the launch's sizes" if why else "check cudaGetLastError after each launch"
        yield diagnosis_of("launch-refused", problem(cause, cure), (why or refused)[0])

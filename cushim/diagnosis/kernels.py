"""Kernels that cannot run: which file holds them, and the cure. The driver logs them too."""

from __future__ import annotations

import re
import shutil
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from cushim.base.actions import Set
from cushim.base.context import Context
from cushim.base.cure import (
    Cure,
    Problem,
    adapting,
    problem,
)
from cushim.base.files import is_elf
from cushim.cuda import releases
from cushim.cuda.gpus import DRIVER_TOO_OLD
from cushim.diagnosis.fault import Diagnosis
from cushim.inspection.files import inspect
from cushim.inspection.verdict import NOT_LOADED, PARTLY, Report, Verdict, cannot_run, demangled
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
        relink = adapting("link it again with an RPATH").for_a_person()
        return [Cure("put that library's folder in LD_LIBRARY_PATH"), relink]
    if re.search(r"(^|/)torch/lib/", report.name):
        other = "install a PyTorch wheel for the CUDA that the driver supports"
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
        flags = Set((("adapt", "1"), ("arch", gpu)), is_safe=False)
        cure = Cure(f"build it again from clean, with code for {gpu} too", flags)
    cures = [cure if was_built else cure.for_a_person()]
    if re.search(r"\.whl/|/(site|dist)-packages/", report.name):
        cures.insert(0, Cure("install a build of that package for this GPU and driver"))
    if verdict.fault == DRIVER_TOO_OLD:
        cures.append(Cure("update the driver"))
    return cures


def unfit_files(
    ctx: Context,
    settings: Settings,
    paths: Sequence[str],
    target: TargetMachine,
    was_built: bool,
    own: tuple[str, ...] = ("",),
) -> Iterator[tuple[str, Problem]]:
    """Each file that cannot run there, with the reason.

    One that runs partly counts only if its path starts with one of `own`: another's library may
    choose among its kernels.
    """
    for report in (report for path in paths for report in inspect(ctx, path, target)):
        for verdict in report.verdicts:
            if verdict.is_for_want_of_code and (
                verdict.kind != PARTLY or report.name.startswith(own)
            ):
                cures = cures_for(ctx, settings, report, verdict, target.driver, was_built)
                yield (
                    report.name,
                    Problem(cannot_run(ctx.cwd, report, verdict, target.driver), cures),
                )


def in_the_command(build: FailedBuild) -> Problem | None:
    """Among the files that this run linked or named, and PyTorch's if it ran Python."""
    if not build.command:
        return None
    ctx, target = build.ctx, target_machine(build.ctx, (), ())
    linked = [
        path for call in build.calls if call.links and not call.probe for path in call.outputs
    ]
    words = re.findall(r"[\w./+-]+", " ".join(build.command))
    named = [shutil.which(build.command[0], path=ctx.get("PATH")) or "", *words]
    torch = installed_torch(ctx) if build.mentions(r"\btorch\b|\bpython") else None
    named += [f"{torch.folder}/lib/libtorch_cuda.so"] if torch else []
    for paths, was_built in ((linked, True), (named, False)):
        files = [path for path in dict.fromkeys(paths) if is_elf(path)]
        if unfit := next(
            unfit_files(ctx, build.settings, files[:_MAX_FILES], target, was_built), None
        ):
            return unfit[1]
    return None


def from_driver_log(
    build: FailedBuild, lines: Sequence[str], causes: Sequence[Diagnosis]
) -> Iterator[tuple[str, Problem, str]]:
    """The name of each fault, with what it comes to and the line that shows it."""
    text = "\n".join(lines)
    kernel = re.search(r"Kernel \((\S+)\) cannot be found.*", text)
    unloaded = ("Returning" in text and kernel) or re.search(r"Returning (209|222) .*", text)
    if unloaded and not any(found.name in _OF_THE_OUTPUT for found in causes):
        what = f"the kernel {demangled(kernel[1])}" if kernel else "a kernel"
        cause = f"the driver could not load {what}, so it did not run"
        exact = in_the_command(build)
        said = Problem(f"{cause}; {exact.cause}", exact.cures) if exact else Problem(cause)
        yield "kernel-not-loaded", said, unloaded[0]
    elif not unloaded and (refused := re.search(r"Returning \d+ \((\w+)\) from cuLaunch.*", text)):
        why = re.search(r"(?m)^(One or more of|Requested dynamic).*", text)
        cause = f"the driver refused to launch a kernel ({refused[1]}), so it did not run"
        said = problem(cause, "correct the launch's sizes" if why else None)
        yield "launch-refused", said, (why or refused)[0]

"""Before the first run: a toolkit, if there is none and the project shows a sign of CUDA."""

from __future__ import annotations

import os
import re
import sys

from cushim.base.actions import Install
from cushim.base.cure import Cure
from cushim.base.text import dotted
from cushim.cuda.releases import INSTALLABLE, can_serve
from cushim.environment.plan import BuildPlan
from cushim.environment.torch import brings_nvcc, is_built_on_torch, without_isolation
from cushim.install.errors import InstallError
from cushim.install.plan import plan_install
from cushim.machine.torch import installed_torch
from cushim.project import build_files
from cushim.project.folder import has_cuda_source
from cushim.project.needs import components_used, needs_warps_in_step
from cushim.project.texts import build_texts
from cushim.run.fix.cures import install, is_open
from cushim.settings.load import Level
from cushim.settings.values import InvalidSetting

_CUDA_NAMES = r"(?i)(?<![a-z])(?:cuda(?!\w*(?::bool)?=(?:off|0|no|false)\b)|nvcc)|\.cu\b"
_KEEPS_OLD_WARPS = (12,)
_MORE_BUILD_FILES = r"CMakeLists\.txt|.*\.cmake|configure(\.ac)?|pyproject\.toml|BUILD(\.bazel)?"


def needed_first(plan: BuildPlan) -> Cure | None:
    settings = plan.settings
    try:
        toolkit = plan.toolkit
    except InvalidSetting as error:
        if not any(isinstance(cure.action, Install) for cure in error.problem.cures):
            raise
        return Cure(f"install CUDA {dotted(settings.cuda)}", Install((), (), True))
    if not settings.downloads:
        return None
    has_nvcc = bool(toolkit and toolkit.tool("nvcc"))
    if settings.components and plan_install(plan.ctx, settings, (), (), in_use=toolkit).fetches:
        return Cure("install what the project names", Install((), (), True))
    if has_nvcc or _brings_its_own(plan) or not shows_cuda(plan):
        return None
    # Only for a first toolkit: with one that is here, the build may pass as it is.
    used = [] if settings.components else components_used(plan.project, plan.command)
    release = _KEEPS_OLD_WARPS if not settings.components and _needs_old_warps(plan) else ()
    text = " with ".join(filter(None, ["install a toolkit", ", ".join(used)]))
    return Cure(text, Install(release, ("nvcc", *used) if used else (), True))


def _needs_old_warps(plan: BuildPlan) -> bool:
    if plan.toolkit or installed_torch(plan.ctx) or plan.project in (plan.ctx.home, "/"):
        return False  # Their wheels decide the release.
    newest = max(row.version for row in INSTALLABLE if row.version[:1] == _KEEPS_OLD_WARPS)
    build = build_files.text_of(plan.ctx, plan.command)
    return can_serve(newest, *plan.target) and needs_warps_in_step(plan.project, build)


def for_this_process(plan: BuildPlan) -> None:
    """What `cushim.activate(install=True)` fetches."""
    settings = plan.settings
    if not (settings.cuda or settings.components) and plan.toolkit and plan.toolkit.tool("nvcc"):
        return
    try:
        install(plan, [Install((), (), True)], None, lambda line: print(line, file=sys.stderr))
    except InstallError as error:
        raise RuntimeError(str(error)) from None


def sight_of_torch(plan: BuildPlan) -> Cure | None:
    """Known before the run, since isolation may fetch gigabytes and then build the wrong module."""
    if not is_built_on_torch(plan.project) or not installed_torch(plan.ctx):
        return None
    typed = " ".join(plan.command)
    is_isolated = re.search(r"\b(pip[\d.]*|uv|develop)\b", typed) and "--no-build-isol" not in typed
    cure = without_isolation(plan.command)
    return cure if is_isolated and cure.action and is_open(plan, cure.action) else None


def shows_cuda(plan: BuildPlan) -> bool:
    """A GPU that is named for this project, CUDA's name in its build, or a CUDA source."""
    if plan.settings.level("arch") >= Level.FIX:
        return True
    texts = [
        build_files.text_of(plan.ctx, plan.command),
        *build_texts(plan.project, _MORE_BUILD_FILES),
    ]
    uncommented = (re.sub(r"(?m)^\s*#.*", "", text) for text in texts)
    return any(re.search(_CUDA_NAMES, text) for text in uncommented) or has_cuda_source(
        plan.ctx, plan.project
    )


def _brings_its_own(plan: BuildPlan) -> bool:
    roots = build_files.named_roots(build_files.text_of(plan.ctx, plan.command))
    is_named = any(os.path.isfile(f"{root}/bin/nvcc") for root in roots)
    return is_named or brings_nvcc(plan.ctx, plan.command)

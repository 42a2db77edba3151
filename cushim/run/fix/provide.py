"""Before the first run: a toolkit, if there is none and the project shows a sign of CUDA."""

from __future__ import annotations

import os
import re

from cushim.base.actions import Install
from cushim.base.cure import Cure
from cushim.base.text import dotted
from cushim.environment.plan import BuildPlan
from cushim.environment.torch import brings_nvcc
from cushim.install.plan import plan_install
from cushim.project import build_files
from cushim.project.texts import build_texts
from cushim.settings.load import Level
from cushim.settings.values import InvalidSetting

_CUDA_NAMES = r"(?i)(?<![a-z])(?:cuda(?!\w*(?::bool)?=(?:off|0|no|false)\b)|nvcc)|\.cu\b"
_MORE_BUILD_FILES = r"CMakeLists\.txt|.*\.cmake|configure(\.ac)?|pyproject\.toml|BUILD(\.bazel)?"
_MAX_FILES = 20_000


def needed_first(plan: BuildPlan) -> Cure | None:
    settings = plan.settings
    try:
        toolkit = plan.toolkit
    except InvalidSetting as error:
        if not any(isinstance(cure.action, Install) for cure in error.problem.cures):
            raise
        return Cure(f"install CUDA {dotted(settings.cuda)}", Install(settings.cuda, (), True))
    if not settings.downloads:
        return None
    has_nvcc = bool(toolkit and toolkit.tool("nvcc"))
    if settings.components and plan_install(plan.ctx, settings, (), (), in_use=toolkit).fetches:
        return Cure("install what the project names", Install((), (), True))
    if has_nvcc or _brings_its_own(plan) or not shows_cuda(plan):
        return None
    return Cure("install a toolkit", Install((), (), True))


def shows_cuda(plan: BuildPlan) -> bool:
    """A GPU that is named for this project, CUDA's name in its build, or a CUDA source."""
    if plan.settings.level("arch") >= Level.FIX:
        return True
    texts = [
        build_files.text_of(plan.ctx, plan.command),
        *build_texts(plan.project, _MORE_BUILD_FILES),
    ]
    uncommented = (re.sub(r"(?m)^\s*#.*", "", text) for text in texts)
    return any(re.search(_CUDA_NAMES, text) for text in uncommented) or _has_cuda_source(plan)


def _brings_its_own(plan: BuildPlan) -> bool:
    roots = build_files.named_roots(build_files.text_of(plan.ctx, plan.command))
    is_named = any(os.path.isfile(f"{root}/bin/nvcc") for root in roots)
    return is_named or brings_nvcc(plan.ctx, plan.command)


def _has_cuda_source(plan: BuildPlan) -> bool:
    if plan.project in (plan.ctx.home, "/"):  # What lies below these is no one project.
        return False
    seen = 0
    for parent, folders, files in os.walk(plan.project):
        is_environment = "pyvenv.cfg" in files or "conda-meta" in folders
        folders[:] = [] if is_environment else [name for name in folders if name[0] != "."]
        if any(name.endswith(".cu") for name in files) and "CMakeFiles" not in parent:
            return True
        if (seen := seen + len(files)) > _MAX_FILES:
            break
    return False

"""Which families of rules a call meets, in order. A call loads only those."""

from __future__ import annotations

import sys

from cushim.argv.dialects import DEVICE_LINK, FOR_NVCC, LINK, QUERY
from cushim.argv.names import Family
from cushim.base.fast_stdlib import Iterator
from cushim.call.call import Call, once
from cushim.call.front_ends import job_of
from cushim.call.job import FrontEnd
from cushim.cuda.markers import NVCC_TEMPORARY
from cushim.rules.rule import Rule

FAMILIES = {
    "clang_toolkit": "clang's toolkit",
    "bridges": "An older clang with a newer toolkit or libstdc++",
    "gpu_lists": "Lists of GPUs",
    "gpu_changes": "Changing the GPUs of a build",
    "clang_cuda": "CUDA with clang",
    "clang_options": "nvcc's options given to clang",
    "nvptx": "LLVM IR and the nvptx target",
    "sycl": "SYCL",
    "openmp": "OpenMP offload",
    "nvcc_setup": "nvcc's installation",
    "nvcc_host": "nvcc's host compiler and system headers",
    "nvcc_options": "nvcc's options",
    "nvcc_links": "nvcc's links",
    "inside_nvcc": "An nvcc that is named by its path",
    "headers": "Headers",
    "old_sources": "Sources written for an older CUDA, cuDNN or PyTorch",
    "known_failures": "Faults of the compilers themselves",
    "warps": "Code from before sm_70",
    "python_builds": "Python builds",
    "path_aliases": "Paths that do not exist",
    "pgi_options": "PGI and HPC SDK options",
    "pgi_links": "PGI and HPC SDK links",
    "link_faults": "Links that cannot be repaired",
    "device_links": "Device links",
    "runtimes": "Runtime libraries",
    "libraries": "CUDA libraries",
    "run_paths": "Run paths (RPATH)",
    "cmake": "CMake",
}
_FOR_CLANG_JOB = {
    FrontEnd.CLANG_CUDA: "clang_cuda",
    FrontEnd.NVPTX: "nvptx",
    FrontEnd.SYCL: "sycl",
    FrontEnd.OPENMP: "openmp",
}
_FOR_COMPILER = {
    Family.NVCC: ("nvcc_host", "gpu_lists", "nvcc_options"),
    Family.PGI: ("pgi_options",),
}
_FOR_LINK = {Family.NVCC: ("nvcc_links", "link_faults"), Family.PGI: ("pgi_links",)}
_FOR_HOST_LINK = ("link_faults", "device_links", "runtimes")
_LOADED: dict[str, list[Rule]] = {}


def rules_of(family: str) -> list[Rule]:
    if family not in _LOADED:
        name = f"cushim.rules.{family}"
        __import__(name)
        members = vars(sys.modules[name]).values()
        _LOADED[family] = [value for value in members if isinstance(value, Rule)]
    return _LOADED[family]


def every_record() -> list[Rule]:
    return [rule for family in FAMILIES for rule in rules_of(family)]


def every_rule() -> list[Rule]:
    """A rule that acts in several places has a record for each. This gives the first of each."""
    rules: dict[str, Rule] = {}
    for rule in every_record():
        rules.setdefault(rule.name, rule)
    return list(rules.values())


def names() -> list[str]:
    return [rule.name for rule in every_rule()]


def applicable(call: Call, phase: int) -> Iterator[Rule]:
    rules = (rule for family in _families(call) for rule in rules_of(family))
    return (rule for rule in rules if rule.phase == phase)


@once
def _families(call: Call) -> list[str]:
    if call.family == Family.CMAKE:
        return ["cmake"]
    mode, job = call.command.mode, job_of(call)
    families = list(_FOR_COMPILER.get(call.family, ()) if mode != QUERY else ())
    if call.family == Family.NVCC:
        families = ["nvcc_setup", *families]
    elif job:
        families += ["clang_toolkit", "gpu_lists", "bridges", _FOR_CLANG_JOB[job.kind]]
    elif call.ctx.get("_NVVM_BRANCH_") or NVCC_TEMPORARY in "".join(call.argv[-1:]):
        families += ["inside_nvcc"]
    if call.family == Family.CLANG and call.command.having(FOR_NVCC):
        families += ["clang_options"]
    if call.command.sources and call.family != Family.PGI:
        families += ["headers"]
    if mode != QUERY and call.family != Family.PGI and _is_asked_for_more(call):
        if call.command.sources:
            families += ["old_sources", "known_failures", "path_aliases"]
        if job:
            families += ["gpu_changes", "warps"]
    if mode == LINK and not (job and job.kind == FrontEnd.NVPTX):
        families += [*_FOR_LINK.get(call.family, _FOR_HOST_LINK), "libraries", "run_paths"]
    elif mode == DEVICE_LINK:
        families += ["nvcc_links"]
    return families


def _is_asked_for_more(call: Call) -> bool:
    settings = call.settings
    return settings.adapt or settings.narrow or any(settings.rules.values())

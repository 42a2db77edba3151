"""Checks of what a compiler says of a source."""

from __future__ import annotations

import re
from re import Match

from cushim.base.cure import Problem, adapting, exporting, problem
from cushim.base.text import dotted, numbers_in
from cushim.call.nvcc.host import identify
from cushim.cuda import implied, releases
from cushim.cuda.components import component_of
from cushim.cuda.features import first_gpu_for
from cushim.cuda.gpus import number, other_name, parse_gpu
from cushim.cuda.names import history
from cushim.diagnosis.failed_build import FailedBuild
from cushim.diagnosis.fault import AS_RECORDED
from cushim.diagnosis.output.evidence import line_of
from cushim.machine.gpu import target_machine
from cushim.overlay.compat.forms import port_of
from cushim.toolkit import abilities
from cushim.toolkit.wheels import with_wheels

_CCBIN = r"(?:-ccbin|--compiler-bindir)[= ](\S+)"
_CLANG_DEFAULTS = ("sm_20", "sm_35", "sm_50", "sm_52")
# Instructions that only some GPUs have, by a part of their names, with the first such GPU.
_ONLY_FOR = {"wgmma": "90a", "setmaxnreg": "90a", "tensormap.replace": "90a", "tcgen05": "100a"}
_ONLY_FOR |= dict.fromkeys(("e2m1", "e2m3", "e3m2", "ue8m0"), "100a") | {"block_scale": "120a"}
_KNOWN_OF_CCCL = r"cuda/(std/.+|atomic|barrier|pipeline)|cub/.+\.cuh|thrust/.+\.h"


def name_of_another_release(build: FailedBuild, match: Match[str]) -> Problem | None:
    word = next(filter(None, match.groups()))
    space = re.search(r"""["' ](cub|thrust|cuda)(?:::\w+_NS|::__\d)?(?:["']|::\w+$)""", match[0])
    name = f"{space[1]}::{word}" if space else word
    event, release = history().get(name, ("", ()))
    if event == "added" and build.release < release:
        cause = f"{build.label} is too old for this source: it lacks {name}"
        return problem(f"{cause}, which CUDA {dotted(release)} has", build.another_toolkit(release))
    is_field = "DeviceProp" in match[0]
    is_cudas = is_field or name.startswith(("cu", "CU", "thrust", "texture_fetch", "surface_func"))
    if event != "removed" or () < build.release < release or not is_cudas:
        return None
    port = port_of(name)
    in_cccl = "use what CCCL has in its place, mostly in cuda::std or cuda::"
    by_hand = port or (in_cccl if re.match("cub|thrust", name) else "change the source")
    last = (release[0], release[1] - 1) if release[1] else (release[0] - 1,)
    return problem(
        f"CUDA {dotted(release).removesuffix('.0')} removed {name}",
        adapting("let cushim restore it") if port else None,
        build.another_toolkit((12,), last),
        by_hand,
    )


def missing_header(build: FailedBuild, match: Match[str]) -> Problem | None:
    header = next(filter(None, match.groups()))
    component = component_of(header)
    is_cccl = header.startswith(("cuda/", "cub/", "thrust/"))
    is_unmistakable = header.startswith(("cu", "nv", "npp", "nccl", "thrust/")) and not is_cccl
    is_unmistakable = is_unmistakable or bool(re.fullmatch(_KNOWN_OF_CCCL, header))
    if "__clang_cuda" in line_of(match) or not (is_unmistakable or build.involves_gpu):
        return None  # clang's own headers, of which the rules know; or a project's.
    toolkit = build.toolkit and with_wheels(build.toolkit)
    path = toolkit and (toolkit.header(header) or toolkit.header(f"cccl/{header}"))
    is_of_the_log = not (toolkit and build.release) or build.release == abilities.version(toolkit)
    if path and component and is_of_the_log:
        folder = path.removesuffix(f"/{header}")
        # A configure script's tests are never adapted, since they must keep their answers.
        told = exporting("tell every compiler of it", "CPATH", folder)
        first = told if build.is_of_probes else adapting("let cushim add it")
        cause = f"the compiler is not told of {folder}, where {header} is"
        return problem(
            cause,
            first,
            None if build.is_of_probes or not build.settings.adapt else told,
            f"pass -I{folder}",
        )
    has_cccl = not toolkit or any(map(toolkit.header, ("nv/target", "cccl/nv/target")))
    if has_cccl and (answer := name_of_another_release(build, match)):
        return answer
    # `cuda/kernels.h` is a project's own, and so is any header that an installed CCCL lacks.
    if not component or (is_cccl and (not is_unmistakable or (toolkit and has_cccl))):
        return None
    if not toolkit:
        cause = f"the compiler does not find CUDA's {header}, and no toolkit was found"
        return problem(cause, *build.ways_to_get(header), "pass -I with its folder")
    return problem(f"{abilities.label(toolkit)} has no {header}", *build.ways_to_get(header))


def nvtx_2(build: FailedBuild, _match: Match[str]) -> Problem | None:
    """Before CUDA 12.9, it is only a package that is not installed."""
    has_nvtx_3 = build.toolkit and with_wheels(build.toolkit).header("nvtx3/nvToolsExt.h")
    if () < build.release < (12, 9) and not has_nvtx_3:
        return problem(f"{build.label} is installed without NVTX", *build.ways_to_get("nvToolsExt"))
    return AS_RECORDED


def warp_in_step(build: FailedBuild, _match: Match[str]) -> Problem | None:
    port = "use the _sync form with a mask, as in __shfl_down_sync(0xffffffff, ...)"
    if () < build.release < (13,):
        return problem("", adapting("let cushim keep the old scheduling"), port)
    older = build.another_toolkit((12,), (12,))
    with_adapt = f"{older.text}, where --adapt keeps the old scheduling"
    return problem("", older._replace(text=with_adapt), port)


def header_not_included(_build: FailedBuild, match: Match[str]) -> Problem | None:
    line = line_of(match) + match.string[match.end() :].partition("\n")[0]
    if not (lacking := implied.lacking(line)):
        return None
    header, names = next(iter(lacking.items()))
    header = {"stdint.h": "cstdint", "float.h": "cfloat"}.get(header, header)
    cause = f"the source uses {names[0]} without <{header}>, which other headers no longer imply"
    return problem(cause, adapting("let cushim supply it"), f"include <{header}> in that file")


def host_compiler_too_new(build: FailedBuild, match: Match[str]) -> Problem | None:
    """nvcc's own front end reports errors as `file(line): error`."""
    named = build.mentions(_CCBIN)
    limits = abilities.host_limits(build.ran) if build.ran and build.command else {}
    host = identify(build.ctx, named[-1] if named else "gcc") if limits else None
    if host and host.too_new_for(limits):
        cause = f"the host compiler is {host.kind} {host.major}, whose headers nvcc cannot read"
        return Problem(f"{cause}: {build.label} supports {host.kind} up to {limits[host.kind]}")
    if "intrin.h" in match[0]:
        cause = "nvcc cannot read the host compiler's x86 intrinsics headers, which a .cu includes"
        cures = ("keep <immintrin.h> in .cpp files", "pass -ccbin with an older g++")
        return problem(cause, *cures, "use a newer toolkit")
    # An error in a template of the standard library is most often the project's own.
    sure = r"_Float\d+|__builtin_|\"__is_\w+|__malloc__|bf16|__remove_|__type_pack|__reference_"
    if numbers_in(match[0], r"/c\+\+/(\d+)") >= (15,) and "type_traits" in match[0]:
        return AS_RECORDED
    return AS_RECORDED if re.search(f"{sure}|std_function|user-defined literal", match[0]) else None


def unsupported_gpu(build: FailedBuild, match: Match[str]) -> Problem | None:
    word = next(filter(None, match.groups()))
    gpu, is_clang = parse_gpu(word), "CUDA gpu" in match[0]
    if not gpu:
        return problem(f"{word} is not the name of a GPU", "write sm_NN, as in sm_86")
    if is_clang and word.startswith("compute_"):
        return None  # Only the spelling is wrong.
    if is_clang:
        return problem(
            f"this clang does not know {gpu}", "use a newer clang, or a GPU that it knows"
        )
    by_clang = build.mentions(r"(clang|icpx)\S*: error|GPU arch \w+ is supported")
    if gpu in _CLANG_DEFAULTS and by_clang and not build.mentions(rf"arch={gpu}"):
        return None  # No GPU was named.
    first, went = releases.first_release(gpu), releases.dropped_by(gpu)
    if first and build.release and releases.builds_for(build.release, gpu):
        cause = f"a ptxas or nvcc that does not know {gpu} ran, and not that of {build.label}"
        return problem(cause, "upgrade the package that brings it, or take it off PATH")
    if other_name(gpu) and went and not () < build.release < first:
        cause = f"CUDA {went} renamed {gpu} to {other_name(gpu)}"
        return problem(cause, adapting("let cushim rename it"), "use that name")
    target = target_machine(build.ctx, build.settings.arch, ()).gpus if build.command else ()
    is_needed = number(gpu) in map(number, target)
    if went and not () < build.release < first:
        drop = None if is_needed else adapting("let cushim drop it")
        older = build.another_toolkit(first, (went - 1,), [gpu]) if went > 12 or is_needed else None
        return problem(
            f"{build.label} has dropped {gpu}", drop, older, "take it out of the build file"
        )
    if not first:
        return problem(
            f"{build.label} does not know {gpu}", "check the name, or use a newer toolkit"
        )
    cause = f"{build.label} is too old for {gpu}, which came with CUDA {dotted(first)}"
    return problem(cause, build.another_toolkit(first, (), [gpu]), "leave that GPU out")


def needs_suffix(_build: FailedBuild, match: Match[str]) -> Problem | None:
    wanted = next((gpu for part, gpu in _ONLY_FOR.items() if part in match["what"]), "")
    option = f"-gencode arch=compute_{wanted},code=sm_{wanted}"
    is_new = wanted and f"sm_{wanted}" != match["gpu"]
    return problem("", f"build this file for sm_{wanted} alone, with {option}" if is_new else None)


def needs_gpu(build: FailedBuild, match: Match[str]) -> Problem | None:
    gpu = first_gpu_for(line_of(match)) or match.groupdict().get("gpu")
    if not gpu:
        return AS_RECORDED
    cause = f"the source uses a feature that needs {gpu} or later, and is built for an older GPU"
    cause = "" if match.groupdict().get("what") else cause
    targets = target_machine(build.ctx, build.settings.arch, ()).gpus if build.command else ()
    if older := [target for target in targets if number(target) < number(gpu)]:
        return problem(
            cause, f"run it on {gpu} or later: the target, {older[0]}, lacks that feature"
        )
    drop = adapting(f"leave out the GPUs before {gpu} for that source")
    return problem(cause, drop, f"take the GPUs before {gpu} out of the build file")


def since_cuda_13(build: FailedBuild, _match: Match[str]) -> Problem | None:
    return None if () < build.release < (13,) else AS_RECORDED


def cccl_moved(build: FailedBuild, match: Match[str]) -> Problem | None:
    """Not if the toolkit that ran has no such folder."""
    if build.ran and not build.ran.header("cccl/nv/target"):
        return None
    return since_cuda_13(build, match)


def own_host_code(_build: FailedBuild, match: Match[str]) -> Problem | None:
    """Nobody can mark what belongs to the compiler or to its library."""
    return None if re.search(r"['\"](__|std::)", match[0]) else AS_RECORDED


def not_for_amd(build: FailedBuild, _match: Match[str]) -> Problem | None:
    """HIP has the same keywords."""
    return None if build.mentions(r"hipcc|/rocm|hip_runtime") else AS_RECORDED

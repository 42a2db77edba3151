"""What clang gets from a toolkit folder as it stands, and which bridges it needs there."""

from __future__ import annotations

import os

from cushim.base.files import existing, find_in, same_file
from cushim.call.call import Call
from cushim.call.clang.traits import chosen_tool, clang_of, own_toolkit_folder, ptx_written
from cushim.call.job import FrontEnd, Job
from cushim.cuda.gpus import release_of_ptx
from cushim.overlay.bridges import RSQRT_MACRO, TEXTURE_INTRINSICS
from cushim.toolkit import abilities
from cushim.toolkit.abilities import FATBINARY, HEADERS, LIBDEVICE, NVLINK, PTXAS
from cushim.toolkit.discover import toolkit_of
from cushim.toolkit.layout import Toolkit, has_clang_shape

TEXTURE_FETCH, CURAND = "texture_fetch_functions.h", "curand_mtgp32_kernel.h"


def reads_folder(job: Job) -> bool:
    """Does clang itself take headers or libdevice from the toolkit's folder?"""
    return job.kind != FrontEnd.NVPTX and (HEADERS in job.needs or LIBDEVICE in job.needs)


def folder_seen(call: Call) -> str:
    """The toolkit folder that clang takes as the command stands. Empty if it finds none."""
    return call.command.value("--cuda-path") or own_toolkit_folder(call)


def serves(call: Call, job: Job, toolkit: Toolkit, folder: str) -> bool:
    """Is `folder` enough as clang's toolkit? Tools that -B can supply are not its concern."""
    if NVLINK in job.needs and not is_own_tool(toolkit, tool_reached(call, NVLINK, folder), folder):
        return False
    if not reads_folder(job):
        return True
    if not folder or not has_clang_shape(folder, not call.command.has("-nogpulib")):
        return False
    if clang_of(call).major < 15 and not existing(f"{folder}/lib64", f"{folder}/lib"):
        return False
    # At a link of relocatable code clang ignores -B, so the bridge must be in the toolkit.
    unbridged = same_file(f"{folder}/bin/{FATBINARY}", toolkit.tool(FATBINARY))
    if wants_old_libdevice(call, job, folder) or (unbridged and links_by_image(call, job, toolkit)):
        return False
    if HEADERS in job.needs:
        seen = [f"{folder}/include", *call.include_folders, "/usr/include"]
        if any(toolkit.header(name) and not find_in(seen, name) for name in ("cuda.h", CURAND)):
            return False
    # Without cuda.h clang assumes the newest CUDA that it knows, and writes that one's PTX.
    if PTXAS in job.needs and toolkit.header("cuda.h") and not find_in([folder], "include/cuda.h"):
        written = ptx_written(call, folder)
        return not written or release_of_ptx(*written) <= abilities.version(toolkit)
    return True


def tool_reached(call: Call, name: str, folder: str) -> str:
    """The ptxas, fatbinary or nvlink that clang would run."""
    in_folder = find_in([f"{folder}/bin"] if folder else [], name)
    if name != NVLINK:
        return chosen_tool(call, name) or in_folder or call.ctx.which(name)
    # A wrapper runs nvlink. It is not told of -B, nor by clang 19 of a toolkit that clang found.
    command = call.command
    untold = command.value("--target").startswith("nvptx") and clang_of(call).major == 19
    if untold and folder == own_toolkit_folder(call) and not command.has("--cuda-path"):
        return call.ctx.which(name)
    return in_folder or call.ctx.which(name)


def is_own_tool(toolkit: Toolkit, tool: str, folder: str) -> bool:
    """Is this tool the toolkit's? If the toolkit has none of that name, any will do."""
    own = toolkit.tool(os.path.basename(tool)) if tool else ""
    if not own or os.path.dirname(tool) == f"{folder}/bin" or same_file(own, tool):
        return bool(tool)
    return toolkit.is_same(toolkit_of(toolkit.ctx, tool))


def tools_out_of_reach(call: Call, job: Job, toolkit: Toolkit, folder: str) -> list[str]:
    """The toolkit's tools for which clang would find nothing, or another toolkit's."""
    return [
        name
        for name in (PTXAS, FATBINARY)
        if name in job.needs
        and not chosen_tool(call, name)
        and not is_own_tool(toolkit, tool_reached(call, name, folder), folder)
    ]


def wants_old_libdevice(call: Call, job: Job, folder: str) -> bool:
    old_name = f"{folder}/nvvm/libdevice/libdevice.compute_35.10.bc"
    return LIBDEVICE in job.needs and clang_of(call).major <= 5 and not os.path.exists(old_name)


def missing_headers(call: Call, job: Job, toolkit: Toolkit) -> list[str]:
    """The headers that clang includes unasked, and that are nowhere to be found."""
    if HEADERS not in job.needs:
        return []
    removed = clang_of(call).includes_texture_fetch and abilities.version(toolkit) >= (13,)
    seen = [*toolkit.includes, *call.include_folders, "/usr/include"]
    wanted = (TEXTURE_FETCH, CURAND) if removed else (CURAND,)
    return [name for name in wanted if not find_in(seen, name)]


def needs_texture_template(call: Call, job: Job, toolkit: Toolkit) -> bool:
    return (
        HEADERS in job.needs
        and clang_of(call).mentions_texture
        and abilities.version(toolkit) >= (12,)
        and not call.command.value("-std").endswith(("98", "03"))
        and not find_in(call.include_folders, TEXTURE_INTRINSICS)
    )


def needs_rsqrt_macro(call: Call, job: Job, toolkit: Toolkit) -> bool:
    return (
        HEADERS in job.needs
        and not clang_of(call).defines_rsqrt_macro
        and not any(value.startswith(RSQRT_MACRO) for value in call.command.values("-D"))
        and abilities.header_mentions(toolkit, "crt/math_functions.hpp", RSQRT_MACRO)
    )


def needs_fatbinary_bridge(call: Call, job: Job, toolkit: Toolkit) -> bool:
    chosen = chosen_tool(call, FATBINARY)
    return (
        FATBINARY in job.needs
        and clang_of(call).uses_image_option
        and (not chosen or same_file(chosen, toolkit.tool(FATBINARY)))
        and abilities.lacks_image_option(toolkit)
    )


def links_by_image(call: Call, job: Job, toolkit: Toolkit) -> bool:
    """Does clang link device code, and then hand it to a fatbinary that lacks `--image`?"""
    links = job.kind == FrontEnd.CLANG_CUDA and NVLINK in job.needs
    return links and needs_fatbinary_bridge(call, job, toolkit)


def outdates_openmp_runtime(call: Call, job: Job, toolkit: Toolkit) -> bool:
    """Before LLVM 21, libomptarget takes the cubins of CUDA 13 for another GPU's."""
    return (
        job.kind == FrontEnd.OPENMP
        and clang_of(call).major < 21
        and abilities.version(toolkit) >= (13,)
        and not call.command.has("-fopenmp-target-jit")
    )


def is_too_new(call: Call, job: Job, toolkit: Toolkit) -> bool:
    """Is the toolkit too new for this clang? A cuRAND that is not installed does not count."""
    return (
        TEXTURE_FETCH in missing_headers(call, job, toolkit)
        or needs_texture_template(call, job, toolkit)
        or needs_rsqrt_macro(call, job, toolkit)
        or needs_fatbinary_bridge(call, job, toolkit)
        or outdates_openmp_runtime(call, job, toolkit)
    )

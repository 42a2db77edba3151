"""What a clang does and knows, from its own answers. Where it is silent, its version decides."""

from __future__ import annotations

import os

from cushim.argv.dialects import STEERS
from cushim.base.answers import Answer, query_tool
from cushim.base.fast_stdlib import Any, Callable, NamedTuple, Sequence, re
from cushim.base.files import find_in, identity, listing, read_start
from cushim.base.text import numbers_in
from cushim.call.call import Call, once
from cushim.overlay.bridges import RSQRT_MACRO
from cushim.toolkit.layout import has_clang_shape

_DRY_CUDA = ("-###", "-v", "-x", "cuda", "-c", os.devnull)
_NO_TOOLKIT = ("-nocudalib", "-nocudainc")
_FALLBACK_TOOLKITS = ("/usr/local/cuda", "/usr/lib/cuda")
_ASSUMED_MAJOR = 19
_DEVICE_ALONE = ("--cuda-path=/dev/null", *_NO_TOOLKIT, "--cuda-device-only")
_TO_PTX = (*_DEVICE_ALONE, "-S", "-fno-crash-diagnostics", "-o", os.devnull, "-x", "cuda")
_CXX_HEADERS = "/usr/include/c++"
_USES_AN_ARRAY = """\
#include <stdlib.h>
#define __device__ __attribute__((device))
#define __host__ __attribute__((host))
extern "C" __device__ void *malloc(size_t), free(void *);
#include <array>
__device__ int first(const std::array<int, 1> &a) { return a[0]; }
"""


class Clang(NamedTuple):
    answered: bool
    major: int
    resources: str
    default_gpu: str
    embeds_ptx: bool
    uses_image_option: bool  # fatbinary's --image, which CUDA 13 removed.
    new_driver: bool  # Is it the default for CUDA?
    includes_texture_fetch: bool  # Even with CUDA 13, which removed that header.
    mentions_texture: bool  # The template, even with CUDA 12, which removed it.
    defines_rsqrt_macro: bool  # CUDA 13.2 defines it in a header that clang skips.

    @property
    def lib(self) -> str:
        return os.path.dirname(os.path.dirname(self.resources))

    @property
    def bin(self) -> str:
        return f"{os.path.dirname(self.lib)}/bin"


@once
def clang_of(call: Call) -> Clang:
    said = _ask_as_steered(call, _NO_TOOLKIT, _traits)
    major = said.get("major") or _major_by_name(call.compiler)
    by_version = Clang(
        answered=bool(said),
        major=major,
        resources="",
        default_gpu="sm_52" if major >= 17 else "sm_35",
        embeds_ptx=major < 20,
        uses_image_option=major < 22,
        new_driver=major >= 20,
        includes_texture_fetch=major < 22,
        mentions_texture=major in (14, 15),
        defines_rsqrt_macro=major >= 22,
    )
    return by_version._replace(**said)


@once
def own_toolkit_folder(call: Call) -> str:
    """The folder that clang takes for the toolkit when the command names none."""
    ptxas = call.ctx.which("ptxas")
    beside_ptxas = ptxas and os.path.dirname(os.path.dirname(os.path.realpath(ptxas)))
    places = [place for place in (beside_ptxas, *_FALLBACK_TOOLKITS) if place]
    without = ["-nocudalib"] if call.command.has("-nogpulib") else []
    if not clang_of(call).answered:
        return next((place for place in places if has_clang_shape(place, not without)), "")
    state = [identity(f"{place}/{part}") for place in places for part in ("", "nvvm/libdevice")]
    return "".join(_ask_as_steered(call, without, _found, *state))


def names_toolkit_unseen(call: Call) -> bool:
    """Does a config file or a site's wrapper name the toolkit? Then one is found even so."""
    blind = ["--cuda-path-ignore-env", f"--sysroot={os.devnull}"]
    return any(_ask_as_steered(call, blind, _found))


def names_gpu_unseen(call: Call) -> bool:
    """Likewise for a GPU: one that is named there stays beside another, and a default does not."""
    return _ask_as_steered(call, ["--cuda-gpu-arch=sm_61", *_NO_TOOLKIT], _has_other_gpu)


def _ask_as_steered(
    call: Call, words: Sequence[str], read: Callable[[str], Answer], *state: str
) -> Answer:
    configs = (identity(os.path.abspath(path)) for path in call.command.values("--config"))
    return call.query_tool([*_steering(call), *words, *_DRY_CUDA], read, *state, *configs)


def _has_other_gpu(output: str) -> bool:
    return bool(re.search(r'"-target-cpu" "sm_(?!61")', output))


def refuses_gpu(call: Call, gpu: str, local: tuple[str, ...] = ()) -> bool:
    """Does clang say that it knows no such GPU? For `native`, the answer depends on `local`."""
    return call.query_tool([f"--cuda-gpu-arch={gpu}", *_NO_TOOLKIT, *_DRY_CUDA], _refusal, *local)


def refuses_sycl_target(call: Call, target: str) -> bool:
    words = ["-###", "-fsycl", f"-fsycl-targets={target}", "-nocudalib"]
    return call.query_tool([*words, "-x", "c++", "-c", os.devnull], _refusal)


def ptx_written(call: Call, folder: str) -> tuple[int, ...]:
    """The version of PTX that clang writes for this toolkit folder."""
    header = identity(f"{folder}/include/cuda.h")
    return call.query_tool([f"--cuda-path={folder}", *_DRY_CUDA], _ptx_written, header)


def ptx_needed(call: Call, gpu: str) -> tuple[int, ...]:
    """(7, 8), if clang crashes for this GPU unless it writes PTX 7.8 or later."""
    return call.query_tool([f"--offload-arch={gpu}", *_TO_PTX, os.devnull], _minimum_ptx)


def asserts_on_the_host(call: Call) -> bool:
    """Does libstdc++ check its containers with a function that device code may not call?"""
    command = call.command
    deciding = [arg for arg in command.args if arg.name.startswith(("-O", "-std", "-nostdinc"))]
    deciding += [arg for arg in command.all("-D", "-U") if arg.value.startswith("_GLIBCXX_")]
    headers = [identity(f"{_CXX_HEADERS}/{name}/array") for name in listing(_CXX_HEADERS)]
    argv = [call.compiler, *_steering(call), *command.spelt(deciding), *_TO_PTX, "-"]
    return query_tool(call.ctx, argv, _host_assertion, headers, stdin=_USES_AN_ARRAY)


def has_program(call: Call, name: str) -> bool:
    homes = (call.compiler, os.path.realpath(call.compiler))
    folders = [clang_of(call).bin, *map(os.path.dirname, homes)]
    return bool(find_in(folders, name) or chosen_tool(call, name) or call.ctx.which(name))


def chosen_tool(call: Call, name: str) -> str:
    """A helper program that the user pointed clang to."""
    if name == "ptxas" and call.command.has("--ptxas-path"):
        return call.command.value("--ptxas-path")
    return find_in([*call.command.values("-B"), *call.ctx.folders_in("COMPILER_PATH")], name)


def llvm_tool(call: Call, name: str) -> str:
    """This clang's own llvm-nm or the like: another release's may not read its bitcode."""
    clang = clang_of(call)
    return find_in([clang.bin], name) or call.ctx.which(f"{name}-{clang.major}")


def _major_by_name(compiler: str) -> int:
    names = reversed(os.path.realpath(compiler).split("/"))
    numbers = (name.rpartition("-")[2] for name in names if name.startswith(("clang", "llvm-")))
    return int(next(filter(str.isdecimal, numbers), _ASSUMED_MAJOR))


def _steering(call: Call) -> list[str]:
    steering = call.command.having(STEERS)  # The questions are about CUDA, whatever the target.
    return call.command.spelt(arg for arg in steering if arg.name not in ("--target", "-B"))


def _traits(output: str) -> dict[str, Any]:
    gpu = re.search(r'"-target-cpu" "(sm_\d+)"', output)
    resources = re.search(r'"-resource-dir" "([^"]*/(\d+)[\d.]*)"', output)
    if not gpu or not resources:
        return {}
    folder = os.path.normpath(resources[1])
    wrapper, textures = (
        read_start(f"{folder}/include/__clang_cuda_{name}.h", 1 << 18)
        for name in ("runtime_wrapper", "texture_intrinsics")
    )
    return {
        "major": int(resources[2]),
        "resources": folder,
        "default_gpu": gpu[1],
        "embeds_ptx": "profile=compute_" in output or "kind=ptx" in output,
        "uses_image_option": "--image=" in output,
        "new_driver": '"--offload-new-driver"' in output,
        "includes_texture_fetch": '"texture_fetch_functions.h"' in wrapper
        and "CUDA_VERSION < 13000" not in wrapper,
        "mentions_texture": "texture<" in textures and "CUDA_VERSION < 12000" not in textures,
        "defines_rsqrt_macro": RSQRT_MACRO in wrapper,
    }


def _found(output: str) -> list[str]:
    """To have found none is an answer too, and worth keeping, although clang then fails."""
    match = re.search(r"^Found CUDA installation: (.*), version", output, re.MULTILINE)
    return [match[1]] if match else [""] if "cannot find CUDA installation" in output else []


def _refusal(output: str) -> bool:
    refusals = "unsupported CUDA gpu arch|cannot determine|SYCL target is invalid|invalid or unsupp"
    return bool(re.search(f"error: ({refusals})", output, re.IGNORECASE))


def _ptx_written(output: str) -> tuple[int, ...]:
    return numbers_in(output, r'"\+ptx(\d+)(\d)"')


def _minimum_ptx(output: str) -> tuple[int, ...]:
    return numbers_in(output, r"Minimum required PTX version is (\d+)\.(\d)")


def _host_assertion(output: str) -> bool:
    return "'__glibcxx_assert_fail'" in output

"""The release of a PGI or HPC SDK compiler, and what its command says about GPUs."""

from __future__ import annotations

import os

from cushim.argv.parse import CUDA, Command
from cushim.base.fast_stdlib import re
from cushim.base.text import numbers_in
from cushim.binary.device import RELOCATABLE
from cushim.binary.objects import Object
from cushim.binary.resolver import REGISTER
from cushim.call.call import Call, once
from cushim.toolkit.discover import bundled_with

TYPE_CHECKING = False
if TYPE_CHECKING:
    from cushim.call.link.needs import Link

FIRST_SDK = (20, 7)
CUDA_OPTIONS = ("-cuda", "-Mcuda")
GPU_OPTIONS = ("-gpu", "-ta", "-Mcuda")  # Their values may name GPUs and a toolkit.
_IN_PATH = r"/(?:linux86-64[\w-]*|linuxpower[\w-]*|Linux_\w+)/(\d\d)\.(\d+)/(?:compilers/)?bin/"
_BANNER = r"(?m)^\S+(?: \(aka \S+\))? (\d+)\.(\d+)-\d+ .*target on"
_CUDA_SYMBOLS = ("Mcuda_compiled", "__pgiLaunchKernel", "__pgi_cuda_")
_OPENACC = "__pgi_uacc_"
_MCUDA_GONE_BY = (25,)  # For a compiler that does not answer.


@once
def release_of(call: Call) -> tuple[int, ...]:
    """From -V15.4, the install path or the banner: the name does not tell. Empty if unknown."""
    named = numbers_in(call.command.value("-V"), r"^(\d+)\.(\d+)$")
    paths = f"{os.path.realpath(call.compiler)} {call.compiler}"
    return named or numbers_in(paths, _IN_PATH) or call.query_tool(["-V"], _banner)


def is_sdk(call: Call) -> bool:
    release = release_of(call)
    return release >= FIRST_SDK if release else call.name.startswith("nv")


def is_fortran(call: Call) -> bool:
    return call.name.startswith(("pgf", "nvfortran"))


def rejects(call: Call, word: str) -> bool:
    if not is_sdk(call):
        return False
    if verdict := call.query_tool([word, "-V"], _verdict):
        return verdict == "rejects"
    return word.startswith("-Mcuda") and release_of(call) >= _MCUDA_GONE_BY


def in_cuda_mode(command: Command) -> bool:
    return command.has(*CUDA_OPTIONS) or bool(command.inputs(CUDA))


def in_acc_mode(command: Command) -> bool:
    """Is there OpenACC, or a mode that is built on its runtime, for a GPU?"""
    cpu_only = command.has("-ta") and not re.search("tesla|nvidia", command.value("-ta") or "tesla")
    # With no target named, as in -stdpar or -acc=noautopar, they mean the GPU.
    modes = ({*value.split(",")} for value in command.values("-acc", "-stdpar"))
    bare_acc = any(not mode & {"host", "multicore"} for mode in modes) and not cpu_only
    for_gpu = any("gpu" in value.split(",") for value in command.values("-acc", "-mp", "-stdpar"))
    return bare_acc or for_gpu or (command.has("-ta") and not cpu_only)


def in_gpu_mode(command: Command) -> bool:
    return in_cuda_mode(command) or in_acc_mode(command)


def suboptions(command: Command) -> list[str]:
    return [part for value in command.values(*GPU_OPTIONS) for part in re.split("[,:]", value)]


def names_gpu(command: Command) -> bool:
    """As cc80, sm_80, ccall, ccnative, or in old releases by the generation's name."""
    spellings = r"cc[\w+-]+|(sm|compute)_\w+|(tesla|fermi|kepler|maxwell|pascal|volta)\+?"
    generation = [part for part in suboptions(command) if part != "tesla"]
    return any(re.fullmatch(spellings, part, re.IGNORECASE) for part in generation)


def names_toolkit(call: Call) -> bool:
    command = call.command
    variables = ("NVHPC_CUDA_HOME", "CUDA_HOME")
    pinned = any(re.fullmatch(r"(cuda)?\d+\.\d+", part) for part in suboptions(command))
    return pinned or command.has(*variables) or bool(call.ctx.get(variables[0]))


def needed(link: Link, *prefixes: str) -> str:
    """A symbol with one of these prefixes for which the link would fail, or ""."""
    wanted = link.required if link.line.strict else ()
    return min((name for name in wanted if name.startswith(prefixes)), default="")


def wants_cuda_option(call: Call, link: Link) -> str:
    """The symbol that shows that the link needs -cuda or -Mcuda and lacks it, or ""."""
    if in_cuda_mode(call.command) or not link.line.strict:
        return ""
    # In an OpenACC link the driver device-links its own objects, and supplies their runtime.
    own_work = in_acc_mode(call.command)
    foreign = [module for module in link.modules if not (own_work and _is_openacc(module))]
    wanted = {name for module in foreign for name in module.undefined} & link.required
    unlinked = {name for name in wanted if name.startswith(REGISTER)}
    symbols = unlinked or link.missing_device_runtime or wanted & link.runtime_symbols
    return min(symbols, default="") or needed(link, *_CUDA_SYMBOLS)


def wants_acc_option(call: Call, link: Link) -> str:
    asked = call.command.has("-acc", "-ta", "-stdpar") or in_acc_mode(call.command)
    return needed(link, _OPENACC) if not asked and any(map(_is_openacc, link.modules)) else ""


def objects_toolkit(call: Call, link: Link | None) -> str:
    """The bundled toolkit that made the relocatable objects, if the command pins nothing."""
    pinned = names_toolkit(call) or names_gpu(call.command)
    if pinned or not link or not link.gpus_of(RELOCATABLE):
        return ""
    version = ".".join(map(str, link.release))
    return version if version in bundled_versions(call) else ""


def bundled_versions(call: Call) -> list[str]:
    """Such as ["12.6", "11.8"]."""
    return [os.path.basename(folder) for folder in bundled_with(call.compiler)]


def _is_openacc(module: Object) -> bool:
    return any(name.startswith(_OPENACC) for name in module.undefined)


def _banner(output: str) -> tuple[int, ...]:
    return numbers_in(output, _BANNER)


def _verdict(output: str) -> str:
    return "rejects" if "-Error-" in output else "accepts" if _banner(output) else ""

"""What a command asks of the GPU toolchain: which front end, which pieces and which GPUs."""

from __future__ import annotations

from cushim.argv.dialects import DEVICE_LINK, LINK, PREPROCESS
from cushim.argv.parse import Arg, Command
from cushim.base.fast_stdlib import NamedTuple
from cushim.call.call import Call
from cushim.cuda.gpus import NATIVE, gpu_or_native, in_order
from cushim.toolkit.abilities import HEADERS, LIBDEVICE

TYPE_CHECKING = False
if TYPE_CHECKING:
    from cushim.call.link.needs import Link


class FrontEnd:
    CLANG_CUDA, SYCL, OPENMP, NVPTX, NVCC = "cuda", "sycl", "openmp", "nvptx", "nvcc"


class Job(NamedTuple):
    kind: str
    needs: tuple[str, ...]  # Pieces of a toolkit.
    named: tuple[tuple[Arg, str], ...]  # A GPU, NATIVE, or "" for a choice such as `all`.
    makes_code: bool
    object_gpus: tuple[str, ...] = ()  # Of the objects whose device code this command links.

    @property
    def gpus(self) -> tuple[str, ...]:
        return in_order(gpu for _, gpu in self.named if gpu not in ("", NATIVE))

    @property
    def by_arg(self) -> dict[Arg, list[str]]:
        return {arg: [gpu for other, gpu in self.named if other == arg] for arg, _ in self.named}

    @property
    def misspelt(self) -> list[Arg]:
        """nvcc's options that name a GPU as PyTorch does."""
        named = self.by_arg if self.kind == FrontEnd.NVCC else ()
        return [arg for arg in named if "+PTX" in arg.value or "." in arg.value]

    @property
    def native(self) -> list[Arg]:
        return [arg for arg, gpu in self.named if gpu == NATIVE]


def is_relocatable(command: Command) -> bool:
    return command.switched_on("-fgpu-rdc", "-fno-gpu-rdc")


def openmp_targets(command: Command) -> list[str]:
    return [target for value in command.values("-fopenmp-targets") for target in value.split(",")]


def generates_code(command: Command) -> bool:
    return command.mode != PREPROCESS and not command.has("-fsyntax-only", "-emit-llvm")


def unless_waived(command: Command, *pieces: str) -> tuple[str, ...]:
    waivers = {HEADERS: "-nogpuinc", LIBDEVICE: "-nogpulib"}
    return tuple(piece for piece in pieces if not command.has(waivers.get(piece, "-")))


def offload_archs(command: Command) -> list[tuple[Arg, str]]:
    named: list[tuple[Arg, str]] = []
    for arg in command.all("--offload-arch", "--no-offload-arch"):
        gpus = list(map(gpu_or_native, arg.value.split(",")))
        if arg.name == "--offload-arch":
            named += [(arg, gpu) for gpu in gpus]
        else:
            named = [pair for pair in named if arg.value != "all" and pair[1] not in gpus]
    return named


def link_if_any(call: Call) -> Link | None:
    """The link's call, whose modules a compile never has to load."""
    if call.command.mode not in (LINK, DEVICE_LINK):
        return None
    from cushim.call.link.needs import link_of

    return link_of(call)

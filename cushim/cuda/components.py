"""The one table of CUDA's components. A package is named only if it was seen to hold the files.

A host link loads this file, so it imports nothing.
"""

DEFAULT = "default"  # It comes with a toolkit that cushim installs, and can join any other.
COMPILER = "compiler"  # It comes only with a toolkit.
OPTIONAL = "optional"
APART = "apart"  # It has versions of its own, so the newest for the major release is taken.


class Component:
    def __init__(
        self,
        name: str,
        title: str,
        kind: str = OPTIONAL,
        *,
        files: str = "",  # A pattern for its headers, as they are included, and for its programs.
        proof: str = "",  # One of them, which shows that it is there.
        libraries: str = "",  # Their names for -l. The first is the usual one.
        symbols: str = "",  # How their functions' names start, as `prefix` or `prefix:library`.
        cmake: bool = True,  # Does FindCUDAToolkit have a target for each library?
        pip: str = "",  # The wheel for CUDA 13. `{}` is the major release.
        pip12: str = "{}-cu12",  # `{}` is that wheel. Empty if no wheel of CUDA 12 has it.
        conda: str = "",
        apt: str = "nvidia-cuda-dev",
        static: str = "",  # The conda package of its static libraries, which no wheel holds.
        needs: str = "",
        megabytes: int = 1,  # To fetch, roughly.
    ) -> None:
        self.name, self.title, self.kind = name, title, kind
        self.files, self.proof, self.libraries = files or proof, proof, libraries.split()
        self.symbols, self.cmake, self.needs = symbols.split(), cmake, needs.split()
        self.pip, self.pip12, self.conda, self.apt, self.static = pip, pip12, conda, apt, static
        self.megabytes = megabytes

    def wheel(self, major: int) -> str:
        is_same = major > 12 or self.kind == APART
        return self.pip.format(major) if is_same or not self.pip else self.pip12.format(self.pip)


_TOOLS = "nvidia-cuda-toolkit"
# fmt: off
COMPONENTS = (
    Component("nvcc", "nvcc", COMPILER, files="nvcc|ptxas|fatbinary|nvlink|bin2c", proof="nvcc",
              pip="nvidia-cuda-nvcc", pip12="", conda="cuda-nvcc-tools cuda-nvcc-impl", apt=_TOOLS,
              megabytes=40),
    Component("nvvm", "NVVM and libdevice", COMPILER, files="cicc|libdevice|libnvvm",
              libraries="nvvm", pip="nvidia-nvvm", pip12="", conda="cuda-nvcc-impl", apt=_TOOLS,
              megabytes=60),
    Component("crt", "the compiler's headers", COMPILER, files="crt/.+", proof="crt/host_config.h",
              pip="nvidia-cuda-crt", pip12="", conda="cuda-nvcc-impl"),
    Component("cudart", "the CUDA runtime", COMPILER, proof="cuda_runtime.h",
              files=r"headers|runtime|cuda(_(runtime(_api)?|fp\d+|bf16|gl_interop))?\.h"
              r"|cuComplex\.h|(vector|driver)_types\.h|device_launch_parameters\.h"
              r"|cooperative_groups\.h",
              libraries="cudart cudart_static cudadevrt", pip="nvidia-cuda-runtime",
              conda="cuda-cudart-dev cuda-cudart-static cuda-driver-dev", megabytes=3),
    Component("cccl", "Thrust, CUB and libcu++", DEFAULT, proof="nv/target",
              files=r"thrust/.+|cub/.+|nv/target|cuda/[\w/]+", pip="nvidia-cuda-cccl",
              conda="cuda-cccl", apt="libthrust-dev libcub-dev libcu++-dev", megabytes=3),
    Component("profiler", "the profiler's API", DEFAULT, proof="cuda_profiler_api.h",
              files=r"cuda_profiler_api\.h|cudaProfiler\.h", pip="nvidia-cuda-profiler-api",
              conda="cuda-profiler-api"),
    Component("cuobjdump", "cuobjdump", DEFAULT, proof="cuobjdump", pip="nvidia-cuda-cuobjdump",
              pip12="", conda="cuda-cuobjdump", apt=_TOOLS),
    Component("nvdisasm", "nvdisasm", DEFAULT, proof="nvdisasm", pip="nvidia-cuda-nvdisasm",
              pip12="", conda="cuda-nvdisasm", apt=_TOOLS, megabytes=5),
    Component("nvtx", "NVTX", DEFAULT, files=r"nvtx3/.+|nvToolsExt\w*\.h",
              proof="nvtx3/nvToolsExt.h", libraries="nvToolsExt nvtx3interop",
              symbols="nvtx:nvToolsExt", pip="nvidia-nvtx", conda="cuda-nvtx-dev"),
    Component("nvml", "NVML's header", DEFAULT, proof="nvml.h", symbols="nvml:nvidia-ml",
              pip="nvidia-nvml-dev", conda="cuda-nvml-dev", apt="libnvidia-ml-dev"),
    Component("culibos", "culibos", DEFAULT, libraries="culibos", pip="nvidia-cuda-culibos",
              pip12="", conda="cuda-cudart-static"),
    Component("curand", "cuRAND", files=r"curand(_\w+)?\.h", proof="curand.h", libraries="curand",
              symbols="curand", pip="nvidia-curand", conda="libcurand-dev",
              static="libcurand-static", megabytes=60),
    Component("cublas", "cuBLAS", files=r"(cublas(Lt|Xt|_v2|_api)?|nvblas)\.h", proof="cublas_v2.h",
              libraries="cublas cublasLt nvblas", symbols="cublasLt cublas", pip="nvidia-cublas",
              conda="libcublas-dev", static="libcublas-static", megabytes=420),
    Component("cufft", "cuFFT", files=r"(cufft(Xt|w)?|cudalibxt)\.h", proof="cufft.h",
              libraries="cufft cufftw", symbols="cufft", pip="nvidia-cufft", conda="libcufft-dev",
              static="libcufft-static", needs="nvjitlink", megabytes=200),
    Component("cusparse", "cuSPARSE", files=r"cusparse(_v2)?\.h", proof="cusparse.h",
              libraries="cusparse", symbols="cusparse", pip="nvidia-cusparse",
              conda="libcusparse-dev", static="libcusparse-static", needs="nvjitlink",
              megabytes=180),
    Component("cusolver", "cuSOLVER", files=r"cusolver(Dn|Sp\w*|Rf|Mg|_common)\.h",
              proof="cusolverDn.h", libraries="cusolver cusolverMg", symbols="cusolverMg cusolver",
              pip="nvidia-cusolver", conda="libcusolver-dev", static="libcusolver-static",
              needs="cublas cusparse nvjitlink", megabytes=220),
    Component("npp", "NPP", files=r"npp(|core|defs|[is](_\w+)?)\.h", proof="npp.h",
              libraries="nppc nppial nppicc nppidei nppif nppig nppim nppist nppisu nppitc npps",
              symbols="npps nppi:nppig npp:nppc", pip="nvidia-npp", conda="libnpp-dev",
              static="libnpp-static", megabytes=140),
    Component("nvjpeg", "nvJPEG", proof="nvjpeg.h", libraries="nvjpeg", symbols="nvjpeg",
              pip="nvidia-nvjpeg", conda="libnvjpeg-dev", static="libnvjpeg-static", megabytes=4),
    Component("nvrtc", "NVRTC", proof="nvrtc.h", libraries="nvrtc nvrtc-builtins", symbols="nvrtc",
              pip="nvidia-cuda-nvrtc", conda="cuda-nvrtc-dev", static="cuda-nvrtc-static",
              megabytes=80),
    Component("nvjitlink", "nvJitLink", proof="nvJitLink.h", libraries="nvJitLink",
              symbols="nvJitLink __nvJitLink:nvJitLink", pip="nvidia-nvjitlink",
              conda="libnvjitlink-dev", static="libnvjitlink-static", apt="", megabytes=40),
    Component("nvfatbin", "nvFatbin", proof="nvFatbin.h", libraries="nvfatbin",
              symbols="nvFatbin:nvfatbin", pip="nvidia-nvfatbin", conda="libnvfatbin-dev",
              static="libnvfatbin-static", apt=""),
    Component("nvptxcompiler", "the PTX compiler's library", proof="nvPTXCompiler.h",
              libraries="nvptxcompiler_static", symbols="nvPTXCompiler:nvptxcompiler_static",
              pip="nvidia-nvptxcompiler", pip12="", conda="libnvptxcompiler-dev", apt="",
              megabytes=22),
    Component("cupti", "CUPTI", files=r"(cupti|nvperf_)\w*\.h", proof="cupti.h",
              libraries="cupti nvperf_host nvperf_target pcsamplingutil",
              symbols="cupti NVPW_:nvperf_host", pip="nvidia-cuda-cupti", conda="cuda-cupti-dev",
              static="cuda-cupti-static", apt="libcupti-dev", megabytes=12),
    Component("cufile", "cuFile", proof="cufile.h", libraries="cufile", symbols="cuFile:cufile",
              cmake=False, pip="nvidia-cufile", conda="libcufile-dev libcufile",
              apt="libcufile-dev", megabytes=2),
    Component("cuxxfilt", "cu++filt", files=r"cu\+\+filt|nv_decode\.h", proof="cu++filt",
              libraries="cufilt", cmake=False, conda="cuda-cuxxfilt", apt=""),
    Component("tileiras", "the Tile IR assembler", proof="tileiras", pip="nvidia-cuda-tileiras",
              pip12="", apt="", needs="nvjitlink", megabytes=45),
    Component("nvprune", "nvprune", proof="nvprune", conda="cuda-nvprune", apt=_TOOLS),
    Component("nccl", "NCCL", APART, proof="nccl.h", libraries="nccl", symbols="nccl", cmake=False,
              pip="nvidia-nccl-cu{}", conda="nccl", apt="", megabytes=250),
    Component("cudnn", "cuDNN", APART, files=r"cudnn(_(ops|cnn|adv|graph|backend|version))?\.h",
              proof="cudnn.h", symbols="cudnn", cmake=False,
              libraries="cudnn cudnn_ops cudnn_cnn cudnn_adv cudnn_graph cudnn_heuristic",
              pip="nvidia-cudnn-cu{}", conda="libcudnn-dev", apt="", needs="cublas nvrtc",
              megabytes=500),
    Component("cutensor", "cuTENSOR", APART, files=r"cutensor(Mg)?\.h", proof="cutensor.h",
              libraries="cutensor cutensorMg", symbols="cutensorMg cutensor", cmake=False,
              pip="cutensor-cu{}", conda="cutensor", apt="", needs="cublas", megabytes=220),
    Component("cudss", "cuDSS", APART, proof="cudss.h", libraries="cudss", symbols="cudss",
              cmake=False, pip="nvidia-cudss-cu{}", conda="libcudss-dev", apt="",
              needs="cublas nvrtc", megabytes=150),
    Component("cusparselt", "cuSPARSELt", APART, proof="cusparseLt.h", libraries="cusparseLt",
              symbols="cusparseLt", cmake=False, pip="nvidia-cusparselt-cu{}", apt="",
              needs="cusparse nvjitlink nvrtc", megabytes=170),
    Component("nvshmem", "NVSHMEM", APART, files=r"nvshmemx?\.h", proof="nvshmem.h",
              libraries="nvshmem_host nvshmem_device", symbols="nvshmem:nvshmem_host", cmake=False,
              pip="nvidia-nvshmem-cu{}", apt="", megabytes=450),
)
# fmt: on
BY_NAME = {component.name: component for component in COMPONENTS}
STATIC = "-static"  # After a component's name, it means its static libraries.
GCC = "gcc"
INSTALLABLE_NAMES = (*BY_NAME, *(part.name + STATIC for part in COMPONENTS if part.static), GCC)


def component_of(piece: str) -> "Component | None":
    """The one that has this header, program or library, or a static form of that library."""
    import re

    stem = piece.removesuffix("_nocallback").removesuffix("_static")
    for part in COMPONENTS:
        if {piece, stem} & {*part.libraries} or (part.files and re.fullmatch(part.files, piece)):
            return part
    return None


def cmake_target_of(component: Component, library: str) -> str:
    """Its name in FindCUDAToolkit, or "" if it has none."""
    other_names = {"nvidia-ml": "nvml", "nvtx3interop": "nvtx3_interop", "cusolverMg": ""}
    name = other_names.get(library, library)
    return f"CUDA::{name}" if component.cmake and name else ""


def library_of(symbol: str) -> "tuple[Component, str] | None":
    """The component and the library that a function's name belongs to."""
    pairs = ((item, *entry.partition(":")[::2]) for item in COMPONENTS for entry in item.symbols)
    for component, prefix, library in sorted(pairs, key=lambda found: -len(found[1])):
        following = symbol[len(prefix) : len(prefix) + 1]
        if symbol.startswith(prefix) and (following.isupper() or following == "_"):
            return component, library or prefix
    return None

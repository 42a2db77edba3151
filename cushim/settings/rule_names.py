"""The name of every rule, so that a setting can be checked without loading the rules."""

# Configs and logs hold these, so a rule that was retired keeps its name.
RETIRED = ("pgi-doubts",)
_NAMES = """
add-target-gpu answer-gpu arch-spelling bundled-cub cccl-headers cmake-cache cmake-compiler
cmake-components cmake-native cmake-no-gpus cmake-nvcc cmake-restart conda-linker cuda-headers
cuda-libraries cuda-runtime cudadevrt cxx-runtime cxx-standard device-assertions device-debug-info
device-link driver-stub drop-unsupported-gpus embed-ptx fatbinary-image generic-ptx glibc-math
host-thrust implied-headers lend-paths libdevice-ir libdevice-ptx library-never-linked
library-run-path linker-wrapper misses-gpu missing-headers mixed-toolkits mixed-wheels narrow-gpus
needed-libraries newer-objects noinline-macro nvcc-arch nvcc-cudadevrt nvcc-cxx-runtime nvcc-dlto
nvcc-gpu-names nvcc-host-arguments nvcc-host-compiler nvcc-options nvcc-rdc nvcc-symlink nvcc-view
nvptx-arch nvtx-2 offer-nvcc offload-arch offload-archive offload-link offload-needs-clang
openmp-arch openmp-link openmp-newer-toolkit openmp-run-path openmp-runtime own-functions pgi-acc
pgi-cuda pgi-cudadevrt pgi-fortran-runtime pgi-gpu pgi-spelling pgi-toolkit ptx-version ptxas
rdc-new-driver removed-aliases replace-host-compiler rsqrt-macro run-path shared-runtime
stale-device-link sycl-arch sycl-link sycl-spelling texture-template toolkit unnamed-headers
unsupported-gpu warp-in-step
"""
RULE_NAMES = (*_NAMES.split(), *RETIRED)
# These act on a host compile that shows no sign of CUDA until it has failed.
ACT_ON_HOST_FAILURES = (
    "unnamed-headers",
    "cxx-standard",
    "removed-aliases",
    "implied-headers",
    "own-functions",
)

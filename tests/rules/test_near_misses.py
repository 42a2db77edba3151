"""For each rule, on real compilers: a command on which it fires, and close ones where it must not.

tests/test_cases.py proves the repairs themselves, and test_pgi.py has the PGI family's rules.
"""

import shlex

import pytest

from cushim.rules import registry

BARE = {}
LOST = {"env": {"CUDA_HOME": "$CUDA12"}}  # A toolkit that no compiler finds by itself.
CUDA12 = {"usr_local_cuda": "$CUDA12", "path": ["$CUDA12/bin"]}
CUDA13 = {"usr_local_cuda": "$CUDA13", "path": ["$CUDA13/bin"]}
ADAPTING = {**CUDA13, "env": {"CUSHIM_ADAPT": "1"}}
WHEELS = {"env": {"VIRTUAL_ENV": "$CUDA13_VENV"}}
DROPPING = {**CUDA13, "files": {"cushim.toml": 'rules.enable = "drop-unsupported-gpus"'}}
CLANG19, CLANG22 = "clang++-19 --offload-arch=sm_90", "clang++-22 --offload-arch=sm_90"
NVPTX = "clang-19 --target=nvptx64-nvidia-cuda"
SYCL = "$DPCPP/bin/icpx -fsycl -fsycl-targets=nvptx64-nvidia-cuda"
OPENMP = "clang-19 -fopenmp --offload-arch=sm_80"
RDC = "main.o caller12.o callee12.o"
LIB12, LIB13 = "-L$CUDA12/lib64", "-L$CUDA13/lib64"
INCLUDES = {"a.cu": "#include <cuda/std/array>", "b.cu": "#include <cuda.h>"}
LAUNCHES = {
    "comment.cu": "__global__ void k() { /* k<<<1, 1>>>(); */ } // k<<<1, 1>>>();",
    "guarded.cu": "__global__ void k() {\n#if CDP\nk<<<1, 1>>>();\n#endif\n}",
}
LIBRARIES = f"""
    g++ -shared flat-pic.o -o libbare.so
    g++ -shared flat-pic.o {LIB12} -lcudart -o libneeds.so
    g++ -shared flat-pic.o {LIB12} -lcudart -Wl,-rpath,$CUDA12/lib64 -o libfinds.so
"""
CONDA_LINKER = "mkdir compiler_compat; ln -s $GCC15/bin/*-linux-gnu-ld compiler_compat/ld"
WITH_LIBRARIES = {**LOST, "setup": LIBRARIES}
WITH_SYCL_OBJECT = {
    **CUDA12,
    "setup": f"echo 'int x;' >x.cpp; {SYCL} -Xsycl-target-backend --offload-arch=sm_90 -c x.cpp",
}

# The rule: the machine, the command that it fires on, and then the near misses.
TABLE = {
    "toolkit": (
        LOST,
        f"{CLANG19} -c exp.cu",
        f"{CLANG19} --cuda-path=$CUDA13 -c exp.cu",
        "clang++-19 -x c++ -c exp.cu",
        "clang++-19 -x hip -c exp.cu",
    ),
    "ptxas": (
        LOST,
        f"{CLANG19} -nocudalib -nocudainc -c bare.cu",
        f"{CLANG19} -nocudalib -nocudainc --cuda-device-only -S bare.cu",
        f"{CLANG19} -nocudalib -nocudainc -B$CUDA12/bin -c bare.cu",
    ),
    "ptx-version": (
        BARE,
        f"{CLANG22} -nocudalib -nocudainc --cuda-device-only -S bare.cu",
        f"{CLANG22} -nocudalib -nocudainc --cuda-device-only -S --cuda-feature=+ptx80 bare.cu",
        f"{CLANG19} -nocudalib -nocudainc --cuda-device-only -S bare.cu",
    ),
    "missing-headers": (
        CUDA13,
        f"{CLANG19} -c exp.cu",
        f"{CLANG22} -c exp.cu",
        f"{CLANG19} -nocudainc -c bare.cu",
    ),
    "texture-template": (CUDA12, "clang++-14 -c exp.cu", "clang++-16 -c exp.cu"),
    "rsqrt-macro": (
        {"env": {"CUDA_HOME": "$CUDA135_WHEELS"}},
        f"{CLANG19} -c exp.cu",
        f"{CLANG22} -c exp.cu",
        f"{CLANG19} --cuda-path=$CUDA13 -c exp.cu",
    ),
    "device-assertions": (
        CUDA12,
        f"{CLANG19} --gcc-install-dir=$(echo $GCC15/lib/gcc/*/15*) -c exp.cu",
        f"{CLANG22} --gcc-install-dir=$(echo $GCC15/lib/gcc/*/15*) -c exp.cu",
        f"{CLANG19} -c exp.cu",
    ),
    "linker-wrapper": (
        CUDA13,
        "$CLANG23/bin/clang++ exp.cu",
        "$CLANG23/bin/clang++ -c exp.cu",
        f"{CLANG22} exp.cu",
    ),
    "glibc-math": (
        {**CUDA13, "glibc": "$GLIBC242"},
        "nvcc -c exp.cu",
        "nvcc -c hello.cpp",
        "nvcc -U_GNU_SOURCE -D_DEFAULT_SOURCE -c exp.cu",
        "$CUDA132_CONDA/bin/nvcc -c exp.cu",
    ),
    "mixed-wheels": (
        BARE,
        "$MIXED_WHEELS/bin/nvcc -c exp.cu",
        "$CUDA135_WHEELS/bin/nvcc -c exp.cu",
    ),
    "nvcc-cxx-runtime": (
        {**CUDA12, "files": {"new.cpp": "int main() { return *new int; }"}},
        "nvcc -ccbin x86_64-linux-gnu-gcc new.cpp",
        "nvcc -ccbin gcc new.cpp",
        "nvcc -ccbin x86_64-linux-gnu-gcc new.cpp -lstdc++",
    ),
    "cccl-headers": (
        {**CUDA13, "files": INCLUDES},
        f"{CLANG22} -c a.cu",
        f"{CLANG22} -c b.cu",
        f"{CLANG22} -I$CUDA13/include/cccl -c a.cu",
    ),
    "fatbinary-image": (
        CUDA13,
        f"{CLANG19} -c exp.cu",
        f"{CLANG22} -c exp.cu",
        f"{CLANG19} --cuda-device-only -c exp.cu",
    ),
    "unsupported-gpu": (CUDA13, "nvcc -arch=sm_60 exp.cu", "nvcc -arch=sm_100f exp.cu"),
    "drop-unsupported-gpus": (
        DROPPING,
        "nvcc -arch=sm_60 -c exp.cu",
        "nvcc -arch=sm_80 -c exp.cu",
        "nvcc -arch=sm_60 -c exp.cu -o conftest.o",
    ),
    "arch-spelling": (
        CUDA12,
        "clang++-14 --offload-arch=sm_70,sm_80 -c exp.cu",
        "clang++-19 --offload-arch=sm_70,sm_80 -c exp.cu",
    ),
    "offload-arch": (
        CUDA12,
        "clang++-16 -c exp.cu",
        "clang++-19 -c exp.cu",
        "clang++-16 --cuda-gpu-arch=sm_70 -c exp.cu",
        "clang++-16 -E exp.cu",
    ),
    "embed-ptx": (
        CUDA12,
        "clang++-22 -c exp.cu",
        f"{CLANG22} -c exp.cu",
        "clang++-22 --no-cuda-include-ptx=all -c exp.cu",
    ),
    "rdc-new-driver": (
        CUDA12,
        f"{CLANG19} -fgpu-rdc exp.cu",
        f"{CLANG19} -fgpu-rdc -c exp.cu",
        f"{CLANG22} -fgpu-rdc exp.cu",
    ),
    "nvptx-arch": (
        CUDA12,
        f"{NVPTX} -c kernel.ll",
        f"{NVPTX} -S kernel.ll",
        f"{NVPTX} -march=sm_70 -c kernel.ll",
    ),
    "libdevice-ir": (
        CUDA12,
        f"{NVPTX} -S kernel.ll",
        f"{NVPTX} -S -nogpulib kernel.ll",
        f"{NVPTX} -S -emit-llvm kernel.ll",
        f"{NVPTX} -march=sm_90 kernel.ll other.cubin",
    ),
    "sycl-spelling": (
        CUDA12,
        f"{SYCL} -Xs --offload-arch=sm_90 -c kernel.cpp",
        f"{SYCL} -Xsycl-target-backend --offload-arch=sm_90 -c kernel.cpp",
    ),
    "sycl-arch": (
        CUDA13,
        f"{SYCL} -c kernel.cpp",
        f"{SYCL} --cuda-path=$CUDA12 -c kernel.cpp",
        "$DPCPP/bin/icpx -fsycl -c kernel.cpp",
    ),
    "sycl-link": (
        WITH_SYCL_OBJECT,
        f"{SYCL} x.o",
        "$DPCPP/bin/icpx -fsycl -fsycl-targets=nvidia_gpu_sm_90 x.o",
    ),
    "openmp-arch": (
        CUDA12,
        "clang-19 -fopenmp -fopenmp-targets=nvptx64 -c sum.c",
        "clang-19 -fopenmp -fopenmp-targets=nvptx64 -Xopenmp-target -march=sm_80 -c sum.c",
        "clang-19 -fopenmp -c sum.c",
        "gcc -fopenmp -foffload=nvptx-none -c sum.c",
    ),
    "openmp-runtime": (
        CUDA12,
        f"{OPENMP} -c sum.c",
        f"{OPENMP} --libomptarget-nvptx-bc-path=/usr/lib/llvm-19/lib -c sum.c",
        f"{OPENMP} openmp.o",
    ),
    "openmp-newer-toolkit": (CUDA13, f"{OPENMP} sum.c", f"{OPENMP} --cuda-path=$CUDA12 sum.c"),
    "openmp-link": (CUDA12, "clang-19 openmp.o", f"{OPENMP} openmp.o", "clang-19 hello.o"),
    "openmp-run-path": (
        CUDA12,
        f"{OPENMP} openmp.o",
        f"{OPENMP} openmp.o -Wl,-rpath,/usr/lib/llvm-19/lib",
        "clang-19 -fopenmp sum.c",
    ),
    "offer-nvcc": (LOST, "nvcc -c exp.cu", "$CUDA12/bin/nvcc -c exp.cu"),
    "nvcc-symlink": (
        {"tools": {"nvcc": "$CUDA12/bin/nvcc"}},
        "nvcc -c exp.cu",
        "nvcc --version",
        "$CUDA12/bin/nvcc -c exp.cu",
    ),
    "nvcc-view": (
        WHEELS,
        "nvcc exp.cu",
        "nvcc -c exp.cu",
        "nvcc -L$CUDA13_WHEELS/lib exp.cu",
    ),
    "nvcc-host-compiler": (
        CUDA12,
        "nvcc -ccbin clang++-19 -c exp.cu",
        "nvcc -ccbin clang++-16 -c exp.cu",
        "nvcc -ccbin clang++-19 -allow-unsupported-compiler -c exp.cu",
        "nvcc -ccbin clang++-19 -c hello.cpp",
    ),
    "nvcc-arch": (CUDA12, f"nvcc {RDC}", f"nvcc -arch=sm_90 {RDC}", "nvcc main.o flat12.o"),
    "nvcc-host-arguments": (
        CUDA12,
        "nvcc -fPIC -c exp.cu",
        "nvcc -forward-unknown-to-host-compiler -fPIC -c exp.cu",
        "nvcc -Xcompiler -fPIC -fmad=false -m64 -Wno-deprecated-gpu-targets -c exp.cu",
        "nvcc -fPIC -c conftest.cu",
        "nvcc -O 2 --optimize 1 -O3 -c exp.cu",
        "nvcc -arhc=sm_90 -c exp.cu",
    ),
    "nvcc-gpu-names": (
        CUDA12,
        "nvcc -arch=sm_8.6 -c exp.cu",
        "nvcc -arch=sm_86 -DGPU=sm_8.6+PTX -c exp.cu",
        "nvcc -arch=sm_8.6 -c conftest.cu",
    ),
    "nvcc-rdc": (
        {**CUDA12, "files": LAUNCHES},
        "nvcc nested.cu main.cpp",
        "nvcc -c nested.cu",
        "nvcc -rdc=false nested.cu main.cpp",
        "nvcc comment.cu guarded.cu exp.cu",
    ),
    "newer-objects": (CUDA12, "nvcc nested13.o", "$CUDA13/bin/nvcc nested12.o", "nvcc flat13.o"),
    "nvcc-cudadevrt": (CUDA12, f"nvcc {RDC} {LIB13}", f"nvcc {RDC} {LIB12} {LIB13}"),
    "nvcc-dlto": (CUDA12, "nvcc lto12.o", "nvcc -dlto lto12.o", "nvcc callee12.o"),
    "libdevice-ptx": (
        {**CUDA12, "files": {"own.cu": 'extern "C" __device__ float __nv_expf(float);'}},
        "nvcc -arch=sm_90 -dlink kernel.ptx",
        "nvcc -arch=sm_90 -dc kernel.ptx",
        "nvcc -arch=sm_90 -dlink kernel.ptx own.cu",
        "nvcc -arch=sm_90 -dlink nested12.o",
    ),
    "library-never-linked": (LOST, "g++ main.o libunlinked.so", f"g++ {RDC} -shared"),
    "stale-device-link": (LOST, "g++ hello.o link12.o", "g++ main.o nested12.o link12.o"),
    "offload-needs-clang": (LOST, "gcc openmp.o", "clang-19 openmp.o"),
    "device-link": (
        LOST,
        "g++ main.o libthin.a",
        "g++ hello.o libthin.a",
        "g++ libthin.a main.o",
        "g++ hello.cpp libthin.a",
        f"g++ -r {RDC}",
        "g++ main.o nested12.o link12.o",
    ),
    "offload-link": (
        CUDA12,
        "clang++-22 main.o new-driver.o",
        "clang++-22 --offload-link main.o new-driver.o",
        "clang++-22 main.o flat-clang.o",
    ),
    "offload-archive": (
        {**CUDA12, "setup": "ar rcs libnew.a new-driver.o"},
        "clang++-22 main.o libnew.a",
        "clang++-22 hello.cpp libnew.a --offload-arch=sm_80",
        "clang++-22 main.o -Wl,--whole-archive libnew.a -Wl,--no-whole-archive",
        "clang++-22 main.o new-driver.o",
    ),
    "cudadevrt": (
        LOST,
        f"g++ main.o nested12.o {LIB12} -lcudadevrt link12.o",
        f"g++ main.o nested12.o {LIB12} link12.o -lcudadevrt",
    ),
    "cuda-runtime": (
        LOST,
        "g++ main.o flat12.o",
        f"g++ main.o flat12.o {LIB12} -lcudart",
        "g++ main.o flat12.o $CUDA12/lib64/libcudart_static.a",
    ),
    "shared-runtime": (
        WITH_LIBRARIES,
        "g++ main.o libbare.so",
        f"g++ main.o libbare.so {LIB12} -lcudart",
        "g++ main.o libfinds.so",
    ),
    "cxx-runtime": (
        WHEELS,
        "gcc main.o flat13.o",
        "gcc main.o flat13.o -lstdc++",
        "g++ main.o flat13.o",
        "gcc main.o flat12.o",
    ),
    "cuda-libraries": (
        LOST,
        "g++ main.o flat12.o -lcurand",
        f"g++ main.o flat12.o {LIB12} -lcurand",
        "g++ hello.o -lcurand",
    ),
    "driver-stub": (
        LOST,
        f"g++ hello.o {LIB12} -lcuda",
        f"g++ hello.o {LIB12}/stubs -lcuda",
        "g++ hello.o -lcuda",
    ),
    "library-run-path": (
        ADAPTING,
        f"g++ hello.o {LIB13} -lcurand",
        f"g++ hello.o {LIB13} -lcurand -Wl,-rpath,$CUDA13/lib64",
        f"g++ hello.o {LIB13} -lcudart_static",
    ),
    "narrow-gpus": (
        {**CUDA13, "env": {"CUSHIM_NARROW": "1", "CUSHIM_ARCH": "90"}},
        "nvcc -arch=all-major -c exp.cu",
        "nvcc -gencode arch=compute_90a,code=sm_90a -c exp.cu",
        "nvcc -gencode arch=compute_100,code=sm_100 -c exp.cu",
        "nvcc -arch=sm_80 -ptx exp.cu",
    ),
    "replace-host-compiler": (
        ADAPTING,
        "nvcc -ccbin g++-5 -c exp.cu",
        "nvcc -ccbin g++-12 -c exp.cu",
    ),
    "add-target-gpu": (
        {**CUDA13, "env": {"CUSHIM_ADAPT": "1", "CUSHIM_ARCH": "sm_90"}},
        "nvcc -gencode arch=compute_80,code=sm_80 -c exp.cu",
        "nvcc -arch=sm_80 -c exp.cu",
        "nvcc -gencode arch=compute_80,code=sm_80 -cubin exp.cu",
    ),
    "conda-linker": (
        {**LOST, "setup": f"{LIBRARIES}\n{CONDA_LINKER}"},
        "g++ main.o -B compiler_compat ./libfinds.so",
        "g++ main.o ./libfinds.so",
    ),
    "cuda-headers": (
        {
            **LOST,
            "files": {"uses.c": "#include <cuda.h>", "may.c": "#if 0\n#include <cuda.h>\n#endif"},
        },
        "gcc -I/usr/local/cuda/include -c uses.c",
        "gcc -I/usr/local/cuda/include -c may.c",
        "gcc -I/usr/local/cuda/include -c hello.c",
        "gcc -I/usr/local/cuda/include -c uses.c -o conftest.o",
        "gcc -I$CUDA13/include -c uses.c",
    ),
    "nvcc-options": (
        CUDA12,
        "clang++-19 -gencode arch=compute_90,code=sm_90 --expt-relaxed-constexpr -c exp.cu",
        f"{CLANG19} -Wno-deprecated-gpu-targets -c exp.cu",
        f"{CLANG19} --extended-lambda -c conftest.cu",
    ),
    "cmake-native": (
        {**CUDA12, "env": {"CUSHIM_ARCH": "90"}},
        "nvcc -c /usr/share/cmake-*/Modules/CMakeCUDACompilerABI.cu",
        "nvcc -c exp.cu",
    ),
    "needed-libraries": (WITH_LIBRARIES, "g++ main.o libneeds.so", "g++ main.o libfinds.so"),
    "run-path": (
        WHEELS,
        'g++ hello.o -L"$(cushim toolkit)/lib64" -lcurand',
        'g++ hello.o -L"$(cushim toolkit)/lib64" -lcurand -Wl,-rpath,$CUDA13_WHEELS/lib',
        f"g++ hello.o {LIB13} -lcurand",
    ),
}


# For the rules of the cmake shim: a script on which it fires, and one on which it must not.
CMAKE = {
    "cmake-cache": (
        "CUSHIM_DISABLE=1 cmake -B a -DCMAKE_C_COMPILER=/usr/bin/gcc; cmake -B a "
        "-DCMAKE_C_COMPILER=gcc",
        "cmake -B b; cmake -B b; cmake -B c -DCMAKE_C_COMPILER=/usr/bin/gcc",
    ),
    "cmake-compiler": (
        "cmake -B a -DCMAKE_CUDA_COMPILER=$CUDA12/bin/nvcc",
        "cmake -B b -DCMAKE_C_COMPILER=/usr/bin/gcc",
    ),
    "cmake-nvcc": ("PATH=$CUDA13/bin:$PATH cmake -B a", "cmake -B b"),
    "cmake-restart": (
        "! cmake -B a -DGPU=CUDA -DCMAKE_CUDA_COMPILER=/bin/false; cmake -B a -DGPU=",
        "! cmake -B b -DGPU=Absent; cmake -B b -DGPU=; cmake -B b",
    ),
    "cmake-components": (
        "mkdir -p ~/.local/share/cushim/components/12.4/lib; cmake -B a",
        "mkdir -p ~/.local/share/cushim/components/13.0/lib; cmake -B b",
    ),
}
# These act on what a real run has shown: the command that each fires on, and then the near misses.
ADAPTED = {
    "removed-aliases": ("nvcc -c wait.cu", "$CUDA12/bin/nvcc -c wait.cu", "nvcc -c own.cu"),
    "cxx-standard": ("nvcc -std=c++14 -c a.cu", "nvcc -std=c++14 -c b.cu", "nvcc -c a.cu"),
    "implied-headers": ("nvcc -c limit.cu", "nvcc -DFLT_MAX=1 -c limit.cu"),
    "own-functions": ("nvcc -c adds.cu", "nvcc -DNONE -c adds.cu"),
    "unnamed-headers": ("gcc -xc -c b.cu", "gcc -I$CUDA13/include -xc -c b.cu", "! gcc -c mine.c"),
    "lend-paths": (
        "ls /usr/local/cuda-9.0/ && gcc -MD -I/usr/local/cuda-9.0/include -xc -c b.cu",
        "gcc -MD -I/usr/local/cuda/include -xc -c b.cu",
    ),
}
OLD_SOURCES = {
    **INCLUDES,
    "wait.cu": "int f() { return cudaThreadSynchronize(); }",
    "own.cu": "int cudaThreadSynchronize(); int f() { return cudaThreadSynchronize(); }",
    "adds.cu": "#ifndef NONE\n__device__ double atomicAdd(double *, double) { return 0; }\n#endif",
    "limit.cu": "float most = FLT_MAX;",
    "mine.c": '#include "cuda_utils.h"',
}


@pytest.mark.parametrize("rule", ADAPTED)
def test_near_misses_under_adapt(new_box, rule):
    box = new_box(**CUDA13, files=OLD_SOURCES)
    hit, *misses = ADAPTED[rule]
    assert box.run(hit, None).status
    box.run(" && ".join(misses), flags="--adapt")
    assert rule not in box.rules()
    box.run(hit, flags="--adapt")
    assert rule in box.rules()


def test_a_host_source_gets_an_implied_header_only_in_a_project_with_cuda(new_box):
    box = new_box(**CUDA13, files={"host/a.cpp": "#include <utility>\nstd::uint8_t small;"})
    box.bare("cd host; cushim run --adapt -- g++ -c a.cpp", 1)
    assert box.rules() == set()
    box.run("cd host; cp ../flat.cu .; g++ -c a.cpp", flags="--adapt")
    assert box.rules() == {"implied-headers"}


def test_only_code_that_misses_the_target_leaves_a_note(new_box):
    box = new_box(**CUDA13, env={"CUSHIM_ARCH": "sm_86"})
    box.shimmed("nvcc -arch=sm_75 -c flat.cu; nvcc -gencode arch=compute_80,code=sm_80 -c flat.cu")
    assert not box.rules("note")
    box.shimmed("nvcc -arch=sm_90 -c flat.cu")
    assert box.rules("note") == {"misses-gpu"}


def test_an_empty_list_of_gpus_that_the_project_copes_with_stays(new_box):
    lists = 'project(a NONE)\nset(CMAKE_CUDA_ARCHITECTURES "" CACHE STRING "")'
    box = new_box(**CUDA13, files={"CMakeLists.txt": lists})
    box.run("cmake -B a; cmake -B a", flags="--adapt --arch H100")
    assert "cmake-no-gpus" not in box.rules()


def test_only_an_object_of_the_toolkit_that_was_left_stops_a_link(new_box):
    script = "[ -e flat.o ] || nvcc -c flat.cu; nvcc -c old.cu; nvcc main.cpp old.o flat.o"
    old = "int old(cudaDeviceProp gpu) { return gpu.cooperativeMultiDeviceLaunch; }"
    box = new_box(**CUDA13, usr_local={"cuda-12.4": "$CUDA12"}, files={"old.cu": old})
    assert "clean the build" in box.run(script, 2, "--fix").err
    assert "mixed-toolkits" in box.rules("refusal")
    box.run(f"rm flat.o; {script}", 0, "--fix")


@pytest.mark.parametrize("rule", CMAKE)
def test_near_misses_of_cmake(new_box, rule):
    box = new_box(**CUDA12, files={"CMakeLists.txt": "project(demo C ${GPU})"})
    hit, miss = CMAKE[rule]
    flags = "--cuda-path $CUDA12" * (rule == "cmake-nvcc")
    box.run(miss, flags=flags)
    assert rule not in box.rules()
    box.run(hit, flags=flags)
    assert rule in box.rules()


@pytest.mark.parametrize(
    ("lines", "options", "fires"),
    [
        ("find_package(CUDA)", "", True),
        ("find_package(CUDAToolkit)", "", False),
        ("# find_package(CUDA)", "", False),
        ("find_package(CUDA)", "-DCUDA_NVCC_EXECUTABLE=$CUDA12_CONDA/bin/nvcc", False),
    ],
)
def test_only_the_old_module_is_kept_from_a_lone_link(new_box, lines, options, fires):
    project = {"CMakeLists.txt": f"project(demo CXX)\n{lines}\n"}
    box = new_box(path=["$CUDA12_CONDA/bin"], files=project)
    box.run(f"cmake -B out {options}")
    assert ("nvcc-symlink" in box.rules()) == fires


def test_a_prefix_with_the_same_nvcc_or_none_leaves_cmake_its_shim(new_box):
    files = {"CMakeLists.txt": "project(demo NONE)"}
    box = new_box(path=["$CUDA13/bin"], env={"CMAKE_PREFIX_PATH": "$CUDA13"}, files=files)
    box.run("cmake -B a -DCMAKE_PREFIX_PATH=$CUDA13; cmake -B b -DCMAKE_PREFIX_PATH=/usr")
    assert "cmake-nvcc" not in box.rules()


def test_every_rule_has_a_near_miss():
    every = {name for name in registry.names() if not name.startswith("pgi-")}
    # test_old_code.py and test_extensions.py have theirs.
    elsewhere = {"generic-ptx", "device-debug-info", "noinline-macro", "host-thrust", "nvtx-2"}
    elsewhere |= {"bundled-cub", "warp-in-step", "answer-gpu"}
    assert {
        *TABLE,
        *CMAKE,
        *ADAPTED,
        *elsewhere,
        "mixed-toolkits",
        "misses-gpu",
        "cmake-no-gpus",
    } == every
    assert all(len(row) > 2 for row in TABLE.values())


@pytest.fixture
def machine(new_box, built):
    def set_up(rule):
        return new_box(setup=f"cp {built}/*.{{o,a,so}} .").set_up(**TABLE[rule][0])

    return set_up


def rules_in(record):
    return {remark["rule"] for remark in (*record["changes"], *record["notes"])}


@pytest.mark.parametrize("rule", TABLE)
def test_near_misses_and_a_second_pass_are_not_changed(machine, rule):
    box = machine(rule)
    _, hit, *misses = TABLE[rule]
    first = box.explain(hit)
    assert rule in rules_in(first)
    assert [miss for miss in misses if rule in rules_in(box.explain(miss))] == []
    box.env.update(first["env"])
    assert box.explain(shlex.join([first["tool_after"], *first["argv_after"]]))["changes"] == []

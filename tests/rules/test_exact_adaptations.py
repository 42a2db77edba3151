"""An adapted program computes what it did. A few lines of C stand in for the CUDA runtime."""

import pytest

from cushim.overlay.compat.edits import edited

DESCRIBE = """
#include <cuda_runtime_api.h>
void describe(struct cudaDeviceProp *gpu) { cudaGetDeviceProperties(gpu, 0); }
"""
RUNTIME = """
#include <cuda_runtime_api.h>
#include <string.h>
cudaError_t cudaGetDeviceCount(int *count) { return *count = 2, cudaSuccess; }
cudaError_t cudaGetDeviceProperties(struct cudaDeviceProp *all, int gpu) {
    memset(all, 7, sizeof *all);
    all->pciDomainID = all->pciDeviceID = 0, all->pciBusID = gpu;
    return cudaSuccess;
}
cudaError_t cudaDeviceGetAttribute(int *value, enum cudaDeviceAttr which, int gpu) {
    int is_place = which == cudaDevAttrPciDomainId || which == cudaDevAttrPciDeviceId;
    *value = which == cudaDevAttrPciBusId ? gpu : is_place ? 0 : 1000 * (gpu + 1) + which;
    return cudaSuccess;
}
"""
HOST = "-Wall -Werror -I$CUDA13/include"
COMPILERS = {
    "gcc": f"gcc {HOST}",
    "g++": f"g++ {HOST} -x c++",
    "clang": f"clang-19 {HOST}",
    "clang++": f"clang++-19 {HOST} -std=c++20 -x c++",
    "clang-cuda": "clang++-22 -w --cuda-path=$CUDA13 --offload-arch=sm_90 -x cuda",
    "nvcc": "nvcc -arch=sm_90 -x cu",
    "nvcc-c": "nvcc",
    "nvcc-clang": "nvcc -arch=sm_90 -x cu -ccbin clang++-19",
}


@pytest.mark.parametrize("name", COMPILERS)
def test_a_field_is_true_whichever_file_filled_the_struct(new_box, name, keep):
    box = new_box(path=["$CUDA13/bin"], files={"describe.c": DESCRIBE, "runtime.c": RUNTIME})
    box.bare("gcc -fPIC -shared -I$CUDA13/include describe.c runtime.c -o libdescribe.so")
    compile_it = f"{COMPILERS[name]} -MD -c fields.c -o fields.o"
    assert "clockRate" in box.bare(f"! {compile_it}").err
    assert box.run(compile_it, flags="--adapt").err == ""
    assert " fields.c" in (box.work / "fields.d").read_text()
    linked = "g++ fields.o -L. -ldescribe -Wl,-rpath,$WORK,--unresolved-symbols=ignore-all"
    if "cu" not in COMPILERS[name].split()[-3:] and name != "clang-cuda":
        assert box.bare(f"{linked} && ./a.out").out == "ok\n"
    box.bare("nvcc -c describe.c && nvcc fields.o describe.o -o app")
    keep(box.work / "app", f"fields/{name}")


@pytest.mark.parametrize("use", ["gpu.clockRate = 1", "int *at = &gpu.clockRate"])
def test_a_field_that_is_written_is_not_restored(new_box, use):
    source = f"#include <cuda_runtime.h>\nvoid f(cudaDeviceProp gpu) {{ {use}; }}"
    new_box(files={"a.cpp": source}).run("g++ -I$CUDA13/include -c a.cpp", 1, "--adapt")


@pytest.mark.parametrize(
    ("before", "operand"),
    [
        ("x = ", "gpu"),
        ("return ", "(gpu)"),
        ("(double)", "(gpu)"),
        ("if (a) ", "all[f(1)].first"),
        ("a < b && c > ", "(gpu)"),
        ("-", "::at::cuda::get<int, A<B>>(x)->second"),
        ("*", "static_cast<const P &>(x)"),
    ],
)
def test_the_operand_of_a_field_is_found(before, operand):
    start = "typedef int cushim_fields_for_cxx; struct cushim_clockRate_value {};\n"
    changed = edited(f'{start}{before}{operand}.clockRate; "a.clockRate"')
    assert changed == f'{start}{before} cushim_clockRate(({operand})).clockRate; "a.clockRate"'
    assert edited(changed) == changed


ON_THE_CPU = "#define THRUST_DEVICE_SYSTEM THRUST_DEVICE_SYSTEM_CPP\n"
COUNTS = """
int main() {
    thrust::device_vector<int> values(2);
    values[0] = 5;
    return thrust::count(values.begin(), values.end(), 5) != 1;
}
"""


@pytest.mark.parametrize(
    "files",
    [
        {"a.cu": f"{ON_THE_CPU}#include <thrust/device_vector.h>{COUNTS}"},
        {
            "a.cu": f'#include <stdio.h>\n#include "own.h"{COUNTS}',
            "own.h": f"{ON_THE_CPU}#include <thrust/device_vector.h>\n#include <stdio.h>\n",
        },
    ],
    ids=["source", "header"],
)
def test_a_supplied_header_comes_after_the_sources_macros(new_box, files):
    box = new_box(path=["$CUDA13/bin"], files=files)
    assert box.run("nvcc a.cu && ./a.out", flags="--adapt").err == ""
    assert box.rules() == {"implied-headers"}


@pytest.mark.parametrize(
    "start",
    [
        "#include <cuda_runtime_api.h>\n#define NDEBUG",
        "#undef NDEBUG\n#include <cuda_runtime_api.h>",
    ],
)
def test_a_header_with_no_place_after_the_macro_is_not_supplied(new_box, start):
    source = f"{start}\nint main() {{ assert(0); }}"
    box = new_box(files={"a.cpp": source})
    box.run("g++ -I$CUDA13/include a.cpp", 1, "--adapt")
    assert box.rules() == set()


@pytest.mark.parametrize("compiler", ["gcc", "g++ -x c++", "clang-19"])
def test_old_calls_compile_in_c_too(new_box, compiler):
    source = """
        #include <cuda.h>
        #include <cuda_runtime.h>
        int f(void *at, void **all, size_t *sizes, CUgraph graph, CUcontext *context) {
            return cudaMemPrefetchAsync(at, 1, 0, 0)
                + cudaMemAdvise(at, 1, cudaMemAdviseSetReadMostly, 0)
                + cudaMemcpyBatchAsync(all, all, sizes, 1, 0, sizes, 1, sizes, 0)
                + cuGraphAddDependencies(graph, 0, 0, 0) + cuCtxCreate(context, 0, 0);
        }"""
    box = new_box(files={"a.c": source})
    box.bare(f"{compiler} -I$CUDA129/include -c a.c; ! {compiler} -I$CUDA13/include -c a.c")
    assert box.run(f"{compiler} -I$CUDA13/include -c a.c", flags="--adapt").err == ""


@pytest.mark.parametrize(
    ("gpus", "runs", "fails"),
    [
        ("", ["sm_80", "sm_120"], []),
        ("-arch=sm_75", ["sm_80", "sm_120"], []),
        ("-gencode arch=compute_75,code=[sm_75,sm_90]", ["sm_90"], ["sm_80"]),
        ("-rdc=true -gencode arch=compute_75,code=sm_75 -arch=sm_90", ["sm_90"], ["sm_80"]),
    ],
)
def test_only_the_gpus_that_lack_a_feature_are_dropped(new_box, gpus, runs, fails):
    source = "__global__ void k(unsigned *x) { *x = __reduce_add_sync(~0u, *x); }\nint main() {}"
    box = new_box(path=["$CUDA13/bin"], files={"a.cu": source})
    box.run(f"nvcc {gpus} -c a.cu && nvcc {gpus} a.o", flags="--adapt")
    for gpu in (*runs, *fails, "sm_75"):
        box.bare(f"cushim inspect --gpu {gpu} a.out", int(gpu not in runs))
    box.run(f"nvcc {gpus} -c a.cu", None, "--adapt --arch sm_75 --report report.json")
    assert '"status": 0' not in (box.work / "report.json").read_text()

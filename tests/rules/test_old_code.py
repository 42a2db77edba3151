"""Forms that CUDA removed, on real compilers. `--keep-programs` saves the programs for a GPU."""

import json

import pytest

from cushim.overlay.compat.edits import edited

MARKER = "typedef int cushim_textures_for_cuda;"
REFERENCE = "texture<float> row;\n__global__ void k(float *x) { *x = tex1Dfetch(row, 0); }\n"


@pytest.mark.parametrize("toolkit", ["CUDA12", "CUDA13"])
def test_every_form_of_reference_compiles(new_box, toolkit, keep):
    box = new_box(path=[f"${toolkit}/bin"])
    build = "nvcc -arch=sm_90 -Werror all-warnings -MD -MF app.d references.cu -o app"
    assert "texture is not a template" in box.bare(f"! {build}").err
    assert box.run(build, flags="--adapt").err == ""
    assert "references.cuh" in (box.work / "app.d").read_text()
    expected = (box.work / "references.txt").read_text().splitlines()
    assert box.bare("./app").out.split() == [line.partition(":")[0] for line in expected]
    assert "cudaTextureObject_t" in box.bare("cushim report").out
    keep(box.work / "app", f"references/{toolkit}")


def test_an_error_beside_a_reference_keeps_its_line(new_box):
    box = new_box(path=["$CUDA13/bin"], files={"a.cu": f"{REFERENCE}int x = absent;"})
    assert 'a.cu(3): error: identifier "absent"' in box.run("nvcc -c a.cu", 2, "--adapt").err


def test_two_forms_that_need_edits_go_together(new_box):
    source = f"{REFERENCE}int rate(cudaDeviceProp gpu) {{ return gpu.clockRate; }}"
    new_box(path=["$CUDA13/bin"], files={"a.cu": source}).run("nvcc -c a.cu", flags="--adapt")


def test_c_binds_a_reference_through_its_pointer(new_box):
    source = """#include <cuda_runtime_api.h>
        int bind(const struct textureReference *to, void *at) {
            return cudaBindTexture(0, to, at, &to->channelDesc, 4);
        }"""
    box = new_box(path=["$CUDA13/bin"], files={"a.c": source})
    box.run("gcc -Wall -Werror -I$CUDA13/include -c a.c", flags="--adapt")
    assert box.rules() == {"removed-aliases"}


@pytest.mark.parametrize(
    "text",
    [
        "struct A { int texture; static texture<int> member; };",
        "void f(texture<int> a, texture<int> b);",
        "void f() { texture<int> local; }",
        "texture<int> get();",
        'const char *a = "; texture<int> b;";',
    ],
)
def test_only_a_variable_outside_classes_is_a_reference(text):
    assert edited(MARKER + text) == MARKER + text


@pytest.mark.parametrize(
    ("toolkit", "options", "rules"),
    [
        ("CUDA129", "-arch=sm_90", {"warp-in-step"}),
        ("CUDA129", "-arch=sm_35 -DONLY_VOLATILE", {"warp-in-step", "drop-unsupported-gpus"}),
        ("CUDA129", "-arch=sm_90 -DONLY_VOLATILE", set()),
        ("CUDA13", "-arch=sm_90 -DONLY_VOLATILE", set()),
        ("CUDA129", "-DONLY_VOLATILE", {"warp-in-step", "nvcc-arch"}),
        ("CUDA13", "-DONLY_VOLATILE", {"nvcc-arch"}),
        ("CUDA129", "-arch=sm_9.0 -DONLY_VOLATILE", {"nvcc-gpu-names"}),
    ],
)
def test_a_warp_is_kept_in_step_where_the_source_counts_on_it(new_box, toolkit, options, rules):
    box = new_box(path=[f"${toolkit}/bin"])
    box.run(f"nvcc -w {options} warps.cu -o app", flags="--adapt --arch H100")
    [file] = json.loads(box.bare("cushim inspect --json --gpu H100 app").out)["files"]
    assert box.rules() == rules and (file["ptx"] != ["sm_90"]) == ("warp-in-step" in rules)


@pytest.mark.parametrize(
    "command",
    [
        "nvcc -arch=sm_35 warps.cu",
        "NVCC_APPEND_FLAGS=-arch=sm_35 nvcc warps.cu",
        "nvcc -arch=sm_35 -isystem . outer.cu",
        "nvcc -arch=sm_35 -std=c++11 -include thrust/copy.h warps.cu",
    ],
)
def test_cuda_13_does_not_build_what_it_cannot_keep_in_step(new_box, command):
    box = new_box(path=["$CUDA13/bin"], files={"outer.cu": "#include <warps.cu>\nvoid gpu_sync();"})
    said = box.run(f"{command} -DONLY_VOLATILE", 1, "--adapt --arch H100").err
    assert "cannot keep in step" in said and "cushim install 12.9" in said


def test_no_old_virtual_gpu_is_taken_if_it_would_leave_code_out(new_box):
    source = "__global__ void k(int *x) {\n*x = __shfl_down(*x, 1);\n"
    source += "#if __CUDA_ARCH__ >= 700\n++*x;\n#endif\n}"
    box = new_box(path=["$CUDA129/bin"], files={"a.cu": source})
    failed = box.run("nvcc -arch=sm_70 -c a.cu", None, "--adapt --arch H100")
    assert failed.status and "without _sync" in failed.err and "warp-in-step" not in box.rules()


def test_a_texture_reference_is_not_given_back_in_a_file_that_the_driver_loads(new_box):
    source = "texture<float> t;\n__global__ void k(float *x) { *x = tex1Dfetch(t, 0); }"
    box = new_box(path=["$CUDA13/bin"], files={"a.cu": source})
    assert box.run("nvcc -ptx a.cu", None, "--adapt").status and box.rules() == set()


@pytest.mark.parametrize(("use", "status"), [("", 0), ("thrust::device_vector<int> *on_gpu;", 1)])
def test_an_old_cub_builds_unless_thrust_is_used_too(new_box, use, status):
    cub = """#define CUB_NS_PREFIX
        #define CUB_NS_POSTFIX
        #include <thrust/iterator/iterator_facade.h>
        namespace cub { struct Counter {}; }"""
    files = {"third/cub/cub.cuh": cub, "a.cu": f'#include "third/cub/cub.cuh"\n{REFERENCE}{use}'}
    box = new_box(path=["$CUDA13/bin"], files=files)
    assert bool(box.run("nvcc -c a.cu", None, "--adapt").status) == status
    assert ("bundled-cub" in box.rules()) == (not status)


@pytest.mark.parametrize(("call", "status"), [("0", 0), ("nvtxRangePop()", 1)])
def test_nvtx_2_is_dropped_only_if_nothing_calls_it(new_box, call, status):
    source = f"int nvtxRangePop(void); int main(void) {{ return {call}; }}"
    box = new_box(path=["$CUDA13/bin"], files={"a.c": source}, setup="gcc -c a.c")
    box.run("nvcc a.o -lnvToolsExt", status, "--adapt")
    assert ("nvtx-2" in box.rules()) == (not status)


@pytest.mark.parametrize(
    ("command", "source"),
    [
        ("clang++-19 -g --offload-arch=sm_90", "int x = absent;"),
        ("clang++-16 --offload-arch=sm_80", "__noinline__ int x = ;"),
        ("nvcc -x c++", "int x = threadIdx.x;"),
    ],
    ids=["device-debug-info", "noinline-macro", "host-thrust"],
)
def test_a_fault_of_the_source_is_not_taken_for_the_compilers(new_box, command, source):
    box = new_box(path=["$CUDA12/bin"], files={"a.cu": source})
    assert box.run(f"{command} -c a.cu", None, "--adapt").status
    assert not box.rules() & {"device-debug-info", "noinline-macro", "host-thrust"}


def test_generic_ptx_stays_where_the_source_allows_it(new_box):
    box = new_box(path=["$CUDA13/bin"])
    box.run("nvcc -arch=sm_90a -c exp.cu", flags="--adapt")
    assert not box.rules()

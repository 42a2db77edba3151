"""Compilation databases, read by the real clangd and clang-tidy."""

import json

import pytest

SOURCE = """\
#include <cooperative_groups.h>
#include <cub/cub.cuh>
#include <cuda/std/array>
#include <cuda_bf16.h>
#include <thrust/device_vector.h>
#include <thrust/transform.h>
#include "limit.h"

__global__ void clamp(int *x) {
    using Sum = cub::WarpReduce<int>;
    __shared__ Sum::TempStorage room;
    x[cooperative_groups::this_grid().thread_rank()] = min(Sum(room).Sum(*x), limit) * rsqrtf(2);
}

void start(thrust::device_vector<int> &all) {
    thrust::transform(all.begin(), all.end(), all.begin(), [] __device__(int x) { return -x; });
    clamp<<<1, 32>>>(all.data().get());
}
"""
FILES = {"clamp.cu": SOURCE, "my include/limit.h": "constexpr int limit = LIMIT;\n"}
LISTS = """\
cmake_minimum_required(VERSION 3.20)
project(a CXX CUDA)
add_library(a clamp.cu hello.cpp)
target_include_directories(a SYSTEM PRIVATE "my include")
target_compile_definitions(a PRIVATE LIMIT=7)
target_compile_options(a PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:--extended-lambda -Xcompiler=-Wall>)
"""
MESON = """\
project('a', 'cpp', 'cuda')
library('a', 'clamp.cu', 'hello.cpp', include_directories: 'my include',
        cuda_args: ['-DLIMIT=7', '--extended-lambda'])
"""
MAKEFILE = """\
all: small.o hello.o
small.o:; nvcc -arch=sm_120 -Xcompiler -fPIC,-DLIMIT=7 "-Imy include" -c small.cu
"""
SMALL = '#include "limit.h"\n__global__ void k(int *x) { x[threadIdx.x] = limit; }\n'
CHECK = "clangd-{0} --check={1} --check-locations=false"


def database(box):
    entries = json.loads((box.work / "compile_commands.json").read_text())
    return {entry["file"].rpartition("/")[2]: entry for entry in entries}


@pytest.mark.parametrize(
    ("toolkit", "editor", "linter"), [("$CUDA12", 19, 22), ("$CUDA135_WHEELS", 22, 19)]
)
def test_cmakes_database_gives_no_false_error(new_box, toolkit, editor, linter):
    box = new_box(path=[f"{toolkit}/bin"], files={**FILES, "CMakeLists.txt": LISTS})
    box.run("cmake -B out -DCMAKE_EXPORT_COMPILE_COMMANDS=ON -DCMAKE_CUDA_ARCHITECTURES=90")
    typed = (box.work / "out/compile_commands.json").read_text()
    box.bare(CHECK.format(19, "clamp.cu") + " --compile-commands-dir=out", 3)
    box.bare("cushim compile-commands out -o compile_commands.json")
    assert (box.work / "out/compile_commands.json").read_text() == typed
    assert database(box)["hello.cpp"] in json.loads(typed)
    box.bare(CHECK.format(editor, "clamp.cu"))
    box.bare(f"clang-tidy-{linter} --checks=-*,misc-unused-using-decls clamp.cu")


def test_mesons_database(new_box):
    box = new_box(path=["$CUDA13/bin"], files={**FILES, "meson.build": MESON})
    box.run("meson setup out")
    box.bare("cushim compile-commands - <out/compile_commands.json >compile_commands.json")
    box.bare(CHECK.format(19, "clamp.cu"))


@pytest.mark.parametrize(
    "making",
    [
        "cushim run --compile-commands compile_commands.json -- make",
        "bear --append --output b.json -- make;"
        "cushim compile-commands b.json -o compile_commands.json",
    ],
)
def test_a_make_build_gives_one_and_a_second_keeps_it(new_box, making):
    box = new_box(path=["$CUDA13/bin"], files={**FILES, "Makefile": MAKEFILE, "small.cu": SMALL})
    box.bare(f"{making}; rm hello.o; {making}; {making}")
    assert {"small.cu", "hello.c"} <= set(database(box))
    box.bare(CHECK.format(19, "small.cu"))
    box.bare("echo 'int real = error;' >>small.cu; " + CHECK.format(19, "small.cu"), 3)


def test_options_that_nvcc_forwards_to_the_host_are_kept(new_box):
    command = "nvcc -forward-unknown-to-host-compiler -mavx2 -pthread -lineinfo -c a.cu"
    entries = json.dumps([{"directory": ".", "file": "a.cu", "command": command}])
    box = new_box(path=["$CUDA13/bin"], files={"a.json": entries})
    box.bare("cushim compile-commands a.json -o compile_commands.json")
    assert {"-mavx2", "-pthread"} <= {*database(box)["a.cu"]["arguments"]}
    assert "-lineinfo" not in database(box)["a.cu"]["arguments"]


def test_rewriting_twice_changes_nothing(new_box):
    entry = {"directory": ".", "file": "flat.cu", "command": "ccache nvcc -arch=sm_80 -c flat.cu"}
    saved = "\ufeff" + json.dumps([entry], indent=1).replace("\n", "\r\n")
    box = new_box(path=["$CUDA13/bin"], files={"a.json": saved})
    box.bare("cushim compile-commands a.json -o a.json; cushim compile-commands a.json >b.json")
    once, twice = (json.loads((box.work / f"{name}.json").read_text()) for name in "ab")
    assert "--cuda-gpu-arch=sm_80" in once[0]["arguments"]
    assert sorted(once[0]["arguments"]) == sorted(twice[0]["arguments"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[{"directory": ', "not valid JSON"),
        ("[" * 100_000, "not valid JSON"),
        ("{}", "a list of entries"),
        ('[{"directory": "/", "file": "a.c", "command": "cc -DX=\\ud800"}]', "surrogates"),
        ('[{"directory": "/", "file": "a.cu", "arguments": [1]}]', "entry 1 has no valid command"),
        ('[{"directory": "/", "file": "a.cu", "command": "nvcc \\"a"}]', "quotation"),
        ('[{"directory": "/", "file": "a.cu", "command": "nvcc a.cu"}]', "run `cushim install`"),
    ],
    ids=lambda text: text[:20],
)
def test_a_damaged_database_loses_nothing(box, text, message):
    box.write("a.json", text)
    assert message in box.bare("cushim compile-commands a.json -o a.json", 2).err
    assert (box.work / "a.json").read_text() == text

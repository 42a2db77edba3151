"""Small projects from a seed: a machine, a build system, its way to name a toolkit, and sources."""

import random
from typing import NamedTuple

TARGET = "sm_80"
# Each with the toolkits that a project there may name.
MACHINES = (
    ({"usr_local_cuda": "$CUDA13"}, ["/usr/local/cuda"]),
    ({"usr_local": {"cuda-12.4": "$CUDA12"}}, ["/usr/local/cuda-12.4"]),
    (
        {"usr_local_cuda": "$CUDA13", "usr_local": {"cuda-12.4": "$CUDA12"}},
        ["/usr/local/cuda", "/usr/local/cuda-12.4"],
    ),
    (
        {"usr_local": {"cuda-12.4": "$CUDA12", "cuda-13.0": "$CUDA13"}, "path": ["$CUDA13/bin"]},
        ["/usr/local/cuda-12.4", "/usr/local/cuda-13.0"],
    ),
    # The project's own toolkit lies where cushim does not look.
    ({"usr_local_cuda": "$CUDA13"}, ["$CUDA12"]),
    ({"path": ["$CUDA13/bin"]}, ["$CUDA12", "$CUDA13"]),
    ({"path": ["$CUDA12/bin"], "env": {"CUDA_HOME": "$CUDA13"}}, ["$CUDA12", "$CUDA13"]),
    ({"usr_local_cuda": "$CUDA12", "env": {"VIRTUAL_ENV": "$CUDA13_VENV"}}, ["/usr/local/cuda"]),
)
VARIABLES = ("CUDA_HOME", "CUDA_PATH", "CUDA_ROOT", "CUDA_DIR")
NEWEST = "ls -d /usr/local/cuda-* @ROOT@ 2>/dev/null | sort -V | tail -1"
# Each leaves a toolkit's root in @VAR@.
IN_MAKE = (
    "@VAR@ = @ROOT@",
    "@VAR@ ?= @ROOT@",
    "DEFAULT = @ROOT@\n@VAR@ ?= $(DEFAULT)",
    "ifndef @VAR@\n@VAR@ := @ROOT@\nendif",
    "ifeq ($(@VAR@),)\n  @VAR@ = @ROOT@\nendif",
    "ifeq ($(origin @VAR@),undefined)\n@VAR@ = @ROOT@\nendif",
    "@VAR@ := $(or $(@VAR@),@ROOT@)",
    "@VAR@ := $(if $(@VAR@),$(@VAR@),@ROOT@)",
    "@VAR@ := $(firstword $(@VAR@) $(wildcard /absent/cuda @ROOT@))",
    "@VAR@ := $(shell echo $${@VAR@:-@ROOT@})",
    f"@VAR@ ?= $(shell {NEWEST})",
    "include local/paths.inc",
    "@VAR@ := $(shell sh local/where.sh)",
    "@VAR@ := $(patsubst %/bin/nvcc,%,$(shell PATH=@ROOT@/bin:$$PATH which nvcc))",
)
IN_SHELL = (
    "@VAR@=@ROOT@",
    "@VAR@=${@VAR@:-@ROOT@}",
    ': "${@VAR@:=@ROOT@}"',
    '[ -n "$@VAR@" ] || @VAR@=@ROOT@',
    f"@VAR@=${{@VAR@:-$({NEWEST})}}",
    "@VAR@=$(sh local/where.sh)",
    """@VAR@=$(python3 -c 'import os; print(os.environ.get("@VAR@", "@ROOT@"))')""",
    'for @VAR@ in "$@VAR@" @ROOT@; do [ ! -x "$@VAR@/bin/nvcc" ] || break; done',
)
# What comes before project(), and the command's options.
IN_CMAKE = (
    ("", ""),
    ("", "-DCMAKE_CUDA_COMPILER=@ROOT@/bin/nvcc"),
    ("", "-DCMAKE_TOOLCHAIN_FILE=local/toolchain.cmake"),
    ("", "-DCUDAToolkit_ROOT=@ROOT@"),
    ("", "-DCMAKE_PREFIX_PATH=@ROOT@"),
    ("set(CMAKE_CUDA_COMPILER @ROOT@/bin/nvcc)", ""),
    ('set(CMAKE_CUDA_COMPILER @ROOT@/bin/nvcc CACHE FILEPATH "")', ""),
    ("if(NOT DEFINED ENV{CUDACXX})\nset(ENV{CUDACXX} @ROOT@/bin/nvcc)\nendif()", ""),
    ("find_program(CMAKE_CUDA_COMPILER nvcc HINTS ENV @VAR@ @ROOT@ PATH_SUFFIXES bin)", ""),
    ("set(ENV{PATH} @ROOT@/bin:$ENV{PATH})", ""),
)
# For nvcc and for CMake. Each serves TARGET.
GPUS = (
    ("", ""),
    ("-arch=sm_80", "80"),
    ("-arch=sm_75", "75"),
    ("-gencode arch=compute_75,code=sm_80", "80-real"),
    ("-gencode arch=compute_80,code=sm_80 -gencode arch=compute_90,code=sm_90", "80;90"),
    ("-gencode arch=compute_80,code=sm_80 -gencode arch=compute_90a,code=sm_90a", "75;80-real"),
    ("-arch=compute_75 -code=sm_75,sm_80,sm_86", "75-virtual;86-real"),
)
# What a source brings along for an old name, and a use of it.
STAND_INS = (
    ("", "0"),
    ("// cudaThreadSynchronize, cub::Max and clockRate are gone.", "0"),
    ("#define cudaThreadSynchronize() 3", "cudaThreadSynchronize()"),
    (
        "#if CUDART_VERSION >= 13000\n"
        "static cudaError_t cudaThreadSynchronize() { return cudaDeviceSynchronize(); }\n#endif",
        "(cudaThreadSynchronize() == cudaSuccess)",
    ),
    ("namespace cub { struct Max { int operator()(int a) { return a; } }; }", "cub::Max()(4)"),
    ("namespace thrust { template <class A> struct unary_function {}; }", "5"),
    ("struct Clock { int clockRate = 6, computeMode = 1; };", "Clock().clockRate"),
    ("#define FLT_MAX 7\n#define uint32_t short", "FLT_MAX + (int)sizeof(uint32_t)"),
    ("static int cuCtxCreate(int a, int b, int c) { return a + b + c; }", "cuCtxCreate(1, 2, 5)"),
)
KERNEL = """\
#include <stdio.h>
{stand_in}
__global__ void scale(float *x) {{
#ifdef __CUDA_ARCH__
    *x = *x * __CUDA_ARCH__ + __CUDACC_VER_MAJOR__;
#endif
}}
void start() {{
    scale<<<1, 1>>>(nullptr);
    int runtime = 0;
    cudaRuntimeGetVersion(&runtime);
    printf("nvcc %d, headers %d, runtime %d\\n", __CUDACC_VER_MAJOR__, CUDART_VERSION, runtime);
    printf("%d, C++ %ld\\n", {use}, __cplusplus);
}}
"""
HOST = """\
#define CUDA_API_PER_THREAD_DEFAULT_STREAM
#include <cuda_runtime_api.h>
#include <stdio.h>
#define TEXT(name) #name
#define NAME(name) TEXT(name)
void start();
// Not cudaThreadSynchronize.
int main() { start(); printf("%s, host headers %d\\n", NAME(cudaMemcpy), CUDART_VERSION); }
"""
LINKS = (
    "{root}/bin/nvcc {gpus} main.o kernel.o -o app",
    "g++ main.o kernel.o -L{root}/lib64 -lcudart_static -ldl -lrt -lpthread -o app",
    "g++ main.o kernel.o -L{root}/lib64 -Wl,-rpath,{root}/lib64 -lcudart -o app",
)
# Steps that a build must take only once, since the user then edits what they made.
ONCE_IN_MAKE = (
    "settings.txt:\n\techo default >$@",
    "settings.txt: settings.example\n\tcp $< $@",
    "include config.mk\nconfig.mk: settings.example\n\techo 'A = 1' >$@\nsettings.txt:\n\ttouch $@",
    "settings.txt: vendor/.unpacked\n\ttouch $@\n"
    "vendor/.unpacked:\n\trm -rf vendor; mkdir vendor; echo upstream >vendor/patched.h; touch $@",
    "settings.txt: | results\n\ttouch $@\nresults:\n\tmkdir $@; echo first >$@/table.csv",
    "settings.txt: data\n\ttouch $@\ndata:\n\tln -s notes.txt $@",
    "settings.txt:\n\techo 'v 0' >mesh.obj; echo '#!/bin/sh' >tool.o; chmod +x tool.o; touch $@",
)
ONCE_IN_CMAKE = (
    "if(NOT EXISTS ${CMAKE_SOURCE_DIR}/settings.txt)\n"
    "  file(WRITE ${CMAKE_SOURCE_DIR}/settings.txt default)\nendif()",
    "add_custom_command(OUTPUT ${CMAKE_SOURCE_DIR}/settings.txt DEPENDS settings.example\n"
    "  COMMAND cp ${CMAKE_SOURCE_DIR}/settings.example ${CMAKE_SOURCE_DIR}/settings.txt)\n"
    "add_custom_target(once DEPENDS ${CMAKE_SOURCE_DIR}/settings.txt)\nadd_dependencies(app once)",
)
LAST_STEPS = (
    "app: main.o kernel.o late.o\n\tnvcc $^ -o $@",
    "app: main.o own.a late.o\n\tnvcc $^ -o $@\nown.a: kernel.o\n\tar rcs $@ $^",
    "app: main.o libown.so late.o\n\tnvcc main.o late.o -L. -lown -Xlinker -rpath=. -o $@\n"
    "libown.so: kernel.o\n\tnvcc -shared $^ -o $@",
)
# CUDA 13 has no such field, and no adaptation gives it back.
LATE = "int late() { return cudaDeviceProp{}.cooperativeMultiDeviceLaunch; }"


def with_side_effects(seed):
    """The command and files of a build whose last source needs CUDA 12."""
    pick = random.Random(seed).choice
    files = {
        "kernel.cu": KERNEL.format(stand_in="", use="0"),
        "main.cpp": HOST,
        "late.cu": LATE,
        "notes.txt": "mine",
        "settings.example": "default",
    }
    command = pick(("make -s", "make -s -k -j2", "make -s -C .") * 3 + ("make", "ninja"))
    if command.startswith("make -s"):
        files["Makefile"] = (
            f"all: settings.txt app\n{pick(ONCE_IN_MAKE)}\n{pick(LAST_STEPS)}\n"
            "main.o: main.cpp\n\tnvcc -c $<\n%.o: %.cu\n\tnvcc -Xcompiler -fPIC -c $<\n"
        )
        return command, files
    files["CMakeLists.txt"] = (
        "cmake_minimum_required(VERSION 3.25)\nproject(app CXX CUDA)\n"
        "find_package(CUDAToolkit REQUIRED)\nadd_executable(app main.cpp kernel.cu late.cu)\n"
        f"target_link_libraries(app CUDA::cudart_static)\n{pick(ONCE_IN_CMAKE)}\n"
    )
    generator = "-GNinja" * (command == "ninja")
    return f"cmake -B out {generator} && {command} -C out && cp out/app .", files


class Project(NamedTuple):
    machine: dict
    files: dict
    command: str
    flags: tuple  # For each build.
    runs: tuple  # For each run of the command: is it under cushim?


def project(seed):
    pick = random.Random(seed).choice
    machine, roots = pick(MACHINES)
    stand_in, use = pick(STAND_INS)
    files = {
        "kernel.cu": KERNEL.format(stand_in=stand_in, use=use),
        "main.cpp": HOST,
        "local/paths.inc": "@VAR@ ?= @ROOT@\n",
        "local/where.sh": 'echo "${@VAR@:-@ROOT@}"\n',
        "local/toolchain.cmake": "set(CMAKE_CUDA_COMPILER @ROOT@/bin/nvcc)\n",
    }
    more, command = pick((_make, _make, _make, _shell, _shell, _cmake))(pick)
    root, variable = pick(roots), pick(VARIABLES)

    def filled(text):
        return text.replace("@ROOT@", root).replace("@VAR@", variable)

    runs = pick((*[(True,)] * 5, (True, True), (False, True), (True, False)))
    flags = ("", pick(("--adapt", f"--adapt --arch {TARGET}")), f"--narrow --arch {TARGET}")
    flags = (flags[0], pick((flags[1], "--fix --quiet")), flags[2])
    whole = {name: filled(text) for name, text in {**files, **more}.items()}
    return Project(machine, whole, filled(command), flags, runs)


def _steps(pick, root):
    gpus, standard = pick(GPUS)[0], pick(("", "", "-std=c++14", "-std=c++17"))
    return (
        f"{root}/bin/nvcc {gpus} {standard} -c kernel.cu",
        f"g++ -I{root}/include -c main.cpp",
        pick(LINKS).format(root=root, gpus=gpus),
    )


def _make(pick):
    device, host, link = _steps(pick, "$(@VAR@)")
    rules = f"app: main.o kernel.o\n\t{link}\nkernel.o: kernel.cu\n\t{device}\nmain.o:\n\t{host}\n"
    name, command = pick((("Makefile", "make -s"), ("rules.mak", "make -s -f rules.mak")))
    return {name: f"{pick(IN_MAKE)}\n{rules}"}, command


def _shell(pick):
    steps = "\n".join(_steps(pick, "$@VAR@"))
    return {"build.sh": f"{pick(IN_SHELL)}\n{steps}\n"}, "sh -e build.sh"


def _cmake(pick):
    before, options = pick(IN_CMAKE)
    gpus = pick(GPUS)[1]
    lists = f"""\
cmake_minimum_required(VERSION 3.25)
{before}
project(app CXX CUDA)
option(KEPT "" OFF)
message(STATUS "KEPT is ${{KEPT}}")
find_package(CUDAToolkit REQUIRED QUIET)
add_executable(app main.cpp kernel.cu)
set_target_properties(app PROPERTIES CUDA_SEPARABLE_COMPILATION {pick(("ON", "OFF"))})
target_link_libraries(app CUDA::{pick(("cudart", "cudart_static"))})
"""
    cmake = pick(("cmake", "PATH=$BUILD_TOOLS/bin:$PATH cmake"))
    options += f" '-DCMAKE_CUDA_ARCHITECTURES={gpus}'" * bool(gpus)
    first_time = "$([ -d out ] || echo -DKEPT=ON)"
    command = f"{cmake} -B out {options} {first_time} && {cmake} --build out && cp out/app ."
    return {"CMakeLists.txt": lists}, command

"""Views, and the order in which toolkits are found."""

import json
import os
import shutil
from pathlib import Path

import pytest

from cushim.base.context import Context
from cushim.overlay import view
from cushim.toolkit.layout import TARGETS, toolkit_at


@pytest.fixture
def wheels(tmp_path):
    """Empty files in the layout of CUDA 13's wheels."""
    root = tmp_path / "site-packages/nvidia/cu13"
    for name in (
        "bin/ptxas",
        "include/cuda.h",
        "lib/libcudart.so.13",
        "nvvm/libdevice/libdevice.10.bc",
    ):
        (root / name).parent.mkdir(parents=True)
        (root / name).touch()
    return root


def view_of(root):
    return Path(view.ensure(toolkit_at(Context.current(), str(root))))


def test_a_view_has_the_installers_layout(wheels):
    folder = view_of(wheels)
    for name in ("lib64/libcudart.so", f"{TARGETS[0]}/lib/libcudart.so"):
        assert (folder / name).resolve() == wheels / "lib/libcudart.so.13"
    assert toolkit_at(Context.current(), str(folder / "lib64")).root == str(wheels)


def test_a_view_follows_an_upgrade_at_the_same_path(wheels):
    folder = view_of(wheels)
    (wheels / "lib/libcudart.so.13").rename(wheels / "lib/libcudart.so.14")
    os.utime(wheels / "lib", (1, 1))  # The rename may fall within one tick of the clock.
    assert view_of(wheels) == folder
    assert (folder / "lib64/libcudart.so").resolve().name == "libcudart.so.14"
    assert not os.path.lexists(folder / "lib64/libcudart.so.13")


@pytest.mark.parametrize("part", ["", "include"])
def test_a_deleted_view_comes_back(wheels, part):
    shutil.rmtree(view_of(wheels) / part)
    assert (view_of(wheels) / "include/cuda.h").exists()


def test_the_order_of_discovery(new_box):
    box = new_box(usr_local_cuda="$CUDA13")

    def found(**more):
        return json.loads(box.set_up(**more).bare("cushim toolkit --json").out)["found"]

    assert found() == "a usual place"
    assert "VIRTUAL_ENV" in found(env={"VIRTUAL_ENV": "$CUDA13_VENV"})
    box.write("script/nvcc", box.expand('#!/bin/sh\nexec $CUDA12_CONDA/bin/nvcc "$@"'))
    assert "script/nvcc on PATH" in found(path=["$WORK/script"])
    for variable in ("CUDAToolkit_ROOT", "CUDA_ROOT", "CUDA_PATH", "CUDA_HOME", "CUSHIM_CUDA_PATH"):
        assert found(env={variable: "$CUDA12"}) == variable
    assert box.bare("cushim toolkit").out == box.expand("$CUDA12\n")


def test_no_toolkit_is_an_error_with_the_cure(box):
    result = box.bare("cushim toolkit", status=1)
    assert result.out == "" and "CUDA_HOME" in result.err


def test_the_gpu_and_a_hint_steer_the_choice(new_box):
    box = new_box(env={"CUDA_HOME": "$CUDA13", "CUDA_PATH": "$CUDA12"})
    for options, toolkit in (
        ("--offload-arch=sm_90", "$CUDA13"),
        ("--offload-arch=sm_70", "$CUDA12"),
        ("--offload-arch=sm_90 -I$CUDA12/include", "$CUDA12"),
    ):
        argv = box.explain(f"clang++-22 {options} -c exp.cu")["argv_after"]
        assert argv[-1] == box.expand(f"--cuda-path={toolkit}")


def test_openmp_takes_a_toolkit_whose_code_its_runtime_can_load(new_box):
    box = new_box(usr_local_cuda="$CUDA13", env={"CUDA_HOME": "$CUDA12"})
    box.shimmed("clang-19 -fopenmp --offload-arch=sm_90 -c sum.c; clang-19 -fopenmp sum.o -o app")
    chosen = box.expand("--cuda-path=$CUDA12")
    assert [chosen in record["argv_after"] for record in box.records()] == [True, True]


def test_every_piece_comes_from_one_toolkit(new_box):
    box = new_box(env={"CUSHIM_CUDA_PATH": "$CUDA12_CONDA"}, usr_local_cuda="$CUDA13")
    box.write("other/ptxas", box.expand('#!/bin/sh\ntouch ran; exec $CUDA13/bin/ptxas "$@"'))
    box.set_up(path=["$WORK/other"]).shimmed("clang++-22 --offload-arch=sm_90 exp.cu -o app")
    [record] = box.records()
    assert not (box.work / "ran").exists() and "cuda13" not in str(record["argv_after"])


def test_a_silent_compiler_is_still_repaired(new_box):
    quiet = '#!/bin/sh\ncase $* in *-###*) exit 1 ;; esac\nexec /usr/bin/clang++-19 "$@"'
    box = new_box(
        files={"quiet/clang++": quiet}, path=["$WORK/quiet"], env={"CUDA_HOME": "$CUDA12"}
    )
    assert box.shimmed("clang++ -w --offload-arch=sm_90 exp.cu -o app").text == ""

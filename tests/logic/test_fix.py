"""What `--fix` may apply, and what it then remembers."""

from types import SimpleNamespace

import pytest

from cushim.base.actions import Export, Install, Rebuild, Set, UseToolkit
from cushim.base.cure import Cure
from cushim.diagnosis.fault import Diagnosis
from cushim.environment.plan import BuildPlan
from cushim.log.journal import Entry
from cushim.machine import installed
from cushim.run import outputs, reconfigure
from cushim.run.fix import cures, loop, provide
from cushim.settings.flags import Flags
from cushim.settings.project_state import Choices

ADAPT = Set((("adapt", "1"),), True)
CUBLAS = Install((), ("cublas",), True)
OLDER = Install((12, 9), (), True)


def plan_of(world, command="make", **flags):
    return BuildPlan(world.ctx, Flags(**flags), command.split(), is_run=True)


def chosen(plan, *faults, tried=()):
    found = [Diagnosis("a", "", [Cure("", action) for action in fault]) for fault in faults]
    return [cure.action for cure in cures.first_cures(plan, found, tried)]


@pytest.mark.parametrize(
    ("faults", "tried", "applied"),
    [
        ([[ADAPT, OLDER]], [], [ADAPT]),
        ([[ADAPT, OLDER]], [ADAPT], [OLDER]),
        ([[None, CUBLAS]], [], [CUBLAS]),
        ([[ADAPT], [CUBLAS], [CUBLAS]], [], [ADAPT, CUBLAS]),
        ([[CUBLAS], [OLDER], [ADAPT]], [], [OLDER]),  # A change of toolkit holds the rest back.
        ([[OLDER._replace(is_safe=False)]], [], []),
        (
            [[Export("CPATH", "/a", False), Rebuild((), False), ADAPT._replace(is_safe=False)]],
            [],
            [],
        ),
    ],
)
def test_each_fault_gets_its_first_safe_cure(world, faults, tried, applied):
    assert chosen(plan_of(world), *faults, tried=tried) == applied


@pytest.mark.parametrize(
    ("env", "action", "is_applied"),
    [
        ({"CUSHIM_ADAPT": "0"}, ADAPT, False),
        ({"CUSHIM_CUDA": "13.0"}, OLDER, False),
        ({"CUSHIM_CUDA": "13.0"}, CUBLAS, True),
        ({"CXX": "mine"}, Export("CXX", "/other", True), False),
        ({"CPATH": "/mine"}, Export("CPATH", "/other", True), True),
        ({"CPATH": "/mine"}, Export("CPATH", "/mine", True), False),
    ],
)
def test_the_users_own_setting_stays(world, env, action, is_applied):
    world.toolkit("13.0")
    world.env.update(env)
    assert bool(chosen(plan_of(world), [action])) == is_applied


def test_a_download_for_one_project_is_that_projects_alone(world, monkeypatch):
    from cushim.install import plan as installing

    usual = world.toolkit("13.0")
    store = installed.stores(world.ctx)[0]

    def fetch(download, version):
        world.toolkit("12.9", usual=False)
        (world.root / "12.9").rename(f"{store}/toolkits/12.9")
        world.write(f"{store}/toolkits/12.9/{installed.MARKER}", ".")

    monkeypatch.setattr(installing.toolkit, "install", fetch)
    outcome = SimpleNamespace(plan=plan_of(world), calls=[])
    after = loop._applied(SimpleNamespace(say=print), outcome, [Cure("", OLDER)])
    assert after.toolkit.root == f"{store}/toolkits/12.9"
    assert plan_of(world).toolkit.root == usual.root


@pytest.mark.parametrize(
    ("files", "command", "flags", "fetches"),
    [
        ({"Makefile": "all:; cc a.c"}, "make", {}, False),
        ({"Makefile": "# Once with CUDA.\nall:; cc a.c"}, "make", {}, False),
        ({"Makefile": "all:; nvcc a.c"}, "make", {}, True),
        ({"src/a.cu": ""}, "make", {}, True),
        ({"venv/pyvenv.cfg": "", "venv/a.cu": ""}, "make", {}, False),
        ({}, "cmake -DUSE_CUDA=OFF", {}, False),
        ({}, "make", {"arch": "sm_90"}, True),
    ],
)
def test_a_toolkit_is_provided_only_for_a_sign_of_cuda(world, files, command, flags, fetches):
    for name, text in files.items():
        world.write(name, text)
    assert bool(provide.needed_first(plan_of(world, command, **flags))) == fetches
    world.toolkit("13.0")
    assert provide.needed_first(plan_of(world, command, **flags)) is None


@pytest.mark.parametrize(
    ("files", "command", "parts"),
    [
        ({"Makefile": "a:; nvcc a.cu -lcublas -lcudart -lm"}, "make", "cublas"),
        ({"Makefile": "ifeq ($(DNN),1)\r\nL = -lcudnn\r\nendif\r\nL += -lcufft"}, "make", "cufft"),
        ({"Makefile": "# -lcublas\na:; nvcc a.cu"}, "make", ""),
        ({"Makefile": "a:; nvcc a.cu", "other/Makefile": "L = -lcublas"}, "make", ""),
        (
            {"CMakeLists.txt": "target_link_libraries(a\n  CUDA::cusparse cudnn)"},
            "cmake",
            "cudnn cusparse",
        ),
        ({"CMakeLists.txt": "CUDA_ADD_CUBLAS_TO_TARGET(a)"}, "cmake", "cublas"),
        ({"CMakeLists.txt": "target_link_libraries(a m ${CUDA_cufft_LIBRARY})"}, "cmake", "cufft"),
        (
            {"CMakeLists.txt": "IF (FFT)\ntarget_link_libraries(a CUDA::cufft)\nENDIF()"},
            "cmake",
            "",
        ),
        (
            {"a.cu": "#include <curand_kernel.h>", "b.cu": "#include <cufft.h>"},
            "nvcc a.cu",
            "curand",
        ),
        (
            {"a.cu": "#ifdef DNN\n#include <cudnn.h>\n#endif\n/*\n#include <npp.h>\n*/"},
            "nvcc a.cu",
            "",
        ),
        ({"a.cu": '#include "nccl.h"', "nccl.h": ""}, "nvcc a.cu", ""),
    ],
)
def test_the_first_toolkit_comes_with_the_libraries_that_are_surely_used(
    world, files, command, parts
):
    for name, text in files.items():
        world.write(name, text)
    cure = provide.needed_first(plan_of(world, command, arch="sm_90"))
    assert list(cure.action.parts[1:]) == parts.split()
    world.toolkit("13.0")
    assert provide.needed_first(plan_of(world, command, arch="sm_90")) is None


@pytest.mark.parametrize(
    ("setup", "command", "variable"),
    [
        ("import torch", "pip install .", "PIP_NO_BUILD_ISOLATION"),
        ("from torch.utils import a", "uv pip install .", "UV_NO_BUILD_ISOLATION"),
        ("import torch", "pip install --no-build-isolation .", None),
        ("import torchless", "pip install .", None),
        ("import torch", "make", None),
    ],
)
def test_isolation_is_lifted_only_for_a_project_on_pytorch(world, setup, command, variable):
    world.write("setup.py", setup)
    assert provide.sight_of_torch(plan_of(world, command)) is None
    world.torch("13.0")
    cure = provide.sight_of_torch(plan_of(world, command))
    assert (cure and cure.action.name) == variable


@pytest.mark.parametrize(
    ("built_for", "asked_then", "asked_now", "is_stale"),
    [
        ("sm_80", "sm_80", "sm_90", True),
        ("sm_80", "", "sm_90", True),
        ("sm_80 sm_90", "", "sm_90", False),
        ("sm_80", "sm_90", "sm_90", False),  # Another run would make the same.
        ("sm_80", "sm_80", "", False),
    ],
)
def test_a_file_for_other_gpus_is_made_again(world, built_for, asked_then, asked_now, is_stale):
    output = outputs.Output("a.o", "", "", built_for.split(), "", asked_then.split(), False)
    assert output.misses_the_gpus(plan_of(world, arch=asked_now)) == is_stale


def test_cmake_looks_again_for_the_cuda_that_it_missed(world):
    cmake = world.write("bin/cmake")
    lines = f"CMAKE_COMMAND:INTERNAL={cmake}\nCMAKE_HOME_DIRECTORY:INTERNAL={world.root}\n"
    world.write("out/CMakeCache.txt", f"{lines}CMAKE_CUDA_COMPILER:FILEPATH=NOTFOUND\n")
    assert not reconfigure.command_for(plan_of(world, fix=True), f"{world.root}/out", False)
    world.toolkit("13.0")
    assert reconfigure.command_for(plan_of(world, fix=True), f"{world.root}/out", False)


@pytest.mark.parametrize(("rule", "is_kept"), [("removed-aliases", True), ("cuda-runtime", False)])
def test_adapting_is_remembered_only_where_it_was_needed(world, rule, is_kept):
    outcome = SimpleNamespace(plan=plan_of(world), calls=[Entry("nvcc", rules=[rule])])
    kept = loop._as_needed(Choices(), Choices({"adapt": "1"}), [loop.Round(outcome)])
    assert ("adapt" in kept.settings) == is_kept


def test_actions_add_up():
    choices = Choices()
    for action in (
        UseToolkit("/a", True),
        Export("CPATH", "/b", True),
        Export("CPATH", "/c", True),
    ):
        choices = cures.with_action(choices, action)
    assert choices == Choices({"cuda_path": "/a"}, {"CPATH": "/c:/b"})


@pytest.mark.parametrize(
    ("source", "gpu", "release"),
    [
        ("x = __shfl_down(x, 1);", "sm_90", (12,)),
        ("x = __shfl_down(x, 1);", "sm_110", ()),
        ("#if OLD\n__ballot(x)\n#else\n__ballot_sync(~0, x)\n#endif", "sm_90", ()),
        ("x = 1;", "sm_90", ()),
    ],
)
def test_old_warp_functions_get_cuda_12_at_once(world, source, gpu, release):
    world.write("src/a.cuh", source)
    assert provide.needed_first(plan_of(world, "make", arch=gpu)).action.release == release


@pytest.mark.parametrize(
    ("source", "flags", "release"),
    [
        ("__shared__ volatile int sum[64];", "-arch=sm_35", (12,)),
        ("__shared__ volatile int sum[64];", "-arch=sm_35 -arch=sm_80", ()),
        ("__shared__ volatile int sum[64];", "", ()),
        ("__shared__ volatile int sum[64]; __syncwarp();", "-arch=sm_35", ()),
        ("__shared__ int sum[64]; asm volatile (x);", "-arch=sm_35", ()),
    ],
)
def test_an_old_build_with_volatile_warps_gets_cuda_12_at_once(world, source, flags, release):
    world.write("a.cu", source)
    world.write("Makefile", f"FLAGS = {flags}")
    assert provide.needed_first(plan_of(world, "make", arch="sm_90")).action.release == release

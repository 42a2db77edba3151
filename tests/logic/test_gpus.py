"""GPU names, the choice of a target, and the rules on lists. Stand-ins play the compilers."""

import pytest

from cushim.call.choice.gpus import obstacle, target_of, unserved
from cushim.call.front_ends import job_of
from cushim.cuda import gpus
from cushim.cuda.releases import first_release
from cushim.planner.apply import edited
from cushim.rules import gpu_changes, gpu_lists
from cushim.settings.values import InvalidSetting

NVCC12, NVCC13 = "12.4/bin/nvcc -c a.cu", "13.0/bin/nvcc -c a.cu"
CLANG12, CLANG13 = (f"clang++ --cuda-path=~/{release} -c a.cu" for release in ("12.4", "13.0"))
CLANG22 = "clang++-22 --cuda-path=~/12.4"  # It embeds no PTX, and can ask for `native`.
OPENMP = "-fopenmp -fopenmp-targets=nvptx64-nvidia-cuda -c a.c"
SYCL = "-fsycl -fsycl-targets=nvptx64-nvidia-cuda a.cpp"
SYCL13 = f"clang++ --cuda-path=~/13.0 {SYCL}"


@pytest.fixture(autouse=True)
def compilers(world):
    """Three toolkits, and a clang 19 that knows no GPU after sm_90, and cannot ask for `native`."""

    def clang(words):
        if {f"--cuda-gpu-arch={gpu}" for gpu in ("sm_110", "sm_120", "native")} & {*words}:
            return 1, "error: unsupported CUDA gpu architecture"
        return 0, ""

    world.toolkit("12.4")
    world.toolkit("11.8")
    world.toolkit("13.0")
    world.tool("bin/clang++", clang)


def sm(numbers):
    return tuple(f"sm_{number}" for number in numbers.split())


def codes(numbers):
    return " ".join(f"-gencode=arch=compute_{one},code=sm_{one}" for one in numbers.split())


def pair(number):
    return f"-gencode=arch=compute_{number},code=[sm_{number},compute_{number}]"


def after(world, rule, start, options, **settings):
    """The options as the rule leaves them, or None if it finds nothing."""
    call = world.call(f"{start} {options}", **settings)
    edits = list(rule.find(call))
    argv = edited(call.ctx, call.command, edits)[0]
    return " ".join(argv[len(start.split()) - 1 :]) if edits else None


@pytest.mark.parametrize(
    ("function", "table"),
    [
        (gpus.parse_gpu, dict.fromkeys(["sm_90", " SM_90", "9.0+PTX", "cc90", "90-real"], "sm_90")),
        (gpus.parse_gpu, {"12": "", "sm_12": "sm_12", "12.0f": "sm_120f", "sm_9": "", "gfx90": ""}),
        (gpus.in_order, {sm("100 90a 90 90"): sm("90 90a 100")}),
        (gpus.other_name, {"sm_101a": "sm_110a", "sm_110": "sm_101", "sm_100": ""}),
        (first_release, {"sm_90": (11, 8), "sm_90a": (12, 0), "sm_100f": (12, 9), "sm_91": ()}),
        (first_release, {"sm_110f": (13, 0), "sm_70": (9, 0), "sm_80a": ()}),
        (lambda ptx: gpus.release_of_ptx(*ptx), {(6, 5): (), (7, 0): (11, 0), (7, 8): (11, 8)}),
        (lambda ptx: gpus.release_of_ptx(*ptx), {(8, 5): (12, 5), (8, 6): (12, 7)}),
    ],
)
def test_names_and_releases(function, table):
    assert {given: function(given) for given in table} == table


def test_where_code_runs():
    table = {"80 80": 2, "80 86": 2, "86 80": 0, "80 90": 1, "90a 90": 2, "100a 103": 0}
    for numbers, ways in table.items():  # 1 if only as PTX.
        assert [gpus.runs_on(*sm(numbers), ptx) for ptx in (True, False)] == [ways > 0, ways > 1]


@pytest.mark.parametrize(
    ("line", "arch", "local", "target", "why", "guessed"),
    [
        (f"{NVCC12} -arch=sm_70", "80", "9.0", "70", "", False),
        (f"{NVCC12} -E", "80", "", "", "", False),
        (NVCC12, "80", "9.0", "80", "CUSHIM_ARCH sets it", False),
        (NVCC12, "", "", "52", "", True),
        (NVCC12, "", "9.0", "52", "", False),
        (f"{NVCC12} -E -arch=native", "80", "", "80", "CUSHIM_ARCH sets it", False),
        (NVCC12, "", "5.0", "50", "sm_52, would not run", False),
        (f"{NVCC12} -arch=native", "80", "9.0", "90", "", False),
        (f"{NVCC12} -arch=native", "80", "", "80", "CUSHIM_ARCH sets it", False),
        (f"{NVCC13} -arch=native", "", "", "75", "", False),
        (f"{NVCC12} -arch=native", "", "8.9", "86", "nearest to this machine's sm_89", True),
        (f"{CLANG12} --offload-arch=native", "80", "9.0", "90", "is this machine's GPU", False),
        (CLANG12, "", "9.0", "52", "", False),
        (CLANG13, "", "", "75", "sm_52, would not build; it is the oldest", True),
        (CLANG13, "", "12.0", "90", "nearest", True),
        (f"{CLANG12} --offload-arch=native", "", "", "50", "cannot ask this machine", True),
        (f"{CLANG13} --cuda-device-only -S --offload-arch=native", "", "7.0", "75", "oldest", True),
        (f"{CLANG22} -c a.cu", "", "9.0", "90", "would not run", False),
        (f"{CLANG22} -c a.cu --cuda-include-ptx=all", "", "9.0", "52", "", False),
        (f"{CLANG22} -S a.cu --cuda-device-only", "", "9.0", "52", "", False),
        (f"{CLANG22} -c a.cu --offload-arch=native", "", "9.0", "90", "", False),
        (f"{CLANG22} {OPENMP}", "", "9.0", "90", "", False),
        (f"{CLANG22} {SYCL}", "", "9.0", "50", "", False),
        (f"{CLANG22} {SYCL} --offload-arch=native", "", "9.0", "90", "cannot ask", False),
        (f"clang++ --cuda-path=~/13.0 {SYCL} -c", "", "", "75", "would not build", True),
        (f"clang-14 --cuda-path=~/11.8 {OPENMP}", "", "8.0", "80", "would not run", False),
        ("clang++ --cuda-path=~/absent -c a.cu", "", "", "52", "", True),
        (
            "clang++ --cuda-path=~/absent -c a.cu --offload-arch=native",
            "",
            "",
            "52",
            "oldest",
            True,
        ),
        ("nvcc -c a.cu", "", "9.0", "", "", False),
        (CLANG13, "", "7.0 9.0", "75", "oldest", True),
        (f"{CLANG13} --cuda-device-only -S", "", "", "52", "", True),
    ],
)
def test_target(world, line, arch, local, target, why, guessed):
    if local:
        world.gpu(local)
    call = world.call(line, arch=sm(arch))
    chosen = target_of(call, job_of(call))
    assert (chosen.gpus, bool(chosen.why), chosen.guessed) == (sm(target), bool(why), guessed)
    assert why in chosen.why


@pytest.mark.parametrize(("driver", "target"), [("12.2", "90"), ("12.4", "52"), ("", "52")])
def test_ptx_counts_unless_the_driver_is_older_than_the_toolkit(world, driver, target):
    world.gpu("9.0", driver)
    call = world.call(NVCC12)
    assert target_of(call, job_of(call)).gpus == sm(target)


@pytest.mark.parametrize(
    ("options", "held", "told"), [("", "80", True), ("", "52", False), ("-arch=native", "52", True)]
)
def test_the_objects_gpu_wins_over_the_setting(world, options, held, told):
    call = world.call(f"{NVCC12} {options}", arch=sm("90"))
    chosen = target_of(call, job_of(call)._replace(object_gpus=sm(held)))
    assert (chosen.gpus, bool(chosen.why)) == (sm(held), told)


@pytest.mark.parametrize(
    ("line", "gpu", "cause"),
    [
        (NVCC13, "sm_70", "has dropped sm_70"),
        (NVCC13, "sm_101", "calls sm_101 sm_110"),
        (NVCC12, "sm_120", "does not know sm_120, which needs CUDA 12.8"),
        (CLANG13, "sm_120", "clang++ 19 does not know sm_120"),
    ],
)
def test_a_gpu_that_cannot_be_served(world, line, gpu, cause):
    call = world.call(line, arch=(gpu,))
    assert cause in obstacle(call, job_of(call), gpu).cause
    with pytest.raises(InvalidSetting, match=f"CUSHIM_ARCH asks for {gpu}"):
        target_of(call, job_of(call))
    option = "-arch" if "nvcc" in line else "--offload-arch"
    (remark,) = gpu_lists.unsupported_gpu.find(world.call(f"{line} {option}={gpu}"))
    assert cause in remark.problem.cause
    assert ("--adapt" in remark.problem.sentence) == (gpu != "sm_120")


@pytest.mark.parametrize(
    ("start", "options", "arch", "left"),
    [
        (NVCC13, codes("80 90"), "", None),
        (NVCC13, codes("50 80 70"), "90", codes("80")),
        (NVCC13, f"-arch=compute_80 {codes('50')}", "", "-arch=compute_80"),
        (NVCC13, "-arch=sm_50", "", "-arch=sm_75"),
        (NVCC13, "-arch=sm_50", "90", "-arch=sm_90"),
        (NVCC13, "-arch=compute_50 -code=sm_80", "", "-arch=sm_80"),
        (NVCC13, codes("80 101"), "", f"{codes('80')} {pair(110)}"),
        (NVCC13, "-arch=sm_50 -o conftest.o", "", None),
        (CLANG13, "--cuda-device-only -S --offload-arch=sm_50", "", None),
        (CLANG13, "--offload-arch=sm_50,sm_80,sm_101", "", "--offload-arch=sm_80"),
        (SYCL13, "-Xsycl-target-backend --offload-arch=sm_50", "", None),
    ],
)
def test_drop(world, start, options, arch, left):
    assert after(world, gpu_changes.drop_unsupported_gpus, start, options, arch=sm(arch)) == left


@pytest.mark.parametrize(
    ("start", "options", "arch", "left"),
    [
        (NVCC12, codes("70 80 90"), "80", codes("80")),
        (NVCC12, codes("70 80 90"), "", codes("90")),
        (NVCC12, codes("70 90"), "86", "-gencode=arch=compute_70,code=sm_86"),
        (NVCC12, codes("70 80"), "80 90", f"-gencode=arch=compute_80,code=sm_90 {codes('80')}"),
        (NVCC12, codes("80 90a"), "90", codes("90a")),
        (NVCC12, codes("80"), "90a", codes("90a")),
        (NVCC12, "-arch=all", "80", "-arch=sm_80"),
        (CLANG12, "--offload-arch=sm_70,sm_80", "80", "--offload-arch=sm_80"),
        (NVCC12, codes("80"), "80", None),
        (NVCC12, codes("86 90"), "80", None),
        (NVCC12, codes("90a"), "101", None),
        (NVCC12, "", "80", None),
        (NVCC12, "-arch=native", "80", None),
        (NVCC12, "-arch=sm_70 -ptx", "80", None),
        (NVCC12, "-arch=sm_70 -o conftest.o", "80", None),
        (SYCL13, "-Xsycl-target-backend --offload-arch=sm_75", "80", None),
    ],
)
def test_narrow(world, start, options, arch, left):
    world.gpu("9.0")
    assert after(world, gpu_changes.narrow_gpus, start, options, arch=sm(arch)) == left


@pytest.mark.parametrize(
    ("line", "held", "target"),
    [
        (NVCC12, "", ""),
        (NVCC12, "70", "70"),
        (f"{NVCC12} -arch=native", "", "90"),
        (CLANG12, "", ""),
        (f"clang++ --cuda-path=~/12.4 {OPENMP}", "", "90"),
    ],
)
def test_a_gpu_that_a_wrapper_names_wins_over_the_setting(world, line, held, target):
    call = world.call(line, arch=sm("90"))
    world.write(call.tool, "#!/bin/sh")
    said = "-arch compute_80" if "nvcc" in line else '"-target-cpu" "sm_80"'
    world.tools[call.tool] = lambda _: (0, said)
    assert target_of(call, job_of(call)._replace(object_gpus=sm(held))).gpus == sm(target)


def test_only_an_openmp_link_may_name_a_gpu_that_is_not_served(world):
    call = world.call(f"{NVCC13} -E -arch=sm_50")
    assert unserved(call, job_of(call)) == ["sm_50"]
    assert call.tool not in [argv[0] for argv in world.ran]
    call = world.call(f"clang++ --cuda-path=~/13.0 {OPENMP} --offload-arch=sm_50")
    assert unserved(call, job_of(call)) == ["sm_50"]
    assert unserved(call, job_of(call)._replace(makes_code=False)) == []


@pytest.mark.parametrize(
    ("source", "settings", "local", "means"),
    [
        ("CMakeCUDACompilerABI", {"arch": sm("80")}, "", ["sm_80"]),
        ("CMakeCUDACompilerABI", {"adapt": True}, "", ["sm_75"]),
        ("CMakeCUDACompilerABI", {}, "", []),
        ("CMakeCUDACompilerABI", {"arch": sm("80")}, "9.0", []),
        ("other", {"arch": sm("80")}, "", []),
    ],
)
def test_what_native_means_to_cmake(world, source, settings, local, means):
    if local:
        world.gpu(local)
    call = world.call(f"13.0/bin/nvcc -c ~/{source}.cu", **settings)
    assert [edit.reason.split()[-1] for edit in gpu_lists.cmake_native.find(call)] == means


def test_no_target_where_clang_and_the_toolkit_share_no_gpu(world):
    world.tool("bin/clang++", lambda _: (1, "error: unsupported CUDA gpu architecture"))
    call = world.call(CLANG13)
    assert target_of(call, job_of(call)) == ((), "", False)


def test_nvcc_is_not_asked_clangs_question_about_native(world):
    world.gpu("9.0")
    call = world.call(f"{NVCC12} -arch=native")
    assert target_of(call, job_of(call)).gpus == sm("90")
    assert call.tool not in [argv[0] for argv in world.ran]

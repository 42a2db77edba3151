"""Where two toolkits or two settings meet."""

import pytest

from cushim.call.choice.libraries import library_in_toolkit
from cushim.call.job import link_if_any
from cushim.call.sources import launches_from_device
from cushim.cuda import releases
from cushim.cuda.products import gpu_of_product
from cushim.planner.cache_key import fingerprint
from cushim.rules.runtimes import cxx_runtime
from cushim.toolkit import abilities, advice
from cushim.toolkit.wheels import with_wheels


@pytest.mark.parametrize(("release", "joins"), [("12.4", "cublas"), ("13.0", "cufft")])
def test_only_wheels_of_its_major_release_join_a_toolkit(world, release, joins):
    world.env["VIRTUAL_ENV"] = f"{world.root}/venv"
    site = "venv/lib/python3.9/site-packages"
    world.write(f"{site}/nvidia/cublas/lib/libcublas.so.12")
    world.write(f"{site}/nvidia_cublas_cu12-12.4.dist-info/RECORD")
    world.write(f"{site}/nvidia/cu13/lib/libcufft.so.12")
    whole = with_wheels(world.toolkit(release))
    assert [name for name in ("cublas", "cufft") if whole.library(name)] == [joins]


@pytest.mark.parametrize(("holder", "is_taken"), [("12.8", True), ("13.0", False)])
def test_a_library_comes_only_from_the_same_major_release(world, holder, is_taken):
    world.toolkit("12.4"), world.toolkit(holder)
    world.write(f"{holder}/lib64/libcufft.so")
    call = world.call(f"g++ {world.elf('a.o', '* -cufftPlan1d')} -L~/12.4/lib64 -lcufft")
    link = link_if_any(call)
    assert bool(library_in_toolkit(call, link, link.libraries[0].item)[1]) == is_taken


def test_a_compiler_caches_key_follows_each_setting(world):
    changes = ({}, {"adapt": True}, {"narrow": True}, {"arch": ("sm_80",)}, {"driver": (12, 2)})
    keys = {fingerprint(world.ctx, world.settings(**change)) for change in changes}
    assert len(keys) == len(changes)


def test_the_limits_of_host_compilers(world):
    toolkit = world.toolkit("12.4")
    tests = "#if __GNUC__ > 13\n#error\n#if (__clang_major__ >= 18) || (x)\n#error\n"
    world.write("12.4/include/crt/host_config.h", tests)
    assert abilities.host_limits(toolkit) == {"gcc": 13, "clang": 17}


@pytest.mark.parametrize(
    ("gpu", "command"),
    [("sm_35", ""), ("sm_61", "cushim install 12.9"), ("sm_110", "cushim install 13.0")],
)
def test_a_release_is_advised_only_if_it_can_be_had_and_serves(world, gpu, command):
    cure = advice.toolkit_for_gpu(world.ctx, world.settings(), gpu)
    assert cure.command == command and ("CUDA 12" in cure.text) == (gpu == "sm_61")


@pytest.mark.parametrize(
    ("needs", "library"), [("_ZNSt3__14coutE", "-lc++"), ("_ZSt4cout", "-lstdc++")]
)
def test_objects_get_the_cxx_library_that_they_were_built_for(world, needs, library):
    world.toolkit("12.4")
    call = world.call(f"gcc {world.elf('a.o', f'* main -cudaMalloc -{needs}')}")
    [edit] = cxx_runtime.find(call)
    assert list(edit.last) == [library, "-lm"]


@pytest.mark.parametrize(
    ("kind", "is_on_device"), [("__device__", True), ("__host__ __device__", False)]
)
def test_a_launch_that_may_be_the_hosts_needs_no_device_link(world, kind, is_on_device):
    source = world.write("a.cu", f"{kind} void start() {{ kernel<<<1, 1>>>(); }}")
    assert launches_from_device(source) == is_on_device


@pytest.mark.parametrize(
    ("gpus", "driver", "gcc", "release"),
    [
        ("", "", 12, (13, 0)),
        ("", "", 16, (13, 4)),
        ("sm_70", "", 14, (12, 8)),
        ("sm_70", "580", 12, (12, 9)),
        ("sm_80", "535.183.01", 12, (12, 2)),
        ("sm_86", "12.7", 12, (12, 6)),
        ("sm_120", "550", 12, (12, 8)),
        ("sm_61 sm_120", "", 12, (12, 8)),
    ],
)
def test_the_release_to_install(gpus, driver, gcc, release):
    assert releases.choose(gpus.split(), releases.parse_driver(driver), gcc) == release


@pytest.mark.parametrize(
    ("name", "gpu"),
    [
        *(
            ("H100", 90),
            ("NVIDIA H100 80GB HBM3", 90),
            ("rtx4090", 89),
            ("Tesla V100-SXM2-16GB", 70),
        ),
        *(
            ("NVIDIA GeForce RTX 3080 Ti Laptop GPU", 86),
            ("A10G", 86),
            ("A100", 80),
            ("gtx 1080", 61),
        ),
        *(("RTX 6000 Ada", 89), ("RTX A6000", 86), ("T4", 75), ("RTX 9090", 0), ("GPU", 0)),
    ],
)
def test_a_gpu_by_its_own_name(name, gpu):
    assert gpu_of_product(name) == f"sm_{gpu}" * bool(gpu)

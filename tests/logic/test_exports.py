"""The variables that a build is given. None may move a build that works."""

import pytest

from cushim.environment.shim_folder import ShimFolder
from cushim.environment.toolkit_variables import toolkit_variables
from cushim.environment.torch import ARCH_LIST, brings_nvcc, torch_variables

ALL = "CUDACXX CUDA_HOME CUDA_PATH"
READS = "all:; $(CUDA_HOME)/bin/nvcc a.cu\n"
NO_OFFER = {"rules": {"offer-nvcc": False}}


def shims_for(world, toolkit):
    return ShimFolder(
        f"{world.root}/shims", {"nvcc": None} if toolkit and toolkit.tool("nvcc") else {}, toolkit
    )


def exported(world, toolkit, **settings):
    shims = shims_for(world, toolkit)
    return dict(toolkit_variables(world.ctx, world.settings(**settings), shims, ["make"]))


@pytest.mark.parametrize(
    ("env", "options", "names"),
    [
        ("", {}, ""),
        ("", {"cuda_path": "chosen"}, ALL),
        ("", {"cuda_path": "chosen", **NO_OFFER}, ""),
        ("CUDACXX CUDA_HOME CUDA_ROOT", {}, ""),
        (
            "CUDA_HOME CUDA_ROOT",
            {"cuda_path": "chosen"},
            f"{ALL} CUDA_ROOT",
        ),
    ],
)
def test_the_users_variables_stay_unless_the_toolkit_was_chosen(world, env, options, names):
    world.env.update(dict.fromkeys(env.split(), "/mine"))
    assert set(exported(world, world.toolkit("12.4"), **options)) == set(names.split())


@pytest.mark.parametrize(
    ("other", "before", "exports"),
    [
        ({}, "", False),
        ({"without": ["nvcc"]}, "", True),
        ({"usual": False}, "", True),
        ({"usual": False}, "CUDA_HOME ?= /absent", True),
        ({"usual": False}, "CUDA_HOME ?= ROOT", False),
        ({"usual": False}, "CUDA_HOME ?= /absent$(V)", False),
        ({"usual": False}, "ifndef CUDA_HOME", False),
        ({"usual": False}, "include ../Make.local", False),
    ],
)
def test_a_variable_is_exported_only_if_the_build_is_seen_to_need_it(world, other, before, exports):
    toolkit = world.toolkit("12.4")
    world.write(
        "Makefile", f"{before.replace('ROOT', world.toolkit('13.0', **other).root)}\n{READS}"
    )
    assert list(exported(world, toolkit)) == ["CUDA_HOME"] * exports
    assert set(exported(world, toolkit, cuda_path=toolkit.root)) == set(ALL.split())


def test_a_toolkit_without_nvcc_promises_none(world):
    toolkit = world.toolkit("12.4", without=["nvcc"])
    assert exported(world, toolkit, cuda_path=toolkit.root) == {
        "CUDA_ROOT": f"{world.root}/shims/cuda"
    }
    world.env["CUDA_PATH"] = toolkit.root
    assert exported(world, toolkit, cuda_path=toolkit.root) == {}


def test_a_variable_keeps_its_toolkit_and_gains_a_shim(world):
    def home(folder):
        world.env["CUDA_HOME"] = folder
        return exported(world, toolkit, narrow=True, **NO_OFFER).get("CUDA_HOME")

    toolkit, other = map(world.toolkit, ("12.4", "13.0"))
    assert home(toolkit.root) == f"{world.root}/shims/cuda"
    assert "/pinned/" in home(other.root)
    assert home(f"{toolkit.root}/bin") is None
    world.write("12.4/conda-meta/history")
    assert home(toolkit.root) is None


@pytest.mark.parametrize(
    ("facts", "settings", "listed"),
    [
        ("", {}, None),
        ("", {"arch": ("sm_80", "sm_120")}, "8.0;12.0"),
        ("torch", {}, "7.5;8.0;9.0+PTX"),
        ("torch", NO_OFFER, None),
        ("torch gpu", {}, None),
        ("torch list", {}, None),
        ("torch list", {"arch": ("sm_80",)}, None),
        ("torch list", {"arch": ("sm_80",), "narrow": True}, "8.0"),
        ("torch", {"arch": ("sm_70", "sm_89", "sm_90a")}, "7.0;8.6+PTX;9.0a"),
        ("torch", {"arch": ("sm_100", "sm_120")}, "9.0+PTX"),
    ],
)
def test_pytorchs_list_of_gpus(world, facts, settings, listed):
    if "torch" in facts:
        world.torch("13.0")
    if "gpu" in facts:
        world.gpu("9.0")
    world.env[ARCH_LIST] = "7.5" * ("list" in facts)
    shims = shims_for(world, world.toolkit("13.0"))
    found = dict(torch_variables(world.ctx, world.settings(**settings), shims, ["make"]))
    assert found.get(ARCH_LIST) == listed


@pytest.mark.parametrize(
    ("command", "on_path", "torch", "env", "moved"),
    [
        ("pip install .", "13.0", "12.8", {}, True),
        ("", "13.0", "12.8", {}, True),
        ("make", "13.0", "12.8", {}, False),
        ("pip install .", "12.2", "12.8", {}, False),
        ("pip install .", "13.0", "11.8", {}, False),
        ("pip install .", "13.0", "12.8", {"CUDA_PATH": "/mine"}, False),
    ],
)
def test_pytorch_is_led_away_from_an_nvcc_that_it_refuses(
    world, command, on_path, torch, env, moved
):
    world.torch(torch)
    world.env.update(env)
    shims = ShimFolder(world.toolkit(on_path).root, {}, world.toolkit("12.4"))
    found = dict(torch_variables(world.ctx, world.settings(), shims, command.split()))
    assert ("CUDA_HOME" in found) == moved


@pytest.mark.parametrize(
    ("folder", "text", "brings"),
    [
        (".", 'requires = ["nvidia-cuda-nvcc"]', True),
        ("pkg", 'requires = [\n"a[b]",\n"cuda-toolkit[crt,nvcc]"]', True),
        ("other", 'requires = ["nvidia-cuda-nvcc"]', False),
        (".", 'requires = ["cuda-toolkit[cudart]"]', False),
        (".", 'requires = ["a"]\ndependencies = ["nvidia-cuda-nvcc"]', False),
    ],
)
def test_a_project_that_asks_pip_for_nvcc(world, folder, text, brings):
    world.write(f"{folder}/pyproject.toml", text)
    assert brings_nvcc(world.ctx, ["pip", "install", "pkg[extra]"]) == brings


def test_cushims_own_wheels_are_no_rival(world):
    world.write("own/nvidia/notes.txt"), world.write("Makefile", READS)
    (world.root / "own/nvidia/cu13").symlink_to(world.toolkit("13.0", usual=False).root)
    assert exported(world, world.toolkit("12.4"))


def test_pytorch_is_told_nothing_without_an_nvcc(world):
    world.torch("12.8")
    for toolkit in (None, world.toolkit("12.4", without=["nvcc"])):
        assert not list(torch_variables(world.ctx, world.settings(), shims_for(world, toolkit), []))
    assert exported(world, None) == {}


def test_a_setup_py_and_a_pytorch_that_lists_no_gpus(world):
    world.torch("12.8", knows="")
    world.write("setup.py")
    shims = ShimFolder(world.toolkit("13.0").root, {}, world.toolkit("12.4"))
    found = dict(torch_variables(world.ctx, world.settings(), shims, ["make"]))
    assert found == {ARCH_LIST: "7.0;8.0;9.0;10.1+PTX", "CUDA_HOME": f"{shims.root}/cuda"}


def test_a_suffix_that_pytorch_does_not_know_gets_the_plain_ptx(world):
    world.torch("12.4", knows="8.6 9.0")
    settings, shims = world.settings(arch=("sm_90a",)), shims_for(world, world.toolkit("12.4"))
    assert dict(torch_variables(world.ctx, settings, shims, [])) == {ARCH_LIST: "9.0+PTX"}

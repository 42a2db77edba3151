"""The one ranking of toolkits. Each is named by its release, and found in the order given."""

import os

import pytest

from cushim.settings.values import InvalidSetting
from cushim.toolkit.rank import SAME_MAJOR, Want, best, fit, general_toolkit, rank

RELEASES = "11.8 13.0 12.2 12.8 12.4"


def ranked(world, names, setting="", **want):
    """`-bare` marks one without nvlink, `-slow` one with a drawback, `-hidden` one out of sight."""
    made = {
        name: world.toolkit(name, ["nvlink"] * ("bare" in name), "hidden" not in name)
        for name in names.split()
    }
    want.update({key: made[want[key]] for key in ("compiling", "last_resort") if key in want})
    want["named"] = [made[name] for name in want.get("named", "").split()]
    asked = Want(drawbacks=lambda one: ["is slow" * one.root.endswith("slow")], **want)
    settings = world.settings(cuda_path=setting and made[setting].root)
    order = [one.toolkit for one in rank(world.ctx, settings, asked)]
    first, why = best(world.ctx, settings, asked)
    assert first.is_same(order[0])
    names = " ".join(os.path.basename(one.root) for one in order)
    return names, why.replace(f"{world.root}/", "")


@pytest.mark.parametrize(
    ("want", "order"),
    [
        ({}, RELEASES),
        ({"release": (12, 4), "exactly": True}, "12.4 12.8 12.2 13.0 11.8"),
        ({"release": (12, 4)}, "13.0 12.8 12.4 12.2 11.8"),
        ({"release": (12,), "exactly": True}, "12.2 12.8 12.4 13.0 11.8"),
        ({"release": (12, 4), "exactly": True, "named": "12.8"}, "12.8 12.4 12.2 13.0 11.8"),
        ({"release": (12, 4), "exactly": True, "setting": "12.8"}, "12.8 12.4 12.2 13.0 11.8"),
        ({"release": (12, 4), "exactly": True, "named": "12.2 13.0"}, "12.4 12.8 12.2 13.0 11.8"),
        ({"named": "12.2", "setting": "12.4"}, "12.4 12.2 11.8 13.0 12.8"),
        ({"compiling": "12.2", "setting": "12.4"}, "12.2 12.4 11.8 13.0 12.8"),
        ({"gpus": ["sm_70", "sm_90"]}, "12.2 12.8 12.4 11.8 13.0"),
        ({"gpus": ["sm_35"], "setting": "13.0"}, "11.8 13.0 12.2 12.8 12.4"),
        ({"gpus": ["sm_35"], "setting": "13.0", "bound": True}, "13.0"),
        ({"bound": True}, RELEASES),
        # The very release that made the objects serves their GPUs, whatever it lists.
        ({"gpus": ["sm_35"], "release": (12, 4), "exactly": True}, "12.4 11.8 12.8 12.2 13.0"),
        ({"gpus": ["sm_35"], "release": (12,), "exactly": True}, "11.8 12.2 12.8 12.4 13.0"),
        ({"gpus": ["sm_35"], "release": (12, 4)}, "11.8 13.0 12.8 12.4 12.2"),
    ],
)
def test_order(world, want, order):
    assert ranked(world, RELEASES, **want)[0] == order


@pytest.mark.parametrize(
    ("names", "want", "fault"),
    [
        ("12.4-bare 12.8", {"pieces": ["nvlink"], "compiling": "12.4-bare"}, "has no nvlink"),
        ("13.0 11.8", {"gpus": ["sm_70", "sm_80"], "release": (13, 0)}, "does not support sm_70"),
        ("11.8 12.4-slow", {"release": (12, 4)}, "is not CUDA 12.4"),
        ("12.4-slow 12.8", {}, "is slow"),
    ],
)
def test_the_graver_fault_decides_and_is_the_reason(world, names, want, fault):
    loser, winner = names.split()
    why = f"found through a usual place; {loser} {fault}"
    assert ranked(world, names, **want) == (f"{winner} {loser}", why)


@pytest.mark.parametrize(
    ("names", "want", "order"),
    [
        ("11.8 13.0", {"compiling": "13.0", "gpus": ["sm_35"]}, "13.0 11.8"),
        ("12.8 12.4-slow", {"named": "12.4-slow"}, "12.4-slow 12.8"),
        ("12.4-hidden 12.8", {"last_resort": "12.4-hidden"}, "12.8 12.4-hidden"),
        ("12.8 12.4-hidden", {"compiling": "12.4-hidden"}, "12.4-hidden 12.8"),
    ],
)
def test_what_the_command_says(world, names, want, order):
    assert ranked(world, names, **want)[0] == order


def test_best_asks_no_toolkit_after_a_faultless_one(world):
    made = [world.toolkit(name) for name in ("13.0", "12.4", "11.8")]
    assert best(world.ctx, world.settings(), Want(gpus=["sm_70"]))[0].is_same(made[1])
    assert [argv[0] for argv in world.ran] == [one.tool("ptxas") for one in made[:2]]


def test_no_toolkit(world):
    assert best(world.ctx, world.settings(), Want()) == (None, "")
    world.toolkit("12.4")
    for folder in ("absent", "12.4/extras"):
        with pytest.raises(InvalidSetting, match=r"^CUSHIM_CUDA_PATH names"):
            best(world.ctx, world.settings(cuda_path=f"{world.root}/{folder}"), Want())


def test_an_environment_wants_nvcc_and_pytorchs_major_release(world):
    world.toolkit("12.2", without=["nvcc"])
    newer, same_major, _ = map(world.toolkit, ("13.0", "12.4", "12.8"))
    assert general_toolkit(world.ctx, world.settings()).is_same(newer)
    assert general_toolkit(world.ctx, world.settings(arch=("sm_70",))).is_same(same_major)
    world.torch("12.8")
    assert general_toolkit(world.ctx, world.settings()).is_same(same_major)
    assert general_toolkit(world.ctx, world.settings(cuda_path=newer.root)).is_same(newer)


def test_an_unknown_release_neither_fits_nor_misfits(world):
    toolkit = world.toolkit("12.4")
    assert fit(toolkit, ()) == SAME_MAJOR
    world.write("12.4/include/cuda.h")
    assert fit(toolkit, (13, 0)) == SAME_MAJOR

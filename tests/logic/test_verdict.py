"""The verdict on a file, from the images that it holds."""

import struct
from types import SimpleNamespace

import pytest

from cushim.binary import device
from cushim.binary.region import Region
from cushim.cuda.gpus import Image
from cushim.inspection.contents import Unit
from cushim.inspection.verdict import Contents, report_on


def unit(text, release=(12, 4)):
    """As in `cubin:80 ptx:80`."""
    parts = (word.split(":") for word in text.split())
    return Unit(
        tuple(Image(device.WHOLE, code, f"sm_{gpu}", release) for code, gpu in parts), names=[text]
    )


def library(soname):
    return SimpleNamespace(
        soname=lambda: soname, symbol_names=lambda: "a", is_program=lambda: False
    )


def verdict(units, gpu, driver=(), soname="libown.so"):
    linked = library(soname) if soname else None
    return report_on("a", Contents(units, linked), [gpu], driver).verdicts[0].kind


@pytest.mark.parametrize(
    ("units", "gpu", "driver", "kind"),
    [
        (["cubin:80"], "sm_86", (), "runs"),
        (["cubin:80"], "sm_90", (), "no"),
        (["cubin:80 ptx:80"], "sm_90", (12, 4), "compiled first"),
        (["cubin:80 ptx:80"], "sm_90", (12, 2), "no"),
        (["cubin:90"], "sm_90", (11, 8), "no"),
        (["cubin:90", "cubin:80"], "sm_90", (), "partly"),
        (["lto:90"], "sm_90", (), "no"),  # The driver cannot link that.
        (
            ["cubin:80", "cubin:90", "cubin:100"] * 20,
            "sm_90",
            (),
            "runs",
        ),  # It chooses, as PyTorch does.
        (["cubin:80", "cubin:90", "cubin:100"] * 20, "sm_120", (), "no"),
    ],
)
def test_a_library(units, gpu, driver, kind):
    assert verdict(list(map(unit, units)), gpu, driver) == kind


def test_an_object_may_still_be_linked_from_its_ir():
    assert verdict([unit("lto:90")], "sm_90", soname="") == "runs"


@pytest.mark.parametrize(
    ("release", "gpu", "kind"), [((13, 0), "sm_70", "no"), ((12, 4), "sm_70", "runs")]
)
def test_nvidias_own_library_goes_by_its_release(release, gpu, kind):
    assert verdict([unit("cubin:90", release)], gpu, soname="libcublas.so.13") == kind


@pytest.mark.parametrize(("flags", "driver"), [(0, (12, 0)), (0x8000, (12, 4))])
def test_zstd_needs_a_newer_driver(world, flags, driver):
    entry = struct.pack("<H2xIQI4xHHI8xQ16x", 2, 64, 0, 0, 8, 1, 100, flags)
    path = world.write("a.fatbin", struct.pack("<I2xHQ", 0xBA55ED50, 16, 64) + entry)
    with Region.open(path) as region:
        [entries] = device.fatbins(region)
        [image] = device.fatbin_images(entries, device.WHOLE)
    assert image.least_driver == driver

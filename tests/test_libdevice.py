import re

import pytest

from cushim.libdevice import LibdeviceError, link_libdevice
from support.sandbox import SOURCES
from support.toolchains import place

PTX = (SOURCES / "kernel.ptx").read_text()


@pytest.mark.parametrize("toolkit", ["CUDA12", "CUDA12_CONDA", "CUDA12_VENV", "CUDA13_VENV"])
def test_the_command_gives_ptx_that_ptxas_takes(new_box, keep, toolkit):
    variable = "VIRTUAL_ENV" if toolkit.endswith("VENV") else "CUDA_HOME"
    box = new_box(env={variable: f"${toolkit}"})
    ptxas = "$CUDA13/bin/ptxas -arch=sm_90 -o kernel.cubin"
    assert "Unresolved extern function '__nv_expf'" in box.bare(f"{ptxas} kernel.ptx", 255).err
    box.bare(f"cushim libdevice kernel.ptx -o whole.ptx; {ptxas} whole.ptx")
    assert "MUFU.EX2" in box.bare("$CUDA12/bin/cuobjdump --dump-sass kernel.cubin").out
    keep(box.work / "whole.ptx", f"libdevice/{toolkit}.ptx")


def test_only_what_is_called_comes_in_and_a_second_pass_changes_nothing():
    whole = link_libdevice(PTX, place("CUDA12"))
    assert set(re.findall(r"__nv_[a-z]+\b", whole)) == {"__nv_expf"}
    assert link_libdevice(whole) == whole


def test_two_mended_modules_can_be_linked(box):
    for name, ptx in (("a", PTX), ("b", PTX.replace("exp_kernel", "other"))):
        box.write(f"{name}.ptx", link_libdevice(ptx.replace("expf", "sinf"), place("CUDA12")))
    box.bare("$CUDA12/bin/nvcc -arch=sm_90 -dlink -cubin a.ptx b.ptx -o both.cubin")
    assert box.bare("$CUDA12/bin/cuobjdump -sass both.cubin").out.count("Function : ") >= 2


def test_a_bom_crlf_and_a_final_nul_do_not_matter():
    saved = "\ufeff" + PTX.replace("\n", "\r\n") + "\0"
    toolkit = place("CUDA12")
    assert link_libdevice(saved, toolkit).split() == link_libdevice(PTX, toolkit).split()


@pytest.mark.parametrize(
    ("ptx", "message"),
    [(PTX.replace("expf", "nonesuch"), "has no function __nv_nonesuch"), ("int x;", "not PTX")],
    ids=["unknown-name", "not-ptx"],
)
def test_bad_input_is_a_clear_error_and_loses_nothing(new_box, ptx, message):
    with pytest.raises(LibdeviceError, match=message):
        link_libdevice(ptx, place("CUDA12"))
    box = new_box(env={"CUDA_HOME": "$CUDA12"}, files={"in.ptx": ptx})
    assert message in box.bare("cushim libdevice in.ptx -o in.ptx", status=2).err
    assert (box.work / "in.ptx").read_text() == ptx


def test_without_a_toolkit(box):
    assert "no CUDA toolkit was found" in box.bare("cushim libdevice kernel.ptx", status=2).err

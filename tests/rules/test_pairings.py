"""Each clang with each layout of toolkit, from a plain `clang++ exp.cu -o app`."""

import pytest

LAYOUTS = {
    "installer-12.4": {"usr_local_cuda": "$CUDA12"},
    "installer-13.0": {"usr_local_cuda": "$CUDA13"},
    "conda-12.4": {"path": ["$CUDA12_CONDA/bin"], "env": {"CONDA_PREFIX": "$CUDA12_CONDA"}},
    "wheels-13.0": {"path": ["$CUDA13_VENV/bin"], "env": {"VIRTUAL_ENV": "$CUDA13_VENV"}},
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("clang", [14, 16, 19, 22])
def test_pairing(new_box, keep, clang, layout):
    box = new_box(tools={"clang++": f"/usr/bin/clang++-{clang}"}, **LAYOUTS[layout])
    box.bare("clang++ exp.cu -o app", status=1)
    assert "cushim:" not in box.shimmed("clang++ exp.cu -o app").text
    # With no GPU here to go by, only PTX makes sure that the program runs elsewhere.
    assert "exponentiate" in box.bare("$CUDA12/bin/cuobjdump --dump-ptx app").out
    keep(box.work / "app", f"pairings/clang{clang}-{layout}")

import json

import pytest


@pytest.fixture
def box(new_box):
    """With one CUDA compiler on PATH beside nvcc, since the doctor builds with each."""
    links = "mkdir few; ln -s /usr/bin/{as,ld,gcc,g++,sh,cat,rm,ccache} few"
    return new_box(tools={"clang++": "/usr/bin/clang++-19"}, setup=links)


def doctor(box, options="", status=0):
    return box.bare(f"PATH={box.base}/bin:$WORK/few cushim doctor {options}", status).out


def test_it_names_tools_toolkits_and_what_is_missing(box):
    box.set_up(env={"VIRTUAL_ENV": "$CUDA13_VENV"})
    box.env["CUDA_HOME"] = box.bare("echo $CUDA12_VENV/lib/*/site-packages/nvidia").out.strip()
    shown = doctor(box)
    for part in (
        *(
            "CUDA 12.4 at",
            "CUDA 13.0 at",
            "chosen: ",
            "missing: fatbinary, nvlink, nvcc (install a whole toolkit: `cushim install 12.4`",
        ),
        *("the shims are not first on PATH", "ccache may be put in front", "local: none"),
        *(
            "clang++: fails without cushim, builds with it",
            "nvcc: fails without cushim, builds with it",
        ),
    ):
        assert part in shown
    assert not box.records()


def test_it_fails_if_a_compiler_cannot_be_mended(box):
    state = json.loads(doctor(box, "--json", status=1))
    assert state["toolkits"] == [] and state["tools"]["clang++"]["origin"] == "path"
    [build] = state["builds"]
    assert not build["shimmed"] and "no CUDA toolkit was found" in build["output"]

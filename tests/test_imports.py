"""What each way through a shim loads. Loading is nearly all that a call costs."""

import sys

import pytest

from support.sandbox import PYTHON

HOST_LINK = {
    *("cushim", "cushim.entry", "cushim.planner", "cushim.planner.sniff", "_struct"),
    *("cushim.cuda", "cushim.cuda.markers", "cushim.cuda.components"),
    *("cushim.binary", "cushim.binary.plain"),
}
FOR_ARCHIVES = {
    "struct",
    *(f"cushim.binary.{name}" for name in ("archive", "elf", "region", "hints")),
}
NEVER_ON_A_WARM_COMPILE = (
    *("plumbum", "shellingham", "tomli", "subprocess", "dataclasses", "pathlib", "shutil"),
    *("tempfile", "hashlib", "ctypes", "typing", "json", "contextlib", "tomllib"),
    *("cushim.cli", "cushim.run", "cushim.diagnosis", "cushim.environment", "cushim.install"),
    *("cushim.call.link", "cushim.binary.resolver", "cushim.rules.sycl", "cushim.rules.pgi"),
)


def spy(box):
    """A Python that lists what each call loads beyond a bare start and `os`."""
    listing = (
        "import os, posix, sys; known = set(sys.modules); leave = os._exit\n"
        "def report(status):\n"
        "    names = sorted(set(sys.modules) - known)\n"
        "    with open(os.environ['WORK'] + '/loaded', 'w') as file: print(*names, file=file)\n"
        "    leave(status)\n"
        "posix._exit = report\n"
    )
    box.write("listing.py", listing)
    script = (
        f'#!/bin/sh\ncode=$2\nshift 2\nexec {PYTHON} -ISc "$(cat $WORK/listing.py)\n$code" "$@"'
    )
    box.env["CUSHIM_PYTHON"] = str(box.write("spy", script))
    return box.work / "loaded"


def test_a_host_compile_starts_no_python(box):
    loaded = spy(box)
    box.shimmed("g++ -O2 -Wall -I. -c hello.cpp -o hello.o; g++ hello.cpp -o hello; gcc --version")
    box.shimmed("g++ -I$CUDA12/include -isystem /usr/include -I src/cuda/include -c hello.cpp")
    assert not loaded.exists()


def test_a_host_link_loads_only_the_quick_look(box):
    loaded = spy(box)
    box.shimmed("g++ -c hello.cpp; ar rcs libh.a hello.o; g++ hello.o -L. -lh -lm -o hello")
    assert set(loaded.read_text().split()) == HOST_LINK | FOR_ARCHIVES
    box.shimmed("g++ hello.o -lm -o hello")
    assert set(loaded.read_text().split()) == HOST_LINK


@pytest.mark.parametrize(
    ("command", "most"), [("clang++-19 -w --cuda-device-only -S", 76), ("nvcc -ptx", 75)]
)
def test_a_repaired_compile_loads_nothing_heavy(new_box, command, most):
    box = new_box(env={"VIRTUAL_ENV": "$CUDA13_VENV"}, files={"cushim.toml": "arch = 90"})
    loaded = spy(box)
    box.env["CUSHIM_PYTHON"], python = "", box.env["CUSHIM_PYTHON"]
    box.shimmed(f"{command} flat.cu; CUSHIM_PYTHON={python} {command} flat.cu")
    names = loaded.read_text().split()
    assert "cushim.planner.plan" in names and box.records()[1]["changes"]
    assert not [name for name in names if name.startswith(NEVER_ON_A_WARM_COMPILE)]
    assert sum(name.startswith("cushim") for name in names) <= most


def test_a_passing_build_loads_no_installer_and_no_catalogue(box):
    said = box.bare(f"{sys.executable} -X importtime -m cushim run -- true").err
    assert "cushim.run.attempt" in said
    assert [name for name in ("plumbum", "toml", "catalogue", "install.") if name in said] == []

"""From a clone with nothing installed: the shims by PATH and by CXX, and the audit."""

import re

import pytest

from support.cases import CASES
from support.sandbox import PROJECT

CORE = {
    "libdevice-not-found": "clang++",
    "fatbinwrap-cudadevrt-missing": "g++",
    "wheels-and-default-arch-dropped": "clang++",
    "nocudalib-ptxas-not-on-path": "clang++",
    "pgi-link-lacks-mcuda": "pgc++",
}
SHIMS = PROJECT / "shims"


def from_a_clone(box):
    """Its Python has none of cushim's packages."""
    box.bare("python3 -m venv --without-pip $HOME/empty")
    (box.base / "bin/cushim").unlink()
    return box.set_up(tools={"python3": f"{box.home}/empty/bin/python3"})


@pytest.mark.parametrize("way", ["PATH", "CXX"])
@pytest.mark.parametrize("name", CORE)
def test_a_core_repair_is_made_and_audited(new_box, name, way):
    case = CASES[f"core/{name}"]
    box = from_a_clone(new_box(**case))
    if way == "PATH":
        box.bare(case["build"], first=SHIMS)
    else:
        build = re.sub(rf"(?m)^{re.escape(CORE[name])} ", "$CXX ", case["build"])
        assert "$CXX" in build
        box.bare(f"CXX={SHIMS}/{CORE[name]}\n{build}")
    box.bare(case.get("check", ""))
    audit = box.bare(f"{SHIMS}/cushim log --run last; {SHIMS}/cushim report").out
    assert all(audit.count(rule) >= 2 for rule in case["rules"])


def test_a_command_that_needs_a_package_names_it(box):
    box = from_a_clone(box)
    assert "pip install shellingham" in box.bare("cushim env", 2, first=SHIMS).err
    box.bare("cushim explain -- g++ hello.cpp; cushim diagnose hello.c || :", first=SHIMS)


def test_a_shim_with_no_compiler_names_the_cure(box):
    assert "cushim install" in box.bare("nvcc --version", 127, first=SHIMS).err
    assert "cure: install it" in box.bare("pgcpp --version", 127, first=SHIMS).err


def test_a_shim_that_an_invalid_setting_leaves_with_no_compiler_names_the_setting(new_box):
    box = new_box(files={"cushim.toml": "arch = ["})
    said = box.bare(f"{PROJECT}/shims/nvcc -c flat.cu", 2).err
    assert "cushim.toml" in said and "no real nvcc" not in said


def test_the_lines_to_paste_name_their_target_and_what_they_leave_out(new_box):
    box = new_box(path=["$CUDA12/bin"])
    box.run(
        "clang++-16 -c flat.cu; nvcc -dc nested.cu; g++ main.cpp nested.o -o app", 0, "--arch 80"
    )
    lines = box.bare("cushim report").out.partition("your Makefile\n")[2]
    assert "flat.o: CXXFLAGS +=" in lines and "# For app, more than flags: " in lines


def test_the_last_build_is_not_an_older_run(new_box):
    box = new_box(path=["$CUDA13/bin"])
    box.run("nvcc -fPIC -c flat.cu")
    box.shimmed("nvcc -fPIC -c exp.cu")
    shown = box.bare("cushim log --run last")
    assert "exp.cu" in shown.out and "flat.cu" not in shown.out and "not made by" in shown.err


def test_calls_with_the_same_change_are_shown_together(new_box):
    box = new_box(path=["$CUDA13/bin"])
    box.run("for n in 1 2 3 4 5; do nvcc -fPIC -E flat.cu -o $n.ii; done")
    shown = box.bare("cushim log").out
    assert shown.count("nvcc-host-arguments") == 1 and "and 2 more calls" in shown
    assert "CUSHIM_" not in shown and "{+-Xcompiler+}" in box.bare("cushim log --full").out


MAKEFILE = """\
app: exp.o
\t$(CXX) $(LDFLAGS) $^ $(LDLIBS) -o $@
exp.o: exp.cu
\tclang++-19 $(CXXFLAGS) -c $< -o $@
"""
LISTS = """\
cmake_minimum_required(VERSION 3.20)
project(a CXX CUDA)
add_library(kernels STATIC caller.cu callee.cu)
target_compile_options(kernels PRIVATE -rdc=true)
add_executable(app main.cpp)
target_link_libraries(app PRIVATE kernels)
"""


@pytest.mark.parametrize(
    ("file", "text", "build", "clean"),
    [
        ("Makefile", MAKEFILE, "make", "rm app exp.o"),
        ("CMakeLists.txt", LISTS, "cmake -B out && cmake --build out", "rm -r out"),
    ],
    ids=["make", "cmake"],
)
def test_the_pasted_fixes_make_cushim_needless(new_box, file, text, build, clean):
    box = new_box(path=["$CUDA12/bin"], files={file: text})
    with box.undone():
        assert box.bare(build, None).status
    box.run(build, flags="--arch sm_80")
    lines = box.bare("cushim report").out.partition(f"your {file}\n")[2].partition("\n\n")[0]
    box.write(file, text + re.sub(r"(?m)^  ", "", lines) + "\n")
    box.bare(f"{clean}; rm -rf ~/.local ~/.cache; {build}")

"""The rows of docs/reference/pgi.md. Stand-ins play the compilers; nvcc's objects are real."""

import shlex

import pytest

from cushim.rules import registry

# In place of the objects that these compilers make: what such an object leaves undefined.
OBJECTS = """
    refer() { echo ".data; .quad $2" | as -o $1; }
    cp main.o m.o; cp nested12.o k.o; cp link12.o link.o
    refer fortran.o pgf90_auto_dealloc_i8
    refer cuda.o Mcuda_compiled; echo '.globl compute; compute:' | as -o c.o
    ld -r cuda.o c.o -o both.o; ar rcs libmarked.a both.o; ar rcs libk.a k.o
    refer host-acc.o __pgi_uacc_enter; ld -r host-acc.o flat12.o -o acc.o
"""
THREAD = "-w -V15.4 -acc -ta=tesla:cc35,cuda7.0 -L$CUDA12/lib64 -lrt -lcudart -lcudadevrt -o app"
OLD = "-acc -Minfo -lrt -L$CUDA12/lib64 -lcudart -o app main.cpp"

# The release, with any bundled toolkit; the command; what is removed and added; the rules.
ROWS = {
    "1": ("16.1", f"pgc++ {THREAD} main.cpp k.o link.o", "", "-Mcuda -pgf90libs", "pgi-cuda"),
    "1-V-wins": (
        "25.1",
        f"pgc++ {THREAD} main.cpp k.o link.o",
        "",
        "-Mcuda -pgf90libs",
        "pgi-cuda",
    ),
    "2": ("15.4", f"pgc++ {THREAD} -Mcuda -pgf90libs main.cpp k.o link.o", "", "", ""),
    "3": (
        "14.10",
        f"pgcpp {OLD} -lcudadevrt k.o link.o",
        "",
        "-Mcuda -pgf90libs -ta=tesla:cc90",
        "pgi-cuda pgi-gpu",
    ),
    "4": ("14.10", f"pgcpp {OLD} flat12.o", "", "", ""),
    "5": ("17.10 9.0", "pgcc -acc -ta=nvidia:rdc flat12.o m.o -Mcuda", "", "", ""),
    "5-bundled": ("17.10 12.4", "pgcc -acc -ta=nvidia:rdc flat12.o m.o -Mcuda", "", "", ""),
    "6": ("21.2 12.4", "nvc++ -acc -cuda m.o k.o", "", "-gpu=cc90,cuda12.4", "pgi-gpu"),
    "7": ("21.7", "pgc++ -acc -gpu=cc90 m.o k.o", "", "-cuda", "pgi-cuda"),
    "8": ("21.3", "nvc++ -acc=gpu -gpu=cc90 hello.o link.o -cuda", "", "", ""),
    "9": ("21.7", "nvfortran -acc gpu -Mcuda=cc61 m.o acc.o", "", "", ""),
    "10": ("22.11", "nvfortran m.o libmarked.a", "", "-cuda", "pgi-cuda"),
    "10-unused": ("22.11", "nvfortran hello.o libmarked.a", "", "", ""),
    "11": (
        "23.1",
        "nvfortran -cuda -gpu=cc90 m.o -lcudadevrt libk.a",
        "-lcudadevrt",
        "",
        "pgi-cudadevrt",
    ),
    "11-last": ("23.1", "nvfortran -cuda -gpu=cc90 m.o libk.a -lcudadevrt", "", "", ""),
    "12": (
        "24.11 12.6",
        "nvc++ -mp=gpu -gpu=cc80 hello.cpp",
        "-gpu=cc80",
        "-gpu=cc80,cuda12.6",
        "pgi-toolkit",
    ),
    "12-pinned": ("24.11 12.6", "nvc++ -mp=gpu NVHPC_CUDA_HOME=/x hello.cpp", "", "", ""),
    "12-host": ("24.11 12.6", "nvc++ -mp -acc=multicore hello.cpp", "", "", ""),
    "13": (
        "25.1",
        "nvfortran -Mcuda=cc80 -Mcudalib=cublas main.f90",
        "-Mcuda=cc80 -Mcudalib=cublas",
        "-cuda -gpu=cc80 -cudalib=cublas",
        "pgi-spelling",
    ),
    "13-toolkit": (
        "25.1 12.6",
        "nvfortran -Mcuda=cc80 main.f90",
        "-Mcuda=cc80 -gpu=cc80",
        "-cuda -gpu=cc80 -gpu=cc80,cuda12.6",
        "pgi-spelling pgi-toolkit",
    ),
    "13-accepted": ("24.11", "nvfortran -Mcuda=cc80 -ta=tesla main.f90", "", "", ""),
    "14": ("25.1", "nvc++ hello.o fortran.o", "", "-fortranlibs", "pgi-fortran-runtime"),
    "14-old": ("19.10", "pgc++ hello.o fortran.o", "", "-pgf90libs", "pgi-fortran-runtime"),
    "14-fortran": ("25.1", "nvfortran hello.o fortran.o", "", "", ""),
    "15": ("23.1", "nvc++ m.o acc.o", "", "-acc", "pgi-acc"),
    "15-host": ("23.1", "nvc++ hello.o host-acc.o", "", "", ""),
    "16": ("23.1", "nvfortran -cuda -gpu=nordc -c CUDA_HOME=/x -module m main.f90", "", "", ""),
}


def install(box, name, release, bundled=None):
    sdk = tuple(map(int, release.split("."))) >= (20, 7)
    folder = f"Linux_x86_64/{release}/compilers/bin" if sdk else f"linux86-64/{release}/bin"
    toolkits = f"Linux_x86_64/{release}/cuda" if sdk else f"linux86-64/20{release[:2]}/cuda"
    box.bare(f"install -D stand-in-pgi {folder}/{name}; mkdir -p {toolkits}/{bundled or ''}")
    box.path.append(box.work / folder)


@pytest.mark.parametrize("row", ROWS)
def test_row(new_box, built, row):
    release, command, removed, added, rules = ROWS[row]
    box = new_box(setup=f"cp {built}/*.o .\n{OBJECTS}")
    install(box, command.split()[0], *release.split())
    record = box.explain(command)
    for key, words in (("removed", removed), ("added", added)):
        assert [word for change in record["changes"] for word in change[key]] == words.split()
    assert {one["rule"] for one in (*record["changes"], *record["notes"])} == set(rules.split())
    assert not record["steps"]
    assert not box.explain(shlex.join([record["name"], *record["argv_after"]]))["changes"]


def test_every_rule_of_the_family_has_a_row():
    shown = {rule for row in ROWS.values() for rule in row[-1].split()}
    assert shown == {name for name in registry.names() if name.startswith("pgi-")}


@pytest.mark.parametrize(
    ("name", "banner", "option"),
    [
        ("pgcc", "pgcc 15.10-0 64-bit target on x86-64 Linux", "-Mcuda -pgf90libs"),
        ("pgcc", "pgcc (aka pgcc18) 20.4-0 LLVM 64-bit target on x86-64 Linux", "-Mcuda"),
        ("pgc++", "pgc++ (aka nvc++) 20.11-0 LLVM 64-bit target on x86-64 Linux", "-cuda"),
        ("nvc", "", "-cuda"),
    ],
)
def test_the_release_comes_from_the_banner_whatever_the_status(new_box, name, banner, option):
    files = {f"tools/{name}": f"#!/bin/sh\nprintf '\\n{banner}\\n'; exit 2"}
    box = new_box(
        files=files, path=["$WORK/tools"], setup="echo '.quad Mcuda_compiled' | as -o a.o"
    )
    assert box.explain(f"{name} a.o")["argv_after"] == ["a.o", *option.split()]

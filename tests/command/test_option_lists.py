"""The option tables, against the lists that the real tools print."""

import re

import pytest

from cushim.argv.dialects import GNU_DIALECT, NVCC_DIALECT
from cushim.argv.parse import parse


def taken_for_inputs(dialect, options):
    assert len(options) > 20
    return sorted(name for name in options if parse(dialect, [name, "value"], {}).inputs())


@pytest.mark.parametrize(
    "clang", ["clang-14", "clang-19", "clang-22", "$CLANG23/bin/clang", "$DPCPP/bin/compiler/clang"]
)
def test_no_value_of_a_clang_option_is_taken_for_an_input(box, clang):
    listed = re.findall(r"^  (-[^\s=<]+) <", box.bare(f"{clang} --help-hidden").out, re.MULTILINE)
    assert taken_for_inputs(GNU_DIALECT, listed) == []


def test_nor_of_a_gcc_option(box):
    listed = re.findall(r"^  (-[^\s=<]+)", box.bare("gcc --help=separate").out, re.MULTILINE)
    # These take a value only in the compiler proper.
    inner = ["--write-dependencies", "--write-user-dependencies", "-MD", "-MMD"]
    assert taken_for_inputs(GNU_DIALECT, listed) == inner


@pytest.mark.parametrize("nvcc", ["$CUDA12", "$CUDA129", "$CUDA135_WHEELS"])
def test_nor_of_an_nvcc_option(box, nvcc):
    shown = box.bare(f"{nvcc}/bin/nvcc --help").out
    pairs = re.findall(r"^(--[\w-]+) [<{].*\((-[\w-]+)\)\s*$", shown, re.MULTILINE)
    listed = {name for pair in pairs for name in pair} - {"--options-file", "-optf"}
    # These take only certain values, so that gcc's lone forms can be passed on.
    assert taken_for_inputs(NVCC_DIALECT, listed) == ["--Werror", "--optimize", "-O", "-Werror"]
    assert not parse(NVCC_DIALECT, ["-O", "3", "--optimize", "2"], {}).inputs()


@pytest.mark.parametrize(
    "options",
    [
        "-iquote .",
        "-idirafter .",
        "-std=c++2a",
        "-std=gnu++1z",
        "-z now",
        "--param l1-cache-size=8",
    ],
)
def test_nvcc_is_given_host_options_that_it_rejects(new_box, options):
    box = new_box(path=["$CUDA13/bin"])
    box.bare(f"nvcc {options} hello.cpp -o app", status=1)
    assert box.shimmed(f"nvcc {options} hello.cpp -o app; ./app").text == "ok\n"


def test_a_c_standard_goes_to_the_host_compiler(new_box):
    box = new_box(
        path=["$CUDA13/bin"], files={"a.c": "int a[__STDC_VERSION__ == 201112 ? 1 : -1];"}
    )
    box.bare("nvcc -std=c11 -c a.c", status=1)
    box.shimmed("nvcc -std=c11 -c a.c")

"""How the launcher finds the real tool. Stand-ins play the compilers unless a box is used."""

import re
import subprocess
import sys

import pytest

from cushim.argv.names import family_of
from cushim.cuda import markers
from support.rig import FAST, LINK, REPAIRED
from support.sandbox import PROJECT

LAUNCHER = (PROJECT / "cushim/overlay/launcher.sh").read_text()


def test_the_checkouts_shims_are_the_launcher():
    names = {"clang++", "clang", "nvcc", "pgc++", "nvc++", "g++", "gcc", "c++", "cc"}
    shims = {path.name: path for path in (PROJECT / "shims").glob("[!.]*")}
    assert shims.pop("cushim") and names | {"pgcpp", "icpx", "gfortran"} <= set(shims)
    assert all(map(family_of, shims))
    assert {path.resolve() for path in shims.values()} == {PROJECT / "cushim/overlay/launcher.sh"}


def test_the_launchers_pattern_mirrors_the_tables():
    pattern = re.search(r"^ *@\*\|(.*?)\)\s+cushim_reason=gpu", LAUNCHER, re.MULTILINE | re.DOTALL)
    assert set(re.split(r"\|(?:\\\s+)?", pattern[1])) == {
        *markers.GPU_WORDS,
        *(f"*{suffix}" for suffix in markers.GPU_SUFFIXES),
        *(f"*{infix}*" for infix in markers.GPU_INFIXES),
        *(f"{prefix}*" for prefix in markers.GPU_PREFIXES),
    }


def test_no_real_tool_is_127_and_says_where_it_looked(rig):
    seen = rig.call(["pgc++", "-c", "a.cpp"])
    assert seen["status"] == 127
    assert seen["err"].startswith("cushim: no real pgc++") and str(rig.tools) in seen["err"]


def test_a_shim_named_by_path_need_not_be_on_path(rig):
    seen = rig.call([str(rig.shims / "nvc++"), *REPAIRED[1:]], shimmed=False)
    assert seen["argv"] == [str(rig.tools / "nvc++"), "-cuda", "-c", "a.cpp"]


def test_a_link_to_a_shim_works(rig):
    (rig.work / "nvc++").symlink_to(PROJECT / "shims/nvc++")
    env = {"PATH": f"{rig.work}:{rig.env['PATH']}:/usr/bin"}
    seen = rig.call([str(rig.work / "nvc++"), *REPAIRED[1:]], shimmed=False, env=env)
    assert seen["argv"][1] == "-cuda"


def test_two_copies_of_the_shims_make_one_record(rig):
    path = f"{rig.checkout('second')}:{rig.shims}:{rig.env['PATH']}"
    seen = rig.call(REPAIRED, env={"PATH": path})
    assert seen["argv"][1] == "-cuda" and len(rig.records()) == 1
    assert seen["env"]["PATH"] == rig.env["PATH"]


def test_a_wrapper_that_calls_the_shim_back_does_not_loop(rig):
    wrapper = rig.work / "nvc++"
    wrapper.write_text(f'#!/bin/sh\nexec {rig.shims}/nvc++ -DWRAPPED "$@"\n')
    wrapper.chmod(0o755)
    seen = rig.call(["nvc++", "-c", "a.cpp"], env={"PATH": f"{rig.work}:{rig.env['PATH']}"})
    assert seen["argv"] == [str(rig.tools / "nvc++"), "-DWRAPPED", "-c", "a.cpp"]


def test_a_linked_tool_runs_under_the_name_it_was_found_by(rig):
    (rig.tools / "clang++").unlink()
    (rig.tools / "clang++").symlink_to("gcc")
    assert rig.call(["clang++", "a.o"])["argv"][0] == str(rig.tools / "clang++")


def test_odd_folders_on_path_are_kept(rig):
    path = f"{rig.work}/a b::*:{rig.env['PATH']}:"
    assert rig.call(FAST, env={"PATH": path})["env"]["PATH"] == path


@pytest.mark.parametrize(("value", "word"), [("1", "-Mcuda"), ("0", "-cuda"), ("", "-cuda")])
def test_disable_turns_everything_off(rig, value, word):
    assert rig.call(REPAIRED, env={"CUSHIM_DISABLE": value})["argv"][1] == word
    assert len(rig.records()) == (word == "-cuda")


def test_a_tool_off_path_comes_from_the_config(box, rig):
    box.write("cushim.toml", f'[tools]\n"pgc++" = "{rig.tools}/nvc++"')
    box.env.update(RECORD=rig.env["RECORD"], CUSHIM_PYTHON=sys.executable)
    box.shimmed("pgc++ -Mcuda -c a.cpp")
    box.bare("pgc++ -Mcuda -c a.cpp", first=PROJECT / "shims")
    assert [record["tool"] for record in box.records()] == [f"{rig.tools}/nvc++"] * 2


@pytest.mark.parametrize("host", ["", '-ccbin "$(command -v g++)"'])
def test_nvccs_own_calls_pass_through(new_box, host):
    box = new_box(path=["$CUDA12/bin"], env={"CUSHIM_ARCH": "sm_90", "CUSHIM_TRACE": "1"})
    box.shimmed(f"nvcc {host} -rdc=true main.cpp nested.cu -o app")
    assert [record["name"] for record in box.records()] == ["nvcc"]


def test_the_calls_of_an_nvcc_that_is_not_wrapped_pass_through(new_box):
    box = new_box(env={"CUSHIM_TRACE": "1"})
    box.shimmed("$CUDA12/bin/nvcc -rdc=true main.cpp nested.cu -o app")
    # Only its first question to gcc comes before the variables that mark a call as nvcc's.
    assert [(record["argv_after"][0], record["changes"]) for record in box.records()] == [
        ("-E", [])
    ]


def test_a_query_matches_byte_for_byte(new_box):
    box = new_box(path=["$CUDA12/bin"], env={"CUSHIM_ARCH": "sm_90"})
    script = (
        "nvcc --version; gcc --version; nvcc -v __cmake_determine_cuda 2>&1 | grep -v '^#. PATH='"
    )
    assert box.shimmed(script) == box.bare(script)


@pytest.mark.parametrize("argv", [LINK, REPAIRED])
def test_twenty_thousand_arguments_arrive(rig, argv):
    """The benchmark shows that their cost is linear."""
    objects = [f"{number}.o" for number in range(20_000)]
    assert rig.call([*argv, *objects])["argv"][len(argv) :] == objects


def test_a_large_response_file_stays_a_file(rig):
    words = [f"-DNAME_{number}=a_long_enough_value" for number in range(120_000)]
    (rig.work / "big").write_text("\n".join(["-Mcuda", *words]))
    _, _, _, copy = rig.call(["nvc++", "-c", "a.cpp", "@big"])["argv"]
    with open(copy.removeprefix("@")) as file:
        assert file.read().split() == ["-cuda", *words]
    assert (rig.work / "big").read_text().startswith("-Mcuda")


def test_the_shims_need_nothing_installed(rig):
    """Here `python3` is the bare interpreter, and -IS hides every package from it."""
    python = rig.python / "python3"
    assert subprocess.run([python, "-ISc", "import tomli"], capture_output=True).returncode
    assert rig.call(REPAIRED)["argv"][1] == "-cuda"

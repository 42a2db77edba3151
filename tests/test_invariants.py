"""Four properties of every command, on seeded random ones. The facts come from real toolchains."""

import os
import random
import shlex
import shutil

import pytest

from cushim.base.context import Context
from cushim.planner.answer import resolve
from cushim.planner.plan import plan
from cushim.planner.sniff import may_involve_gpu
from cushim.rules.finding import EXPLANATION, REFUSAL
from support import toolchains
from support.rig import REPAIRED

HOST = [
    *("-c", "-c", "-E", "-S", "-O2", "-DX=1", "-o out", "-o -c", "-I.", "-I -c", "-MF -E", "-g"),
    *("hello.cpp", "hello.c", "hello.o", "main.o", "-lm", "-shared", "-x c++", "-x none"),
    *("-Xlinker -S", "-Xclang -c", "-L.", "-Wl,--as-needed", "-fopenmp", "-u compute", "-Werror"),
]
GPU = [
    *("exp.cu", "-x cuda", "-xcuda", "flat12.o", "flat13.o", "libthin.a", "-lkernels", "-l thin"),
    *("nested12.o link12.o", "-lcudart", "-lcuda", "-Wl,flat12.o", "-Xlinker flat12.o", "@gpu.rsp"),
    *("--offload-arch=sm_80", "--offload-arch=native", "-nocudalib", "--cuda-device-only"),
    *("openmp.o", "-fopenmp-targets=nvptx64", "libunlinked.so", "-Wl,-lcudadevrt"),
]
NVCC = [
    *("exp.cu", "nested.cu", "-c", "-dc", "-dlink", "-fPIC", "-Wl,-z,now", "-arch=native", "-O2"),
    *("-arch=sm_80", "nested12.o", "main.o", "-lcurand", "-o out", "-cudart shared", "-pthread"),
]


@pytest.fixture
def planned(built, tmp_path, monkeypatch):
    """Plans a command in this process, among the real objects."""
    toolchains.require("$CUDA12_CONDA clang++-19 clang++-22")
    shutil.copytree(built, tmp_path / "objects")
    monkeypatch.chdir(tmp_path / "objects")
    (tmp_path / "objects/gpu.rsp").write_text("--offload-arch=native flat.cu")
    monkeypatch.setenv("PATH", "/usr/bin:/bin")
    monkeypatch.setenv("CUSHIM_CUDA_PATH", str(toolchains.place("CUDA12_CONDA")))
    monkeypatch.setenv("CUSHIM_ARCH", "sm_90")

    def planner(name, argv, tool=None):
        real = toolchains.place("CUDA13_WHEELS") / "bin" if name == "nvcc" else "/usr/bin"
        return plan(resolve(Context.current(), name, tool or f"{real}/{name}", "", argv))

    return planner


def commands(count, gpu_words, names=("g++", "gcc", "clang++-19", "clang++-22", "nvcc")):
    chance = random.Random(count)
    for _ in range(count):
        name = chance.choice(names)
        parts = chance.sample(HOST, chance.randint(1, 4)) + chance.sample(
            GPU, chance.choice(gpu_words)
        )
        parts = chance.sample(NVCC, 5) if name == "nvcc" else chance.sample(parts, len(parts))
        yield name, " ".join(parts).split()


def test_a_fast_path_is_taken_only_where_the_planner_would_change_nothing(planned, rig):
    (rig.python / "python3").unlink()
    (rig.python / "python3").write_text("#!/bin/sh\nprintf '#cushim\\nexit 77\\n#end'")
    (rig.python / "python3").chmod(0o755)
    skipped = {"launcher": 0, "quick look": 0}
    for name, argv in commands(600, (0, 1, 1, 2), ("g++", "clang++-19")):
        by_launcher = rig.call([name.partition("-")[0], *argv])["status"] != 77
        if by_launcher or not may_involve_gpu(name, argv, "", {}):
            skipped["launcher" if by_launcher else "quick look"] += 1
            done = planned(name, argv)
            assert not done.changes and not done.said(EXPLANATION, REFUSAL), (name, argv)
    assert min(skipped.values()) > 50


def test_a_second_pass_changes_nothing_and_the_users_arguments_keep_their_order(planned):
    count = 0
    for name, argv in commands(200, (1, 2, 3)):
        first = planned(name, argv)
        if not first.changes:
            continue
        count += 1
        assert not planned(name, first.call.argv, first.call.tool).changes, (name, argv)
        removed = {word for change in first.changes for word in change.removed}
        before = resolve(Context.current(), name, first.call.tool, "", argv).command.words
        after = iter(first.call.command.words)
        assert all(word in after for word in before if word not in removed), (name, argv)
    assert count > 50


@pytest.mark.parametrize("seed", range(4))
def test_no_argument_is_run_as_shell_code(rig, seed):
    pieces = [*"'\"\\`$;&|<>(){}#!*~ \n", "$(: >ran)", "`: >ran`", "; : >ran;", "\n#end", "\udcff"]
    chance = random.Random(seed)
    for _ in range(10):
        words = ["".join(chance.choices(pieces, k=chance.randint(1, 8))) for _ in range(8)]
        # In a change, in its reason as printed, and in the path of the log.
        env = {"CUSHIM_VERBOSE": "1", "CUSHIM_LOG": f"/dev/null/{words[0]}"}
        seen = rig.call([*REPAIRED, f"-Mcudalib={words[1]}", *words], env=env)
        assert seen["argv"][1:] == ["-cuda", *REPAIRED[2:], f"-cudalib={words[1]}", *words]
        assert not os.listdir(rig.work)


def test_nvcc_runs_no_forwarded_argument_as_shell_code(new_box):
    box = new_box(path=["$CUDA12/bin"])
    for path in ("$ORIGIN/a b", "`touch ran`", "$(touch ran);touch ran", "it's", '"q"\\'):
        box.shimmed(f"nvcc hello.c {shlex.quote(f'-Wl,-rpath,{path}')} -o app")
        assert f"[{path}]" in box.bare("readelf -d app").out
    assert not (box.work / "ran").exists()

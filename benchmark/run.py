"""What a shim costs, as ratios within one run. docs/reference/performance.md has the figures.

Run it with the Python that cushim is installed in. It needs g++, make, ccache and a toolkit.
"""

from __future__ import annotations

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

ROUNDS = 101
BUILD_FILES = 4
SIX_GPUS = (75, 80, 86, 89, 90, 70)
PYTHON = (sys.executable, "-IS", "-c", "import os")
CUSHIM = (sys.executable, "-m", "cushim")
COMPILE = [*(f"-DOPTION_{n}=1" for n in range(8)), *(f"-Iinclude/{n}" for n in range(6))]
COMPILE += ["-O2", "-Wall", "-c", "unit.cpp", "-o", "out.o"]
CUDA_COMPILE = ["kernel.cu" if word == "unit.cpp" else word for word in COMPILE]
UNIT = """\
#include <map>
#include <string>
int NAME(const std::string &key) { static std::map<std::string, int> seen; return ++seen[key]; }
"""
KERNEL = """\
template <int N> __global__ void NAME(double *x) {
#pragma unroll
    for (int n = 0; n < N; n++) x[n] = pow(sin(x[n]), exp(x[n + 1]));
}
void launch_NAME(double *x) { NAME<8><<<1, 1>>>(x); NAME<12><<<1, 1>>>(x); NAME<16><<<1, 1>>>(x); }
"""
# It fails cushim's trial of a link, as the linker would, and does nothing else.
STAND_IN = """\
#include <stdio.h>
#include <string.h>
int main(int count, char **words) {
    if (count < 3 || !strstr(words[2], "/trial")) return 0;
    return puts("undefined reference to `__cudaRegisterFatBinary'");
}
"""
PEAK = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL);"
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss >> 10)"
)


class Call(NamedTuple):
    name: str
    argv: Sequence[str]
    env: Mapping[str, str] = {}
    rounds: int = ROUNDS
    cold: bool = False
    repaired: bool = False


def output(*argv: str) -> str:
    return subprocess.run(argv, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def cpu_ms(argv: Sequence[str], env: Mapping[str, str]) -> float:
    """User and system time of a process and all its children."""
    _, status, usage = os.wait4(os.posix_spawn(argv[0], list(argv), {**os.environ, **env}), 0)
    if status:
        sys.exit(f"{argv[0]} failed")
    return (usage.ru_utime + usage.ru_stime) * 1000


def wall_times(rounds: int, *commands: Sequence[str]) -> list[tuple[float, ...]]:
    """For each command, its time in each round."""

    def wall(argv: Sequence[str]) -> float:
        started = time.perf_counter()
        subprocess.run(argv, check=True, stdout=subprocess.DEVNULL)
        return time.perf_counter() - started

    return list(zip(*([wall(argv) for argv in commands] for _ in range(rounds))))


def ratio_of(these: Sequence[float], those: Sequence[float]) -> float:
    """Taken within each round, since the machine's speed drifts between them."""
    return statistics.median(this / that for this, that in zip(these, those))


def peak_mb(*argv: str) -> str:
    return output(sys.executable, "-ISc", PEAK, *argv)


def prepare(toolkit: str) -> None:
    """Mock compilers that exit at once, and real objects."""
    for folder in ("stand-ins", "objects"):
        os.mkdir(folder)
    Path("exit.c").write_text(STAND_IN)
    for name in ("g++", "clang++"):
        output("gcc", "exit.c", "-o", f"stand-ins/{name}")
    Path("unit.cpp").write_text(UNIT)
    Path("kernel.cu").write_text("__global__ void k() {}\nint main() { k<<<1, 1>>>(); }")
    Path("settings.toml").write_text('arch = "sm_90"\nrules.disable = ["nvcc-rdc"]')
    output("g++", "-O2", "-c", "unit.cpp")
    output(f"{toolkit}/bin/nvcc", "-c", "kernel.cu")
    for number in range(2000):
        shutil.copy("unit.o", f"objects/{number}.o")
    Path("large.cpp").write_text(UNIT + "extern const char filler[1 << 20] = {1};")
    output("g++", "-O2", "-c", "large.cpp")
    output("ar", "qcs", "large.a", *["large.o"] * 1024)


def link(count: int, *more: str) -> list[str]:
    return [*(f"objects/{number}.o" for number in range(count)), *more, "-lm", "-o", "app"]


def calls(toolkit: str) -> dict[str, Call]:
    config = {"CUSHIM_CONFIG": "settings.toml"}
    whole = ("kernel.o", f"-L{toolkit}/lib64", "-lcudart")
    return {
        "host compile, 20 arguments": Call("g++", COMPILE),
        "host link, 20 objects": Call("g++", link(20)),
        "host link, 2,000 objects": Call("g++", link(2000), rounds=31),
        "host link, a 1 GB archive": Call("g++", link(1, "large.a"), rounds=11),
        "repaired CUDA compile": Call("clang++", CUDA_COMPILE, repaired=True),
        "the same, with a config file": Call("clang++", CUDA_COMPILE, config, repaired=True),
        "the same, on a cold cache": Call("clang++", CUDA_COMPILE, config, 11, True, True),
        "complete CUDA link, 2,000 objects": Call("g++", link(2000, *whole), rounds=31),
        "repaired link, 20 objects": Call("g++", link(20, "kernel.o"), rounds=31, repaired=True),
        "repaired link, 2,000 objects": Call("g++", link(2000, "kernel.o"), {}, 31, repaired=True),
    }


def measure(title: str, call: Call, shims: str, log: Path) -> str:
    """The four commands take turns, so that a busy machine slows them alike."""
    direct = [os.path.abspath(f"stand-ins/{call.name}"), *call.argv]
    shimmed = [f"{shims}/{call.name}", *call.argv]
    ccache = [str(shutil.which("ccache")), *direct]
    uncached = {**call.env, "CCACHE_DISABLE": "1"}
    turns = ((direct, call.env), (shimmed, call.env), (ccache, uncached), (PYTHON, call.env))
    samples = []
    for _ in range(call.rounds + 1):
        if call.cold:
            shutil.rmtree(os.environ["XDG_CACHE_HOME"])
        log.write_text("")
        samples.append([cpu_ms(argv, env) for argv, env in turns])
    if ('"changes": [{' in log.read_text()) != call.repaired:
        sys.exit(f"{title}: this call was not handled as its title says")
    rounds = [(ours - base, theirs - base, start) for base, ours, theirs, start in samples[1:]]
    added, by_ccache, starts = zip(*rounds)
    if call.argv is COMPILE:
        ratio = f"{ratio_of(added, by_ccache):.2f} of ccache's"
    else:
        ratio = f"{ratio_of(added, starts):.2f} Python starts"
    return f"| {title} | {statistics.median(added):.1f} ms | {ratio} | {peak_mb(*shimmed)} MB |"


def watching(title: str, rounds: int, bare: Sequence[str]) -> str:
    """All that `cushim run` adds to a command."""
    watched = (*CUSHIM, "run", "--", *bare)
    commands = [("/bin/sh", "-c", 'exec "$@" >/dev/null', "-", *argv) for argv in (watched, bare)]
    samples = [[cpu_ms(argv, {}) for argv in (*commands, PYTHON)] for _ in range(rounds)]
    added, starts = zip(*((ours - own, start) for ours, own, start in samples))
    ratio = f"{ratio_of(added, starts):.1f} Python starts"
    return f"| {title} | {statistics.median(added):.1f} ms | {ratio} | {peak_mb(*watched)} MB |"


def trial_link(toolkit: str) -> str:
    """The real g++, on a link that lacks only the runtime."""
    line = ["-Wl,--allow-multiple-definition", *link(200, "kernel.o")]
    by_hand = [str(shutil.which("g++")), *line, f"{toolkit}/lib64/libcudart_static.a"]
    shimmed = [f"{output(*CUSHIM, 'shims')}/g++", *line]
    samples = [[cpu_ms(argv, {}) for argv in (by_hand, shimmed)] for _ in range(11)]
    hand, ours = map(statistics.median, zip(*samples))
    times = f"{hand:.0f} ms fixed by hand, {ours:.0f} ms with its trial, ratio {ours / hand:.1f}"
    return f"A real link of 200 objects that lacks the runtime: {times}"


def whole_build(toolkit: str) -> str:
    """Real compilers, on a build that needs no repair, so that bare and shimmed make the same."""
    os.mkdir("project")
    for number in range(BUILD_FILES):
        Path(f"project/{number}.cu").write_text(KERNEL.replace("NAME", f"kernel{number}"))
    Path("project/main.cpp").write_text("int main() {}")
    gpus = " ".join(f"-gencode arch=compute_{number},code=sm_{number}" for number in SIX_GPUS)
    Path("project/Makefile").write_text(
        f"app: main.o {' '.join(f'{number}.o' for number in range(BUILD_FILES))}\n"
        f"\tg++ $^ -L{toolkit}/lib64 -lcudart_static -o $@\n%.o: %.cu\n\tnvcc $(GPUS) -c $<\n"
        f"GPUS = {gpus}\n"
    )
    os.environ["PATH"] = f"{toolkit}/bin:{os.environ['PATH']}"
    make = ("make", "-sB", f"-j{os.cpu_count()}", "-C", "project")
    narrow = (*CUSHIM, "run", "--arch", "sm_90", "--narrow", "--", *make)
    builds = {
        "bare": make,
        "with `--narrow`": narrow,
        "bare, with five GPUs taken out": (*make, "GPUS=-gencode arch=compute_90,code=sm_90"),
        "under `cushim run`": (*CUSHIM, "run", "--", *make),
    }
    times = wall_times(5, *builds.values())
    return f"A real build of {BUILD_FILES} CUDA files for six GPUs:" + "".join(
        f"\n  {title}: {statistics.median(own):.1f} s, {ratio_of(times[0], own):.2f} times as fast"
        for title, own in zip(builds, times)
    )


def host_project() -> str:
    """Real gcc on many small files, where a wrapper's own cost shows most."""
    os.mkdir("host")
    for number in range(200):
        Path(f"host/{number}.c").write_text(
            f'#include <stdio.h>\nint f{number}(void) {{ return puts(""); }}'
        )
    Path("host/main.c").write_text("int main(void) {}")
    Path("host/Makefile").write_text("main: $(patsubst %.c,%.o,$(wildcard *.c))\n")
    make = ("make", "-sB", f"-j{os.cpu_count()}", "-C", "host")
    flags = ("--adapt", "--fix")
    bare, *others = wall_times(7, make, *((*CUSHIM, "run", flag, "--", *make) for flag in flags))
    return f"A host project of 200 small C files: {statistics.median(bare):.1f} s" + "".join(
        f"\n  under {flag}: {statistics.median(own):.1f} s, ratio {ratio_of(own, bare):.2f}"
        for flag, own in zip(flags, others)
    )


def long_log(record: str) -> str:
    Path("long.jsonl").write_text(record * 100_000)
    show = (*CUSHIM, "log", "long.jsonl")
    parse = (sys.executable, "-c", "import json\nfor line in open('long.jsonl'): json.loads(line)")
    shown, parsed = wall_times(5, show, parse)
    ratio = f"{ratio_of(shown, parsed):.1f} times parsing their JSON alone"
    figures = f"{statistics.median(shown):.1f} s, {ratio}, {peak_mb(*show)} MB"
    return f"`cushim log` on 100,000 records: {figures}"


def main() -> None:
    toolkit = output(*CUSHIM, "toolkit")
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        log = Path(scratch, "log.jsonl")
        os.environ.update({f"XDG_{kind}_HOME": f"{scratch}/{kind}" for kind in ("CACHE", "CONFIG")})
        os.environ.update(XDG_DATA_HOME=f"{scratch}/data", CUSHIM_LOG=str(log), CUDA_HOME=toolkit)
        os.environ.update(CUSHIM_ARCH="sm_90")
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # An install has its bytecode.
        prepare(toolkit)
        path = os.environ["PATH"]
        os.environ["PATH"] = f"{scratch}/stand-ins:{path}"
        shims = output(*CUSHIM, "shims")
        os.environ["PATH"] = f"{shims}:{os.environ['PATH']}"
        print("| call | added CPU time | ratio | peak memory |\n| --- | --- | --- | --- |")
        for title, call in calls(toolkit).items():
            print(measure(title, call, shims, log), flush=True)
        print(watching("`cushim run -- true`", 21, ["true"]), flush=True)
        Path("output.txt").write_text(f"g++ -Werror {' '.join(COMPILE)}\n" * 600_000)
        os.truncate("output.txt", 100_000_000)
        print(watching("relaying 100 MB of output", 7, ["cat", "output.txt"]), flush=True)
        log.write_text("")
        output("clang++", *CUDA_COMPILE)
        print(long_log(log.read_text()), flush=True)
        os.environ["PATH"] = path
        del os.environ["CUSHIM_ARCH"]
        print(host_project(), flush=True)
        print(trial_link(toolkit), flush=True)
        print(whole_build(toolkit))


if __name__ == "__main__":
    main()

"""Whatever goes wrong in cushim, the compiler runs. Stand-ins play it unless a box is used."""

import marshal
import os
import random
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.rig import LINK, REPAIRED, WAYS
from support.sandbox import PYTHON

CLANG = {"tools": {"clang++": "/usr/bin/clang++-19"}, "env": {"CUDA_HOME": "$CUDA12"}}
COMPILE = "clang++ -w --offload-arch=sm_90 --cuda-device-only -S flat.cu -o flat.ptx"
DEVICE_LINK = {"path": ["$CUDA12/bin"], "setup": "nvcc -arch=sm_90 -dc caller.cu callee.cu"}


def ran_as_typed(seen, argv):
    return (seen["status"], seen["argv"][1:], seen["out"], seen["err"]) == (0, argv[1:], b"", "")


def give_away(path):
    if os.geteuid():
        pytest.skip("only root can make a file that is another user's")
    try:
        os.chown(path, 12345, 12345)
    except OSError:
        pytest.skip("this user namespace has no other user")


def replace_python(rig, script):
    (rig.python / "python3").unlink()
    (rig.python / "python3").write_text(f"#!/bin/sh\n{script}\n")
    (rig.python / "python3").chmod(0o755)


@pytest.mark.parametrize("way", WAYS)
def test_without_python(rig, way):
    assert ran_as_typed(rig.call(WAYS[way], env={"PATH": str(rig.tools)}), WAYS[way])


@pytest.mark.parametrize(
    "script",
    [
        "kill -SEGV $$",
        "echo 'Traceback (most recent call last):' >&2; exit 1",
        "echo 'error while loading shared libraries: libpython3.so' >&2; exit 127",
        "echo 'Welcome to the cluster'",
        r"printf '#cushim\nset -- half'",
        r"printf '#cushim\nset -- lost\n#end'; exit 1",
    ],
)
def test_when_python_crashes_or_talks_nonsense(rig, script):
    replace_python(rig, script)
    assert ran_as_typed(rig.call(REPAIRED), REPAIRED)


def test_a_python_that_is_too_old_is_passed_over(rig):
    replace_python(rig, "exit 126")
    (rig.python / "python3.9").symlink_to(PYTHON)
    assert rig.call(REPAIRED)["argv"][1] == "-cuda"


def test_the_builds_own_python_settings_do_not_matter(rig):
    for name in ("json", "os", "struct", "cushim"):
        (rig.work / f"{name}.py").write_text("raise SystemExit(3)")
    env = {"PYTHONHOME": "/nowhere", "PYTHONPATH": str(rig.work), "LD_LIBRARY_PATH": "."}
    seen = rig.call(REPAIRED, env=env)
    assert (seen["argv"][1], seen["err"]) == ("-cuda", "")


def test_a_crash_in_a_rule_is_logged(rig):
    package = rig.shims.parent / "cushim"
    real = package.resolve()
    package.unlink()
    shutil.copytree(real, package)
    (package / "rules/pgi_options.py").write_text("1 / 0")
    assert ran_as_typed(rig.call(REPAIRED), REPAIRED)
    assert "ZeroDivisionError" in rig.records()[0]["notes"][0]["text"]


def test_a_working_folder_that_was_deleted(rig):
    seen = rig.call(REPAIRED, preexec_fn=lambda: os.rmdir(rig.work))
    assert seen["status"] == 0 and "Traceback" not in seen["err"] and seen["argv"]


@pytest.mark.parametrize("home", ["/proc/missing", "/dev/null"])
def test_without_a_home_a_private_temporary_folder_serves(rig, home):
    seen = rig.call(REPAIRED, env={"HOME": home, "CUSHIM_LOG": None, "TMPDIR": str(rig.work)})
    assert (seen["status"], seen["argv"][1], seen["err"]) == (0, "-cuda", "")
    [private] = rig.work.iterdir()
    assert private.stat().st_mode & 0o777 == 0o700 and list(private.glob("state/*.jsonl"))


def test_a_temporary_folder_that_others_may_enter_is_not_used(rig):
    (planted := rig.work / f"cushim-{os.geteuid()}").mkdir()
    planted.chmod(0o777)
    seen = rig.call(REPAIRED, env={"HOME": "/dev/null", "TMPDIR": str(rig.work)})
    assert seen["argv"][1] == "-cuda" and not list(planted.iterdir())


def test_a_read_only_home_costs_no_repair(new_box):
    box = new_box(**CLANG, setup="$CUDA12/bin/nvcc -arch=sm_90 -dc caller.cu callee.cu")
    box.mounts = 'mount -t tmpfs -o ro none "$HOME"'
    del box.env["CUSHIM_LOG"]
    assert box.run("g++ main.cpp caller.o callee.o; cushim log --json | wc -l").text == "2\n"


def test_a_full_home(new_box):
    box = new_box(**CLANG, setup="$CUDA12/bin/nvcc -arch=sm_90 -dc caller.cu callee.cu")
    box.mounts = 'mount -t tmpfs -o size=4k none "$HOME"; head -c 4096 /dev/zero >"$HOME/filler"'
    del box.env["CUSHIM_LOG"]
    shims = box.expand("$PROJECT/shims")
    warning = box.bare(f"{COMPILE}; grep -q entry flat.ptx", first=shims).err
    assert warning.startswith("cushim: warning: cannot write the log") and warning.count("\n") == 1
    # A step has nowhere to put what it makes. The real linker runs, and reports as it would bare.
    failed = box.bare("g++ main.cpp caller.o callee.o", status=1, first=shims).err
    assert "undefined reference to `__cudaRegisterLinkedBinary" in failed
    assert "Traceback" not in failed
    assert box.run("echo built").out == "built\n"


def test_a_corrupt_cache_changes_no_answer(new_box):
    box = new_box(**CLANG)
    box.shimmed(COMPILE)
    entries = list((box.home / ".cache/cushim/answers").iterdir())
    assert entries
    for damage in (
        lambda data: b"",
        lambda data: data[: len(data) // 2],
        lambda data: random.Random(1).randbytes(200),
        lambda data: b"[" * 100_000,
        lambda data: b"{}",
        lambda data: data.partition(b" ")[0] + b" " + marshal.dumps(7),
    ):
        for entry in entries:
            entry.write_bytes(damage(entry.read_bytes()))
        assert box.shimmed(COMPILE).err == ""
    assert len({str(record["argv_after"]) for record in box.records()}) == 1


def test_a_cache_that_is_deleted_in_mid_build(new_box):
    box = new_box(**CLANG)
    script = f"""
        while sleep 0.01; do rm -rf ~/.cache 2>/dev/null || :; done &
        trap "kill $!" EXIT
        for round in 1 2 3 4 5 6; do {COMPILE}; done
    """
    assert box.shimmed(script).err == ""
    assert len(box.records()) == 6


def test_inputs_that_are_pipes_are_left_whole(new_box):
    box = new_box(**CLANG)
    script = """
        mkfifo source.cu
        cat flat.cu >source.cu &
        clang++ -w --cuda-device-only -S source.cu -o flat.ptx
        clang++ @<(echo hello.cpp -o hello)
        ./hello
    """
    assert box.shimmed(script).text == "ok\n"


def test_an_object_that_is_a_pipe_is_not_opened(rig):
    os.mkfifo(rig.work / "a.o")
    assert ran_as_typed(rig.call(LINK), LINK)


@pytest.mark.parametrize(
    ("file", "why"),
    [
        ("/dev/zero", "not a regular file"),
        ("missing", "not a regular file"),
        ("self", "more than 32 deep"),
        ("wide", "exceed 32 MiB or 2000 files"),
        ("huge", "exceed 32 MiB or 2000 files"),
        ("utf16", "binary or UTF-16"),
    ],
)
def test_response_files_that_cannot_be_inspected(rig, file, why):
    (rig.work / "self").write_text("-DX @self @self")
    (rig.work / "wide").write_text("@leaves " * 100)
    (rig.work / "leaves").write_text("@leaf " * 100)
    (rig.work / "leaf").touch()
    (rig.work / "utf16").write_text("-c", encoding="utf-16")
    with open(rig.work / "huge", "wb") as huge:
        huge.truncate(1 << 40)
    argv = [*REPAIRED, f"@{file}"]
    assert ran_as_typed(rig.call(argv), argv)
    assert why in rig.records()[0]["notes"][0]["text"]


def test_256_calls_on_a_cold_cache_give_256_whole_records(rig):
    def call(number):
        with rig.start([*REPAIRED, f"-DCALL={number}", "-DLONG=" + "x" * 9000]) as process:
            return process.communicate(), process.returncode

    with ThreadPoolExecutor(32) as pool:
        assert set(pool.map(call, range(256))) == {((b"", b""), 0)}
    calls = sorted(record["argv_after"][3] for record in rig.records())
    assert calls == sorted(f"-DCALL={number}" for number in range(256))


def test_parallel_calls_share_one_new_view(new_box):
    box = new_box(tools=CLANG["tools"], env={"CONDA_PREFIX": "$CUDA12_CONDA"})
    script = "seq 32 | xargs -P32 -I@ clang++ -w -nocudainc --cuda-device-only -S bare.cu -o @.ptx"
    assert box.bare(script, first=box.expand("$PROJECT/shims")).err == ""
    assert len(box.records()) == len(list(box.work.glob("[0-9]*.ptx"))) == 32
    assert not list(box.home.rglob(".new-*"))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_an_interrupt_stops_at_once_and_leaves_nothing(new_box, number):
    box = new_box(**DEVICE_LINK)
    # nvcc runs this in the device link, which then never ends by itself.
    stall = '[ -z "$TOP" ] || { touch $WORK/busy; sleep 600; }'
    box.write("slow/gcc", f'#!/bin/sh\n{stall}\nexec /usr/bin/gcc "$@"')
    box.path.insert(0, str(box.work / "slow"))
    with subprocess.Popen(
        box.argv("exec g++ caller.o callee.o hello.cpp -o app"),
        env=box.environment(box.shims),
        cwd=box.work,
        stderr=subprocess.PIPE,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),
    ) as process:
        while not (box.work / "busy").exists():
            assert process.poll() is None
            time.sleep(0.02)
        os.killpg(process.pid, number)
        assert process.communicate(timeout=60)[1] == b""
    assert process.returncode == -number
    products = box.home / ".cache/cushim/scratch"
    for _ in range(500):  # The planner may still be clearing up.
        time.sleep(0.02 * any(products.iterdir()))
    assert not [*products.iterdir(), *box.work.glob("app"), *box.records()]


@pytest.mark.parametrize("plant", [lambda path: path.chmod(0o666), give_away])
def test_a_planted_config_is_not_trusted(rig, plant):
    config = rig.base / "cushim.toml"
    config.write_text('rules.disable = ["pgi-spelling"]')
    plant(config)
    assert rig.call(REPAIRED)["argv"][1] == "-cuda"
    assert f"{config} is ignored" in rig.records()[0]["notes"][0]["text"]


@pytest.mark.parametrize("plant", [lambda path: path.chmod(0o777), give_away])
def test_a_planted_cache_is_not_trusted(rig, plant):
    (rig.tools / "nvc++").write_text('#!/bin/sh\nread -r line <answer; echo "$line" "$@"')
    (rig.work / "answer").write_text("nvc++ 25.1-0 64-bit target on x86-64")  # It takes -Mcuda.
    assert b"-Mcuda" in rig.call(REPAIRED)["out"]
    (rig.work / "answer").write_text("nvc++-Error-Unknown switch")
    assert b"-Mcuda" in rig.call(REPAIRED)["out"]
    plant(rig.home / ".cache/cushim")
    assert b" -cuda" in rig.call(REPAIRED)["out"]


def test_control_characters_do_not_reach_the_terminal(new_box):
    box = new_box(**CLANG)
    odd = r"$'\e]0;title\a\e[2J\r\n\xff\xc2\x9b'"
    box.shimmed(f"mkdir {odd}; cp flat.cu {odd}; cd {odd}; {COMPILE} -I{odd}")
    shown = box.shimmed(f"clang++ --cuda-path={odd} -c flat.cu 2>&1 | head -1").out
    for command in ("log", "log --json", "report", f"explain -- {COMPILE} -I{odd}"):
        shown += box.bare(f"cushim {command}").text
    assert shown.count(r"\x1b]0;title") >= 4
    assert shown.replace("\n", "").isprintable()


def test_a_run_starts_in_a_folder_that_was_deleted(box):
    assert box.bare("mkdir gone; cd gone; rmdir ../gone; cushim run -- echo built").out == "built\n"


def test_a_crash_in_the_set_up_does_not_fail_the_build(box):
    crashing = (
        "from cushim.cli.main import main; from cushim.environment import variables;"
        "variables.for_build = lambda *_: 1 / 0; main()"
    )
    done = box.bare(f"{sys.executable} -c '{crashing}' run -- echo built")
    assert done.out == "built\n" and "runs without the shims: division by zero" in done.err

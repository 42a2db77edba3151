"""`cushim inspect`, on files that real compilers make. A script plays nvidia-smi."""

import json
import random
import zipfile

import pytest

from cushim.inspection import files
from cushim.machine.gpu import TargetMachine
from support.sandbox import Sandbox

ONLY_80 = "-gencode arch=compute_80,code=sm_80"
BUILD = f"""
    N12=$CUDA12/bin/nvcc N13=$CUDA13/bin/nvcc; g++ -c main.cpp; g++ hello.cpp -o host
    $N13 {ONLY_80} -Xcompiler -fPIC -c flat.cu -o only80.o; $N13 only80.o main.o -o only80
    $N13 -arch=sm_80 exp.cu -o ptx13; $N12 -arch=sm_80 exp.cu -o ptx12
    $CUDA129/bin/nvcc -arch=sm_80 exp.cu -o ptx129; $N13 -arch=sm_90a exp.cu -o suffix
    $N13 -gencode arch=compute_100f,code=sm_100f exp.cu -o family
    echo '__global__ void other() {{}}' >other.cu; $N13 -arch=sm_90 -c other.cu
    $N13 only80.o other.o main.o -o mixed; ar rcs libonly80.a only80.o
    $N13 -shared only80.o -o libonly80.so; g++ main.o -L. -lonly80 -Wl,-rpath,'$ORIGIN' -o loads
    $N13 -arch=sm_80 -cudart shared exp.cu -o unfound
    $N13 -arch=sm_80 -rdc=true caller.cu callee.cu main.cpp -o linked
    clang++-19 -w --cuda-path=$CUDA12 --offload-arch=sm_80 --no-cuda-include-ptx=all -c flat.cu
    mkdir package; cp libonly80.so host hello.c package; python3 -m zipfile -c a.whl package
"""


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    return Sandbox(tmp_path_factory.mktemp("inspected") / "box").set_up(setup=BUILD)


def inspected(box, words, status):
    return json.loads(box.bare(f"cushim inspect --json {words}", status).out)


@pytest.mark.parametrize(
    ("file", "gpu", "driver", "verdict"),
    [
        *(
            (file, "sm_86", "580", "runs")
            for file in ("only80", "only80.o", "libonly80.a", "flat.o")
        ),
        *(
            (file, "H100", "580", "no")
            for file in ("only80", "loads", "package", "a.whl", "flat.o")
        ),
        ("only80", "sm_75", "580", "no"),
        ("ptx13", "sm_90", "580.65.06", "compiled first"),
        ("ptx13", "sm_80", "550", "no"),
        ("ptx12", "sm_120", "13.0", "compiled first"),
        ("ptx129", "sm_80", "550", "runs"),
        ("ptx129", "sm_90", "550", "no"),
        ("suffix", "sm_90", "580", "runs"),
        ("family", "sm_103", "580", "runs"),
        ("family", "sm_120", "580", "no"),
        ("mixed", "sm_90", "580", "partly"),
        ("linked", "sm_90", "580", "compiled first"),
        ("unfound", "sm_80", "580", "no"),
    ],
)
def test_verdict(made, file, gpu, driver, verdict):
    told = inspected(
        made, f"--gpu {gpu} --driver {driver} {file}", int(verdict in ("no", "partly"))
    )
    [said] = (one for file in told["files"] for one in file["verdicts"] if file["machine_code"])
    assert said["verdict"] == verdict and bool(said["cures"]) != told["runs"]


def test_what_is_shown(made):
    shown = made.bare("cushim inspect --gpu 9.0 mixed", 1).out
    for words in (
        "sm_80, sm_90",
        "CUDA 13.0",
        "driver 580",
        "1 of its 2",
        "would fail: ",
        "--arch sm_90`",
    ):
        assert words in shown
    assert "libcudart.so.13" in made.bare("cushim inspect unfound", None).out


def test_the_target_is_this_machine_and_without_one_there_is_no_verdict(made):
    assert "no GPU code" in made.bare("cushim inspect host").out
    assert "name one with --gpu" in made.bare("cushim inspect only80", 2).out
    assert "on any GPU    does not run" in made.bare("cushim inspect --driver 550 only80", 1).out
    here = "sh stand-in-driver here 8.9 {}; PATH=$WORK/here:$PATH cushim inspect only80"
    made.bare(here.format("580.65.06 13.0"))
    made.bare(here.format("550.54 12.4"), 1)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("absent", "No such file"),
        ("hello.c", "it is not a 64-bit program"),
        ("<(true)", "error"),
        ("--gpu sm_91 only80", "there is no GPU sm_91"),
        ("--gpu big only80", "--arch: 'big' is not a GPU"),
        ("--driver new only80", "--driver: 'new' is no driver"),
    ],
)
def test_bad_input(made, words, message):
    assert message in made.bare(f"cushim inspect {words}", 2).text


@pytest.mark.parametrize("name", ["only80.o", "libonly80.a", "linked", "a.whl"])
def test_damage_is_an_error_and_never_a_crash(made, ctx, tmp_path, name):
    data, pick = (made.work / name).read_bytes(), random.Random(name)
    fatbin = max(data.find(b"\x50\xed\x55\xba"), 0)

    def reports(contents):
        (tmp_path / "damaged").write_bytes(contents)
        return list(files.inspect(ctx, f"{tmp_path}/damaged", TargetMachine(("sm_90",), (13, 0))))

    assert all(one.error for one in reports(data[: len(data) // 2])) and reports(data[:99])
    for _ in range(150):
        broken = bytearray(data)
        for _ in range(8):
            near = pick.choice((0, fatbin, fatbin + 200, len(data) - 2000))
            broken[near + pick.randrange(200)] = pick.choice((0, 255, pick.randrange(256)))
        reports(broken)


def test_a_wheel_past_the_limit_is_refused(made, ctx, tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_UNPACKED", 1 << 20)
    with zipfile.ZipFile(tmp_path / "bomb.whl", "w", zipfile.ZIP_DEFLATED) as wheel:
        wheel.writestr("a.so", bytes(2 << 20))
    [report] = files.inspect(ctx, f"{tmp_path}/bomb.whl", TargetMachine((), ()))
    assert "the limit" in report.error


def test_code_that_was_not_judged_does_not_pass(made):
    made.bare("mkdir -p dist away; cp a.whl dist; cp loads away; $CUDA13/bin/nvcc -cubin flat.cu")
    made.bare("cushim inspect --gpu sm_80 dist")
    made.bare("cushim inspect --gpu sm_90 dist", 1)
    assert "only for sm_75" in made.bare("cushim inspect --gpu sm_90 flat.cubin", 1).out
    assert "does not find libonly80.so" in made.bare("cushim inspect --gpu 90 away/loads", 2).out


@pytest.mark.parametrize("tags", ["enable", "disable"])
def test_it_reads_the_library_that_the_loader_takes(made, tags):
    made.bare(f"g++ main.o -L. -lonly80 -Wl,--{tags}-new-dtags,-rpath,$WORK -o {tags}")
    first = "LD_LIBRARY_PATH=$WORK/package"
    [file] = json.loads(made.bare(f"{first} cushim inspect --json {tags}", 2).out)["files"]
    assert f"=> {file['path']} " in made.bare(f"{first} ldd {tags}").out


def test_a_wheel_with_a_damaged_name_is_an_error(ctx, tmp_path):
    with zipfile.ZipFile(path := tmp_path / "a.whl", "w") as wheel:
        wheel.writestr("é.so", b"")
    path.write_bytes(path.read_bytes().replace("é".encode(), b"\xff\xff"))
    [report] = files.inspect(ctx, str(path), TargetMachine((), ()))
    assert "decode" in report.error


ONLY_90 = "-gencode arch=compute_90,code=sm_90"
CUBINS = f"mkdir it; nvcc {ONLY_90} -cubin b.cu -o it/{{}}; nvcc {ONLY_80} -cubin b.cu -o it/{{}}"


@pytest.mark.parametrize(
    ("build", "status"),
    [
        (f"nvcc {ONLY_90} -dc flat.cu; nvcc {ONLY_90} -c b.cu; nvcc flat.o b.o main.cpp -o it", 1),
        (f"nvcc {ONLY_90} -dc flat.cu; nvcc {ONLY_90} flat.o main.cpp -o it", 0),
        (f"nvcc {ONLY_90} -dc -Xcompiler -fPIC flat.cu; g++ -shared flat.o -o it", 2),
        (f"nvcc {ONLY_80} -c table.cu; nvcc {ONLY_90} table.o exp.cu -o it", 1),
        (CUBINS.format("add.cubin", "mul.cubin"), 1),
        (CUBINS.format("add_sm90.cubin", "add_sm80.cubin"), 0),
    ],
    ids=["link-drops-kernels", "link", "no-link", "only-data", "two-files", "one-for-each-gpu"],
)
def test_code_beside_a_kernel_that_runs_is_judged_too(new_box, build, status):
    files = {"b.cu": "__global__ void kernel() {}", "table.cu": "__constant__ int table[2] = {1};"}
    box = new_box(path=["$CUDA12/bin"], files=files, setup=build)
    box.bare("cushim inspect --gpu sm_90 it", status)


@pytest.mark.parametrize(
    ("gpus", "extra", "status"), [("75 80 90", "90a", 0), ("75 80 90", "90", 1), ("80", "90a", 1)]
)
def test_a_library_for_many_gpus_may_add_kernels_for_special_features(new_box, gpus, extra, status):
    kernels = {f"{name}.cu": f"__global__ void {name}() {{}}" for name in "ab"}
    box = new_box(path=["$CUDA13/bin"], files=kernels)
    for source, listed in (("a.cu", gpus), ("b.cu", extra)):
        codes = " ".join(f"-gencode arch=compute_{gpu},code=sm_{gpu}" for gpu in listed.split())
        box.bare(f"nvcc -Xcompiler -fPIC {codes} -c {source}")
    box.bare("nvcc -shared a.o b.o -o libk.so")
    assert ("partly" in box.bare("cushim inspect --gpu A100 libk.so", status).out) == bool(status)

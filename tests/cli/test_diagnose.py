"""tests/test_cases.py also diagnoses the bare output of every failing case."""

import json

import pytest


def diagnosed(box, output):
    found = json.loads(box.bare("cushim diagnose --json", stdin=output.encode()).out)
    return {fault["name"]: fault["rules"] for fault in found}


@pytest.mark.parametrize(
    ("build", "fault"),
    [
        ("$CUDA12/bin/nvcc -c caller.cu", "extern-without-rdc"),
        ("clang++-19 --cuda-path=$CUDA12 -Werror -c exp.cu", "unknown-cuda-version"),
        ("clang++-19 -nocudalib -nocudainc -I$CUDA12/include -c launch.cu", "nocudalib-launch"),
        (
            "$CUDA12/bin/nvcc -Xcompiler -fPIC -dc callee.cu\n"
            "g++ -shared callee.o -L$CUDA12/lib64 -lcudart_static -o k.so\n"
            "python3 -c 'import ctypes; ctypes.CDLL(\"./k.so\")'",
            "import-without-device-link",
        ),
        (
            "$CUDA12/bin/nvcc -Xcompiler -fPIC -c flat.cu; g++ -shared flat.o -o k.so\n"
            "python3 -c 'import ctypes; ctypes.CDLL(\"./k.so\")'",
            "import-without-runtime",
        ),
    ],
)
def test_real_failures_that_no_rule_repairs(box, build, fault):
    launch = "struct dim3 { dim3(int); };\n__attribute__((global)) void k() {}\n"
    box.write("launch.cu", launch + "void f() { k<<<1, 1>>>(); }")
    assert diagnosed(box, box.bare(build, status=None).text)[fault] == []


@pytest.mark.parametrize(
    ("output", "fault"),
    [
        ("no kernel image is available for execution on the device", "no-kernel-image"),
        (
            "cuLinkComplete: error   : Undefined reference to '__nv_expf' in 'k'",
            "jit-without-libdevice",
        ),
    ],
)
def test_failures_that_need_a_gpu_to_happen(box, output, fault):
    assert fault in diagnosed(box, output)


def test_a_coloured_file_gives_cause_and_cure_on_stdout(box):
    box.bare("clang++-19 -fcolor-diagnostics -c exp.cu 2>build.log", status=1)
    shown = box.bare("cushim diagnose build.log")
    assert shown.err == "" and shown.out.startswith("toolkit\n  seen    clang++-19: error: cannot")
    assert "pass --cuda-path=ROOT" in shown.out and "cushim  repairs this" in shown.out


def test_an_unknown_failure_is_said_to_be_unknown(box):
    shown = box.bare("g++ -c gone.cpp 2>&1 | cushim diagnose", status=1).out
    assert shown.startswith("No fault that cushim knows")


def test_endless_input_is_refused(box):
    assert "over 64 MiB" in box.bare("cushim diagnose </dev/zero", status=2).err

"""Builds of PyTorch extensions. A few lines stand in for PyTorch, and the compilers are real."""

import pytest

SITE = "env/lib/python3/site-packages"
TORCH = {
    f"{SITE}/torch/__init__.py": "from torch import cuda",
    f"{SITE}/torch/version.py": "cuda = '13.0'",
    f"{SITE}/torch/cuda/__init__.py": "is_available = lambda: False\n"
    "device_count = current_device = lambda: 0\n"
    "get_device_capability = get_device_name = get_device_properties = lambda: None",
    f"{SITE}/torch/include/torch.h": "#if __cplusplus < 202002\n"
    "#error C++20 or later compatible compiler is required to use PyTorch\n#endif\n"
    "#define TORCH_CHECK(holds) (void)(holds)\n",
    f"{SITE}/sitecustomize.py": "print('own')",
}
ASKS = (
    "import torch\nprint(torch.cuda.is_available(), torch.cuda.get_device_capability())\n# setup()"
)
COUNTING = (
    '#!/bin/sh\ncase " $* " in *" -c "*) echo >>$WORK/compiles ;; esac\nexec /usr/bin/g++ "$@"'
)


@pytest.fixture
def box(new_box):
    env = {"VIRTUAL_ENV": "$WORK/env", "PYTHONPATH": f"$WORK/{SITE}"}
    return new_box(path=["$CUDA13/bin"], files={**TORCH, "setup.py": ASKS, "jit.py": ASKS}, env=env)


@pytest.mark.parametrize(
    ("flags", "script", "answer"),
    [
        ("--adapt --arch H100", "setup.py", "True (9, 0)"),
        ("--adapt --arch H100", "jit.py", "False None"),
        ("--adapt --arch H100 --disable answer-gpu", "setup.py", "False None"),
        ("--adapt", "setup.py", "False None"),
        ("--arch H100", "setup.py", "False None"),
    ],
)
def test_only_a_setup_py_is_told_of_the_named_gpu(box, flags, script, answer):
    assert box.run(f"python3 {script}", flags=flags).out.endswith(f"own\n{answer}\n")
    assert ("answer-gpu" in box.rules()) == answer.startswith("True")


def test_no_doomed_compile_is_paid_twice(box):
    source = "#include <torch.h>\n#include <cuda.h>\nvoid f() { AT_CHECK(1); }"
    box.set_up(path=["$WORK/counting"], files={"counting/g++": COUNTING, "a.cpp": source})
    build = f"g++ -std=c++14 -I$CUDA13/include -I$WORK/{SITE}/torch/include -c a.cpp"
    for compiles in (2, 3):  # Only the first has to fail, and not for the standard.
        box.run(build, flags="--adapt")
        assert len((box.work / "compiles").read_text()) == compiles
    assert box.rules() == {"cxx-standard", "removed-aliases"}


def test_pytorchs_names_are_given_only_to_its_extensions(box):
    box.write("a.cpp", "#define TORCH_CHECK(holds)\nvoid f() { AT_CHECK(1); }")
    box.run("g++ -c a.cpp", 1, "--adapt")
    assert not box.rules()

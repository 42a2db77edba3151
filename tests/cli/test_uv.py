"""The real uv, on a package that imports PyTorch to build. A few lines stand in for PyTorch."""

import pytest

SETUP = """
import subprocess, sysconfig, torch
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
class Build(build_ext):
    def build_extension(self, ext):
        self.mkpath(self.build_lib)
        to = self.get_ext_fullpath("tiny")
        subprocess.check_call(["nvcc", "-shared", "-Xcompiler=-fPIC", "-o", to, "k.cu"])
tiny = Extension("tiny", [])
setup(name="tiny", version="1.0", ext_modules=[tiny], cmdclass={"build_ext": Build})
"""
FILES = {
    "tiny-1.0/setup.py": SETUP,
    "tiny-1.0/k.cu": "__global__ void twice(float *x) { *x *= 2; }",
    "tiny-1.0/pyproject.toml": '[build-system]\nrequires = []\nbuild-backend = "own"\n'
    'backend-path = ["."]',
    "tiny-1.0/own.py": "import torch\nfrom setuptools.build_meta import *",
}
INACTIVE_ENVIRONMENT = """
python3 -m venv --without-pip .venv
site=$(echo .venv/lib/*/site-packages)
echo $BUILD_TOOLS/lib/*/site-packages >$site/tools.pth
mkdir $site/torch index; touch $site/torch/__init__.py; echo "cuda = '13.0'" >$site/torch/version.py
tar czf index/tiny-1.0.tar.gz tiny-1.0
"""
INSTALL = "$UV_TOOL/bin/uv pip install --offline --no-index"
MODULE = ".venv/lib/*/site-packages/tiny*.so"


@pytest.fixture
def box(new_box):
    return new_box(path=["$CUDA13/bin"], files=FILES, setup=INACTIVE_ENVIRONMENT)


@pytest.mark.parametrize(
    ("folder", "what", "between"),
    [
        ("tiny-1.0", ".", ":"),
        (".", "-f index tiny", ":"),
        (".", "-f index tiny", "$UV_TOOL/bin/uv pip uninstall tiny; cushim config --forget"),
    ],
    ids=["folder", "installed", "cached"],
)
def test_what_uv_has_for_another_gpu_is_built_again(box, folder, what, between):
    for gpu in ("sm_100", "sm_80"):
        box.bare(f"cd {folder}; cushim run --fix --arch {gpu} -- {INSTALL} {what}")
        box.bare(f"cushim inspect --gpu {gpu} {MODULE}; {between}")


def test_a_package_that_the_command_does_not_name_is_not_judged(box):
    box.bare(f"cd tiny-1.0; cushim run --fix --arch sm_100 -- {INSTALL} .")
    box.bare(f"cd tiny-1.0; touch none; cushim run --fix --arch sm_80 -- {INSTALL} -r none")
    box.bare(f"cushim inspect --gpu sm_80 {MODULE}", 1)

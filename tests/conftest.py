import os
import shutil
import subprocess

import pytest

from cushim.base.context import Context
from support import objects, toolchains
from support.rig import Rig
from support.sandbox import PROJECT, Sandbox


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail a test that would skip")
    parser.addoption("--downloads", action="store_true", help="also run the tests that download")
    parser.addoption("--keep-programs", metavar="DIR", help="save the programs meant for a GPU")


def pytest_configure(config):
    Sandbox.may_download = config.getoption("--downloads")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.getoption("--no-skips"):
        report.outcome, report.longrepr = "failed", f"may not skip: {report.longrepr[2]}"
    return report


@pytest.fixture(autouse=True)
def private_home(monkeypatch, tmp_path):
    """Code that runs in the tests' own process must not meet the developer's settings either."""
    for name in list(os.environ):
        if name.startswith(("CUSHIM_", "XDG_", "CUDA", "NVCC_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path / "own-home"))
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def ctx(private_home):
    return Context.current()


@pytest.fixture
def new_box(tmp_path):
    """Makes sandboxes, each with a cold cache."""
    made = []

    def new(**case):
        made.append(tmp_path / f"box{len(made)}")
        return Sandbox(made[-1]).set_up(**case)

    yield new
    for base in made:  # Each holds megabytes of programs.
        shutil.rmtree(base, ignore_errors=True)


@pytest.fixture
def box(new_box):
    return new_box()


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    """The folder of support/objects.py."""
    return Sandbox(tmp_path_factory.mktemp("built") / "box").set_up(setup=objects.BUILD).work


@pytest.fixture(scope="session")
def recorder(tmp_path_factory):
    toolchains.require("gcc")
    program = tmp_path_factory.mktemp("recorder") / "recorder"
    subprocess.run(
        ["/usr/bin/gcc", PROJECT / "tests/support/recorder.c", "-o", program], check=True
    )
    return program


@pytest.fixture
def rig(tmp_path, recorder):
    return Rig(tmp_path / "rig", recorder)


@pytest.fixture
def keep(request):
    """Saves a program that prints `ok` on an sm_90 GPU."""

    def save(program, name):
        if folder := request.config.getoption("--keep-programs"):
            target = request.config.invocation_params.dir / folder / name.replace("/", "--")
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(program, target)

    return save

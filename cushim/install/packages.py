"""The packages that hold a component of one CUDA release."""

from __future__ import annotations

import glob
import re
import shutil
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from cushim.base.files import read_start
from cushim.base.text import dotted
from cushim.cuda.components import APART, BY_NAME, STATIC
from cushim.cuda.releases import Version
from cushim.install.errors import NotInIndex
from cushim.install.sources import pip
from cushim.install.sources.installer import Download

# They only read, so those of a later release serve. No earlier one has wheels of them.
_READERS, _FIRST_WITH_READERS = ("cuobjdump", "nvdisasm"), (13, 2)


class Update(NamedTuple):
    """One update of a release, as NVIDIA's cuda-toolkit wheel states it."""

    version: str
    wheels: Mapping[str, str]  # The requirement of each, such as `==12.9.86.*`.
    note: str  # That wheel's dist-info folder. Beside a toolkit, it says which update that is.


def fetch_wheels(
    download: Download, version: Version, wanted: Mapping[str, str], folders: Sequence[str]
) -> dict[str, str]:
    """Into the last folder. Gives each component's requirement, or "" if it has no wheel.

    `wanted` has each component's name, with any bound on its version. A mirror may have only a
    part of the newest update, and then an earlier one is taken.
    """
    draft, failure, older_than = folders[-1], None, ""
    while True:
        try:
            update = update_of(download, version, folders, older_than)
        except NotInIndex as error:
            raise (failure or error) from None
        specs = {name: _wheel_for(name, bound, version, update) for name, bound in wanted.items()}
        try:
            if any(specs.values()):
                pip.fetch(download, list(filter(None, specs.values())), draft)
            return specs
        except NotInIndex as error:
            failure, older_than, folders = failure or error, update.version, [draft]
            for folder in (draft, f"{draft}.wheels"):
                shutil.rmtree(folder, ignore_errors=True)


def update_of(
    download: Download, version: Version, folders: Sequence[str], older_than: str = ""
) -> Update:
    """The one that a folder has a note of, or else the newest, which is fetched into the last."""
    patterns = (f"{dotted(version)}.dist-info", f"{dotted(version)}.*.dist-info")

    def notes() -> list[str]:
        starts = (f"{glob.escape(folder)}/cuda_toolkit-" for folder in folders)
        return [path for start in starts for end in patterns for path in glob.glob(start + end)]

    if not notes():
        bound = f",<{older_than}" if older_than else ""
        pip.fetch(download, [f"cuda-toolkit=={dotted(version)}.*{bound}"], folders[-1])
    text = read_start(f"{notes()[0]}/METADATA", 1 << 20)
    wheels = {}
    for name, pin in re.findall(r"(?m)^Requires-Dist: ([\w-]+) ?\(?([<=>][^;)\s]+)", text):
        # nvJitLink alone has a range, which reaches into later releases. Its start is the update's.
        start = re.search(r"[>=]=([\d.]*\d)", pin)
        wheels[name] = f"=={start[1] if start else dotted(version[:2])}.*"
    return Update("".join(re.findall(r"(?m)^Version: (\S+)", text)[:1]), wheels, notes()[0])


def _wheel_for(name: str, bound: str, version: Version, update: Update) -> str:
    """A requirement for pip. Empty if only conda-forge has this component."""
    if name.endswith(STATIC):
        return ""
    wheel = BY_NAME[name].wheel(version[0])
    if BY_NAME[name].kind == APART:
        return wheel + bound
    if name in _READERS and (13,) <= version < _FIRST_WITH_READERS:
        return wheel + (bound or f"=={dotted(_FIRST_WITH_READERS)}.*")
    if name == "cccl" and version < (13,):  # Those wheels lack much of it.
        return ""
    return wheel + (bound or update.wheels[wheel]) if wheel in update.wheels else ""


def conda_packages(name: str) -> list[str]:
    component = BY_NAME[name.removesuffix(STATIC)]
    return (component.static if name.endswith(STATIC) else component.conda).split()


def conda_bound(name: str, update: Update) -> str:
    """conda-forge numbers its packages as NVIDIA does the wheels."""
    wheel = BY_NAME[name.removesuffix(STATIC)].pip
    return update.wheels.get(wheel) or update.wheels.get(f"{wheel}-cu12", "")


def conda_specs(name: str, bound: str) -> list[str]:
    exact = bound.replace("==", "=").removesuffix(".*")
    return [package + exact for package in conda_packages(name)]


def versions_in(folder: str) -> dict[str, str]:
    """Each package that an installer has put into this folder, with its version."""
    wheels = glob.glob(f"{glob.escape(folder)}/*.dist-info")
    names = [re.search(r"([^/]+)-([^-]+)\.dist-info$", path) for path in wheels]
    records = glob.glob(f"{glob.escape(folder)}/conda-meta/*.json")
    names += [re.search(r"([^/]+)-([^-/]+)-[^-/]+\.json$", path) for path in records]
    return dict(sorted((name[1].replace("_", "-"), name[2]) for name in names if name))

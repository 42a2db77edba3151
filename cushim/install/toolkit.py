"""Installing a toolkit: from NVIDIA's wheels for CUDA 13, and from conda-forge for CUDA 12."""

from __future__ import annotations

import contextlib
import os
import re
import shutil

from cushim.base.text import dotted
from cushim.cuda.components import BY_NAME, COMPILER, COMPONENTS, DEFAULT
from cushim.cuda.releases import Version
from cushim.install import packages, store
from cushim.install.errors import InstallError, NotInIndex
from cushim.install.sources import conda
from cushim.install.sources.installer import Download
from cushim.toolkit.layout import toolkit_at

_FIRST_IN_WHEELS = (13,)  # No earlier wheel holds nvcc.
_CONDA_MEGABYTES = 150
_NUMBERED_APART = ("nvcc", "cudart")  # The other parts of the compiler go with these.


def parts_of(version: Version) -> list[str]:
    names = [part.name for part in COMPONENTS if part.kind in (COMPILER, DEFAULT)]
    # PyTorch brings no cuRAND wheel of CUDA 13, and extensions often include its headers.
    return [*names, "curand"] if version >= _FIRST_IN_WHEELS else names


def megabytes(version: Version) -> int:
    in_wheels = sum(BY_NAME[name].megabytes for name in parts_of(version))
    return in_wheels if version >= _FIRST_IN_WHEELS else _CONDA_MEGABYTES


def install(download: Download, version: Version) -> None:
    """In its final place, since a conda prefix holds its own path."""
    folder, parts = f"{download.store}/toolkits/{dotted(version)}", parts_of(version)
    fetch = _from_wheels if version >= _FIRST_IN_WHEELS else _from_conda
    while True:
        try:
            inside = fetch(download._replace(megabytes=megabytes(version)), version, parts, folder)
            break
        except NotInIndex as error:
            absent = [name for name in parts if _is_blamed(name, version, error.output)]
            if not absent or not all(map(_is_optional, absent)):
                raise
            download.say(f"going on without {', '.join(absent)}, which the index lacks")
            parts = [name for name in parts if name not in absent]
            shutil.rmtree(folder, ignore_errors=True)
    toolkit = toolkit_at(download.ctx, f"{folder}/{inside}")
    if not toolkit or not toolkit.tool("nvcc"):
        raise InstallError("the installer ended well, but left no nvcc")
    store.mark(folder, inside)


def _is_optional(name: str) -> bool:
    return BY_NAME[name].kind != COMPILER and name != "cccl"


def _is_blamed(name: str, version: Version, output: str) -> bool:
    if version >= _FIRST_IN_WHEELS:
        wheel = re.escape(BY_NAME[name].wheel(version[0]))
        return bool(re.search(rf"(?:found for|no versions? of|Because) {wheel}(?![\w-])", output))
    names = "|".join(map(re.escape, packages.conda_packages(name)))
    # A solver also names the packages that it has nothing against.
    lines = [line for line in output.splitlines() if not re.search(r"is installable|Pinned", line)]
    return _is_optional(name) and bool(
        re.search(rf"(?<![\w-])({names})(?![\w-])", "\n".join(lines))
    )


def _from_wheels(download: Download, version: Version, parts: list[str], folder: str) -> str:
    draft = f"{download.scratch}/toolkit"
    packages.fetch_wheels(download, version, dict.fromkeys(parts, ""), [draft])
    os.rename(draft, folder)
    return f"nvidia/cu{version[0]}"


def _from_conda(download: Download, version: Version, parts: list[str], folder: str) -> str:
    specs = {name: name for part in parts for name in packages.conda_packages(part)}
    update = None
    if len(version) > 2:
        update = packages.update_of(download, version, [f"{download.scratch}/update"])
        for part in (*_NUMBERED_APART, *filter(_is_optional, parts), "cccl"):
            if bound := packages.conda_bound(part, update):
                specs.update(zip(packages.conda_packages(part), packages.conda_specs(part, bound)))
    conda.fetch(download, [f"cuda-version={dotted(version[:2])}", *specs.values()], folder)
    if update := update or _update_in(download, version, folder):
        shutil.move(update.note, folder)
    return "."


def _update_in(download: Download, version: Version, folder: str) -> packages.Update | None:
    """Which update the solver took. Only `cushim config --save` needs to know."""
    found, older_than = packages.versions_in(folder), ""
    impatient = download._replace(ctx=download.ctx.afresh().changed({"PIP_RETRIES": "0"}))
    with contextlib.suppress(InstallError):
        while True:
            draft = f"{download.scratch}/before-{older_than}"
            update = packages.update_of(impatient, version, [draft], older_than)
            stated = {packages.conda_packages(part)[0]: part for part in _NUMBERED_APART}
            if all(
                packages.conda_bound(part, update) == f"=={found.get(package)}.*"
                for package, part in stated.items()
            ):
                return update
            older_than = update.version
    return None

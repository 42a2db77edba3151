"""Installing components. Those of one release share a folder, where each finds the others."""

from __future__ import annotations

import csv
import glob
import json
import os
import re
import shutil
from collections.abc import Iterator, Mapping

from cushim.base.files import write_whole
from cushim.base.text import dotted
from cushim.cuda.components import BY_NAME, STATIC
from cushim.cuda.markers import MACHINE
from cushim.cuda.releases import Version
from cushim.install import packages, store
from cushim.install.errors import InstallError, NotInIndex
from cushim.install.sources import conda
from cushim.install.sources.installer import Download
from cushim.machine.installed import RECEIPTS

_PART = r"(?:^|/)((?:include|lib|bin)/(?!pkgconfig|cmake|stubs).+)"
Fetched = tuple[dict[str, str], dict[str, str]]  # Its packages' versions, and its files.


def install(download: Download, version: Version, wanted: Mapping[str, str], name: str) -> None:
    """`wanted` has each component with any bound on its version, and `name` is their folder's."""
    folder, draft = f"{download.store}/components/{name}", f"{download.scratch}/components"
    noted_in = [f"{download.store}/toolkits/{dotted(version)}", folder, draft]
    try:
        wheels = packages.fetch_wheels(download, version, wanted, noted_in)
    except NotInIndex:
        if MACHINE != "aarch64":  # Early releases have few wheels for Arm.
            raise
        wheels = dict.fromkeys(wanted, "")
    fetched = {}
    for part, spec in wheels.items():
        if spec:
            wheel = re.split("[=<>]", spec)[0]
            versions = {wheel: packages.versions_in(draft)[wheel]}
            fetched[part] = versions, dict(_files_of_wheel(draft, wheel))
            continue
        bound = wanted[part]
        if not bound and len(version) > 2:
            bound = packages.conda_bound(part, packages.update_of(download, version, noted_in))
        fetched[part] = _from_conda(download, version, part, bound)
    os.makedirs(f"{folder}/{RECEIPTS}", exist_ok=True)
    if not glob.glob(f"{glob.escape(folder)}/cuda_toolkit-*"):
        # So that later components are of the very same update.
        for note in glob.glob(f"{glob.escape(draft)}/cuda_toolkit-*.dist-info"):
            shutil.move(note, folder)
    for part, (versions, files) in fetched.items():
        _put(folder, part, versions, files)
    # A component counts as installed only after those that it needs.
    for part in sorted(fetched, key=lambda part: len(BY_NAME[part.removesuffix(STATIC)].needs)):
        receipt = f"{folder}/{RECEIPTS}/{part}"
        os.rename(receipt + store.PENDING, receipt)


def _from_conda(download: Download, version: Version, part: str, bound: str) -> Fetched:
    release, prefix = dotted(version[:2]), f"{download.scratch}/{part}"
    if not (names := packages.conda_packages(part)):
        raise InstallError(f"no package of CUDA {release} holds {part}")
    specs = [f"cuda-version={release}", *packages.conda_specs(part, bound)]
    if part == "cuxxfilt":  # Not every release has a package, and its wheel holds only the header.
        specs = packages.conda_specs(part, bound or f"=={version[0]}")
    conda.fetch(download, specs, prefix, alone=part != "cccl")
    found = packages.versions_in(prefix)
    return {name: found[name] for name in names if name in found}, dict(_files_of_prefix(prefix))


def _put(folder: str, name: str, versions: dict[str, str], files: dict[str, str]) -> None:
    """The receipt comes first, so that an install that is cut short can be taken back."""
    new = {to: source for to, source in files.items() if not os.path.lexists(f"{folder}/{to}")}
    # A wheel has no libcublas.so, which the linker and CMake look for.
    versioned = (
        to for to in sorted(new, reverse=True) if re.fullmatch(r"lib/lib[\w-]+\.so[.\d]+", to)
    )
    links = {f"{to.partition('.so.')[0]}.so": os.path.basename(to) for to in versioned}
    links = {link: to for link, to in links.items() if link not in files}
    receipt = json.dumps({"packages": versions, "files": [*new, *links]})
    write_whole(f"{folder}/{RECEIPTS}/{name}{store.PENDING}", receipt.encode())
    for to, source in new.items():
        os.makedirs(os.path.dirname(f"{folder}/{to}"), exist_ok=True)
        os.rename(source, f"{folder}/{to}")
    for link, to in links.items():
        os.symlink(to, f"{folder}/{link}")


def _files_of_wheel(draft: str, wheel: str) -> Iterator[tuple[str, str]]:
    """Each file's place in the shared folder, and where it is now."""
    [record] = glob.glob(f"{glob.escape(draft)}/{wheel.replace('-', '_')}-*.dist-info/RECORD")
    with open(record, encoding="utf-8", newline="") as file:
        for path, *_ in filter(None, csv.reader(file)):
            if (part := re.search(_PART, path)) and not path.endswith((".py", ".pyc")):
                yield part[1], f"{draft}/{path}"


def _files_of_prefix(prefix: str) -> Iterator[tuple[str, str]]:
    """Its `lib` has only links into `targets`, where the real files are."""
    for top in (f"{prefix}/bin", *glob.glob(f"{glob.escape(prefix)}/targets/*")):
        for path in (f"{parent}/{name}" for parent, _, names in os.walk(top) for name in names):
            leaves = os.path.islink(path) and "/" in os.readlink(path)
            if (part := re.search(_PART, os.path.relpath(path, prefix))) and not leaves:
                yield part[1], path

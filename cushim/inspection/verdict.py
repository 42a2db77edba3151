"""The verdict on one file, for some GPUs and a driver."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

from cushim.base.text import dotted
from cushim.binary import device
from cushim.binary.elf import Elf
from cushim.cuda import releases
from cushim.cuda.gpus import (
    COMPILED_FIRST,
    DRIVER_TOO_OLD,
    NO_CODE,
    RUNS,
    VERDICTS,
    Image,
    can_run,
    in_order,
    number,
)
from cushim.cuda.markers import CUDA_LIBRARY_PREFIXES
from cushim.cuda.releases import Version
from cushim.inspection.contents import Unit

PARTLY, FAILS = "partly", "no"
RANKS = (RUNS, COMPILED_FIRST, PARTLY, FAILS)
NOT_LOADED = "not loaded"  # Beside DRIVER_TOO_OLD and NO_CODE, a third fault.
_MAX_KERNELS = 5
# A library with so many fatbins, for so many sets of GPUs, chooses among them as it runs.
_MANY_UNITS, _MANY_SETS = 40, 3


class Verdict(NamedTuple):
    gpu: str  # Empty where none is known, and the driver alone rules the file out.
    kind: str  # One of RANKS.
    reason: str
    fault: str = ""
    kernels: Sequence[str] = ()  # Some of those that would fail.

    @property
    def is_good(self) -> bool:
        return self.kind in (RUNS, COMPILED_FIRST)

    @property
    def is_for_want_of_code(self) -> bool:
        return not self.is_good and self.fault != NOT_LOADED

    @property
    def where(self) -> str:
        return f"on {self.gpu or 'any GPU'}"


class Contents(NamedTuple):
    units: Sequence[Unit]
    linked: Elf | None = None  # The program or shared library that holds them.


class Report(NamedTuple):
    name: str
    machine_code: Sequence[str] = ()
    ptx: Sequence[str] = ()
    release: Version = ()
    oldest_driver: Version = ()
    unfound: Sequence[str] = ()  # CUDA's libraries that it needs, and that would not load.
    verdicts: Sequence[Verdict] = ()
    error: str = ""
    lto: Sequence[str] = ()  # The GPUs for which it holds NVVM IR, which only a link can finish.
    local_folders: Sequence[str] = ()  # Its RPATH finds CUDA's libraries only in these.

    @property
    def is_blank(self) -> bool:
        return self == Report(self.name)


def is_nvidias(soname: str) -> bool:
    """Anyone can build NCCL or NVSHMEM, under the same name and for fewer GPUs."""
    match = re.fullmatch(r"lib([\w-]+)\.so(?:\.\d+)+", soname)
    if not match or match[1].startswith(("nccl", "nvshmem")):
        return False
    return match[1] in CUDA_LIBRARY_PREFIXES or match[1].startswith("cudnn_engines_")


def report_on(name: str, contents: Contents, gpus: Sequence[str], driver: Version) -> Report:
    units = [unit for unit in contents.units if not unit.is_empty]
    soname = contents.linked.soname() if contents.linked else ""
    runtime = re.fullmatch(r"libcudart\.so\.(\d+)[.\d]*", soname)
    if not units and not runtime:
        return Report(name)
    images = {image for unit in units for part in (unit.images, *unit.sources) for image in part}
    dated = next((unit.entries for unit in reversed(contents.units) if unit.entries), ())
    release = max([device.fatbin_release(dated), *(image.release for image in images)])
    release = (int(runtime[1]),) if runtime else release
    cubins = [image for image in images if image.code == "cubin"]
    least = min((image.least_driver for image in cubins or images), default=())

    def gpus_with(code: str) -> Sequence[str]:
        return in_order(image.gpu for image in images if image.code == code and image.gpu)

    report = Report(
        name,
        machine_code=gpus_with("cubin"),
        ptx=gpus_with("ptx"),
        lto=gpus_with("lto"),
        release=release,
        oldest_driver=max(least, (release[0], 0) if release else ()),
    )

    def verdict_for(gpu: str) -> Verdict:
        if is_nvidias(soname):
            return _by_release(report, gpu)
        return _by_code(contents._replace(units=units), gpu, driver)

    if not gpus:
        on_any = _by_major(report, "", driver)
        return report._replace(verdicts=[on_any] if on_any else [])
    verdicts = [_by_major(report, gpu, driver) or verdict_for(gpu) for gpu in gpus]
    return report._replace(verdicts=verdicts)


def _by_major(report: Report, gpu: str, driver: Version) -> Verdict | None:
    if not driver or driver[:1] >= report.release[:1]:
        return None
    needed = releases.driver_for((report.release[0], 0))
    reason = f"it was built with CUDA {dotted(report.release)}, which needs {needed} or later"
    return Verdict(gpu, FAILS, reason, DRIVER_TOO_OLD)


def _by_release(report: Report, gpu: str) -> Verdict:
    """NVIDIA's libraries keep code for each GPU apart, and some keep it elsewhere in the file."""
    went = releases.dropped_by(gpu)
    if went and report.release[:1] >= (went,):
        return Verdict(gpu, FAILS, f"CUDA {went} dropped {gpu}", NO_CODE)
    return Verdict(gpu, RUNS, "it is one of NVIDIA's libraries, which are judged by their release")


def _by_code(contents: Contents, gpu: str, driver: Version) -> Verdict:
    units, is_linked = contents.units, contents.linked is not None
    results = [_of_unit(unit, gpu, driver, is_linked) for unit in units]
    failing = [unit for unit, result in zip(units, results) if result in (DRIVER_TOO_OLD, NO_CODE)]
    running = [unit for unit, result in zip(units, results) if result == RUNS]
    if failing and running:
        if _are_extras(failing, running, contents):
            failing = []
        elif _chooses(units):
            failing = _own_among(failing, running, contents)
        if not failing:
            return Verdict(gpu, RUNS, f"it keeps code for each GPU apart, and has some for {gpu}")
    if failing:
        return _failure(failing, len(units), max(results, key=VERDICTS.index), gpu, driver)
    if COMPILED_FIRST not in results:
        return Verdict(gpu, RUNS, f"it has machine code that runs on {gpu}")
    if is_linked or any(image.code == "ptx" for unit in units for image in unit.images):
        reason = f"the driver compiles its PTX for {gpu} at the first launch"
        return Verdict(gpu, COMPILED_FIRST, reason)
    return Verdict(gpu, RUNS, f"a link for {gpu} can make machine code of its LTO IR")


def _chooses(units: Sequence[Unit]) -> bool:
    sets = {frozenset(number(image.gpu) for image in unit.images if image.gpu) for unit in units}
    return len(units) >= _MANY_UNITS and len(sets) >= _MANY_SETS


def _are_extras(failing: Sequence[Unit], running: Sequence[Unit], contents: Contents) -> bool:
    """A library for many GPUs, such as NCCL, adds kernels with the special features of some."""
    served = {number(image.gpu) for unit in running for image in unit.images if image.gpu}
    extras = {image.gpu for unit in failing for image in unit.images}
    is_library = contents.linked is not None and not contents.linked.is_program()
    are_special = all(gpu.endswith(("a", "f")) and number(gpu) in served for gpu in extras)
    return is_library and len(served) >= _MANY_SETS and are_special


def _own_among(failing: Sequence[Unit], running: Sequence[Unit], contents: Contents) -> list[Unit]:
    """The units of the file's own sources, and not of a big static library that it took in.

    A linker puts the objects before the libraries, and NVIDIA's libraries hide their launch stubs.
    """
    if not contents.linked:
        return []
    symbols, first = contents.linked.symbol_names(), contents.units[0]
    leading: list[Unit] = []
    if not symbols or ".cudafe1." in symbols or "__device_stub_" in symbols:
        leading += takewhile(lambda unit: unit.images == first.images, contents.units)
    has_stubs = contents.linked.is_program()

    def is_own(unit: Unit) -> bool:
        stubs = (f"__device_stub_{kernel}" for kernel in unit.kernels())
        return unit in leading or (has_stubs and any(stub in symbols for stub in stubs))

    own = list(filter(is_own, failing))
    elsewhere = {kernel for unit in running for kernel in unit.kernels()} if own else set()
    return [unit for unit in own if not (unit.kernels() and elsewhere >= {*unit.kernels()})]


def _failure(failing: Sequence[Unit], total: int, fault: str, gpu: str, driver: Version) -> Verdict:
    is_whole = len(failing) == total
    who = "it" if is_whole else f"the code of {len(failing)} of its {total} sources"
    images = [image for unit in failing for part in (unit.images, *unit.sources) for image in part]
    too_new = [image for image in images if can_run([image], gpu, driver) == DRIVER_TOO_OLD]
    if fault == DRIVER_TOO_OLD and too_new:
        needed = min(image.least_driver for image in too_new)
        reason = f"on {gpu}, {who} needs {releases.driver_for(needed)} or later"
    else:
        fault, held = NO_CODE, ", ".join(in_order(image.gpu for image in images if image.gpu))
        reason = f"{who} is only for {held}, and has neither machine code nor PTX for {gpu}"
    kernels = [name for unit in failing[:_MAX_KERNELS] for name in unit.kernels()][:_MAX_KERNELS]
    return Verdict(gpu, FAILS if is_whole else PARTLY, reason, fault, [*map(demangled, kernels)])


def _of_unit(unit: Unit, gpu: str, driver: Version, is_linked: bool) -> str:
    def loadable(images: Sequence[Image]) -> list[Image]:
        """The driver cannot use the IR of link-time optimisation. OpenMP's runtime can."""
        usable = (
            image for image in images if image.code != "lto" or image.carrier == device.OPENMP
        )
        return list(usable if is_linked else images)

    own = can_run(loadable(unit.images), gpu, driver)
    if own == RUNS or not unit.sources:
        return own
    # The driver links the sources anew if each has PTX.
    each = ([image for image in images if image.code == "ptx"] for images in unit.sources)
    linked_anew = max((can_run(images, gpu, driver) for images in each), key=VERDICTS.index)
    return min(own, linked_anew, key=VERDICTS.index)


def cannot_run(folder: str, report: Report, verdict: Verdict, driver: Version) -> str:
    """A bad verdict as one sentence, for a reader in that folder."""
    name = report.name.removeprefix(f"{folder}/")
    with_driver = f" with {releases.driver_for(driver)}" if driver else ""
    kernel = f"; {verdict.kernels[0][:80]} is among those kernels" if verdict.kernels else ""
    return f"{name} cannot run {verdict.where}{with_driver}: {verdict.reason}{kernel}"


def demangled(name: str) -> str:
    import ctypes

    try:
        demangle = ctypes.CDLL("libstdc++.so.6").__cxa_demangle
    except OSError:
        return name
    demangle.restype = ctypes.c_char_p
    plain = name.startswith("_Z") and demangle(name.encode(), None, None, None)
    return str(plain.decode(errors="replace") if plain else name)[:200]

"""The one table of CUDA's releases, their drivers, and the GPUs that each builds for."""

from __future__ import annotations

from cushim.base.fast_stdlib import NamedTuple, Sequence
from cushim.base.text import dotted, numbers_in
from cushim.cuda.gpus import number

Version = tuple[int, ...]  # (12, 4), or (12,) for a whole major release. Empty if unknown.


class Release(NamedTuple):
    version: Version
    driver: int  # The first driver that compiles its PTX.
    newest_gcc: int = 0  # 0 for a release that cannot be installed.


class Gpu(NamedTuple):
    came: Version
    went: int = 0  # The major release that dropped it.


RELEASES = (
    *(Release((11, 0), 450), Release((11, 1), 455), Release((11, 2), 460), Release((11, 3), 465)),
    *(Release((11, 4), 470), Release((11, 5), 495), Release((11, 6), 510), Release((11, 7), 515)),
    *(Release((11, 8), 520), Release((12, 0), 525, 12), Release((12, 1), 530, 12)),
    *(Release((12, 2), 535, 12), Release((12, 3), 545, 12), Release((12, 4), 550, 13)),
    *(Release((12, 5), 555, 13), Release((12, 6), 560, 13)),
    Release((12, 7), 565),  # Only a driver.
    *(Release((12, 8), 570, 14), Release((12, 9), 575, 14), Release((13, 0), 580, 15)),
    *(Release((13, 1), 590, 15), Release((13, 2), 595, 15), Release((13, 3), 610, 15)),
    *(Release((13, 4), 615, 16), Release((13, 5), 620, 16)),
)
INSTALLABLE = tuple(release for release in RELEASES if release.newest_gcc)
GPUS = {
    **dict.fromkeys((20, 21), Gpu((3, 0), 9)),
    **dict.fromkeys((30, 32), Gpu((4, 2), 11)),
    35: Gpu((5, 0), 12),
    37: Gpu((6, 5), 12),
    50: Gpu((6, 0), 13),
    52: Gpu((6, 5), 13),
    53: Gpu((7, 0), 13),
    **dict.fromkeys((60, 61, 62), Gpu((8, 0), 13)),
    70: Gpu((9, 0), 13),
    72: Gpu((9, 1), 13),
    75: Gpu((10, 0)),
    80: Gpu((11, 0)),
    86: Gpu((11, 1)),
    87: Gpu((11, 4)),
    88: Gpu((13, 0)),
    **dict.fromkeys((89, 90), Gpu((11, 8))),
    100: Gpu((12, 8)),
    101: Gpu((12, 8), 13),
    103: Gpu((12, 9)),
    107: Gpu((13, 4)),
    110: Gpu((13, 0)),
    120: Gpu((12, 8)),
    121: Gpu((12, 9)),
}
# For each suffix: the first GPU that has it, and the release that brought it.
_SUFFIXES = {"a": (90, (12, 0)), "f": (100, (12, 9))}
_VERSION = r"^(?:(?:cuda[- ]?|v)?(\d\d?)(?:\.(\d\d?)(?:\.\d+)?)?|cu(\d\d)(\d)?)$"


def first_release(gpu: str) -> Version:
    """The CUDA that introduced this GPU. Empty if there is no such GPU."""
    least, came = _SUFFIXES.get(gpu[-1], (0, ()))
    return max(GPUS[number(gpu)].came, came) if number(gpu) in GPUS and number(gpu) >= least else ()


def dropped_by(gpu: str) -> int:
    """The major release that no longer builds for it, or 0."""
    if number(gpu) < min(GPUS):
        return GPUS[min(GPUS)].went
    return GPUS[number(gpu)].went if number(gpu) in GPUS else 0


def builds_for(version: Version, gpu: str) -> bool:
    return first_release(gpu) <= version and version[0] < (dropped_by(gpu) or 99)


def gpus_of(version: Version) -> list[str]:
    return [f"sm_{capability}" for capability in GPUS if builds_for(version, f"sm_{capability}")]


def oldest_gpu_of(version: Version) -> int:
    return number(gpus_of(version)[0]) if version >= (9,) else 0


def parse_version(text: str) -> Version:
    """From 12, 12.4, 12.4.1, cuda-12.4 or cu124. Empty for anything else."""
    return numbers_in(text.strip().lower(), _VERSION)


def parse_update(text: str) -> Version:
    """The same, but 12.4.1 keeps the number of its update."""
    return numbers_in(
        text.strip().lower(), r"^[a-z -]*(\d\d?)\.(\d\d?)\.(\d\d?)$"
    ) or parse_version(text)


def parse_driver(text: str) -> Version:
    """The CUDA that a driver serves, from 580, 580.65.06 or 13.0. Empty for anything else."""
    if branch := numbers_in(text.strip().lower(), r"^r?(\d{3})(?:\.\d+){0,2}$"):
        served = (release.version for release in RELEASES if release.driver <= branch[0])
        return max(served, default=(10, 2))
    version = parse_version(text)
    return (*version, 0)[:2] if version >= (9,) and version < (30,) else ()


def driver_for(version: Version) -> str:
    """As in `driver 580 (CUDA 13.0)`."""
    branch = next((release.driver for release in RELEASES if release.version == version), 0)
    served = f"CUDA {dotted(version)}"
    return f"driver {branch} ({served})" if branch else f"a driver for {served}"


def is_between(version: Version, oldest: Version, newest: Version) -> bool:
    """An empty bound is none, and `(12,)` as the newest takes in every 12.x."""
    return oldest <= version and version[: len(newest)] <= newest


def choose(
    gpus: Sequence[str], driver: Version, gcc: int = 0, oldest: Version = (), newest: Version = ()
) -> Version:
    """The release to install, between these bounds. Empty if none of them can be installed.

    A wish that no release meets is passed over, and `shortfall` says so.
    """
    left = [release for release in INSTALLABLE if is_between(release.version, oldest, newest)]
    left = [
        release for release in left if all(builds_for(release.version, gpu) for gpu in gpus)
    ] or left
    if not left:
        return ()
    if driver:
        return max(
            (release.version for release in left if release.version <= driver),
            default=left[0].version,
        )
    left = [release for release in left if gcc <= release.newest_gcc] or left
    # Its PTX runs on the most drivers.
    return min(release.version for release in left if release.version[0] == left[-1].version[0])


def can_serve(version: Version, gpus: Sequence[str], driver: Version) -> bool:
    """Can its machine code run there?"""
    return all(builds_for(version, gpu) for gpu in gpus) and not () < driver[:1] < version[:1]


def shortfall(version: Version, gpus: Sequence[str], driver: Version) -> str:
    """Why programs of this release would not run there. Empty if they would."""
    name = f"CUDA {dotted(version)}"
    if lost := [gpu for gpu in gpus if not builds_for(version, gpu)]:
        return f"{name} does not build for {', '.join(lost)}"
    has = f"and the driver supports only CUDA {dotted(driver)}"
    if driver and driver[0] < version[0]:
        return f"programs of {name} need {driver_for((version[0], 0))}, {has}"
    if driver and driver < version:
        return f"the PTX of {name} needs {driver_for(version)}, {has}, so name the GPU with --arch"
    return ""

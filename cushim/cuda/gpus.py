"""GPU architectures, always spelt as `sm_90` or `sm_90a` inside cushim, and what runs on them."""

from __future__ import annotations

from cushim.base.fast_stdlib import Iterable, NamedTuple, re

NATIVE = "native"
FIRST_OUT_OF_STEP = 70  # From this GPU on, the threads of a warp need not move together.
_USUAL = frozenset(map(str, range(20, 130)))  # These need no pattern, which is slow to compile.
# CUDA 13 renamed Jetson Thor.
_OTHER_NUMBER = {"101": "110", "110": "101"}
# Machine code passes neither from nor to a Jetson, but that Orin, the last, runs that of sm_80.
_JETSONS = (32, 53, 62, 72, 87)
_SPELLING = r"(?:sm|compute|lto|cc)?[_-]?([1-9]\d?)\.?(\d)([af]?)(?:-real|-virtual|\+ptx)?"
# The verdicts of `can_run`, the best first.
VERDICTS = RUNS, COMPILED_FIRST, DRIVER_TOO_OLD, NO_CODE = (
    "runs",
    "compiled first",
    "old driver",
    "no code",
)


class Image(NamedTuple):
    """One piece of device code, for one GPU."""

    carrier: str
    code: str  # "cubin", "ptx", "lto", "unknown", or for SYCL the target's triple
    gpu: str  # "" for a SYCL target that is not NVIDIA's
    release: tuple[int, ...] = ()  # The oldest CUDA that can have made it, if that is known.
    packed_for: tuple[int, ...] = ()  # The oldest CUDA whose driver can unpack it.

    @property
    def least_driver(self) -> tuple[int, ...]:
        """Machine code runs on every driver of its major release, and PTX only on a later one."""
        own = (self.release[0], 0) if self.release and self.code != "ptx" else self.release
        return max(own, self.packed_for)

    def fits(self, gpu: str) -> bool:
        if (self.gpu, gpu) == ("sm_87", "sm_89") and self.release >= (13,):
            return True  # From CUDA 13 on, Orin's machine code is that of any other Ampere.
        return runs_on(self.gpu, gpu, ptx=self.code != "cubin")


def can_run(images: Iterable[Image], gpu: str, driver: tuple[int, ...] = ()) -> str:
    """The verdict on the images of one source file. `driver` is a CUDA release, if it is known."""
    fitting = [image for image in images if image.gpu and image.fits(gpu)]
    loadable = [image.code for image in fitting if not driver or image.least_driver <= driver]
    if not loadable:
        return DRIVER_TOO_OLD if fitting else NO_CODE
    return RUNS if "cubin" in loadable else COMPILED_FIRST


def parse_gpu(text: str) -> str:
    """`sm_90` for sm_90, SM_90, 90, 9.0, cc90 or compute_90. Empty for anything else."""
    if text.startswith("sm_") and text[3:] in _USUAL:
        return text
    match = re.fullmatch(_SPELLING, text.strip().lower(), re.ASCII)
    # A bare 12 more likely means 12.0 than the sm_12 of 2009.
    if not match or (match[1] == "1" and match[0][0].isdigit()):
        return ""
    return f"sm_{match[1]}{match[2]}{match[3]}"


def gpu_or_native(text: str) -> str:
    return NATIVE if text == NATIVE else parse_gpu(text)


def digits(gpu: str) -> str:
    """`90a` for sm_90a."""
    return gpu.removeprefix("sm_")


def number(gpu: str) -> int:
    return int(digits(gpu).rstrip("af"))


def in_order(gpus: Iterable[str]) -> tuple[str, ...]:
    """Oldest first, each once."""
    return tuple(sorted(set(gpus), key=lambda gpu: (number(gpu), gpu)))


def runs_on(built_for: str, gpu: str, ptx: bool) -> bool:
    """PTX serves every later GPU, and machine code the later ones of its own family."""
    built, actual = (110 if number(name) == 101 else number(name) for name in (built_for, gpu))
    if built_for.endswith("a"):
        return built == actual
    if built != actual and not ptx and (built in _JETSONS or actual in _JETSONS[:-1]):
        return False
    return built <= actual and (built // 10 == actual // 10 or (ptx and built_for[-1] != "f"))


def other_name(gpu: str) -> str:
    """What other releases of CUDA call this GPU. Empty for most."""
    old = str(number(gpu))
    return gpu.replace(old, _OTHER_NUMBER[old]) if old in _OTHER_NUMBER else ""


def release_of_ptx(major: int, minor: int) -> tuple[int, ...]:
    """The first CUDA with that PTX. CUDA 12.6 brought none, so 8.6 to 8.8 are one behind."""
    return (major + 4, minor + (major == 8 and minor > 5)) if major >= 7 else ()

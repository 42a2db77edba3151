"""Links by the PGI and HPC SDK drivers, which run the device link themselves when told to."""

from __future__ import annotations

from cushim.argv.parse import CUDA
from cushim.binary.device import RELOCATABLE
from cushim.call import pgi
from cushim.call.call import Call
from cushim.call.link.inputs import path_of
from cushim.call.link.needs import Link
from cushim.rules.finding import Edit, change
from cushim.rules.rule import NO_TRIAL, Findings, Phase, on_link

_FORTRAN_RUNTIMES = ("-pgf90libs", "-fortranlibs", "-cudaforlibs")
_PAIRED_BEFORE = (17,)  # The one confirmed cure of that time had both options.


@on_link(
    "pgi-cuda",
    Phase.PREPARE,
    cause="a PGI or HPC SDK link of CUDA objects lacks `-Mcuda` or `-cuda`",
    repair="adds the one that this release takes, and before PGI 17 also `-pgf90libs`",
    lasting_fix="pass -cuda (before 20.7: -Mcuda) to the link",
    symptom=r"undefined reference to .(Mcuda_compiled|__pgiLaunchKernel|__pgi_cuda_)"
    r"|(?s:__(fatbinwrap|cudaRegisterLinkedBinary)_.{0,2000}?pgacclnk)",
)
def pgi_cuda(call: Call, link: Link) -> Findings:
    if not (symbol := pgi.wants_cuda_option(call, link)):
        return
    words = ["-cuda" if pgi.is_sdk(call) else "-Mcuda"]
    old = () < pgi.release_of(call) < _PAIRED_BEFORE
    if old and not pgi.is_fortran(call) and not call.command.has(*_FORTRAN_RUNTIMES):
        words += [] if pgi.needed(link, "pgf90_") else ["-pgf90libs"]
    yield change(f"the objects hold CUDA code, and leave {symbol} undefined", *words)


@on_link(
    "pgi-acc",
    Phase.SPELL,
    cause="objects hold OpenACC device code, and the link lacks `-acc`",
    repair="adds `-acc`",
    lasting_fix="pass -acc to the link",
    symptom=r"undefined reference to .__pgi_uacc_",
)
def pgi_acc(call: Call, link: Link) -> Findings:
    if symbol := pgi.wants_acc_option(call, link):
        yield change(f"the objects hold OpenACC code, and leave {symbol} undefined", "-acc")


@on_link(
    "pgi-fortran-runtime",
    Phase.PREPARE,
    cause="a C or C++ driver links Fortran objects without their runtime",
    repair="adds `-fortranlibs`, or before 20.7 `-pgf90libs`",
    lasting_fix="pass -fortranlibs (before 20.7: -pgf90libs) to the link",
    symptom=r"undefined reference to .pgf90_",
)
def pgi_fortran_runtime(call: Call, link: Link) -> Findings:
    symbol = pgi.needed(link, "pgf90_")
    if symbol and not pgi.is_fortran(call) and not call.command.has(*_FORTRAN_RUNTIMES):
        option = "-fortranlibs" if pgi.is_sdk(call) else "-pgf90libs"
        yield change(f"Fortran objects leave {symbol} undefined", option)


@on_link(
    "pgi-cudadevrt",
    Phase.REFINE,
    proof=NO_TRIAL,
    cause="with `-cuda` the HPC SDK puts cudadevrt last, and fails on a copy before device code",
    repair="removes that `-lcudadevrt`",
    lasting_fix="take -lcudadevrt out of a link that has -cuda",
)
def pgi_cudadevrt(call: Call, link: Link) -> Findings:
    named = [library.item.arg for library in link.named("cudadevrt")]
    if not named or not pgi.in_cuda_mode(call.command) or not pgi.is_sdk(call):
        return
    files = {
        module.place[0] for module in (*link.modules, *link.spare) if module.carries(RELOCATABLE)
    }
    paths = ((item.arg, path_of(call, link.line, item)) for item in link.line.items)
    device_code = (arg for arg, path in paths if arg.language == CUDA or path in files)
    last = max((arg.start for arg in device_code), default=0)
    if early := [arg for arg in named if arg.start < last and arg.name in ("", "-l")]:
        reason = "the driver adds cudadevrt itself, and fails on a copy before device code"
        yield Edit(reason, replace=dict.fromkeys(early, ()))

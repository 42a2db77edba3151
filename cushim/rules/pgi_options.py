"""The options of the PGI and HPC SDK compilers, in the spelling of their release."""

from __future__ import annotations

from cushim.argv.dialects import PREPROCESS
from cushim.argv.parse import Arg, Command
from cushim.base.fast_stdlib import re
from cushim.binary.device import RELOCATABLE
from cushim.call import pgi
from cushim.call.call import Call
from cushim.call.job import link_if_any
from cushim.cuda.gpus import number
from cushim.machine.gpu import has_driver
from cushim.rules.finding import Edit, change, note
from cushim.rules.rule import Findings, Phase, on_call


@on_call(
    "pgi-spelling",
    Phase.SPELL,
    cause="a recent HPC SDK rejects `-Mcuda`, `-Mcudalib` or `-ta`",
    repair="rewrites them as `-cuda`, `-cudalib`, `-acc` and `-gpu`",
    lasting_fix="write -cuda, -cudalib=, -acc=gpu and -gpu=",
)
def pgi_spelling(call: Call, command: Command) -> Findings:
    for arg in command.all("-Mcuda", "-Mcudalib", "-ta"):
        word = "=".join(command.typed(arg))
        if not call.is_probe and pgi.rejects(call, word):
            yield Edit(f"this release rejects {word}", replace={arg: _respelt(arg)})


_OF_THE_LANGUAGE = ("charstring", "madconst")  # These stay with -cuda.


def _respelt(arg: Arg) -> list[str]:
    if arg.name == "-Mcudalib":
        return [f"-cudalib={arg.value}" if arg.value else "-cudalib"]
    # A colon stands between a target and its options, and also before a value: maxregcount:64.
    parts = list(filter(None, re.sub(r"\b(tesla|nvidia):", r"\1,", arg.value).split(",")))
    modes = {"tesla": "gpu", "nvidia": "gpu", "host": "host", "multicore": "multicore"}
    of_language = [part for part in parts if part in _OF_THE_LANGUAGE and arg.name == "-Mcuda"]
    others = [part for part in parts if part not in (*modes, *of_language)]
    rest = [f"cuda{part}" if part[0].isdigit() else part for part in others]
    targets = ",".join(modes[part] for part in parts if part in modes) or "gpu"
    mode = "-cuda" if arg.name == "-Mcuda" else f"-acc={targets}"
    if of_language:
        mode += f"={','.join(of_language)}"
    return [mode, f"-gpu={','.join(rest)}"] if rest else [mode]


@on_call(
    "pgi-gpu",
    cause="the command names no GPU, so the driver's device link may miss the objects' code",
    repair="adds the objects' GPUs and toolkit, or the GPU that the user set",
    lasting_fix="pass -gpu=ccNN (before 20.7: -ta=tesla:ccNN or -Mcuda=ccNN) to compiles and links",
)
def pgi_gpu(call: Call, command: Command) -> Findings:
    link = link_if_any(call)
    if not pgi.in_gpu_mode(command) or command.mode == PREPROCESS or pgi.names_gpu(command):
        return
    held = link.gpus_of(RELOCATABLE) if link else ()
    gpus = held or call.settings.arch
    if not gpus:
        return
    parts = list(dict.fromkeys(f"cc{number(gpu)}" for gpu in gpus))
    parts += [f"cuda{version}"] if (version := pgi.objects_toolkit(call, link)) else []
    option = "-ta=tesla:" if pgi.in_acc_mode(command) else "-Mcuda="
    word = ("-gpu=" if pgi.is_sdk(call) else option) + ",".join(parts)
    why = "the objects hold code for it" if held else f"{call.settings.origins['arch']} sets it"
    yield change(f"build for {', '.join(gpus)}: {why}", word)
    if held and command.inputs("") and pgi.in_acc_mode(command):
        yield note(f"the objects that this compiler made need {word} when they are compiled, too")


@on_call(
    "pgi-toolkit",
    Phase.REFINE,
    cause="with no driver to ask, the HPC SDK looks for a toolkit that it did not bundle",
    repair="adds `cudaX.Y` to `-gpu`, naming the one bundled toolkit",
    lasting_fix="pass -gpu=cudaX.Y, or set NVHPC_CUDA_HOME",
)
def pgi_toolkit(call: Call, command: Command) -> Findings:
    if not pgi.in_gpu_mode(command) or pgi.names_toolkit(call) or has_driver(call.ctx):
        return
    # Of several, the driver falls back to the oldest by itself.
    bundled = pgi.bundled_versions(call) if pgi.is_sdk(call) else []
    if len(bundled) != 1:
        return
    reason = f"no driver is installed, and CUDA {bundled[0]} is the only bundled toolkit"
    if arg := command.last("-gpu"):
        yield Edit(reason, replace={arg: [f"-gpu={arg.value},cuda{bundled[0]}"]})
    else:
        yield change(reason, f"-gpu=cuda{bundled[0]}")

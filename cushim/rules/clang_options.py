"""nvcc's options in a command for clang, where clang has its own word for them or needs none."""

from __future__ import annotations

from cushim.argv.dialects import FOR_NVCC
from cushim.argv.parse import CUDA, Arg, Command
from cushim.base.fast_stdlib import Callable, re
from cushim.call.call import Call
from cushim.cuda.gpus import NATIVE, parse_gpu
from cushim.rules.finding import Edit
from cushim.rules.rule import ALWAYS_FAILS, Findings, Phase, on_call

_NEEDLESS = (
    *("-extended-lambda", "-expt-relaxed-constexpr", "-forward-unknown-to-host-compiler"),
    *("-forward-unknown-to-host-linker", "-Wno-deprecated-gpu-targets", "-restrict", "--threads"),
    *("-ccbin", "-allow-unsupported-compiler", "-Xcudafe", "-diag-suppress", "-compress-mode"),
    *("-Xfatbin", "-cudart"),
)
# With its value, if it has one.
_SAME = {
    "-rdc=true": ["-fgpu-rdc"],
    "-dc=": ["-fgpu-rdc", "-c"],
    "-lineinfo=": ["-Xarch_device", "-gline-tables-only"],
    "-ftz=true": ["-fgpu-flush-denormals-to-zero"],
    "-fmad=false": ["-Xarch_device", "-ffp-contract=off"],
    "-use_fast_math=": ["-fgpu-flush-denormals-to-zero", "-fcuda-approx-transcendentals"],
    "-default-stream=per-thread": ["-DCUDA_API_PER_THREAD_DEFAULT_STREAM=1"],
    **{name: [] for name in ("-rdc=false", "-ftz=false", "-fmad=true", "-default-stream=legacy")},
}


@on_call(
    "nvcc-options",
    Phase.SPELL,
    proof=ALWAYS_FAILS,
    cause="clang is given nvcc's options, such as `-arch`, `-gencode` or `-Xcompiler`",
    repair="rewrites them, and drops those that clang needs no telling of",
    lasting_fix="give those options only to nvcc (CMake: $<COMPILE_LANG_AND_ID:CUDA,NVIDIA>)",
)
def nvcc_options(call: Call, command: Command) -> Findings:
    if call.asks_about_options or not _is_rejected(call):
        return
    respelt = {arg: _respelt(command, arg) for arg in command.having(FOR_NVCC)}
    if known := {arg: words for arg, words in respelt.items() if words is not None}:
        yield Edit(f"clang rejects nvcc's {' '.join(command.spelt(known))}", replace=known)


def _is_rejected(call: Call) -> bool:
    """clang ignores a few of them, and then the command may work as it is."""
    command = call.command
    words = command.spelt([*command.having(FOR_NVCC), *command.all("-Werror", "--target")])
    output = call.ctx.run([call.compiler, "-###", *words, "-c", "-x", "c++", "/dev/null"])[1]
    return "error: " in output


def _respelt(command: Command, arg: Arg) -> list[str] | None:
    """None for one that has no like in clang, and so must stay an error."""
    parts = [part for part in re.split("[, ]", arg.value.strip('"')) if part]
    compiles = bool(command.inputs(CUDA))
    for_each: dict[str, Callable[[str], list[str]]] = {
        "-Xcompiler": lambda part: (
            ["-Xarch_host", part] if compiles and _is_for_host(part) else [part]
        ),
        "--linker-options": lambda part: ["-Xlinker", part],
        "-Xptxas": lambda part: ["-Xcuda-ptxas", part] if compiles else [],
        "-maxrregcount": lambda part: ["-Xcuda-ptxas", f"-maxrregcount={part}"] if compiles else [],
    }
    if arg.name in for_each:
        return [word for part in parts for word in for_each[arg.name](part)]
    if arg.name in ("-arch", "-code", "-gencode"):
        return _gpus(command, arg) if compiles else []
    if arg.name in _NEEDLESS:
        return []
    words = _SAME.get(f"{arg.name}={arg.value}")
    if compiles or words is None:
        return words
    return ["-c"] if "-c" in words else []


def _is_for_host(option: str) -> bool:
    """Would it change the device's code too? Options of the driver may not follow -Xarch_host."""
    return option.startswith(("-g", "-O", "-m", "-fsanitize", "-ffast-math", "-fstack-protector"))


def _gpus(command: Command, arg: Arg) -> list[str] | None:
    if arg.value == NATIVE:
        return [f"--offload-arch={NATIVE}"]
    if arg.name == "-arch" and command.has("-code"):
        return []
    names = re.findall(r"(?:sm|compute)_\w+", arg.value.rpartition("code=")[2])
    words = [f"--offload-arch={gpu}" for gpu in dict.fromkeys(map(parse_gpu, names))]
    with_ptx = arg.name == "-arch" or any(name.startswith("compute") for name in names)
    if not names:
        return None
    return [*words, "--cuda-include-ptx=all"] if with_ptx else list(words)

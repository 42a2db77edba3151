"""Facts that only a trial can give. Every output goes to a scratch folder, and nothing is kept."""

from __future__ import annotations

import os

from cushim.argv.dialects import LINKS, MODES, WRITES
from cushim.argv.linker import without_outputs
from cushim.argv.names import Family
from cushim.argv.nvcc_args import for_tool, linker_words
from cushim.argv.parse import CUDA, IR, SOURCE, Arg
from cushim.argv.response import is_rereadable, join_words
from cushim.base.fast_stdlib import Iterable, NamedTuple, Sequence, re, suppress
from cushim.base.files import write_whole
from cushim.base.folders import ScratchFolder
from cushim.binary.objects import BITCODE, OBJECT, read_object
from cushim.binary.region import Damaged
from cushim.binary.resolver import UNKNOWN, UNKNOWN_CUDA, Input
from cushim.call.call import Call, once

_MAX_ARGV = 1 << 17  # Longer commands go in a response file.
_WRITING_PREFIXES = ("-Wp,-M", "-Wa,-a", "-fdump", "-fopt-info", "-fcallgraph-info")
_WRITING_VALUE = r"(^|[, ])(-M[MDFTQP]+|--?save-temps|--coverage|-fdump|-gsplit-dwarf)\b"
WRITING_VARIABLES = (
    "DEPENDENCIES_OUTPUT",
    "SUNPRO_DEPENDENCIES",
    "CC_PRINT_OPTIONS",
    "LLD_REPRODUCE",
)
_NOT_FOR_HOST_SYMBOLS = ("", "-x", "--", "-flto", "-Werror", "-fopenmp-targets", "--offload-arch")
_FOR_A_DEVICE_LINK = ("-arch", "-code", "-gencode", "-dlto", "-ccbin", "-L", "-l", "-Xnvlink")
_UNDEFINED = r"undefined (?:reference to|(?:hidden )?symbol:) [`']?([^\s'@]+)"
_BAD_INPUT = r"file (truncated|too short|format not recognized)|past the end of the file|corrupt"
_CUT_SHORT = ("too many errors", "DSO missing from", "final link failed")


class Trial(NamedTuple):
    passed: bool
    output: str
    reached_linker: bool = True

    @property
    def undefined(self) -> set[str]:
        """Every symbol that the link lacks. Empty also if the linker did not get to tell all."""
        told = self.reached_linker and not any(sign in self.output for sign in _CUT_SHORT)
        return set(re.findall(_UNDEFINED, self.output)) if told else set()

    def shows(self, symptom: str) -> bool:
        return not self.passed and bool(re.search(symptom, self.output))

    def rules_out(self, symptom: str) -> bool:
        is_conclusive = bool(self.undefined) or self.shows(_BAD_INPUT)
        return self.passed or (is_conclusive and not self.shows(symptom))


@once
def try_link(call: Call, leaf: bool) -> Trial:
    """The link as it stands. A `leaf` is a library that nothing will complete later."""
    command = call.command
    pipes = [arg for arg in command.inputs() if _is_pipe(arg.value)]
    more = ["--no-undefined"] if leaf else []
    more += ["--error-limit=0"] if "lld" in command.value("-fuse-ld") else []
    trial = _link(call, pipes, linker_words(command, *more) if more else [])
    if any(arg.language == CUDA for arg in pipes):  # Its needs are great, and did not show.
        return Trial(False, trial.output, reached_linker=False)
    return trial


@once
def try_libraries(call: Call) -> Trial:
    """The link without its sources, which is quick, and shows the libraries that it cannot find."""
    sources = call.command.sources
    return _link(call, sources, []) if sources else try_link(call, False)


@once
def try_headers(call: Call) -> Trial:
    """Only the preprocessor, which shows the first header that it cannot find."""
    command = call.command
    if any(_is_pipe(arg.value) for arg in command.sources):
        return Trial(True, "")
    return _preprocess(call, ["-M"])


@once
def preprocessed(call: Call) -> str | None:
    """The text of the sources, with each #define and #include where it stood."""
    words = for_tool("-Xcompiler", "-dD", "-dI") if call.family == Family.NVCC else ["-dD", "-dI"]
    one_side = ["--cuda-host-only"] if call.family == Family.CLANG else []
    trial = _preprocess(call, ["-E", "-w", *words, *one_side])
    return trial.output if trial.passed else None


def try_preprocessor(call: Call) -> Trial:
    one_side = ["--cuda-host-only"] if call.family == Family.CLANG else []
    return _preprocess(call, ["-E", "-w", *one_side])


def _preprocess(call: Call, words: Sequence[str]) -> Trial:
    command = call.command
    modes = [arg for mode in MODES for arg in command.having(mode)]
    others = [*modes, *command.having(LINKS), *command.inputs(""), *command.all("-MG")]
    if "-E" in words:  # nvcc refuses that for several GPUs at once.
        others += command.all("-gencode")[:-1]
        others += command.all("-arch", "-code") if command.has("-gencode") else ()
    with ScratchFolder(call.ctx) as scratch:
        return _run(call, [*words, *without_files(call, scratch, others)], scratch)


def compiles_with(call: Call, more: Sequence[str]) -> bool:
    """Does each CUDA source compile with these options too?"""
    command = call.command
    others = [*command.inputs(), *command.having(LINKS)]
    with ScratchFolder(call.ctx) as scratch:
        words = [*without_files(call, scratch, others), *more, "-c", "-o", f"{scratch}/trial.o"]
        sources = [arg.value for arg in command.inputs(CUDA)]
        can_try = all(map(is_rereadable, sources)) and not names_a_pipe(call)
        return can_try and all(_run(call, [*words, given], scratch).passed for given in sources)


@once
def names_a_pipe(call: Call) -> bool:
    """In an option, which a trial cannot do without, and must not drain."""
    values = (
        arg.value for arg in call.command.args if arg.name not in ("", "-o", "-D", "-I", "-L")
    )
    parts = (part for value in values for part in re.split("[,=]", value))
    return any(part != "-" and part != os.devnull and _is_pipe(part) for part in parts)


def with_sources_compiled(call: Call, inputs: Sequence[Input]) -> list[Input]:
    """The same inputs, with the symbols of each source that compiles."""
    command = call.command
    sources = {arg.value: arg for arg in command.inputs(SOURCE, CUDA, IR)}
    learnt = list(inputs)
    with ScratchFolder(call.ctx) as scratch:
        output = os.path.join(scratch, "trial.o")
        unwanted = [*command.all(*_NOT_FOR_HOST_SYMBOLS), *command.having(LINKS)]
        options = [*without_files(call, scratch, unwanted), "-w"]
        for index, given in enumerate(inputs):
            if given.kind == BITCODE:
                language = ["-x", "ir"]
            elif given.kind in (UNKNOWN, UNKNOWN_CUDA) and given.path in sources:
                end = (
                    len(command.words) if call.family == Family.NVCC else sources[given.path].start
                )
                language = command.spelt([x for x in command.all("-x") if x.start < end][-1:])
            else:
                continue
            words = [*options, *language, "-c", given.path, "-o", output]
            if is_rereadable(given.path) and _run(call, words, scratch).passed:
                with suppress(Damaged):
                    known = read_object(given.path, (output, 0, -1))
                    learnt[index] = given._replace(kind=OBJECT, known=known)
    return learnt


def undefined_in_device_link(call: Call) -> list[str]:
    """The `__nv_*` functions that nvcc's device link of these objects and PTX files misses."""
    command = call.command
    kept = [*command.all(*_FOR_A_DEVICE_LINK), *command.inputs("", "ptx")]
    words = command.spelt(arg for arg in kept if ".so" not in arg.value)
    with ScratchFolder(call.ctx) as scratch:
        trial = _run(call, [*words, "-dlink", "-o", f"{scratch}/trial.o"], scratch)
    return undefined_libdevice_names(trial.output)


def undefined_libdevice_names(nvlink_output: str) -> list[str]:
    return sorted(set(re.findall(r"Undefined reference to '(__nv_\w+)'", nvlink_output)))


def _is_pipe(path: str) -> bool:
    if path.endswith(".o") and not path.startswith(("/dev/", "/proc/")):
        return False  # There may be thousands, and no linker takes one from a pipe.
    is_other = not is_rereadable(path) and os.path.exists(path) and not os.path.isdir(path)
    return path == "-" or is_other


def _link(call: Call, left_out: Sequence[Arg], more: Sequence[str]) -> Trial:
    with ScratchFolder(call.ctx) as scratch:
        if left_out:  # A driver wants at least one file, and must not take it for a source.
            write_whole(f"{scratch}/empty.a", b"!<arch>\n")
            more = [*more, f"{scratch}/empty.a"]
        if set(left_out) >= set(call.command.sources):
            left_out = [*left_out, *call.command.all("-x")]
        words = [*more, "-o", f"{scratch}/trial", *without_files(call, scratch, left_out)]
        return _run(call, words, scratch)


def without_files(call: Call, scratch: str, left_out: Iterable[Arg]) -> list[str]:
    """The command without these arguments, and without any that would write a file."""
    command = call.command
    trimmed = without_outputs(command)
    gone = {arg.start for arg in (*left_out, *command.having(WRITES))}
    words = [f"-J{scratch}"] if "gfortran" in call.name else []
    words += [f"-I{folder}" for folder in command.values("-J")]
    for arg in command.args:
        forwarded = arg.name == "-Xcompiler" and re.search(_WRITING_VALUE, arg.value)
        if arg.start in gone or forwarded or arg.name.startswith(_WRITING_PREFIXES):
            continue
        if not arg.name or arg not in trimmed:
            words += command.typed(arg)
        elif trimmed[arg]:
            words += linker_words(command, *trimmed[arg])
    return words


def _run(call: Call, words: list[str], scratch: str) -> Trial:
    if names_a_pipe(call):
        return Trial(True, "")  # With no proof, the command runs as typed.
    if sum(map(len, words)) > _MAX_ARGV and call.family != Family.PGI:
        write_whole(f"{scratch}/words", os.fsencode(join_words(words)))
        words = [f"{'-optf=' if call.family == Family.NVCC else '@'}{scratch}/words"]
    ctx = call.ctx.changed(dict.fromkeys(WRITING_VARIABLES))
    status, output = ctx.build([call.compiler, *words], scratch)
    return Trial(status == 0, output)

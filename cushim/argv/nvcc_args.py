"""Writing options for nvcc, which splits values at commas and hands them to a shell."""

from __future__ import annotations

from cushim.argv.dialects import NVCC_DIALECT
from cushim.argv.parse import Arg, Command
from cushim.base.fast_stdlib import Iterable, Sequence
from cushim.base.text import shell_word
from cushim.cuda.gpus import digits

_ESCAPED = str.maketrans({special: "\\" + special for special in '\\,"'})
_DRAFTS = {"98": "03", "0x": "11", "1y": "14", "1z": "17", "2a": "20", "2b": "23", "2c": "26"}


def gpu_options(gpus: Sequence[str], ptx: bool = True) -> list[str]:
    """Machine code for each GPU, and with `ptx` also PTX for the newest."""
    if len(gpus) == 1:
        return [f"-arch={gpus[0]}"]
    pairs = [(digits(gpu), gpu) for gpu in gpus]
    pairs += [(digits(gpus[-1]), f"compute_{digits(gpus[-1])}")] if ptx else []
    return [f"-gencode=arch=compute_{virtual},code={code}" for virtual, code in pairs]


def gpu_pair(gpu: str) -> list[str]:
    """Machine code and PTX for one GPU, in a form that adds to others."""
    virtual = f"compute_{digits(gpu)}"
    return [f"-gencode=arch={virtual},code=[{gpu},{virtual}]"]


def before_each(option: str, values: Iterable[str]) -> list[str]:
    return [word for value in values for word in (option, value)]


def for_tool(option: str, *words: str) -> list[str]:
    """These words for the tool behind `option`, such as -Xcompiler."""
    return before_each(option, (shell_word(word).translate(_ESCAPED) for word in words))


def for_linker(*words: str) -> list[str]:
    """nvcc escapes `$` and `'` in these for its shell, but not spaces and the like."""
    plain = (word.replace("$", "").replace("'", "") for word in words)
    if any(special in word for word in words for special in '"`\\,'):
        return for_tool("-Xcompiler", *before_each("-Xlinker", words))
    quoted = (word if shell_word(rest) == rest else f'"{word}"' for word, rest in zip(words, plain))
    return ["-Xlinker", ",".join(quoted)]


def host_arguments(command: Command, args: Sequence[Arg]) -> dict[Arg, list[str]]:
    """What to say in place of these, so that they reach the host compiler with their meaning."""
    words = {arg: _forwarded(command, arg) for arg in args}
    if not any(arg.name == "-Wl," for arg in args):
        return words
    from cushim.argv.linker import link_line

    # nvcc regroups its arguments by kind, so a switch would lose the libraries that it encloses.
    line = link_line(command, as_needed=True)
    for item in line.items:
        word = item.file or f"-l{item.library}"
        if item.arg.name not in ("", "-l") or item.arg.language or word.endswith(".o"):
            continue
        if item.whole:  # nvlink must still see the archive, and the linker must meet this first.
            whole = for_tool("-Xcompiler", f"-Wl,--whole-archive,{word},--no-whole-archive")
            words[item.arg] = [*whole, *words.get(item.arg, command.typed(item.arg))]
        elif item.static != line.static_at_end or not (item.as_needed or word.endswith(".a")):
            words[item.arg] = for_linker(word)
    return words


def standard_for_nvcc(value: str) -> str:
    """`c++20` for gnu++2a. Empty for a standard of C, which is the host compiler's alone."""
    year = value.partition("++")[2]
    return year and f"c++{_DRAFTS.get(year, year)}"


def _forwarded(command: Command, arg: Arg) -> list[str]:
    typed = command.typed(arg)
    if arg.name == "-Wl,":
        return for_linker(*filter(None, arg.value.split(",")))
    if arg.name in ("", "-z", "-u", "-T", "-rpath"):
        return for_linker(*typed)
    if typed[0].startswith("-isystem"):  # Device code must see the headers too.
        return ["-isystem", typed[0].removeprefix("-isystem")]
    if arg.name == "-std":
        standard = standard_for_nvcc(arg.value)
        own = [f"-std={standard}"] if standard else []
        extended = not standard or arg.value.startswith("gnu")
        return [*own, *(for_tool("-Xcompiler", f"-std={arg.value}") if extended else ())]
    return for_tool("-Xcompiler", *typed)


def linker_words(command: Command, *words: str) -> list[str]:
    """These words for the linker, as this command's driver wants them."""
    if command.dialect is NVCC_DIALECT:
        return for_linker(*words)
    if any("," in word for word in words):
        return before_each("-Xlinker", words)
    return [",".join(("-Wl", *words))]

"""One entry of a database, as clang 19 to 22 can parse it. The reader's release is not known."""

from __future__ import annotations

import contextlib
import os
import re
import shlex
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from cushim.argv.dialects import GNU_DIALECT, NVCC_DIALECT
from cushim.argv.names import Family, family_of
from cushim.argv.parse import CUDA, Command, parse
from cushim.argv.response import NVCC_OPTIONS, Uninspectable, split_words
from cushim.base.answers import query_tool
from cushim.base.context import Context
from cushim.base.files import under
from cushim.call.clang.clang_search import CURAND, TEXTURE_FETCH
from cushim.log import journal
from cushim.overlay import bridges, view
from cushim.settings.files import with_parents
from cushim.settings.load import load
from cushim.toolkit import abilities
from cushim.toolkit.discover import discovered
from cushim.toolkit.layout import Toolkit, toolkit_at
from cushim.toolkit.rank import general_toolkit
from cushim.toolkit.wheels import with_wheels

Entry = dict[str, Any]
_GPUS_OF_CLANG_19 = (50, 52, 53, 60, 61, 62, 70, 72, 75, 80, 86, 87, 89, 90)
# What a parse depends on, and both compilers spell alike.
_SHARED = ("-I", "-D", "-U", "-isystem", "-include", "-iquote", "-idirafter", "-imacros")
_OF_THE_HOST = (
    r"-(std=|f(no-)?(openmp$|exceptions|rtti|(un)?signed-char)|pthread|m(arch=|avx|sse|fma)"
    r"|W(?![lap],))"
)
_MEANINGS = {
    r"-(expt-)?extended-lambda=.*": ["-D__CUDACC_EXTENDED_LAMBDA__"],
    r"-expt-relaxed-constexpr=.*": ["-D__CUDACC_RELAXED_CONSTEXPR__"],
    r"-default-stream=per-thread": ["-DCUDA_API_PER_THREAD_DEFAULT_STREAM=1"],
    r"-rdc=true|-dc=": ["-fgpu-rdc"],
}
_GPU_OPTIONS = ("--offload-arch", "--cuda-gpu-arch")


def for_clang(
    ctx: Context, entries: Sequence[Entry], folder: str, warn: Callable[[str], None]
) -> list[Entry]:
    """`folder` holds the database. Raises ValueError if there is no toolkit."""
    rewritten = []
    for entry in entries:
        words = entry.get("arguments") or _words_of(entry["command"])
        # A launcher such as ccache may stand first.
        names = map(os.path.basename, words[:4])
        first = next((index for index, name in enumerate(names) if family_of(name)), 0)
        with _inside(os.path.join(folder, entry["directory"]), ctx.cwd):
            arguments = words and _arguments(
                ctx, words[first], words[first + 1 :], entry["file"], warn
            )
        rest = {key: value for key, value in entry.items() if key != "command"}
        rewritten.append({**rest, "arguments": arguments} if arguments else entry)
    return rewritten


def _words_of(command: str) -> list[str]:
    """As a shell reads it. The format makes only `"` and `\\` special, so `'` may be alone."""
    with contextlib.suppress(ValueError):
        return shlex.split(command)
    lexer = shlex.shlex(command, posix=True)
    lexer.quotes, lexer.commenters, lexer.whitespace_split = '"', "", True
    return list(lexer)


def _may_be_run(ctx: Context, path: str) -> bool:
    """A database may have come with a clone, and name a program of that clone."""
    real = os.path.realpath(path)
    top = next(filter(lambda folder: os.path.exists(f"{folder}/.git"), with_parents(ctx.cwd)), "")
    folders = (os.path.realpath(folder) for folder in (top or ctx.cwd, os.getcwd()))
    is_inside = any(f"{real}/".startswith(f"{folder}/") for folder in folders if folder != ctx.home)
    is_known = any(real.startswith(os.path.realpath(found.root)) for found in discovered(ctx))
    return not is_inside or is_known or bool(ctx.get(journal.RUN))


@contextlib.contextmanager
def _inside(folder: str, home: str) -> Iterator[None]:
    """Options files are named from the entry's folder."""
    with contextlib.suppress(OSError):
        os.chdir(folder)
    try:
        yield
    finally:
        os.chdir(home)


def _arguments(
    ctx: Context, compiler: str, argv: list[str], file: str, warn: Callable[[str], None]
) -> list[str]:
    """Empty for an entry that stays as it is."""
    family = family_of(os.path.basename(compiler))
    if family not in (Family.NVCC, Family.CLANG):
        return []
    command = _parsed(argv, family == Family.NVCC, lambda why: warn(f"warning: {file}: {why}"))
    is_cuda = bool(command.inputs(CUDA))
    if family == Family.CLANG:
        if not is_cuda or command.has("-nocudainc", "-nogpuinc"):
            return []
        toolkit = _toolkit(ctx, command.value("--cuda-path"))
        ours = _for_cuda(toolkit, command)
        kept = (arg for arg in command.args if arg.name not in (*_GPU_OPTIONS, "--cuda-path"))
        return [
            compiler,
            *command.spelt(arg for arg in kept if not _is_among(command.typed(arg), ours)),
            *ours,
        ]
    nvcc = compiler if "/" in compiler else ctx.which(compiler)
    is_asked = nvcc and _may_be_run(ctx, nvcc)
    toolkit = _toolkit(
        ctx, abilities.nvcc_home(ctx, os.path.abspath(nvcc)).here if is_asked else ""
    )
    options = list(_translated(ctx, command))
    if not is_cuda:
        return [
            "clang" if file.endswith(".c") else "clang++",
            *options,
            *_headers(toolkit),
            "-c",
            file,
        ]
    major, minor = (*abilities.version(toolkit), 0, 0)[:2]
    options += [f"-D__CUDACC_VER_MAJOR__={major}", f"-D__CUDACC_VER_MINOR__={minor}"]
    return ["clang++", "-x", "cuda", *options, *_for_cuda(toolkit, command), "-c", file]


def _is_among(words: Sequence[str], others: Sequence[str]) -> bool:
    return "\0".join(["", *words, ""]) in "\0".join(["", *others, ""])


def _parsed(argv: list[str], is_nvcc: bool, warn: Callable[[str], None]) -> Command:
    dialect = NVCC_DIALECT if is_nvcc else GNU_DIALECT
    try:
        return parse(dialect, argv, {})
    except Uninspectable as error:
        warn(f"{error}, so its options are left out")
    pairs = zip(["", *argv], argv)
    left = [
        word
        for last, word in pairs
        if last not in NVCC_OPTIONS and not word.startswith(("@", *NVCC_OPTIONS))
    ]
    return parse(dialect, left, {})


def _toolkit(ctx: Context, named: str) -> Toolkit:
    toolkit = toolkit_at(ctx, os.path.abspath(named)) if named and _may_be_run(ctx, named) else None
    toolkit = toolkit or general_toolkit(ctx, load(ctx))
    if not toolkit:
        raise ValueError(
            "its CUDA files need a toolkit's headers, and there is none: run `cushim install`"
        )
    return toolkit


def _translated(ctx: Context, command: Command) -> Iterator[str]:
    for arg in command.args:
        if arg.name in _SHARED:
            # nvcc splits at commas, but not within quotes or after a backslash.
            for value in re.findall(r'(?:"[^"]*"|\\.|[^,])+', arg.value):
                yield from (
                    arg.name,
                    value.replace("\\,", ",") if arg.name == "-D" else value.strip('"'),
                )
        elif arg.name == "-std":
            yield f"-std={arg.value}"
        elif meant := [
            words
            for sign, words in _MEANINGS.items()
            if re.fullmatch(sign, f"{arg.name}={arg.value}")
        ]:
            yield from meant[0]
    host = [word for value in command.values("-Xcompiler") for word in split_words(value)]
    # CMake has nvcc pass on the options that it does not know.
    typed = (command.typed(arg)[0] for arg in command.args if arg.name != "-std")
    host += [word for word in typed if re.match(_OF_THE_HOST, word)]
    wrapper = ctx.which(command.value("-ccbin")) or command.value("-ccbin")
    if os.path.basename(wrapper).startswith("mpi") and _may_be_run(ctx, wrapper):
        host += query_tool(ctx, [wrapper, "-show"], str.split)[1:]
    forwarded = _parsed(host, False, lambda _: None)
    for arg in forwarded.args:
        if arg.name in _SHARED or re.match(_OF_THE_HOST, forwarded.typed(arg)[0]):
            yield from (word for word in forwarded.typed(arg) if not word.startswith("-Werror"))
    yield "-Wno-unknown-warning-option"


def _headers(toolkit: Toolkit) -> list[str]:
    includes = [f"{view.root_for_builds(toolkit)}/include", *with_wheels(toolkit).includes]
    folders = dict.fromkeys(map(os.path.realpath, (*under(includes, "cccl"), *includes)))
    return [word for folder in folders if folder != "/usr/include" for word in ("-isystem", folder)]


def _for_cuda(toolkit: Toolkit, command: Command) -> list[str]:
    named = re.findall(r"(?:sm|compute)_(\d+)", " ".join(command.words))
    wanted = max(map(int, named), default=75)
    gpu = max(
        (known for known in _GPUS_OF_CLANG_19 if known <= wanted), default=_GPUS_OF_CLANG_19[0]
    )
    absent = bridges.empty_headers([TEXTURE_FETCH, CURAND])
    bridges.ensure(toolkit.ctx, absent)
    words = [f"--cuda-path={view.root_for_builds(toolkit)}", f"--cuda-gpu-arch=sm_{gpu}"]
    words += ["--no-cuda-version-check", "-Wno-unknown-cuda-version", *_headers(toolkit)]
    words += ["-idirafter", bridges.path_of(toolkit.ctx, absent)]
    if abilities.header_mentions(toolkit, f"{bridges.MATH_HEADER}pp", bridges.RSQRT_MACRO):
        words.append(f"-D{bridges.RSQRT_MACRO}=")
    return words

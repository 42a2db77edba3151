"""A command line as data: its mode, its inputs, and what the user has already chosen."""

from __future__ import annotations

from cushim.argv.dialects import (
    FLAG,
    GNU_DIALECT,
    LINK,
    MODES,
    NVCC_DIALECT,
    PGI_DIALECT,
    QUERY,
    VALUE,
    Dialect,
)
from cushim.argv.response import Expander, split_words
from cushim.base.context import NVCC_VARIABLES
from cushim.base.fast_stdlib import Iterable, Iterator, Mapping, NamedTuple, Sequence

CUDA, HIP, IR, PTX, SOURCE = "cuda", "hip", "ir", "ptx", "source"
_BY_SUFFIX = {
    **dict.fromkeys(("c", "C", "cc", "cp", "cpp", "CPP", "cxx", "c++", "cppm", "i", "ii"), SOURCE),
    **dict.fromkeys(("f", "F", "for", "f90", "F90", "f95", "F95", "f03", "F03", "f08"), SOURCE),
    **dict.fromkeys(("F08", "s", "S", "sx", "m", "mm", "h", "hh", "hpp"), SOURCE),
    **dict.fromkeys(("cu", "cui", "cuf", "CUF"), CUDA),
    **{"hip": HIP, "ll": IR, "bc": IR, "ptx": PTX},
}
_BY_OPTION = {"none": "", "cuda": CUDA, "cu": CUDA, "hip": HIP, "ir": IR}


class Arg(NamedTuple):
    """An option with its value, or an input, whose name is empty."""

    name: str
    value: str
    start: int  # Its words are Command.words[start:end].
    end: int
    language: str = ""  # Of an input. Empty for what goes straight to the linker.


class Span(NamedTuple):
    """Words that came from a response file or a variable, and not from argv itself."""

    start: int
    end: int
    typed: tuple[str, ...]  # What argv has in their place.
    variable: str = ""


class Command(NamedTuple):
    dialect: Dialect
    argv: tuple[str, ...]
    words: tuple[str, ...]
    spans: tuple[Span, ...]
    args: tuple[Arg, ...]
    by_name: Mapping[str, Sequence[Arg]]
    sources: Sequence[Arg]  # The inputs that are compiled.

    def has(self, *names: str) -> bool:
        return any(name in self.by_name for name in names)

    def all(self, *names: str) -> list[Arg]:
        found = [arg for name in names for arg in self.by_name.get(name, ())]
        return sorted(found, key=lambda arg: arg.start) if len(names) > 1 else found

    def last(self, *names: str) -> Arg | None:
        found = self.all(*names)
        return found[-1] if found else None

    def value(self, name: str) -> str:
        """The value of an option of which the last one wins."""
        arg = self.last(name)
        return arg.value if arg else ""

    def values(self, *names: str) -> list[str]:
        """The values of options that add up. nvcc splits each at commas."""
        if self.dialect is NVCC_DIALECT:
            return [part.strip('"') for arg in self.all(*names) for part in arg.value.split(",")]
        return [arg.value for arg in self.all(*names)]

    def switched_on(self, on: str, off: str) -> bool:
        arg = self.last(on, off)
        return arg is not None and arg.name == on

    def typed(self, arg: Arg) -> tuple[str, ...]:
        return self.words[arg.start : arg.end]

    def spelt(self, args: Iterable[Arg]) -> list[str]:
        return [word for arg in args for word in self.words[arg.start : arg.end]]

    def having(self, trait: str) -> list[Arg]:
        return self.all(*self.dialect.having(trait))

    def inputs(self, *languages: str) -> list[Arg]:
        among = self.sources if languages and "" not in languages else self.by_name.get("", ())
        return [arg for arg in among if not languages or arg.language in languages]

    @property
    def mode(self) -> str:
        if not self.has("", "-l", "-Wl,", "-Xlinker"):
            return QUERY
        return next((mode for mode in MODES if self.has(*self.dialect.having(mode))), LINK)

    @property
    def dry(self) -> bool:
        """Does the driver only print the steps that it would take?"""
        return self.has("-###", "-dryrun")


def parse(dialect: Dialect, argv: Sequence[str], environ: Mapping[str, str]) -> Command:
    expander = Expander(nvcc=dialect is NVCC_DIALECT)
    words: list[str] = []
    spans: list[Span] = []

    def take(source: Sequence[str], typed: Sequence[str], variable: str = "") -> None:
        start = len(words)
        words.extend(expander.expand(source))
        spans.append(Span(start, len(words), tuple(typed), variable))

    def take_variable(variable: str) -> None:
        if dialect is NVCC_DIALECT and environ.get(variable):
            take(split_words(environ[variable], nvcc=True), (), variable)

    take_variable(NVCC_VARIABLES[0])
    position = 0
    while position < len(argv):
        paths, width = expander.reference(argv, position) if argv[position][:1] in "@-" else ((), 1)
        if paths:
            take(argv[position : position + width], argv[position : position + width])
        else:
            words.append(argv[position])
        position += width
    take_variable(NVCC_VARIABLES[1])

    args = _with_languages(dialect, list(_args(dialect, words)))
    by_name: dict[str, list[Arg]] = {}
    for arg in args:
        by_name.setdefault(arg.name, []).append(arg)
    sources = [arg for arg in args if arg.language]
    return Command(dialect, tuple(argv), tuple(words), tuple(spans), args, by_name, sources)


def _args(dialect: Dialect, words: list[str]) -> Iterator[Arg]:
    position, only_inputs = 0, False
    while position < len(words):
        word = words[position]
        if word[:1] == "-" and word != "-" and not only_inputs:
            arg = _option(dialect, words, position)
            only_inputs = word == "--" and dialect is GNU_DIALECT
        elif dialect is PGI_DIALECT and "=" in word and word.partition("=")[0].isupper():
            arg = Arg(
                word.partition("=")[0], word.partition("=")[2], position, position + 1
            )  # CUDA_HOME=/x
        else:
            _, dot, suffix = word.rpartition(".")
            arg = Arg("", word, position, position + 1, _BY_SUFFIX.get(dot and suffix, ""))
        yield arg
        position = arg.end


def _option(dialect: Dialect, words: list[str], position: int) -> Arg:
    word = words[position]
    following = words[position + 1] if position + 1 < len(words) else None
    head, equals, value = word.partition("=")
    name = dialect.aliases.get(head, head)
    if dialect is NVCC_DIALECT and name.startswith("--"):
        name = name[1:]  # Most of nvcc's long options are the short ones with another dash.
    if following is not None:
        if word.startswith(dialect.prefixes):
            return Arg(word, following, position, position + 2)
        known_value = following.startswith(dialect.optional.get(name, ())) and "." not in following
        if not equals and (name in dialect.having(VALUE) or known_value):
            return Arg(name, following, position, position + 2)
    if name == head and name not in dialect.having(VALUE) and name not in dialect.having(FLAG):
        for prefix in dialect.joined:
            if word.startswith(prefix):
                return Arg(prefix, word[len(prefix) :], position, position + 1)
    return Arg(name, value, position, position + 1)


def _with_languages(dialect: Dialect, args: list[Arg]) -> tuple[Arg, ...]:
    # Intel's -xHost and -xCORE-AVX2 choose a processor, not a language.
    choices = {arg: arg.value for arg in args if arg.name == "-x" and arg.value[:1].islower()}
    # gcc's -x covers the inputs that follow it, and nvcc's covers them all.
    chosen = list(choices.values())[-1] if choices and dialect is NVCC_DIALECT else "none"
    for index, arg in enumerate(args if choices else ()):
        if arg.name == "":
            args[index] = arg._replace(language=_BY_OPTION.get(chosen, SOURCE) or arg.language)
        elif dialect is not NVCC_DIALECT:
            chosen = choices.get(arg, chosen)
    return tuple(args)

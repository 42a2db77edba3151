"""One call to a shim. All else that is known of it is a function of this, computed once."""

from __future__ import annotations

import os

from cushim.argv import dialects, names
from cushim.argv.names import Family
from cushim.argv.parse import Command, parse
from cushim.argv.response import Uninspectable
from cushim.base.answers import Answer, query_tool
from cushim.base.context import Context
from cushim.base.fast_stdlib import Any, Callable, Hashable, Sequence, TypeVar, cached_property
from cushim.base.files import is_compiler_cache
from cushim.settings.load import Settings

Question = TypeVar("Question", bound="Callable[..., object]")
_IDENTIFICATION = ("CMakeCUDACompilerId.", "CMakeCUDACompilerABI.", "sanitycheck", "sanity_check")
_DIALECTS = {
    Family.NVCC: dialects.NVCC_DIALECT,
    Family.PGI: dialects.PGI_DIALECT,
    Family.CMAKE: dialects.CMAKE_DIALECT,
}


class Call:
    def __init__(
        self,
        ctx: Context,
        name: str,
        tool: str,
        argv: Sequence[str],
        settings: Callable[[], Settings],
        offered: bool = False,
    ) -> None:
        self.ctx, self.name, self.argv = ctx, name, tuple(argv)
        self.as_typed = self  # Before any rule changed it.
        self.tool = tool  # The real tool. Empty if there is none.
        self.offered = offered  # Is it an nvcc that only cushim put on PATH?
        self.complaint: str | None = None  # What it printed, once it has been run and has failed.
        self.known: dict[Hashable, Any] = {}
        self._settings = settings

    def rewritten(self, tool: str, argv: Sequence[str], env: dict[str, str]) -> Call:
        later = Call(self.ctx.changed(env), self.name, tool, argv, self._settings, self.offered)
        later.as_typed = self.as_typed
        return later

    def query_tool(
        self, words: Sequence[str], read: Callable[[str], Answer], *state: object
    ) -> Answer:
        """What `read` makes of the compiler's answer, kept until it or that state changes."""
        return query_tool(self.ctx, [self.compiler, *words], read, state)

    @property
    def settings(self) -> Settings:
        return self.ctx.once("settings", self._settings)

    @cached_property
    def compiler(self) -> str:
        """The tool to ask questions of: the real tool, unless that is ccache under its name."""
        return (is_compiler_cache(self.tool) and self.ctx.which(self.name)) or self.tool

    @cached_property
    def family(self) -> str:
        family = (
            self.name if self.name == Family.CMAKE else names.family_of(self.name) or Family.GCC
        )
        behind = os.path.basename(os.path.realpath(self.compiler))
        return Family.CLANG if family == Family.GCC and "clang" in behind else family

    @cached_property
    def command(self) -> Command:
        return parse(_DIALECTS.get(self.family, dialects.GNU_DIALECT), self.argv, self.ctx.env)

    @cached_property
    def is_probe(self) -> bool:
        """Is a build system asking a question, and not building the project?"""
        try:
            files = [arg.value for arg in (*self.command.sources, *self.command.all("-o"))]
        except Uninspectable:
            return False
        files += [arg.value for arg in self.command.inputs()[:1]]
        return any(map(names.is_probe_name, "/".join([self.ctx.cwd, *files]).split("/")))

    @property
    def asks_about_options(self) -> bool:
        """A probe may be asking whether an option is taken. A test of the compiler never is."""
        return self.is_probe and not any(map(" ".join(self.command.words).count, _IDENTIFICATION))

    @cached_property
    def include_folders(self) -> list[str]:
        """Where the user told the compiler to look for headers."""
        named = self.command.values("-I", "-iquote", "-isystem", "-idirafter")
        return [*named, *self.ctx.folders_in("CPATH"), *self.ctx.folders_in("CPLUS_INCLUDE_PATH")]


def once(question: Question) -> Question:
    """For a function of a call and what follows from it. A rewritten call starts afresh."""

    def answered(call: Call, *more: Hashable) -> object:
        if (question, more) not in call.known:
            call.known[question, more] = question(call, *more)
        return call.known[question, more]

    return answered  # type: ignore[return-value]

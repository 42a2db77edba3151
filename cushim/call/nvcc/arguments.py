"""What an nvcc cannot find, and what it does not accept."""

from __future__ import annotations

import os

from cushim.argv.dialects import DEVICE_LINK, HOST
from cushim.argv.parse import CUDA, PTX, Arg
from cushim.base.fast_stdlib import re
from cushim.base.files import find_in
from cushim.call.call import Call
from cushim.call.job import link_if_any
from cushim.toolkit.layout import WHEELS, Toolkit, is_in_view

TYPE_CHECKING = False
if TYPE_CHECKING:
    from cushim.call.link.needs import Link

_FORWARDING = ("-forward-unknown-to-host-compiler", "-forward-unknown-opts")
# Only what gcc is known to take is forwarded: a misspelt nvcc option must stay an error.
_HOST_OPTION = (
    r"-[fWm].+|-g(\d|gdb|dwarf|z|split|line).*|-pthread|-rdynamic|-pipe|-(no-)?pie|-s|-pedantic.*"
    r"|-static(-lib.+|-pie)?|--?coverage|-stdlib=.+|-nostd.+|--sysroot=.+|-isystem[/.].*|-M[PG]"
    r"|--param=.+|-i(quote|dirafter|macros|sysroot).+|-B[/.].*|-ansi|-[Hp]|-no-canonical-prefixes"
    r"|--?specs=.+|--gcc-toolchain=.+|-fsyntax-only"
)
# nvcc's own forwarding does not reach these.
_NEVER_FORWARDED = r"-O([sgz]|fast)?|--?std=(gnu.+|c\+\+(98|\d[a-z])|c\d.|iso.+)|-Werror"
_SURELY_HOST = ("-fPIC", "-fpic", "-fopenmp", "-pthread", "-Wall", "-Wl,", "-march=", "-rdynamic")
_HOST_INPUT = r".*\.(so(\.\d+)+|lo)"


def unreachable_library(call: Call, toolkit: Toolkit) -> str:
    """A library that nvcc adds to this link by itself, has in its toolkit, and will not find."""
    from cushim.call.driver import driver_of

    command = call.command
    wanted = [] if command.value("-cudadevrt") == "none" else ["libcudadevrt.a"]
    if command.mode != DEVICE_LINK and command.value("-cudart") != "none":
        wanted += ["libcudart.so" if command.value("-cudart") == "shared" else "libcudart_static.a"]
    folders = [*command.values("-L"), *driver_of(call).folders]
    for name in wanted:
        if not find_in(folders, name) and toolkit.library(name[3:].partition(".")[0]):
            return name
    link = link_if_any(call)
    lto = command.has("-dlto") or (link and any(module.only_lto for module in link.unlinked))
    in_view = is_in_view(os.path.dirname(call.compiler))
    return "libnvvm.so" if lto and toolkit.layout == WHEELS and not in_view else ""


def rejected_arguments(call: Call) -> list[Arg]:
    """The host compiler's arguments in this command that nvcc would stop at."""
    command = call.command
    forwards = command.has(*_FORWARDING)

    def is_rejected(arg: Arg) -> bool:
        word = "=".join(command.typed(arg))
        if not arg.name:
            return not arg.language and bool(re.fullmatch(_HOST_INPUT, word))
        in_two_words = arg.name in command.dialect.having(HOST) and arg.end - arg.start > 1
        if in_two_words or re.fullmatch(_NEVER_FORWARDED, word):
            return True
        if (forwards and arg.name != "-Werror") or not re.fullmatch(_HOST_OPTION, word, re.DOTALL):
            return False
        sample = "-Wl,-O1" if arg.name == "-Wl," else word
        verdict = call.query_tool([sample, "-dryrun", "-E", "x.c"], _verdict)
        return verdict == "rejects" if verdict else word.startswith(_SURELY_HOST)

    suspects = (arg for arg in command.args if arg.name not in ("-I", "-D", "-o", "-L", "-l"))
    return list(filter(is_rejected, suspects))


def undefined_libdevice_functions(call: Call, link: Link) -> list[str]:
    """The `__nv_*` functions that nvcc's device link would miss. Only a trial can tell."""
    from cushim.binary.objects import came_from_cuda_source
    from cushim.call.sources import source_text

    command = call.command
    cubins = [arg for arg in command.inputs("") if arg.value.endswith((".cubin", ".fatbin"))]
    texts = (source_text(arg.value) for arg in (*command.inputs(PTX), *cubins))
    mentioned = any("__nv_" in text for text in texts)
    if not mentioned and all(map(came_from_cuda_source, link.unlinked)):
        return []
    from cushim.call.link.trial import undefined_in_device_link

    names = undefined_in_device_link(call)
    sources = [source_text(arg.value) for arg in command.inputs(CUDA)]
    return [name for name in names if not any(name in text for text in sources)]


def _verdict(output: str) -> str:
    rejected = "Unknown option" in output or "for option 'Werror'" in output
    return "rejects" if rejected else "accepts" if "#$" in output else ""

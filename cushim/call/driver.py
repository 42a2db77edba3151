"""What a compiler driver adds to a link by itself, and where the loader looks afterwards."""

from __future__ import annotations

import os

from cushim.argv.dialects import STEERS
from cushim.argv.names import Family
from cushim.base.answers import query_tool
from cushim.base.fast_stdlib import Any, NamedTuple, re
from cushim.call.call import Call, once
from cushim.cuda.markers import MULTIARCH, SYSTEM_LIBRARY_FOLDERS
from cushim.toolkit.abilities import is_lone_link, nvcc_home


class Driver(NamedTuple):
    folders: tuple[str, ...]  # Searched after the command's own -L.
    as_needed: bool = False
    links_cxx: bool = True
    added: tuple[str, ...] = ()  # Those of the folders that it names to the linker itself.
    foreign: bool = False  # It builds for another kind of machine.


@once
def driver_of(call: Call) -> Driver:
    variable = call.ctx.folders_in("LIBRARY_PATH")
    if call.family == Family.NVCC:
        nvcc = os.path.realpath(call.compiler) if is_lone_link(call.compiler) else call.compiler
        return Driver((*nvcc_home(call.ctx, nvcc).libraries, *variable, *SYSTEM_LIBRARY_FOLDERS))
    if call.family == Family.PGI:
        return Driver((*variable, *SYSTEM_LIBRARY_FOLDERS))
    argv = [call.compiler, *call.command.spelt(call.command.having(STEERS)), "-###", os.devnull]
    said = query_tool(call.ctx, argv, _link_step, env={"LIBRARY_PATH": ""})
    system = () if said.get("sysroot") else SYSTEM_LIBRARY_FOLDERS
    target = said.get("target", MULTIARCH).partition("-")[0]
    return Driver(
        folders=(*variable, *said.get("folders", ()), *system),
        added=tuple(said.get("folders", ())),
        as_needed=said.get("as_needed", True),
        links_cxx=said.get("cxx", "++" in call.name or "icpx" in call.name),
        foreign=target != MULTIARCH.partition("-")[0] or call.command.has("-m32"),
    )


def _link_step(output: str) -> dict[str, Any]:
    step = next((line for line in reversed(output.splitlines()) if os.devnull in line), "")
    words = [quoted or bare for quoted, bare in re.findall(r'"([^"]*)"|(\S+)', step)]
    target = re.search(r"^Target: (\S+)", output, re.MULTILINE)
    if not target or os.devnull not in words:
        return {}
    before = [word for word in words[: words.index(os.devnull)] if word.endswith("-as-needed")]
    return {
        "target": target[1],
        "folders": [os.path.normpath(word[2:]) for word in words if word.startswith("-L/")],
        "as_needed": before[-1:] == ["--as-needed"],
        "cxx": "-lstdc++" in words or "-lc++" in words,
        "sysroot": any(word.startswith("--sysroot=") and word != "--sysroot=/" for word in words),
    }

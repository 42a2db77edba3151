"""How nvcc is installed and reached."""

from __future__ import annotations

import os

from cushim.argv.dialects import DEVICE_LINK, LINK, QUERY
from cushim.argv.parse import Command
from cushim.base.files import same_file
from cushim.call.call import Call
from cushim.call.choice.toolkit import nvcc_toolkit
from cushim.call.nvcc.arguments import unreachable_library
from cushim.rules.finding import Edit, change
from cushim.rules.rule import Findings, Phase, on_call
from cushim.rules.steps.folders import view_of
from cushim.settings.load import OFFER_NVCC
from cushim.toolkit import abilities
from cushim.toolkit.layout import WHEELS, is_in_view
from cushim.toolkit.wheels import components_of


@on_call(
    OFFER_NVCC,
    Phase.SPELL,
    cause="a toolkit is installed, but no nvcc is on PATH",
    repair="runs that toolkit's nvcc",
    lasting_fix="put the toolkit's bin folder on PATH",
)
def offer_nvcc(call: Call, _command: Command) -> Findings:
    if call.offered:
        yield Edit(f"no nvcc is on PATH, so {call.tool} runs")


@on_call(
    "nvcc-symlink",
    Phase.SPELL,
    cause="nvcc runs through a lone link, and looks for its toolkit beside the link",
    repair="runs nvcc by its real path",
    lasting_fix="put the toolkit's bin folder on PATH, not a link to nvcc",
)
def nvcc_symlink(call: Call, command: Command) -> Findings:
    if command.mode != QUERY and abilities.is_lone_link(call.compiler):
        real = os.path.realpath(call.compiler)
        yield _running(call, real, f"through the link {call.compiler}, nvcc loses its toolkit")


@on_call(
    "nvcc-view",
    cause="nvcc cannot find its own libraries, as in NVIDIA's wheels, which have lib and no lib64",
    repair="runs nvcc from a view of its toolkit",
    lasting_fix="run the nvcc of `cushim toolkit`, or pass -L with the wheels' lib folder",
)
def nvcc_view(call: Call, command: Command) -> Findings:
    toolkit = nvcc_toolkit(call) if command.mode in (LINK, DEVICE_LINK) else None
    library = toolkit and unreachable_library(call, toolkit)
    if not toolkit or not library:
        return
    if command.mode == LINK and library != "libnvvm.so":
        from cushim.call.link.trial import try_libraries

        trial = try_libraries(call)  # A site's wrapper, of nvcc or of g++, may know the folder.
        if trial.rules_out(r"(find|library) -lcuda(dev)?rt"):
            return
    folder, step = view_of(toolkit)
    reason = f"nvcc does not find its own {library}"
    if same_file(call.compiler, toolkit.tool("nvcc")):
        found = _running(call, f"{folder}/bin/nvcc", reason)
    else:  # A script, which may do more than run nvcc.
        found = change(reason, f"-L{folder}/lib64")
    yield found._replace(steps=[step])


@on_call(
    "nvcc-view",
    Phase.PREPARE,
    cause="CMake asks nvcc for its toolkit, whose folder lacks `libcudart.so` or its components",
    repair="runs nvcc from a view of its toolkit, which CMake then takes for the root",
    lasting_fix="give CMake the root that `cushim toolkit` prints",
)
def root_for_cmake(call: Call, command: Command) -> Findings:
    asks = command.has("-v") and any(
        "CMakeCUDACompiler" in word or "__cmake_" in word for word in call.argv
    )
    toolkit = nvcc_toolkit(call) if asks else None
    if not toolkit or is_in_view(os.path.dirname(call.compiler)):
        return
    lacks = toolkit.layout == WHEELS or components_of(toolkit)
    if lacks and same_file(call.compiler, toolkit.tool("nvcc")):
        folder, step = view_of(toolkit)
        reason = f"CMake would not find all the libraries of {abilities.label(toolkit)}"
        yield _running(call, f"{folder}/bin/nvcc", reason)._replace(steps=[step])


def _running(call: Call, nvcc: str, reason: str) -> Edit:
    """ccache under nvcc's name must stay in the chain, and it finds nvcc on PATH."""
    if call.compiler == call.tool:
        return Edit(reason, tool=nvcc)
    return Edit(reason, path=[os.path.dirname(nvcc)])


@on_call(
    "nvcc-view",
    cause="`-isystem` names a view's headers, and nvcc's own `-I` of the real ones comes first",
    repair="adds `-isystem` with the real folder, so that its headers give no warnings",
    lasting_fix="pass -isystem with the toolkit's own include folder",
)
def system_headers(call: Call, command: Command) -> Findings:
    named = command.values("-isystem")
    toolkit = nvcc_toolkit(call) if any(map(is_in_view, named)) else None
    own = os.path.dirname(toolkit.header("cuda_runtime.h")) if toolkit else ""
    if own and own != "/usr/include" and not any(same_file(own, folder) for folder in named):
        yield change(f"the view that -isystem names stands for {own}", "-isystem", own)

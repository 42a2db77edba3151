"""CMake, which takes its compilers from its own command line and its cache."""

from __future__ import annotations

import os

from cushim.argv.parse import Command
from cushim.base.files import find_in, is_shim_folder, read_start, same_file, under
from cushim.base.folders import with_spaces
from cushim.call.call import Call
from cushim.call.cmake import (
    configuration_of,
    leaves_toolkit_to_old_module,
    recorded_compiler,
    setting_of,
    stopped_at_cuda,
)
from cushim.cuda.gpus import digits
from cushim.machine.gpu import target_machine
from cushim.machine.installed import has_components
from cushim.overlay.shims import cache_keeper, pinned_root, pinned_shim, real_tool_behind
from cushim.project.cmake_cache import IDENTIFIED, LANGUAGES, cache_of
from cushim.rules.finding import Edit, change
from cushim.rules.rule import ADAPT, Findings, Phase, on_call
from cushim.toolkit.abilities import is_lone_link, label
from cushim.toolkit.layout import TARGETS, WHEELS, Toolkit, toolkit_at
from cushim.toolkit.rank import general_toolkit
from cushim.toolkit.wheels import components_of

_WITHOUT_DEFINITIONS = ("--workflow", "--build")
_ROOTS = ("CUDAToolkit_ROOT", "CUDA_TOOLKIT_ROOT_DIR")
_OLD_NVCC = "CUDA_NVCC_EXECUTABLE"


@on_call(
    "cmake-cache",
    Phase.PREPARE,
    cause="a compiler now resolves to a shim, or no longer does, and CMake would empty its cache",
    repair="names the compiler as the cache has it",
    lasting_fix="configure a new build folder under cushim",
)
def cmake_cache(call: Call, command: Command) -> Findings:
    variables = configuration_of(call).variables
    # A script may name a compiler too, and neither a workflow nor a build takes a -D.
    is_hidden = command.has("-C", *_WITHOUT_DEFINITIONS) or setting_of(call, "CMAKE_TOOLCHAIN_FILE")
    for language in LANGUAGES:
        variable, recorded = f"CMAKE_{language}_COMPILER", recorded_compiler(call, language)
        # A build that finds its files out of date runs CMake again, with the cache's own name.
        named = setting_of(call, variable)
        if is_hidden and variable not in variables and not command.has("--build"):
            named = os.path.basename(recorded)
        found = _found(call, named)
        if not recorded or not found or found == recorded:
            continue
        real = [real_tool_behind(call.ctx, path) for path in (found, recorded)]
        if real == [found, recorded] or not same_file(*real):
            continue
        reason = f"the cache has {named} as {recorded}"
        if not is_hidden:
            yield _defining(call, variable, recorded, reason)
        elif is_shim_folder(os.path.dirname(found)):
            last = sorted(call.ctx.folders_in("PATH"), key=is_shim_folder)
            yield Edit(f"{reason}, so the shims go last", env={"PATH": ":".join(last)})


@on_call(
    "cmake-cache",
    Phase.REFINE,
    cause="CMake records a shim, and would empty its cache when the command is run without cushim",
    repair="has CMake read a script that knows the shim and its compiler for the same",
    lasting_fix="keep that build folder for builds under cushim",
)
def cache_outlives_cushim(call: Call, command: Command) -> Findings:
    source, _, variables = configuration_of(call)
    for language in LANGUAGES:
        named = variables.get(f"CMAKE_{language}_COMPILER", "")
        hook = f"CMAKE_USER_MAKE_RULES_OVERRIDE_{language}"
        if not named or command.has(*_WITHOUT_DEFINITIONS) or setting_of(call, hook):
            continue
        is_shim = is_shim_folder(os.path.dirname(_found(call, named) or os.devnull))
        if is_shim and hook not in read_start(f"{source}/CMakeLists.txt", 1 << 20):
            reason = f"without cushim, {os.path.basename(named)} must not count as another compiler"
            yield change(reason, f"-D{hook}:FILEPATH={cache_keeper(call.ctx)}")


@on_call(
    "cmake-cache",
    Phase.SPELL,
    cause="the shims are named through a link in the temporary folder, for make's sake",
    repair="gives CMake their lasting path",
    lasting_fix="set XDG_DATA_HOME to a path with no space in it",
)
def lasting_paths(call: Call, _command: Command) -> Findings:
    lasting = {name: with_spaces(call.ctx, value) for name, value in call.ctx.env.items()}
    if changed := {name: to for name, to in lasting.items() if to != call.ctx.get(name)}:
        yield Edit("CMake must not record a path in the temporary folder", env=changed)


@on_call(
    "cmake-restart",
    cause="a configure step stopped at CUDA, and left its host compilers half identified",
    repair="has CMake identify them again, and keeps the rest of its cache",
    lasting_fix="delete the build folder after such a failure",
)
def cmake_restart(call: Call, command: Command) -> Findings:
    if (
        stopped_at_cuda(call)
        and not command.has(*_WITHOUT_DEFINITIONS)
        and IDENTIFIED not in command.values("-U")
    ):
        yield Edit("the last configure step did not test its compilers", add=[f"-U{IDENTIFIED}"])


@on_call(
    "cmake-no-gpus",
    Phase.REFINE,
    when=ADAPT,
    cause="a configure step stopped because the project's `CMAKE_CUDA_ARCHITECTURES` is empty",
    repair="sets it to the target GPU",
    lasting_fix="pass -DCMAKE_CUDA_ARCHITECTURES=NN",
)
def cmake_no_gpus(call: Call, command: Command) -> Findings:
    variable, tree = "CMAKE_CUDA_ARCHITECTURES", configuration_of(call).build
    is_empty = cache_of(tree).get(variable) == "" and not setting_of(call, variable)
    if not is_empty or command.has(*_WITHOUT_DEFINITIONS) or find_in([tree], "cmake_install.cmake"):
        return
    if gpus := target_machine(call.ctx, call.settings.arch, ()).gpus:
        yield _defining(
            call, variable, ";".join(map(digits, gpus)), "CMake has no GPU to build for"
        )


@on_call(
    "cmake-compiler",
    cause="a CUDA project is given its compiler by path, which would pass the shims by",
    repair="names a shim for that very compiler, unless the build folder has one on record",
    lasting_fix="put the compiler on PATH, and name it without its folder",
)
def cmake_compiler(call: Call, _command: Command) -> Findings:
    source, build, variables = configuration_of(call)
    if "${" in build or call.command.has(*_WITHOUT_DEFINITIONS):
        return  # A preset's macro hides the build folder, or the command takes no -D.
    uses_cuda = "CUDA" in "".join(variables) + read_start(f"{source}/CMakeLists.txt", 1 << 20)
    for language in LANGUAGES:
        variable = f"CMAKE_{language}_COMPILER"
        named = variables.get(variable, "")
        is_new = uses_cuda and os.path.isabs(named) and not recorded_compiler(call, language)
        if is_new and (shim := pinned_shim(call.ctx, named)) != named:
            yield _defining(call, variable, shim, f"{named} would pass the shims by")
    for variable in _ROOTS:  # CMake's modules do not know the layout of the wheels.
        named = variables.get(variable, "")
        toolkit = toolkit_at(call.ctx, named) if named else None
        is_wheels = toolkit and toolkit.layout == WHEELS and same_file(toolkit.root, named)
        if toolkit and is_wheels and (root := pinned_root(toolkit)):
            yield _defining(call, variable, root, f"{named} is not laid out as CMake expects")


@on_call(
    "cmake-nvcc",
    cause="the build points to its own toolkit, on PATH or in `CMAKE_PREFIX_PATH`, and CMake would "
    "take cushim's nvcc",
    repair="points `CUDACXX` to that toolkit's nvcc",
    lasting_fix="set CUDACXX in the script",
)
def cmake_nvcc(call: Call, _command: Command) -> Findings:
    nvcc = _found(call, "nvcc")
    is_ours = call.ctx.was_exported_by_cushim("CUDACXX")
    exported = is_ours and is_shim_folder(os.path.dirname(call.ctx.get("CUDACXX")))
    if exported and nvcc and not is_shim_folder(os.path.dirname(nvcc)):
        yield Edit(f"{nvcc} now comes first on PATH", env={"CUDACXX": nvcc})
    # With an nvcc shim beside its host compiler, CMake does not look in its prefixes.
    beside = find_in([os.path.dirname(_found(call, "c++"))], "nvcc")
    prefixes = configuration_of(call).variables.get("CMAKE_PREFIX_PATH", "").split(";")
    own = beside and find_in(under(map(os.path.abspath, filter(None, prefixes)), "bin"), "nvcc")
    if own and is_shim_folder(os.path.dirname(beside)) and not call.ctx.get("CUDACXX"):
        is_chosen = call.settings.names_toolkit or setting_of(call, "CMAKE_CUDA_COMPILER")
        if not is_chosen and not same_file(own, real_tool_behind(call.ctx, beside)):
            yield Edit(f"CMAKE_PREFIX_PATH leads to {own}", env={"CUDACXX": own})


@on_call(
    "nvcc-symlink",
    cause="`find_package(CUDA)` takes the lone link to nvcc that lies in conda's targets folder",
    repair="names a shim for the real nvcc",
    lasting_fix="pass -DCUDA_NVCC_EXECUTABLE=$CONDA_PREFIX/bin/nvcc",
)
def old_module_nvcc(call: Call, _command: Command) -> Findings:
    named = "" if call.command.has(*_WITHOUT_DEFINITIONS) else setting_of(call, _OLD_NVCC)
    link = named or call.ctx.get(_OLD_NVCC) or _nvcc_in_targets(call)
    if not link or not is_lone_link(link) or not (named or leaves_toolkit_to_old_module(call)):
        return
    shim = pinned_shim(call.ctx, os.path.realpath(link))
    reason = f"through the link {link}, nvcc would lose its toolkit"
    # CMake warns of a -D that goes unused, but only that overrides the cache.
    yield _defining(call, _OLD_NVCC, shim, reason) if named else Edit(reason, env={_OLD_NVCC: shim})


@on_call(
    "cmake-components",
    cause="CMake does not look where `cushim install` keeps a toolkit's components",
    repair="adds their folders to `LIB` and `INCLUDE`, which CMake searches after any hints",
    lasting_fix="pass those folders in CMAKE_LIBRARY_PATH and CMAKE_INCLUDE_PATH",
)
def cmake_components(call: Call, _command: Command) -> Findings:
    toolkit = _toolkit_of_project(call) if has_components(call.ctx) else None
    env = {}
    for variable, part in (("LIB", "lib"), ("INCLUDE", "include")):
        own = call.ctx.folders_in(variable)
        folders = under(components_of(toolkit), part) if toolkit else ()
        if new := [folder for folder in folders if folder not in own]:
            env[variable] = ":".join([*own, *new])
    if toolkit and env:
        yield Edit(f"the components of {label(toolkit)} lie apart from it", env=env)


def _toolkit_of_project(call: Call) -> Toolkit | None:
    """The one that CMake will take, which need not be the one for builds in general."""
    named = [setting_of(call, name) for name in ("CMAKE_CUDA_COMPILER", *_ROOTS, _OLD_NVCC)]
    named += [*map(call.ctx.get, ("CUDACXX", *_ROOTS)), _found(call, "nvcc")]
    paths = (real_tool_behind(call.ctx, path) for path in named if os.path.isabs(path))
    toolkits = (toolkit_at(call.ctx, os.path.realpath(path)) for path in paths if path)
    return next(filter(None, toolkits), None) or general_toolkit(call.ctx, call.settings)


def _nvcc_in_targets(call: Call) -> str:
    """The old module takes the toolkit's top folder from nvcc, and then the nvcc below that."""
    if root := setting_of(call, "CUDA_TOOLKIT_ROOT_DIR"):
        return find_in([f"{root}/bin"], "nvcc")
    roots = filter(None, map(call.ctx.get, ("CUDA_TOOLKIT_ROOT", "CUDA_PATH", "CUDA_BIN_PATH")))
    asked = find_in((f"{root}/bin" for root in roots), "nvcc") or _found(call, "nvcc")
    toolkit = toolkit_at(call.ctx, asked) if asked else None
    return (
        find_in((f"{toolkit.root}/{target}/bin" for target in TARGETS), "nvcc") if toolkit else ""
    )


def _found(call: Call, program: str) -> str:
    """As CMake finds it, which may be a shim."""
    return find_in(call.ctx.folders_in("PATH"), program)


def _defining(call: Call, variable: str, value: str, reason: str) -> Edit:
    words = [f"-D{variable}={value}"]
    for arg in reversed(call.command.all("-D")):
        if arg.value.startswith((f"{variable}=", f"{variable}:")):
            return Edit(reason, replace={arg: words})
    return Edit(reason, add=words)

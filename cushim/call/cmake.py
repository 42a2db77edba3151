"""What a cmake command configures: its folders, its variables, and the compilers on record."""

from __future__ import annotations

import json
import os
import re
from string import Template
from typing import Any, NamedTuple

from cushim.base.files import read_start
from cushim.call.call import Call, once
from cushim.project import cmake_cache
from cushim.project.texts import build_texts

_MAX_BYTES = 1 << 20
_MAX_INCLUDES = 200
_UNREADABLE = (ValueError, LookupError, TypeError, AttributeError, RecursionError)


class Configuration(NamedTuple):
    source: str
    build: str
    variables: dict[str, str]  # From -D, laid over the preset's.


@once
def configuration_of(call: Call) -> Configuration:
    command = call.command
    folder = command.value("--build") or command.value("")
    is_build = os.path.isfile(f"{folder}/CMakeCache.txt")
    source = command.value("-S") or command.value("-H") or (not is_build and folder) or "."
    named = command.value("--preset")
    if command.has("--workflow"):
        named, source = _first_step(named or folder), "."
    preset = _preset(source, named) if named else {}
    whole_source = os.path.abspath(source)
    macros = {"sourceDir": ".", "sourceParentDir": "..", "presetName": named}
    macros |= {"hostSystemName": "Linux", "sourceDirName": os.path.basename(whole_source)}
    env = {**call.ctx.env, **preset.get("environment", {})}

    def expanded(text: object) -> str:
        return re.sub(r"\$p?env\{(\w+)\}", lambda name: str(env.get(name[1]) or ""), str(text))

    pattern = expanded(preset.get("binaryDir", ""))
    preset_build = pattern and os.path.join(whole_source, Template(pattern).safe_substitute(macros))
    build = command.value("-B") or (is_build and folder) or preset_build or "."
    variables = {
        name: expanded(value.get("value") if isinstance(value, dict) else value)
        for name, value in preset.get("cacheVariables", {}).items()
    }
    for definition in command.values("-D"):
        name, _, value = definition.partition("=")
        variables[name.partition(":")[0]] = value
    return Configuration(source, build, variables)


def _old_tree(call: Call) -> str:
    """The build folder whose records count. With --fresh, none do."""
    return os.devnull if call.command.has("--fresh") else configuration_of(call).build


def recorded_compiler(call: Call, language: str) -> str:
    return cmake_cache.recorded_compiler(_old_tree(call), language)


def stopped_at_cuda(call: Call) -> bool:
    """Did the last configure step identify a host compiler, and fail before it had tested it?"""
    tree = _old_tree(call)
    tested = (
        cmake_cache.compiler_record(tree, language).get(f"CMAKE_{language}_COMPILER_WORKS")
        for language in ("C", "CXX")
    )
    return "" in tested and "CMAKE_CUDA_COMPILER" in cmake_cache.cache_of(tree)


def setting_of(call: Call, variable: str) -> str:
    """From the command, or else from the cache. Empty if neither has it."""
    cached = cmake_cache.cache_of(_old_tree(call)).get(variable, "")
    return configuration_of(call).variables.get(variable, "" if "NOTFOUND" in cached else cached)


def leaves_toolkit_to_old_module(call: Call) -> bool:
    """Does the project call `find_package(CUDA)`, and set no toolkit for it?"""
    text = "\n".join(build_texts(configuration_of(call).source, r"CMakeLists\.txt|.*\.cmake"))
    calls = re.search(r"(?im)^\s*(find_package\s*\(\s*\"?|include\s*\(\s*Find)CUDA[\s)\"]", text)
    return bool(calls) and not re.search(r"(?im)^\s*set\s*\(\s*CUDA_TOOLKIT_ROOT_DIR\s", text)


def _presets(source: str, kind: str) -> dict[str, Any]:
    """Those of one kind, from the project's files and all that they include."""
    presets: dict[str, Any] = {}
    paths = [f"{source}/CMakePresets.json", f"{source}/CMakeUserPresets.json"]
    for path in paths:
        listed = json.loads(read_start(path, _MAX_BYTES).removeprefix("\ufeff") or "{}")
        presets |= {entry["name"]: entry for entry in listed.get(kind, ())}
        if len(paths) >= _MAX_INCLUDES:
            continue
        for name in listed.get("include", ()):
            name = name.replace("${sourceDir}", os.path.abspath(source))
            paths.append(
                os.path.join(os.path.dirname(path), name.replace("${hostSystemName}", "Linux"))
            )
    return presets


def _first_step(workflow: str) -> str:
    """The name of its configure preset."""
    try:
        return str(_presets(".", "workflowPresets")[workflow]["steps"][0]["name"])
    except _UNREADABLE:
        return ""


def _preset(source: str, name: str) -> dict[str, Any]:
    """A configure preset with all that it inherits. Empty if it cannot be read: cmake says why."""

    def resolved(name: str) -> dict[str, Any]:
        own = presets[name]
        parents = own.get("inherits", [])
        layers = [*map(resolved, reversed([parents] if isinstance(parents, str) else parents)), own]
        merged = {key: to for entry in layers for key, to in entry.items()}
        for table in ("cacheVariables", "environment"):
            merged[table] = {
                key: to for entry in layers for key, to in entry.get(table, {}).items()
            }
        return merged

    try:
        presets = _presets(source, "configurePresets")
        return resolved(name)
    except _UNREADABLE:
        return {}

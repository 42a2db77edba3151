"""The one table of old forms. The rule that restores them and the diagnosis both read it."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from cushim.cuda import error_patterns
from cushim.cuda.releases import Version

FOLDER = os.path.dirname(__file__)
_RUNTIME = ("cuda_runtime.h", "cuda_runtime_api.h")
_WRONG_ARGUMENTS = (
    r"error: .{0,200}(?:too (?:few|many) arguments|no matching function|no instance of overloaded"
    r"|convert|incompatible (?:with parameter|type)|invalid conversion)"
)


class OldForm(NamedTuple):
    removed_by: Version  # The first CUDA without it.
    ports: Mapping[str, str]  # For each of its names, what to write in its place.
    missed: Callable[
        [str, str], Sequence[str]
    ]  # From an output and a pattern: the names that fail.
    header: str = ""  # Of this folder.
    after: Sequence[str] = ()  # CUDA's own headers that it follows, and so the source's macros too.
    edit: str = ""  # Of edits.py.
    namespace: str = ""
    renamed: Mapping[str, str] = {}  # For a form that needs only a macro.

    def missed_in(self, output: str) -> Sequence[str]:
        return self.missed(output, "|".join(self.ports))

    def title(self, name: str) -> str:
        return f"{self.namespace}::{name}" if self.namespace else name


def _undeclared(output: str, names: str) -> Sequence[str]:
    in_c = rf"(?:implicit declaration of|call to undeclared) function '({names})'"
    ways = (error_patterns.undeclared(names), in_c, rf"{error_patterns.UNDEFINED}({names})\b")
    return error_patterns.names_in(output, "|".join(ways))


def _member_of(owner: str) -> Callable[[str, str], Sequence[str]]:
    return lambda output, names: error_patterns.names_in(
        output, error_patterns.no_member(owner, names)
    )


def _wrongly_called(output: str, names: str) -> Sequence[str]:
    is_wrong = re.search(_WRONG_ARGUMENTS, output)
    return error_patterns.names_in(output, rf"\b({names})(?=\b|_v\d|_pt)") if is_wrong else ()


def _changed_calls(prefix: str) -> dict[str, str]:
    for_edges = (
        *("GraphAddDependencies", "GraphRemoveDependencies", "GraphGetEdges", "GraphAddNode"),
        *("GraphNodeGetDependencies", "GraphNodeGetDependentNodes"),
        *("StreamGetCaptureInfo", "StreamUpdateCaptureDependencies"),
    )
    ports = {
        **dict.fromkeys(("MemAdvise", "MemPrefetchAsync"), "pass a location, and not a device, to"),
        **dict.fromkeys(("MemcpyBatchAsync", "Memcpy3DBatchAsync"), "drop the failIdx argument of"),
        **dict.fromkeys(for_edges, "pass a null pointer for the edge data to"),
    }
    return {prefix + name: f"{port} {prefix}{name}" for name, port in ports.items()}


_RENAMED = {
    "cudaThreadSynchronize": "cudaDeviceSynchronize",
    "cudaThreadExit": "cudaDeviceReset",
    "cudaThreadGetLimit": "cudaDeviceGetLimit",
    "cudaThreadSetLimit": "cudaDeviceSetLimit",
    "cudaThreadGetCacheConfig": "cudaDeviceGetCacheConfig",
    "cudaThreadSetCacheConfig": "cudaDeviceSetCacheConfig",
}
_ATTRIBUTES = {
    "clockRate": "ClockRate",
    "memoryClockRate": "MemoryClockRate",
    "computeMode": "ComputeMode",
    "deviceOverlap": "GpuOverlap",
    "kernelExecTimeoutEnabled": "KernelExecTimeout",
    "maxTexture1DLinear": "MaxTexture1DLinearWidth",
    "singleToDoublePrecisionPerfRatio": "SingleToDoublePrecisionPerfRatio",
}
_OPERATORS = {
    **{"Sum": "std::plus", "Difference": "std::minus", "Division": "std::divides"},
    **{"Equality": "std::equal_to", "Inequality": "std::not_equal_to"},
    **{"Max": "maximum", "Min": "minimum"},
}
FORMS = (
    OldForm(
        (13, 0),
        {old: f"call {new}" for old, new in _RENAMED.items()},
        _undeclared,
        renamed=_RENAMED,
    ),
    OldForm(
        (13, 0),
        {
            old: f"ask cudaDeviceGetAttribute for cudaDevAttr{new}"
            for old, new in _ATTRIBUTES.items()
        },
        _member_of("cudaDeviceProp"),
        "device_fields.h",
        _RUNTIME,
        edit="device-fields",
    ),
    OldForm(
        (13, 0),
        {old: f"write cuda::{new}<> for cub::{old}" for old, new in _OPERATORS.items()},
        _member_of("cub"),
        "cub_operators.h",
        ["cub/config.cuh"],
        namespace="cub",
    ),
    OldForm(
        (13, 0),
        {
            old: f"drop the base class thrust::{old}"
            for old in ("unary_function", "binary_function")
        },
        _member_of("thrust"),
        "thrust_bases.h",
        ["thrust/detail/config.h"],
        namespace="thrust",
    ),
    OldForm((13, 0), _changed_calls("cuda"), _wrongly_called, "runtime_calls.h", _RUNTIME),
    OldForm(
        (13, 0),
        {**_changed_calls("cu"), "cuCtxCreate": "pass cuCtxCreate a null second argument"},
        _wrongly_called,
        "driver_calls.h",
        ["cuda.h"],
    ),
)


def port_of(title: str) -> str:
    """What to write for a name such as `cub::Max`. Empty unless cushim can restore it."""
    ports = (
        port for form in FORMS for name, port in form.ports.items() if form.title(name) == title
    )
    return next(ports, "")


def macros(form: OldForm, names: Sequence[str]) -> list[str]:
    if form.renamed:
        return [f"-D{name}={form.renamed[name]}" for name in names]
    return [f"-DCUSHIM_OLD_{name}" for name in names]


def headers(form: OldForm) -> dict[str, bytes]:
    """A folder for -I, whose headers lead on to CUDA's own and then to the form's."""
    text = read(form.header).decode()
    included = re.findall(r"#include <cushim/(.+)>", text)
    guard = f"CUSHIM_{form.header.replace('.', '_').upper()}"
    lines = [
        f"#ifndef {guard}",
        f"#define {guard}",
        "#ifdef __cplusplus",
        'extern "C++" {',
        "#endif",
    ]
    lines += [f"#include <cushim/{form.header}>", "#ifdef __cplusplus", "}", "#else"]
    for name in form.ports if "overload.h" in included else ():
        renaming = f"#undef {name}\n#define {name} cushim_old_{name}"
        lines.append(f"#ifdef CUSHIM_OLD_{name}\n{renaming}\n#endif")
    rest = "\n".join([*lines, "#endif", "#endif", ""])
    start = "/* Made by cushim. */\n#pragma GCC system_header\n"
    return {
        **{name: f"{start}#include_next <{name}>\n{rest}".encode() for name in form.after},
        **{f"cushim/{name}": read(name) for name in (form.header, *included)},
    }


def read(name: str) -> bytes:
    with open(f"{FOLDER}/{name}", "rb") as file:
        return file.read()

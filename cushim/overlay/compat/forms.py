"""The one table of old forms. The rule that restores them and the diagnosis both read it."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from cushim.cuda import error_patterns
from cushim.cuda.releases import Version

FOLDER = os.path.dirname(__file__)
_OWN = r"#include <cushim/(.+)>"
_RUNTIME = ("cuda_runtime.h", "cuda_runtime_api.h")
_WRONG_ARGUMENTS = (
    r"error: .{0,200}(?:too (?:few|many) arguments|no matching function|no instance of overloaded"
    r"|convert|incompatible (?:with parameter|type)|invalid conversion)"
)


Missed = Callable[[str, str], Sequence[str]]  # From an output and a pattern: the names that fail.


class OldForm(NamedTuple):
    removed_by: Version  # The first CUDA without it. Empty if it was another library's.
    ports: Mapping[str, str]  # For each of its names, what to write in its place.
    missed: Missed
    header: str = ""  # Of this folder.
    # The headers that it follows, and so the source's macros too. With none, it comes first.
    after: Sequence[str] = ()
    needs_edits: bool = False  # Of edits.py.
    namespace: str = ""
    renamed: Mapping[str, str] = {}  # For a form that needs only a macro.
    replaced: Mapping[str, str] = {}  # For headers that are gone: the one that each now leads to.
    library: str = "CUDA"

    def missed_in(self, output: str) -> Sequence[str]:
        return self.missed(output, "|".join(map(re.escape, self.ports)))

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


def _in_a_failing_line(output: str, names: str) -> Sequence[str]:
    """A macro that is gone leaves a syntax error, and only the quoted source has its name."""
    return error_patterns.names_in(output, rf"error: .*\n.*\b({names}) *\(")


def _header_is_absent(output: str, names: str) -> Sequence[str]:
    return error_patterns.names_in(output, error_patterns.no_header(names))


def _no_reference(output: str, names: str) -> Sequence[str]:
    no_template = (
        r"error: \"?(texture|surface)\"? is not a template|no template named '(texture|surface)'"
        r"|error: '(texture|surface)' does not name a (?:template )?type"
        r"|'(?:const )?struct (textureReference|surfaceReference)' declared inside"
    )
    return error_patterns.names_in(output, no_template) or _undeclared(output, names)


def _dispatched_on_type(output: str, names: str) -> Sequence[str]:
    is_so = re.search(r"error: .{0,80}at::DeprecatedTypeProperties.{1,8}c10::ScalarType", output)
    return ["tensor.type()"] if is_so else []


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
_REFERENCES = (
    *("texture", "surface", "textureReference", "surfaceReference", "cudaUnbindTexture"),
    *("cudaBindTexture", "cudaBindTexture2D", "cudaBindTextureToArray", "cudaBindSurfaceToArray"),
    *("cudaBindTextureToMipmappedArray", "cudaGetTextureReference", "cudaGetSurfaceReference"),
)
_PASSES = {"Forward": "Fwd", "BackwardFilter": "BwdFilter", "BackwardData": "BwdData"}
_CUDNN_CHOICES = {
    name: f"take the first usable entry from cudnnGetConvolution{whole}Algorithm_v7"
    for whole, short in _PASSES.items()
    for name in (
        f"cudnnGetConvolution{whole}Algorithm",
        f"cudnnConvolution{short}Preference_t",
        *(
            f"CUDNN_CONVOLUTION_{short.upper().replace('BWD', 'BWD_')}_{wish}"
            for wish in ("NO_WORKSPACE", "PREFER_FASTEST", "SPECIFY_WORKSPACE_LIMIT")
        ),
    )
}
_NVTX_HEADERS = {
    name: f"nvtx3/{name}"
    for name in (f"nvToolsExt{part}.h" for part in ("", "Cuda", "CudaRt", "OpenCL", "Sync"))
}
_ALIGNMENTS = dict.fromkeys(("_ALIGNAS", "_ALIGNAS_TYPE"), "alignas")
_TORCH_CHECKS = {
    "AT_CHECK": "TORCH_CHECK",
    **{
        f"{debug}CHECK_{test}": f"TORCH_{debug}CHECK_{test}"
        for debug in ("", "D")
        for test in ("EQ", "NE", "LE", "LT", "GE", "GT")
    },
}
_TH_HELPERS = {
    "THCCeilDiv": "call at::ceil_div",
    "THCRoundUp": "call at::round_up",
    "THCudaCheck": "write C10_CUDA_CHECK",
    **dict.fromkeys(("THError", "THArgCheck", "THAssert", "THAssertMsg"), "write TORCH_CHECK"),
}
_TH_HEADERS = {
    **dict.fromkeys(("TH/TH.h", "TH/THBlas.h", "TH/THGeneral.h"), "cushim/torch_th.h"),
    **dict.fromkeys(("THC/THC.h", "THC/THCBlas.h", "THC/THCGeneral.h"), "cushim/torch_thc.h"),
}
FORMS = (
    OldForm(
        (12, 0),
        dict.fromkeys(_REFERENCES, "use texture and surface objects (cudaTextureObject_t)"),
        _no_reference,
        "texture_references.h",
        _RUNTIME,
        needs_edits=True,
    ),
    OldForm(
        (12, 0),
        {old: f"include <{new}>" for old, new in _NVTX_HEADERS.items()},
        _header_is_absent,
        replaced=_NVTX_HEADERS,
    ),
    OldForm(
        (12, 5),
        {old: f"write {new}" for old, new in _ALIGNMENTS.items()},
        _in_a_failing_line,
        renamed=_ALIGNMENTS,
    ),
    OldForm((), _CUDNN_CHOICES, _undeclared, "cudnn_choices.h", ["cudnn.h"], library="cuDNN"),
    OldForm(
        (),
        {"tensor.type()": "give AT_DISPATCH_* tensor.scalar_type()"},
        _dispatched_on_type,
        "torch_dispatch.h",
        library="PyTorch",
    ),
    OldForm(
        (),
        {old: f"write {new}" for old, new in _TORCH_CHECKS.items()},
        _undeclared,
        renamed=_TORCH_CHECKS,
        library="PyTorch",
    ),
    OldForm((), _TH_HELPERS, _undeclared, "torch_helpers.h", library="PyTorch"),
    OldForm(
        (),
        dict.fromkeys(_TH_HEADERS, "port it to ATen and <ATen/cuda/CUDAContext.h>"),
        _header_is_absent,
        replaced=_TH_HEADERS,
        library="PyTorch",
    ),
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
        needs_edits=True,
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


def options(form: OldForm, names: Sequence[str]) -> list[str]:
    if form.renamed:
        return [f"-D{name}={form.renamed[name]}" for name in names]
    if not form.header:
        return []
    switches = [
        f"-DCUSHIM_OLD_{name}" for name in names if "CUSHIM_OLD" in read(form.header).decode()
    ]
    return switches if form.after else [*switches, "-include", f"cushim/{form.header}"]


def headers(form: OldForm) -> dict[str, bytes]:
    """A folder for -I, with the form's own headers and those that lead to them."""
    leading = {old: f"#include <{new}>\n" for old, new in form.replaced.items()}
    leading |= {name: f"#include_next <{name}>\n{_then(form)}" for name in form.after}
    own = [form.header] if form.header else re.findall(_OWN, "".join(leading.values()))
    for name in own:
        own += [other for other in re.findall(_OWN, read(name).decode()) if other not in own]
    start = "/* Made by cushim. */\n#pragma GCC system_header\n"
    return {
        **{name: (start + text).encode() for name, text in leading.items()},
        **{f"cushim/{name}": start.encode() + read(name) for name in own},
    }


def _then(form: OldForm) -> str:
    """What follows a library's own header. That may stand within `extern "C"`."""
    guard = f"CUSHIM_{form.header.replace('.', '_').upper()}"
    lines = [f"#ifndef {guard}", f"#define {guard}", "#ifdef __cplusplus", 'extern "C++" {']
    lines += ["#endif", f"#include <cushim/{form.header}>", "#ifdef __cplusplus", "}", "#else"]
    if b"<cushim/overload.h>" in read(form.header):
        for name in form.ports:
            renaming = f"#undef {name}\n#define {name} cushim_old_{name}"
            lines.append(f"#ifdef CUSHIM_OLD_{name}\n{renaming}\n#endif")
    return "\n".join([*lines, "#endif", "#endif", ""])


def read(name: str) -> bytes:
    with open(f"{FOLDER}/{name}", "rb") as file:
        return file.read()

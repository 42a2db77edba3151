"""libdevice's functions as PTX, compiled by the toolkit's own libNVVM."""

from __future__ import annotations

import ctypes

from cushim.base.fast_stdlib import Sequence, re
from cushim.cuda.gpus import number
from cushim.toolkit import abilities, advice
from cushim.toolkit.layout import Toolkit

# Names suffice: each is declared as `void ()`, and listing it as used keeps it visible.
_STUB = """\
target datalayout = "e-p:64:64:64-i1:8:8-i8:8:8-i16:16:16-i32:32:32-i64:64:64-i128:128:128-\
f32:32:32-f64:64:64-v16:16:16-v32:32:32-v64:64:64-v128:128:128-n16:32:64"
target triple = "nvptx64-nvidia-cuda"
{declarations}
@llvm.used = appending global [{count} x i8*] [{used}], section "llvm.metadata"
!nvvmir.version = !{{!0}}
!0 = !{{i32 {major}, i32 {minor}}}
"""


class LibdeviceError(Exception):
    """PTX cannot be completed from libdevice. The message says why."""


def undefined_functions(ptx: str) -> list[str]:
    """The `__nv_*` functions that this PTX declares as external."""
    code = re.sub(r"//[^\n]*", "", ptx)
    return sorted(set(re.findall(r"\.extern\s+\.func\s*(?:\([^)]*\))?\s*(__nv_\w+)", code)))


def functions_as_ptx(toolkit: Toolkit, names: Sequence[str], gpu: str) -> str:
    """Just these functions, with their helpers and tables, for that GPU or the toolkit's oldest."""
    for piece in (abilities.LIBDEVICE, abilities.LIBNVVM):
        if not abilities.has(toolkit, piece):
            raise LibdeviceError(advice.lack(toolkit, piece).sentence)
    try:
        nvvm = ctypes.CDLL(toolkit.libnvvm)
        with open(toolkit.libdevice, "rb") as file:
            libdevice = file.read()
    except OSError as error:
        raise LibdeviceError(str(error)) from error
    listed = [known for known in abilities.gpus(toolkit) if number(known) <= number(gpu)]
    target = number(listed[-1]) if listed else max(number(gpu), abilities.oldest_gpu(toolkit))
    ptx = _compile(nvvm, _stub(nvvm, names), libdevice, f"-arch=compute_{target}".encode())
    if unknown := undefined_functions(ptx):
        raise LibdeviceError(f"{toolkit.libdevice} has no function {', '.join(unknown)}")
    return ptx


def _stub(nvvm: ctypes.CDLL, names: Sequence[str]) -> bytes:
    version = [ctypes.c_int() for _ in range(4)]
    nvvm.nvvmIRVersion(*map(ctypes.byref, version))
    return _STUB.format(
        declarations="\n".join(f"declare void @{name}()" for name in names),
        count=len(names),
        used=", ".join(f"i8* bitcast (void ()* @{name} to i8*)" for name in names),
        major=version[0].value,
        minor=version[1].value,
    ).encode()


def _compile(nvvm: ctypes.CDLL, stub: bytes, libdevice: bytes, option: bytes) -> str:
    program = ctypes.c_void_p()

    def text(what: str) -> str:
        size = ctypes.c_size_t()
        nvvm[f"nvvmGet{what}Size"](program, ctypes.byref(size))
        buffer = ctypes.create_string_buffer(size.value + 1)
        nvvm[f"nvvmGet{what}"](program, buffer)
        return buffer.value.decode(errors="replace")

    nvvm.nvvmCreateProgram(ctypes.byref(program))
    try:
        failed = (
            nvvm.nvvmAddModuleToProgram(program, stub, ctypes.c_size_t(len(stub)), b"wanted")
            # Lazily, so that only what the stub names comes out.
            or nvvm.nvvmLazyAddModuleToProgram(
                program, libdevice, ctypes.c_size_t(len(libdevice)), b"libdevice"
            )
            or nvvm.nvvmCompileProgram(program, 1, (ctypes.c_char_p * 1)(option))
        )
        if failed:
            raise LibdeviceError(f"libNVVM failed with status {failed}: {text('ProgramLog')}")
        return text("CompiledResult")
    finally:
        nvvm.nvvmDestroyProgram(ctypes.byref(program))

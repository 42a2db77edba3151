"""Steps that bring libdevice to code which has already left the front end."""

from __future__ import annotations

import os

from cushim.argv.nvcc_args import before_each, for_tool, gpu_options
from cushim.base.fast_stdlib import Sequence, re
from cushim.base.files import identity, write_whole
from cushim.call.call import Call
from cushim.rules.finding import Step, StepFailed
from cushim.rules.steps.cache import product_path, product_step, run_tool
from cushim.toolkit.layout import Toolkit

_FATBIN, _HEADER = "libdevice.fatbin", "libdevice.h"
# nvlink counts the functions as one more module, and no kernel is registered until every module
# has reported. An object would have to join each later host link, so the device link's own host
# stub, the only source that has this macro, reports for them.
_REGISTRATION = """\
#ifdef REGISTERLINKBINARYFILE
#include <fatbinary_section.h>
static const unsigned long long cushim_code[] = {{{code}}};
extern "C" const __fatBinC_Wrapper_t __fatbinwrap{name} = {{FATBINC_MAGIC, 1, cushim_code, 0}};
extern "C" void __cudaRegisterLinkedBinary{name}(
    void (*)(void **), void *, void *, void (*)(void *));
template <class T> static void cushim_ignore(T) {{}}
__attribute__((constructor)) static void cushim_report() {{
    __cudaRegisterLinkedBinary{name}(cushim_ignore, 0, 0, cushim_ignore);
}}
#endif
"""


def for_device_link(
    toolkit: Toolkit, names: Sequence[str], gpus: Sequence[str], output: str
) -> tuple[list[str], Step]:
    """nvcc's options that supply these functions, and the step that compiles them."""
    wanted = [identity(toolkit.libdevice), *names, *gpus]
    path = product_path(toolkit.ctx, ["libdevice", output], wanted, _FATBIN)
    folder = os.path.dirname(path)

    def make(scratch: str) -> None:
        compile_functions(toolkit, names, gpus, scratch, folder)

    title = f"compile {', '.join(names)} from libdevice"
    return options_for(folder), product_step(toolkit.ctx, title, path, make, beside=[_HEADER])


def options_for(folder: str) -> list[str]:
    fatbin, header = f"{folder}/{_FATBIN}", f"-include{folder}/{_HEADER}"
    return [*for_tool("-Xnvlink", fatbin), *for_tool("-Xcompiler", header)]


def compile_functions(
    toolkit: Toolkit, names: Sequence[str], gpus: Sequence[str], scratch: str, final: str
) -> None:
    """Make, in `scratch`, the files of `options_for(final)`."""
    from cushim.toolkit.nvvm import LibdeviceError, functions_as_ptx

    source, fatbin = f"{scratch}/libdevice.ptx", f"{scratch}/{_FATBIN}"
    try:
        write_whole(source, functions_as_ptx(toolkit, names, gpus[0]).encode())
    except LibdeviceError as error:
        raise StepFailed(str(error)) from error
    options = [*gpu_options(gpus, ptx=False), "-rdc=true", "-fatbin"]
    run_tool(toolkit.ctx, [toolkit.tool("nvcc"), *options, source, "-o", fatbin], scratch)
    with open(fatbin, "rb") as file:
        words = iter(lambda: file.read(8), b"")
        code = ",".join(hex(int.from_bytes(word, "little")) for word in words)
    # nvlink names a module that has no name of its own after its path.
    name = re.sub(rb"\W", b"_", os.fsencode(f"{final}/{_FATBIN}")).decode()
    write_whole(f"{scratch}/{_HEADER}", _REGISTRATION.format(code=code, name=name).encode())


def linked_into(call: Call, source: str, libdevice: str) -> tuple[str, Step]:
    """Bitcode of `source` with libdevice in it, named so that clang's default output is the same.

    An old clang links bitcode only into source, so it gets an empty C file. It needs no llvm-link.
    """
    ctx, clang, target = call.ctx, call.compiler, call.command.value("--target")
    name = os.path.splitext(os.path.basename(source))[0] + ".bc"
    inputs = [*map(identity, (clang, os.path.abspath(source), libdevice)), target]
    path = product_path(ctx, ["libdevice", source], inputs, name)
    unoptimised = ("-Xclang", "-disable-llvm-passes")
    to_bitcode = (clang, f"--target={target}", "-w", "-c", "-emit-llvm", *unoptimised)

    def make(scratch: str) -> None:
        bitcode = f"{scratch}/.input"
        run_tool(ctx, [*to_bitcode, "-x", "ir", source, "-o", bitcode], scratch)
        links = ("-mlink-bitcode-file", bitcode, "-mlink-builtin-bitcode", libdevice)
        linking = [*to_bitcode, "-O1", *before_each("-Xclang", links), "-x", "c", os.devnull]
        run_tool(ctx, [*linking, "-o", f"{scratch}/{name}"], scratch)

    return path, product_step(ctx, f"link libdevice into {source}", path, make)

"""Steps that bring libdevice to code which has already left the front end."""

from __future__ import annotations

import os
from collections.abc import Sequence

from cushim.command.nvcc_words import gpu_options
from cushim.edits import Step, StepFailed
from cushim.files import identity
from cushim.steps.products import is_made, making, product_path, run_tool
from cushim.toolkit.layout import Toolkit

_FATBIN = "libdevice.fatbin"


def for_device_link(
    toolkit: Toolkit, names: Sequence[str], gpus: Sequence[str]
) -> tuple[str, Step]:
    wanted = [toolkit.root, *names, *gpus]
    path = product_path(["libdevice", *wanted], [identity(toolkit.libdevice), *wanted], _FATBIN)

    def run() -> None:
        if not is_made(path):
            with making(path) as scratch:
                compile_functions(toolkit, names, gpus, scratch)

    return path, Step(f"compile {', '.join(names)} from libdevice", run)


def compile_functions(
    toolkit: Toolkit, names: Sequence[str], gpus: Sequence[str], scratch: str
) -> str:
    """A fatbin for nvlink. An object would have to join the host link too, and this need not."""
    from cushim.toolkit.nvvm import LibdeviceError, functions_as_ptx

    source, fatbin = f"{scratch}/libdevice.ptx", f"{scratch}/{_FATBIN}"
    try:
        ptx = functions_as_ptx(toolkit, names, gpus[0])
    except LibdeviceError as error:
        raise StepFailed(str(error)) from error
    with open(source, "w", encoding="utf-8") as file:
        file.write(ptx)
    options = [*gpu_options(gpus, ptx=False), "-rdc=true", "-fatbin"]
    run_tool([toolkit.tool("nvcc"), *options, source, "-o", fatbin], scratch)
    return fatbin


def linked_into(clang: str, target: str, source: str, libdevice: str) -> tuple[str, Step]:
    """Bitcode of `source` with libdevice in it, named so that clang's default output is the same.

    An old clang links bitcode only into source, so it gets an empty C file. It needs no llvm-link.
    """
    name = os.path.splitext(os.path.basename(source))[0] + ".bc"
    inputs = [*map(identity, (clang, os.path.abspath(source), libdevice)), target]
    path = product_path(["libdevice", source], inputs, name)
    to_bitcode = (
        clang,
        f"--target={target}",
        "-w",
        "-c",
        "-emit-llvm",
        "-Xclang",
        "-disable-llvm-passes",
    )

    def linking(bitcode: str, output: str) -> tuple[str, ...]:
        links = ("-mlink-bitcode-file", bitcode, "-mlink-builtin-bitcode", libdevice)
        options = (word for link in links for word in ("-Xclang", link))
        return (*to_bitcode, "-O1", *options, "-x", "c", os.devnull, "-o", output)

    def run() -> None:
        if not is_made(path):
            with making(path) as scratch:
                bitcode = f"{scratch}/.input"
                run_tool([*to_bitcode, "-x", "ir", source, "-o", bitcode], scratch)
                run_tool(linking(bitcode, f"{scratch}/{name}"), scratch)

    return path, Step(f"link libdevice into {source}", run)

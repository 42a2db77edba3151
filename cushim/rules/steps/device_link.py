"""The device link that a build left out."""

from __future__ import annotations

import os

from cushim.argv.nvcc_args import gpu_options
from cushim.base.fast_stdlib import Sequence, re
from cushim.base.files import identity
from cushim.binary.objects import Object
from cushim.binary.region import CHUNK, Region
from cushim.call.call import Call
from cushim.call.link.needs import common_gpus
from cushim.call.link.trial import undefined_libdevice_names
from cushim.rules.finding import Step, StepFailed
from cushim.rules.steps.cache import product_path, product_step, run_tool
from cushim.rules.steps.folders import view_of
from cushim.rules.steps.libdevice import compile_functions, options_for
from cushim.toolkit.layout import WHEELS, Toolkit

Modules = Sequence[Object]


def with_nvcc(
    call: Call, toolkit: Toolkit, modules: Modules, spare: Modules
) -> tuple[str, list[Step]]:
    """The object to add to the link, and the steps that make it."""
    # nvcc from the wheels finds its own libraries only when it runs from a view.
    folder, view_step = view_of(toolkit)
    in_view = toolkit.layout == WHEELS
    nvcc = f"{folder}/bin/nvcc" if in_view else toolkit.tool("nvcc")
    host, gpus = [] if call.ctx.which("gcc") else ["-ccbin", call.compiler], common_gpus(modules)
    lto = ["-dlto"] if any(module.only_lto for module in (*modules, *spare)) else []
    base = [nvcc, *host, *gpu_options(gpus, ptx=False), *lto, "-Xcompiler", "-fPIC", "-dlink"]
    path = _path(call, [identity(toolkit.tool("nvcc")), *base], [*modules, *spare])

    def make(scratch: str) -> None:
        target = ["-o", f"{scratch}/{os.path.basename(path)}"]
        _link([*base, *target], modules, spare, scratch, toolkit)

    by_hand = (*base, *dict.fromkeys(module.place[0] for module in (*modules, *spare)), "-o", path)
    step = product_step(toolkit.ctx, "run the device link", path, make, by_hand)
    return path, [view_step, step] if in_view else [step]


def with_clang(
    call: Call, clang: str, modules: Modules, spare: Modules, folders: list[str]
) -> tuple[str, Step]:
    """One object with the host code of clang's new-driver objects and their linked device code."""
    search = ":".join([*folders, *call.ctx.folders_in("PATH")])
    ctx = call.ctx.changed({"PATH": search})
    base = [clang, "--offload-link", "-r"]
    path = _path(call, [identity(clang), search], [*modules, *spare])

    def make(scratch: str) -> None:
        argv = [*base, "-o", f"{scratch}/{os.path.basename(path)}"]
        files = _as_files([*modules, *spare], scratch)
        try:
            run_tool(ctx, [*argv, *files[: len(modules)]], scratch)
        except StepFailed:
            if not spare:
                raise
            run_tool(ctx, [*argv, *files], scratch)  # The device code calls further.

    inputs = dict.fromkeys(module.place[0] for module in modules)
    by_hand = ("env", f"PATH={search}", *base, *inputs, "-o", path)
    return path, product_step(ctx, "run clang's device link", path, make, by_hand)


def empty_device_object(
    clang: str, toolkit: Toolkit, language: Sequence[str], gpus: Sequence[str]
) -> tuple[str, list[Step]]:
    folder, view_step = view_of(toolkit)
    base = [clang, *language, *(f"--offload-arch={gpu}" for gpu in gpus), f"--cuda-path={folder}"]
    base += ["-nogpulib", "-nogpuinc", "-fPIC", "-w", "-c", os.devnull]
    ctx = toolkit.ctx
    path = product_path(ctx, base, [identity(clang), identity(toolkit.tool("ptxas"))], "empty.o")

    def make(scratch: str) -> None:
        run_tool(ctx, [*base, "-o", f"{scratch}/empty.o"], scratch)

    step = product_step(ctx, "compile an empty device object", path, make, (*base, "-o", path))
    return path, [view_step, step]


def _path(call: Call, settings: Sequence[object], modules: Modules) -> str:
    inputs = [(identity(os.path.abspath(module.place[0])), module.place) for module in modules]
    purpose = ["device link", call.command.value("-o")]
    return product_path(call.ctx, purpose, [*settings, *inputs], "device-link.o")


def _link(
    argv: list[str], modules: Modules, spare: Modules, scratch: str, toolkit: Toolkit
) -> None:
    """Link the loaded objects. Only if their device code calls further, bring in more.

    nvlink takes all that it is given, so an unused member's undefined symbol would be fatal,
    and each member that it sees is then pulled into the program.
    """
    files = _as_files([*modules, *spare], scratch)
    needed, untried = files[: len(modules)], files[len(modules) :]
    extra: list[str] = []
    libdevice: list[str] = []
    while True:
        try:
            return run_tool(toolkit.ctx, [*argv, *needed, *extra, *libdevice], scratch)
        except StepFailed as failure:
            error = str(failure)
            blamed = re.findall(r"(?:reference to|definition of) '[^']*' in '([^']*)'", error)
            names = undefined_libdevice_names(error)
            if untried and blamed:
                extra, untried = untried, []
            elif names and not libdevice:
                compile_functions(toolkit, names, common_gpus(modules), scratch, scratch)
                libdevice = options_for(scratch)
            elif not set(blamed).isdisjoint(extra):
                extra = [file for file in extra if file not in blamed]
            else:
                for file, module in zip(files, [*modules, *spare]):
                    error = error.replace(file, module.name)
                raise StepFailed(error) from None


def _as_files(modules: Modules, scratch: str) -> list[str]:
    """A plain name for each: nvlink cannot read thin archives, and nvcc hands names to a shell."""
    files = []
    for index, module in enumerate(modules):
        file = f"{scratch}/{index}.o"
        source, _, size = module.place
        if size < 0:
            os.symlink(os.path.abspath(source), file)
        else:
            with Region.open(*module.place) as member, open(file, "wb") as copy:
                for offset in range(0, size, CHUNK):
                    copy.write(member.read(offset, min(CHUNK, size - offset)))
        files.append(file)
    return files

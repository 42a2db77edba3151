"""What pip's and PyTorch's builds need beyond the others."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence

from cushim.base.context import Context
from cushim.base.cure import Cure, exporting
from cushim.base.files import read_start
from cushim.cuda.gpus import digits, number, parse_gpu, runs_on
from cushim.cuda.releases import gpus_of
from cushim.environment.shim_folder import ShimFolder
from cushim.environment.toolkit_variables import ROOT_VARIABLES, home_of, is_for_python
from cushim.machine.gpu import local_gpus
from cushim.machine.torch import installed_torch
from cushim.settings.load import Settings
from cushim.toolkit import abilities
from cushim.toolkit.layout import Toolkit, toolkit_at

ARCH_LIST = "TORCH_CUDA_ARCH_LIST"
NO_ISOLATION = (
    ("PIP_NO_BUILD_ISOLATION", "0"),
    ("UV_NO_BUILD_ISOLATION", "1"),
)  # pip's is reversed.
_ASKS_FOR_TORCH = r"""(?ms)^requires *= *\[(?:(?!\]\s*\n).)*?["']torch(?![\w-])"""
_OLDEST_GPU = {(12, 8): 70}  # From this CUDA on, PyTorch's own builds start at that GPU.
_ASKS_FOR_NVCC = (
    r"(?is)\brequires *= *\[(?:(?!\]\s*\n).)*?"
    r"(cuda.toolkit *\[[^]]*(nvcc|all)|nvidia.cuda.nvcc)"
)


def brings_nvcc(ctx: Context, command: Sequence[str]) -> bool:
    """Does the project ask for NVIDIA's compiler among the requirements of its build?"""
    folders = (word.partition("[")[0] for word in " ".join(command).split()[:200])
    texts = (
        read_start(os.path.join(ctx.cwd, folder, "pyproject.toml"), 1 << 16)
        for folder in (".", *folders)
    )
    return any(re.search(_ASKS_FOR_NVCC, text) for text in texts)


def is_for_uv(command: Sequence[str]) -> bool:
    return bool(re.search(r"\buv\b", " ".join(command)))


def environment_of_uv(ctx: Context, command: Sequence[str]) -> str:
    """With none active, uv takes the nearest `.venv` here or above."""
    in_conda = ctx.get("CONDA_PREFIX") and ctx.get("CONDA_DEFAULT_ENV") != "base"
    is_active = ctx.get("VIRTUAL_ENV") or in_conda
    if not is_for_uv(command) or is_active or re.search("--system|--python", " ".join(command)):
        return ""
    folder = ctx.cwd
    while not os.path.isfile(f"{folder}/.venv/pyvenv.cfg"):
        if folder == (folder := os.path.dirname(folder)):
            return ""
    return f"{folder}/.venv"


def without_isolation(command: Sequence[str]) -> Cure:
    name, value = NO_ISOLATION[is_for_uv(command)]
    return exporting("let the build see the installed PyTorch", name, value)


def is_built_on_torch(project: str) -> bool:
    """In isolation, such a project finds no PyTorch, or fetches another than the user's."""
    imports = re.search(
        r"(?m)^\s*(import|from) torch\b", read_start(f"{project}/setup.py", 1 << 20)
    )
    requires = re.search(_ASKS_FOR_TORCH, read_start(f"{project}/pyproject.toml", 1 << 16))
    return bool(imports or requires)


def torch_variables(
    ctx: Context, settings: Settings, shims: ShimFolder, command: Sequence[str]
) -> Iterator[tuple[str, str]]:
    torch, toolkit = installed_torch(ctx), shims.toolkit
    if not toolkit or not toolkit.tool("nvcc") or not settings.offers_nvcc:
        return
    known = torch.known_gpus() if torch else []
    if settings.arch and (settings.narrow or not ctx.get(ARCH_LIST)):
        yield ARCH_LIST, _arch_list(settings.arch, known, guessed=False)
    elif torch and not ctx.get(ARCH_LIST) and not local_gpus(ctx):
        yield ARCH_LIST, _arch_list(_covering(toolkit, known, torch.cuda), known, guessed=True)
    for_python = is_for_python(ctx, command)
    if torch and (for_python or not command) and not any(map(ctx.get, ROOT_VARIABLES)):
        # PyTorch would take the toolkit of the nvcc on PATH, and is sure to refuse this one.
        taken = toolkit_at(ctx, shims.root)
        fits = abilities.version(toolkit)[:1] == torch.cuda[:1]
        if taken and fits and abilities.version(taken)[:1] != torch.cuda[:1]:
            yield "CUDA_HOME", home_of(ctx, shims)


def _covering(toolkit: Toolkit, known: Sequence[str], release: tuple[int, ...]) -> list[str]:
    """The fewest GPUs whose machine code serves all that the toolkit and PyTorch share.

    PTX alone would not do, since a driver cannot compile that of a later toolkit.
    """
    listed = abilities.gpus(toolkit) or gpus_of(abilities.version(toolkit))
    shared = (gpu for gpu in listed if gpu[-1].isdigit() and (not known or _spelt(gpu) in known))
    fewest: list[str] = []
    oldest = max((gpu for first, gpu in _OLDEST_GPU.items() if first <= release), default=0)
    for gpu in shared:
        if number(gpu) >= oldest and not any(runs_on(built, gpu, ptx=False) for built in fewest):
            fewest.append(gpu)
    return fewest


def _spelt(gpu: str) -> str:
    major, minor = divmod(number(gpu), 10)
    return f"{major}.{minor}{digits(gpu).lstrip('0123456789')}"


def _arch_list(gpus: Sequence[str], known: Sequence[str], guessed: bool) -> str:
    """A GPU that this PyTorch does not know gets the PTX of the nearest that it does."""
    names = []
    for gpu in gpus:
        older = [
            name for name in known if name[-1].isdigit() and number(parse_gpu(name)) <= number(gpu)
        ]
        if gpu.endswith("f") and _spelt(gpu) not in known and _spelt(f"{gpu[:-1]}a") in known:
            names.append(_spelt(f"{gpu[:-1]}a"))  # It has the family's features too.
        elif known and _spelt(gpu) not in known and older:
            names.append(max(older, key=float) + "+PTX")
        else:
            names.append(_spelt(gpu) + ("+PTX" if guessed and gpu == gpus[-1] else ""))
    return ";".join(dict.fromkeys(names))

"""Self-contained PTX for ptxas or `cuLinkAddData`, from PTX that calls libdevice."""

from __future__ import annotations

import os
import re

from cushim.base.context import Context
from cushim.cuda.gpus import parse_gpu
from cushim.settings.load import load
from cushim.settings.values import InvalidSetting
from cushim.toolkit import abilities
from cushim.toolkit.discover import LOOKED
from cushim.toolkit.layout import Toolkit, toolkit_at
from cushim.toolkit.nvvm import LibdeviceError, functions_as_ptx, undefined_functions
from cushim.toolkit.rank import Want, best

__all__ = ["LibdeviceError", "link_libdevice"]

_GAP = r"(?:\s|//[^\n]*\n|/\*(?:[^*]|\*(?!/))*\*/)"
_HEADER = (
    rf"{_GAP}*\.version\s+(?P<version>\d+\.\d+){_GAP}+\.target\s+(?P<gpu>\w+)(?:\s*,\s*\w+)*"
    rf"(?:{_GAP}+\.address_size\s+\d+)?"
)


def link_libdevice(ptx: str, cuda_path: str | os.PathLike[str] | None = None) -> str:
    """Return `ptx` with a definition of each `__nv_*` function that it declares as external.

    The toolkit is the one at `cuda_path`, or else the one that cushim finds. PTX that declares
    no such function comes back unchanged. Raises `LibdeviceError` for text that is not PTX, for
    a name that libdevice lacks, and when no toolkit has both libdevice and libNVVM.
    """
    text = ptx.removeprefix("\ufeff").rstrip("\0")
    header = re.match(_HEADER, text)
    if not header or not parse_gpu(header["gpu"]):
        raise LibdeviceError("this is not PTX: it does not begin with .version and .target")
    names = undefined_functions(text)
    if not names:
        return ptx
    gpu = parse_gpu(header["gpu"])
    library = functions_as_ptx(_toolkit(Context.current(), cuda_path, gpu), names, gpu)
    own = re.match(_HEADER, library)
    if not own:
        raise LibdeviceError("libNVVM returned something that is not PTX")
    version = max(header["version"], own["version"], key=lambda v: tuple(map(int, v.split("."))))
    start, end = header.span("version")
    declaration = r"\.extern\s+\.func\s*(?:\([^)]*\))?\s*__nv_\w+[^;]*;"
    body = re.sub(rf"(//[^\n]*)|{declaration}", lambda match: match[1] or "", text[header.end() :])
    # Private to this module, so that two mended modules can meet in one link.
    functions = re.sub(r"^\.(?:visible|weak)\s+", "", library[own.end() :], flags=re.MULTILINE)
    return f"{text[:start]}{version}{text[end : header.end()]}\n{functions}\n{body}"


def _toolkit(ctx: Context, cuda_path: str | os.PathLike[str] | None, gpu: str) -> Toolkit:
    if cuda_path is not None:
        toolkit = toolkit_at(ctx, os.fspath(cuda_path))
        if toolkit is None:
            raise LibdeviceError(f"there is no CUDA toolkit at {os.fspath(cuda_path)}")
        return toolkit
    try:
        want = Want((abilities.LIBDEVICE, abilities.LIBNVVM), [gpu])
        toolkit, _ = best(ctx, load(ctx), want)
    except InvalidSetting as error:
        raise LibdeviceError(str(error)) from error
    if toolkit is None:
        raise LibdeviceError(f"no CUDA toolkit was found (looked in {LOOKED}): set CUDA_HOME")
    return toolkit

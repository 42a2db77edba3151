"""`cushim.activate()`: for the running process, what `cushim run` does for a child."""

from __future__ import annotations

import contextlib
import os
import sys
import warnings
from collections.abc import Iterable, Iterator
from typing import Union

from cushim.base.context import Context
from cushim.base.files import find_in
from cushim.environment import variables
from cushim.environment.plan import BuildPlan
from cushim.machine.python import ENVIRONMENT
from cushim.settings.flags import Flags
from cushim.settings.values import InvalidSetting

Gpus = Union[str, float, Iterable[str], None]
Folder = Union[str, "os.PathLike[str]", None]
_TORCH = "torch.utils.cpp_extension"  # It reads CUDA_HOME once, when it is imported.
_before: dict[str, str | None] = {}  # What that module had.


class Activation:
    """Lasts until `cushim.deactivate()`, or until the end of a `with` block."""

    def __enter__(self) -> Activation:
        return self

    def __exit__(self, *_: object) -> None:
        deactivate()


def plan_for(arch: Gpus, cuda_path: Folder) -> BuildPlan:
    listed = [arch] if isinstance(arch, (str, int, float)) else list(arch or ())
    flags = Flags(arch=",".join(map(str, listed)), cuda_path=os.fspath(cuda_path or ""))
    is_environment = sys.prefix != sys.base_prefix or os.path.isdir(f"{sys.prefix}/conda-meta")
    with _as_value_error():
        own = variables.undone(Context.current())
        own = own.changed({ENVIRONMENT: sys.prefix if is_environment else None})
        return BuildPlan(own, flags, ["python"])


@contextlib.contextmanager
def _as_value_error() -> Iterator[None]:
    try:
        yield
    except InvalidSetting as error:
        raise ValueError(str(error)) from None


def activate(arch: Gpus, cuda_path: Folder) -> Activation:
    ctx = Context.current()
    with _as_value_error():
        after = plan_for(arch, cuda_path).for_build
    _become(ctx, after)
    if not (nvcc := find_in([after.get(variables.SHIMS)], "nvcc")):
        cure = "run `cushim install`, or call cushim.activate(install=True)"
        warnings.warn(f"cushim finds no CUDA compiler: {cure}", stacklevel=3)
    elif module := sys.modules.get(_TORCH):
        _before.setdefault("home", module.CUDA_HOME)
        home = after.get("CUDA_HOME") or after.get("CUDA_PATH") or nvcc.removesuffix("/bin/nvcc")
        vars(module)["CUDA_HOME"] = home
    return Activation()


def deactivate() -> None:
    ctx = Context.current()
    after = variables.undone(ctx).changed({ENVIRONMENT: None})
    _become(ctx, after)
    module = sys.modules.get(_TORCH)
    if module and ctx.get(variables.SHIMS):
        own = after.get("CUDA_HOME") or after.get("CUDA_PATH") or None
        vars(module)["CUDA_HOME"] = _before.pop("home", own)


def _become(before: Context, after: Context) -> None:
    for name, value in variables.difference(before, after).items():
        if value is None:
            del os.environ[name]
        else:
            os.environ[name] = value

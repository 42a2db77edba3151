"""`cushim.activate()`: for the running process, what `cushim run` does for a child."""

from __future__ import annotations

import os
import sys
import warnings
from collections.abc import Iterable

from cushim.base.context import Context
from cushim.base.files import find_in
from cushim.environment import variables
from cushim.environment.plan import BuildPlan
from cushim.machine.python import ENVIRONMENT
from cushim.settings.flags import Flags
from cushim.settings.values import InvalidSetting

_TORCH = "torch.utils.cpp_extension"  # It reads CUDA_HOME once, when it is imported.
_before: dict[str, str | None] = {}  # What that module had.


class Activation:
    """Lasts until `cushim.deactivate()`, or until the end of a `with` block."""

    def __enter__(self) -> Activation:
        return self

    def __exit__(self, *_: object) -> None:
        deactivate()


def activate(
    arch: str | int | float | Iterable[str] | None, cuda_path: str | os.PathLike[str] | None
) -> Activation:
    listed = [arch] if isinstance(arch, (str, int, float)) else list(arch or ())
    flags = Flags(arch=",".join(map(str, listed)), cuda_path=os.fspath(cuda_path or ""))
    is_environment = sys.prefix != sys.base_prefix or os.path.isdir(f"{sys.prefix}/conda-meta")
    ctx = Context.current()
    try:
        own = variables.undone(ctx).changed({ENVIRONMENT: sys.prefix if is_environment else None})
        after = BuildPlan(own, flags, ["python"]).for_build
    except InvalidSetting as error:
        raise ValueError(str(error)) from None
    _become(ctx, after)
    if not (nvcc := find_in([after.get(variables.SHIMS)], "nvcc")):
        warnings.warn("cushim finds no CUDA compiler: run `cushim install`", stacklevel=3)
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

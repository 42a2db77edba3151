"""A copy of this is the sitecustomize of a build. It tells setup.py of the GPU that is named.

Only a question that comes from a setup.py gets that answer. PyTorch's own code, and any program
that goes on to use the GPU, get the truth. It imports nothing of cushim's.
"""

from __future__ import annotations

import contextlib
import os
import sys
import types
from importlib import machinery, util
from typing import Any, Callable

_NAME = "torch.cuda"


def _answers(gpu: int) -> dict[str, object]:
    major, minor = divmod(gpu, 10)
    properties = types.SimpleNamespace(major=major, minor=minor, name="sm_" + str(gpu))
    return {
        "is_available": True,
        "device_count": 1,
        "current_device": 0,
        "get_device_capability": (major, minor),
        "get_device_name": properties.name,
        "get_device_properties": properties,
    }


def _is_asked_by_a_build(asker: types.FrameType) -> bool:
    if str(asker.f_globals.get("__name__")).partition(".")[0] == "torch" or "test" in sys.argv:
        return False
    frame: types.FrameType | None = asker
    while frame and os.path.basename(str(frame.f_globals.get("__file__"))) != "setup.py":
        frame = frame.f_back
    # A script of that name which never loads setuptools builds nothing.
    return frame is not None and "setup(" in _text_of(frame.f_globals["__file__"])


def _text_of(path: str) -> str:
    with contextlib.suppress(OSError), open(path, errors="replace") as file:
        return file.read()
    return "setup("


def _answering(name: str, real: Callable[..., object], answer: object) -> Callable[..., object]:
    def ask(*args: object, **keys: object) -> object:
        if not _is_asked_by_a_build(sys._getframe(1)):
            return real(*args, **keys)
        with (
            contextlib.suppress(OSError),
            open(os.environ["CUSHIM_JOURNAL"] + ".asked", "a") as file,
        ):
            print(name, file=file)
        return answer

    return ask


class _Finder:
    def find_spec(self, name: str, *_: object) -> Any:
        if name != _NAME:
            return None
        sys.meta_path.remove(self)
        if not _is_in_a_build():
            return None
        spec: Any = util.find_spec(name)
        load = spec.loader.exec_module

        def exec_module(module: types.ModuleType) -> None:
            load(module)
            for asked, answer in _answers(int(os.environ["CUSHIM_ANSWER_GPU"])).items():
                setattr(module, asked, _answering(asked, getattr(module, asked), answer))

        spec.loader.exec_module = exec_module
        return spec


def _is_in_a_build() -> bool:
    """In any other process, PyTorch is left exactly as it is."""
    return _is_asked_by_a_build(sys._getframe())


def _run_the_next_sitecustomize() -> None:
    here = os.path.dirname(os.path.abspath(__file__))
    others = [folder for folder in sys.path if os.path.abspath(folder) != here]
    spec = machinery.PathFinder.find_spec("sitecustomize", others)
    if spec and spec.loader:
        sys.modules["sitecustomize"] = module = util.module_from_spec(spec)
        spec.loader.exec_module(module)


if __name__ == "sitecustomize":
    if os.environ.get("CUSHIM_ANSWER_GPU") and os.environ.get("CUSHIM_JOURNAL"):
        sys.meta_path.insert(0, _Finder())
    _run_the_next_sitecustomize()

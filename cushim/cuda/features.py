"""The first GPU that has a feature, from the error of a compile for an older one."""

from __future__ import annotations

import re

from cushim.cuda.error_patterns import undeclared
from cushim.cuda.gpus import in_order

_ATOMIC_ADD = r'overloaded function "atomicAdd".{0,80}(?:\n.{0,300}){0,4}?argument types are: \('
_FIRST_GPUS = {
    undeclared(r"__h(?:add|sub|mul|fma)2?"): "sm_53",
    rf"{_ATOMIC_ADD}(?:double|(?:__)?half2) \*": "sm_60",
    undeclared(r"__dp4a|__dp2a_\w+"): "sm_61",
    undeclared(r"__nanosleep|__match_(?:any|all)_sync"): "sm_70",
    rf"{_ATOMIC_ADD}(?:__)?half \*": "sm_70",
    r"error: name must be a namespace name\s+using namespace nvcuda": "sm_70",
    undeclared(r"__reduce_\w+_sync"): "sm_80",
    rf"{_ATOMIC_ADD}(?:__)?nv_bfloat162? \*": "sm_80",
    r"error: __cluster_dims__ is not supported for this GPU": "sm_90",
}
_STATED = r"error.{0,200}(?:requires \.target|only supported for) (sm_\d+)\b"


def first_gpu_for(output: str) -> str:
    """The oldest GPU that has everything that these errors miss. Empty if they miss nothing."""
    known = (gpu for symptom, gpu in _FIRST_GPUS.items() if re.search(symptom, output))
    return "".join(in_order([*known, *re.findall(_STATED, output)])[-1:])
